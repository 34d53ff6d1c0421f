import { Command, InvalidArgumentError, Option } from "commander";
import { type ConnectionOptions, withConnectionOptions } from "../../src/cli/connection.ts";
import type { ToolName } from "../../src/cli/tools.ts";

export interface Range {
  readonly first: number;
  readonly last: number;
}

/** The part of a cluster that the suite may use. */
export interface Target {
  readonly node: string;
  readonly storage: string;
  readonly fileStorage: string;
  readonly vmIds: Range;
  readonly bridge?: string;
  readonly template?: number;
  readonly archive?: string;
}

export interface Options extends ConnectionOptions, Partial<Target> {
  readonly engine: ToolName;
  readonly only?: readonly string[];
}

export const USAGE = 2;

const EXAMPLES = `
Credentials come from PROXMOX_VE_API_TOKEN, or PROXMOX_VE_USERNAME and PROXMOX_VE_PASSWORD.
Without --endpoint the suite starts a simulator, whatever PROXMOX_VE_ENDPOINT says.

Examples:
  npm run test:cluster
  npm run test:cluster -- --endpoint pve.example.com --node pve --storage local-lvm --vm-ids 9100-9120`;

function vmId(text: string): number {
  const id = /^\s*\d+\s*$/.test(text) ? Number(text) : 0;
  if (id < 100 || id > 999_999_999) throw new InvalidArgumentError("A VMID is a number from 100 to 999999999.");
  return id;
}

function range(text: string): Range {
  const [first, last, ...more] = text.split("-").map(vmId);
  if (first && last && first <= last && more.length === 0) return { first, last };
  throw new InvalidArgumentError("Give the lowest and the highest VMID, as in 9100-9120.");
}

/** Ends the process if the command line is wrong. */
export function parseOptions(tests: readonly string[]): Options {
  const command = withConnectionOptions(new Command("npm run test:cluster --"))
    .description("Tests Drover end to end on a cluster, within a range of VMIDs that must be empty.")
    .option("--node <name>", "the node to use")
    .option("--storage <id>", "a storage for disks")
    .option("--vm-ids <first-last>", "the VMIDs that the suite may use", range)
    .option("--file-storage <id>", "a storage for ISO and import content (default: local)")
    .option("--bridge <name>", "a bridge with DHCP; without it no guest gets a card")
    .option("--template <vmid>", "a VM template with cloud-init and the guest agent, to clone", vmId)
    .option("--archive <volume>", "a container archive, such as local:vztmpl/debian-13.tar.zst")
    .addOption(new Option("--engine <name>", "the engine to run").choices(["tofu", "terraform"]).default("tofu"))
    .addOption(new Option("--only <tests...>", "run only these").choices(tests))
    .addHelpText("after", EXAMPLES)
    .exitOverride(({ exitCode }) => process.exit(exitCode && USAGE));
  const options = command.parse().opts<Options>();
  const { engine, only, ...aboutCluster } = options;
  const { endpoint, node, storage, vmIds } = options;
  const missing = Object.entries({ endpoint, node, storage, "vm-ids": vmIds }).filter(([, value]) => !value);
  if (Object.keys(aboutCluster).length > 0 && missing.length > 0) {
    command.error(`error: a real cluster also needs ${missing.map(([name]) => `--${name}`).join(", ")}`);
  }
  return options;
}
