import { Command, CommanderError } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { reportError } from "./terminal.ts";

/** Each command is a file that exports `register(program)`. */
// biome-ignore format: one command a line
const COMMANDS: readonly (() => Promise<{ register(program: Command): void }>)[] = [
  () => import("./demo.ts"),
  () => import("./doctor.ts"),
  () => import("./install.ts"),
  () => import("./which.ts"),
  () => import("./adopt.ts"),
  () => import("./operations.ts"),
  () => import("./sim.ts"),
];

const EPILOGUE = `
Examples:
  drover demo                       See it work on a simulated cluster
  drover install                    Make it available to OpenTofu and Terraform
  drover install --as bpg/proxmox   Stand in for bpg's provider too
  drover which                      Show which provider runs in this folder
  drover adopt                      Write configuration for the guests that you have
  drover backup db --storage pbs    Back a guest up before a risky change
  drover exec web-1 -- uptime       Run a program in a VM
  drover drain pve2                 Empty a node before its upgrade
  drover sim                        Serve a simulated cluster to try plans on
  drover doctor                     Check the connection to a cluster, and the token's privileges
  drover help install               Show one command's options

Exit codes: 0 for success, 1 for failure, 2 for wrong usage, 130 when interrupted.`;

const WRONG_USAGE = 2;

export async function runCommandLine(argv: readonly string[]): Promise<void> {
  // The reader of a pipe, such as `head`, may leave early.
  process.stdout.on("error", () => {});
  const program = new Command("drover")
    .description(manifest.description)
    .version(manifest.version, "-v, --version", "print the version")
    .addHelpText("after", EPILOGUE)
    .showHelpAfterError("Add --help for usage.")
    .exitOverride();
  for (const load of COMMANDS) (await load()).register(program);
  if (argv.length <= 2) return program.outputHelp();
  try {
    await program.parseAsync(argv);
  } catch (error) {
    if (error instanceof CommanderError) process.exitCode = error.exitCode && WRONG_USAGE;
    else reportError(error);
  }
}
