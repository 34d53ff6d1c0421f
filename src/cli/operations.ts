import type { Command } from "commander";
import { snapshotNameFault } from "../guest/ops/snapshot.ts";
import { TIMEOUTS } from "../resources/operations/timeouts.ts";
import { checkedBy, operationCommand } from "./operations/options.ts";

const GUEST = "a VMID or a name";

const commands = () => import("./operations/guests.ts");

const examples = (...lines: string[]): string => `\nExamples:\n${lines.map((line) => `  drover ${line}`).join("\n")}`;

export function register(program: Command): void {
  operationCommand(program, "restart", TIMEOUTS.power)
    .addHelpText("after", examples("restart web-1 web-2", "restart --group web"))
    .description("restart guests, a few at a time within a group")
    .argument("[guests...]", "VMIDs or names")
    .option("--group <name>", "every running member of this group")
    .option("--wait-command <line>", "a shell command that must succeed in each guest before it counts as up again")
    .action(async (guests: string[], options, command: Command) => {
      if (guests.length > 0 === (options.group !== undefined)) command.error("error: give either guests or --group");
      await (await commands()).restart(guests, options);
    });

  operationCommand(program, "snapshot", TIMEOUTS.snapshot)
    .addHelpText("after", examples("snapshot db before-upgrade"))
    .description("take a snapshot of a guest")
    .argument("<guest>", GUEST)
    .argument("<name>", "the snapshot's name", checkedBy(snapshotNameFault))
    .option("--description <text>", "a note shown beside it")
    .option("--include-memory", "also save a running VM's memory")
    .action(async (guest: string, name: string, options) => (await commands()).snapshot(guest, name, options));

  operationCommand(program, "backup", TIMEOUTS.backup)
    .addHelpText("after", examples("backup db --storage pbs"))
    .description("back a guest up, prune nothing, and print the backup's ID")
    .argument("<guest>", GUEST)
    .requiredOption("--storage <id>", "where the backup goes")
    .option("--notes <text>", "a note shown beside it; the guest's name if omitted")
    .action(async (guest: string, options) => (await commands()).backup(guest, options));

  operationCommand(program, "exec", TIMEOUTS.exec)
    .addHelpText("after", examples("exec web-1 -- uptime"))
    .description("run a program in a VM through its agent, and hand on its output and exit code")
    .usage("[options] <guest> -- <command...>")
    .argument("<guest>", GUEST)
    .argument("<command...>", "the program and its arguments, which no shell reads")
    .action(async (guest: string, command: string[], options) => (await commands()).exec(guest, command, options));

  operationCommand(program, "drain", TIMEOUTS.drain)
    .addHelpText("after", examples("drain pve2", "drain pve2 --undo --yes"))
    .description("move every guest off a node, and keep applies from putting one back")
    .argument("<node>", "the node")
    .option("-y, --yes", "go on without asking")
    .option("--undo", "bring the guests back, and open the node again")
    .action(async (node: string, options) => (await import("./operations/drain.ts")).drainNode(node, options));
}
