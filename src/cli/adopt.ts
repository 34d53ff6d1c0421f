import { type Command, InvalidArgumentError, Option } from "commander";
import { parseRange, type Range, rangeFault } from "../guest/cluster/select.ts";
import { withConnectionOptions } from "./connection.ts";

const EXAMPLES = `
Examples:
  drover adopt                                   Every VM, container and pool, into ./adopted.tf
  drover adopt --all                             The whole cluster, into ./adopted-*.tf
  drover adopt --tag web --node pve2 -o web.tf   Guests that pass both filters
  drover adopt --vmid 100,200-299 --out -        Print it instead
  tofu state pull | drover adopt --state -       Beside a configuration with a remote state
  drover adopt --pulumi --out fleet              A Pulumi project in ./fleet
  drover adopt --from-state terraform.tfstate    Native resources and moved blocks for bpg's or Telmate's

It logs in as the provider does, with PROXMOX_VE_ENDPOINT, PROXMOX_VE_API_TOKEN and the other variables.
It only reads from the cluster. If a guest cannot be read, it writes the others and exits with 1.`;

function addWords(text: string, earlier: readonly string[] = []): string[] {
  const words = text.match(/[^\s,;]+/g);
  if (!words) throw new InvalidArgumentError("It is empty.");
  return [...earlier, ...words];
}

function addRanges(text: string, earlier: readonly Range[] = []): Range[] {
  const ranges = addWords(text.replace(/\s*(-|–|\.\.)\s*/g, "-")).map((word): Range => {
    const range = parseRange(word);
    if (!range) throw new InvalidArgumentError(rangeFault(word) ?? "");
    return range;
  });
  return [...earlier, ...ranges];
}

export function register(program: Command): void {
  withConnectionOptions(program.command("adopt"))
    .description("write configuration that imports the guests and pools of a cluster, or all of it")
    .option("--node <names>", "only guests on one of these nodes", addWords)
    .option("--pool <names>", "only these pools and their guests", addWords)
    .option("--tag <tags>", "only guests with one of these tags", addWords)
    .option("--vmid <ids>", "only guests with these VMIDs, or in these ranges", addRanges)
    .addOption(
      new Option(
        "--all",
        "also storages, access, firewalls, networks, HA, jobs and the rest, in a file for each family",
      ).conflicts(["node", "pool", "tag", "vmid", "fromState"]),
    )
    .option("--from-state <file>", "move the guests of a bpg or Telmate state instead; - is standard input")
    .addOption(
      new Option("--state <file>", "pass over what this state manages; - is standard input").conflicts([
        "fromState",
        "pulumi",
      ]),
    )
    .option("--no-state", "go on though the folder's backend is not read, as nothing has been applied yet")
    .addOption(new Option("--pulumi", "write a TypeScript program for Pulumi").conflicts("fromState"))
    .option("-o, --out <path>", "a folder, a .tf or .ts file, or - for standard output", ".")
    .option("--force", "replace the file if it exists")
    .option("--json", "print what was written and what was left out as JSON")
    .addHelpText("after", EXAMPLES)
    .action(async (options, command: Command) => {
      if (options.json && options.out === "-") command.error("error: --json and --out - both need standard output");
      const foreign = options.pulumi ? ".tf" : ".ts";
      if (options.out.endsWith(foreign)) command.error("error: --out takes a .ts file with --pulumi, else a .tf file");
      if (options.all && /\.(tf|tofu)$/.test(options.out))
        command.error("error: --all writes several files, so --out takes a folder");
      await (await import("./adopt/run.ts")).adopt(options);
    });
}
