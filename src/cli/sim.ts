import { type Command, InvalidArgumentError } from "commander";
import { settings } from "../simulator/control/description-shape.ts";
import { parseFault } from "../simulator/control/fault-line.ts";
import { FAULT_KINDS, type Fault } from "../simulator/control/faults.ts";
import { number, type Shape } from "../simulator/control/shapes.ts";

const EXAMPLES = `
Examples:
  drover sim                                    Three nodes and a template; prints the variables to export
  drover sim --json --time-scale 0.01           For a script, with tasks a hundred times as fast
  drover sim --cluster mine.yaml --port 8006    A cluster of your own
  drover sim --profile real --log -             As slow as the real daemon, and showing each request
  drover sim --fault '595 POST */clone times=2' The first two clones find their node unreachable

A fault is KIND [METHOD] [PATH] [KEY=VALUE]... The kinds are
  ${Object.keys(FAULT_KINDS).join(", ")}

It serves until it is interrupted, and keeps nothing.`;

/** Lets a reader of the cluster file's values judge an option. */
function argument<T>(read: Shape<T>): (text: string) => T {
  return (text) => {
    try {
      return read(text, []);
    } catch (error) {
      throw new InvalidArgumentError(error instanceof Error ? error.message : String(error));
    }
  };
}

export function register(program: Command): void {
  const oneFault = argument((line) => parseFault(String(line)));
  const addFault = (line: string, earlier: readonly Fault[] = []): Fault[] => [...earlier, oneFault(line)];
  program
    .command("sim")
    .description("serve a simulated Proxmox VE cluster over HTTPS")
    .option("--cluster <name>", "lab, bare, or a YAML or JSON file", "lab")
    .option("--pve <major>", "the version to act as: 8 or 9 (default: 9)", argument(settings.pve))
    .option("--port <number>", "the port to listen on (default: a free one)", argument(number(0, 65_535)))
    .option("--host <address>", "the address to listen on", "127.0.0.1")
    .option("--time-scale <factor>", "real time for simulated time (default: 1)", argument(settings.timeScale))
    .option("--latency <ms>", "a delay for every request", argument(settings.latency))
    .option("--profile <name>", "fast, or real for the daemon's workers and timings", argument(settings.profile))
    .option("--fault <fault>", "make a request go wrong; may be repeated", addFault)
    .option("--log <file>", "append a line of JSON for each request; - is standard error")
    .option("--json", "print the endpoint, token and password as one line of JSON")
    .addHelpText("after", EXAMPLES)
    .action(async (options) => (await import("./sim/serve.ts")).serve(options));
}
