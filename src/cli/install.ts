import { type Command, InvalidArgumentError } from "commander";
import { ownExecutable } from "./files.ts";
import { PEERS, serves } from "./install/peers.ts";
import { pulumiTarget } from "./install/pulumi.ts";
import type { Outcome, StandIn, Target } from "./install/target.ts";
import { terraformTarget } from "./install/terraform.ts";
import { paint } from "./terminal.ts";

/** One for each kind of engine. */
const TARGETS: readonly Target[] = [terraformTarget, pulumiTarget];

const NAMES = TARGETS.flatMap((target) => target.standsInFor);

const EXAMPLES = `
Examples:
  drover install                                Install as drover.local/drover/proxmox
  drover install --as bpg/proxmox               Also serve configurations that ask for bpg's provider
  drover install --as bpg/proxmox .             The same, and switch this folder over from the real one
  drover install . ../staging                   Move these folders on to this build
  drover install --as bpg/proxmox@0.130.0       Stand in for a version newer than Drover knows
  drover install --as proxmoxve                 Also serve programs written for the bridged Pulumi package
  drover install --uninstall --as bpg/proxmox   Stop standing in for bpg's provider
  drover install --uninstall                    Remove everything that install made`;

interface Options {
  readonly as?: readonly StandIn[];
  readonly uninstall?: boolean;
  readonly json?: boolean;
}

export function register(program: Command): void {
  program
    .command("install")
    .description("put the provider where the engines find it, with no registry")
    .argument("[folder...]", "folders in use, whose lock files are to name this build")
    .option("--as <provider>", `also stand in for ${NAMES.join(", ")}; may be repeated`, addStandIn)
    .option("--uninstall", "undo it; with --as, only for that provider")
    .option("--json", "print the result as JSON")
    .addHelpText("after", EXAMPLES)
    .action(install);
}

function addStandIn(text: string, earlier: readonly StandIn[] = []): StandIn[] {
  const [source = "", version] = text.trim().toLowerCase().split(/@v?/);
  const name = source.replace(/^registry\.(terraform\.io|opentofu\.org)\//, "").replace(/\/$/, "");
  if (!NAMES.includes(name)) throw new InvalidArgumentError(`Drover can stand in for ${NAMES.join(", ")}.`);
  if (version !== undefined && !/^\d+\.\d+\.\d+(-[\w.]+)?$/.test(version)) {
    throw new InvalidArgumentError("After the @ comes one whole version, such as 0.130.0.");
  }
  if (version !== undefined && PEERS[name] && !serves(name, version)) {
    throw new InvalidArgumentError(`Drover takes the configurations of ${name} from ${PEERS[name]()[0]} on.`);
  }
  return [...earlier, { name, version }];
}

async function install(folders: string[], { as = [], uninstall, json }: Options): Promise<void> {
  const outcomes: Outcome[] = [];
  for (const target of TARGETS) {
    const standIns = as.filter(({ name }) => target.standsInFor.includes(name));
    if (as.length > 0 && standIns.length === 0) continue;
    const request = { executable: ownExecutable(), env: process.env, standIns, folders };
    outcomes.push(await (uninstall ? target.uninstall(request) : target.install(request)));
  }
  const done = outcomes.flatMap((outcome) => outcome.done);
  const notes = outcomes.flatMap((outcome) => outcome.notes);
  if (json) return console.log(JSON.stringify({ done, notes }));
  if (done.length === 0) console.log(uninstall ? "Nothing was installed." : "Nothing was changed.");
  for (const { action, what, path } of done) console.log(`${paint("green", action)} ${what}: ${path}`);
  for (const note of notes) console.log(`\n${note}`);
}
