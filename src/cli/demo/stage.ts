import { spawn } from "node:child_process";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { unreadyMark } from "../../guest/group/unready.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { type Simulator, startSimulator } from "../../simulator/index.ts";
import { builtExample } from "../built.ts";
import { type Env, ownExecutable } from "../files.ts";
import { paint, table } from "../terminal.ts";

const INTERRUPTED = 130;

/** Variables that would lead the provider to the user's own cluster, or the engine to the user's own state. */
const FOREIGN = /^(PROXMOX_|PM_|TF_(?!LOG)|PULUMI_|OPENTOFU_|(https?|all)_proxy$)/i;

/** A scratch folder with an example in it, and a simulated cluster. */
export class Stage {
  #step = 0;
  #interrupted = false;
  readonly env: Record<string, string | undefined>;

  constructor(
    readonly folder: string,
    readonly sim: Simulator,
    inherited: Env,
  ) {
    this.env = {
      ...Object.fromEntries(Object.entries(inherited).filter(([name]) => !FOREIGN.test(name))),
      PROXMOX_VE_ENDPOINT: sim.endpoint,
      PROXMOX_VE_API_TOKEN: sim.token,
      PROXMOX_VE_INSECURE: "true",
    };
  }

  heading(text: string): void {
    console.log(`\n${paint("bold", `${++this.#step}. ${text}`)}`);
  }

  say(...lines: readonly string[]): void {
    for (const line of lines) console.log(line && `   ${line}`);
  }

  write(path: string, text: string): string {
    const file = join(this.folder, path);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text);
    return file;
  }

  /** Makes this executable available under another name. */
  linkExecutable(path: string): void {
    const file = join(this.folder, path);
    mkdirSync(dirname(file), { recursive: true });
    (process.platform === "win32" ? copyFileSync : symlinkSync)(ownExecutable(), file);
  }

  /** Runs a program that must succeed, and gives its output. Lines that match `shown` are printed as they come. */
  async run(program: string, args: readonly string[], shown?: RegExp): Promise<string> {
    this.#stopIfInterrupted();
    const child = spawn(program, args, { cwd: this.folder, env: this.env, stdio: ["ignore", "pipe", "pipe"] });
    let [output, errors, unfinished] = ["", "", ""];
    child.stdout.setEncoding("utf8").on("data", (text: string) => {
      output += text;
      const lines = (unfinished + text).split(/\r?\n/);
      unfinished = lines.pop() ?? "";
      this.say(...lines.filter((line) => shown?.test(line)));
    });
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      errors += text;
    });
    const code = await new Promise((resolve, reject) => child.on("error", reject).on("close", resolve));
    this.#stopIfInterrupted();
    if (code !== 0) throw new Problem(`${program} ${args[0]} failed`, (output + errors).trim());
    return output;
  }

  /** The program that is running has had the Ctrl-C too, and is left to finish before its folder goes. */
  readonly interrupt = (): void => {
    this.#interrupted = true;
  };

  #stopIfInterrupted(): void {
    if (!this.#interrupted) return;
    process.exitCode = INTERRUPTED;
    throw new Problem("The demo was interrupted", "It has left nothing behind.");
  }
}

/** Sets up `examples/<example>` and a simulator for `play`, and removes both however it ends. */
export async function onStage(example: string, play: (stage: Stage) => Promise<void>): Promise<void> {
  const files = builtExample(example);
  const sim = await startSimulator();
  const stage = new Stage(mkdtempSync(join(tmpdir(), "drover-demo-")), sim, process.env);
  process.on("SIGINT", stage.interrupt).on("SIGTERM", stage.interrupt);
  try {
    for (const [path, text] of Object.entries(files)) stage.write(path, text);
    await play(stage);
  } finally {
    process.off("SIGINT", stage.interrupt).off("SIGTERM", stage.interrupt);
    await sim.close();
    rmSync(stage.folder, { recursive: true, force: true });
  }
}

interface Vm {
  readonly vm_id: number;
  readonly node: string;
  readonly status: string;
  readonly address: string | null;
}

/** Prints an example's `vms` output. */
export function showVms(stage: Stage, json: string): void {
  const vms: Record<string, Vm> = JSON.parse(json);
  const rows = Object.entries(vms).map(([name, vm]) => [name, `${vm.vm_id}`, vm.node, vm.status, vm.address ?? "none"]);
  stage.say("", ...table([["NAME", "VMID", "NODE", "STATUS", "ADDRESS"], ...rows]));
}

const WATCH_MS = 20;

/** Tells of each member's turn in a roll, as the server sees it, while the work runs. */
export async function showingTurns(stage: Stage, work: () => Promise<unknown>): Promise<void> {
  const began = performance.now();
  const down = new Set<number>();
  const tell = (name: string | undefined, news: string): void =>
    stage.say(`${((performance.now() - began) / 1000).toFixed(1).padStart(5)} s  ${name} ${news}`);
  const look = (): void => {
    const guests = [...stage.sim.cluster.guests.values()].map(({ vmid, config: { values } }) => {
      return { vmid, name: values.name, unready: unreadyMark(values.tags?.split(";") ?? []) !== undefined };
    });
    for (const { vmid, name, unready } of guests) if (!unready && down.delete(vmid)) tell(name, "is well again");
    for (const { vmid, name, unready } of guests) {
      if (unready && !down.has(vmid)) tell(name, "has its turn, and restarts");
      if (unready) down.add(vmid);
    }
  };
  const watch = setInterval(look, WATCH_MS);
  await work().finally(() => clearInterval(watch));
}
