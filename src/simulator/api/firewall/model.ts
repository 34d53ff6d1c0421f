/** The firewall files of the cluster, its nodes and its guests, and the three places in the API that serve them. */
import { text } from "../../core/params.ts";
import { type Call, type Guard, needs } from "../../core/route.ts";
import { sha1, sortedEntries } from "../../core/text.ts";
import { type Cluster, slice } from "../../model/cluster.ts";

/** A rule, an alias or a member of an IP set, with the JSON types that Proxmox gives it. */
export type Entry = Record<string, string | number>;

/** A security group or an IP set. */
export interface Section {
  comment?: string;
  entries: Entry[];
}

/** The keys of its maps are in lower case: Proxmox folds names as it reads the file. */
export interface FirewallFile {
  readonly options: Entry;
  readonly rules: Section;
  readonly aliases: Map<string, Entry>;
  readonly ipset: Map<string, Section>;
  readonly groups: Map<string, Section>;
}

/** By `cluster`, `host-<node>` or VMID. A guest's file is there whether or not the guest is. */
export const firewallFiles = slice(() => new Map<string, FirewallFile>());

export function fileNamed(cluster: Cluster, name: string): FirewallFile {
  const files = firewallFiles(cluster);
  const empty = { options: {}, rules: { entries: [] }, aliases: new Map(), ipset: new Map(), groups: new Map() };
  const file = files.get(name) ?? empty;
  files.set(name, file);
  return file;
}

export interface Level {
  readonly env: "cluster" | "host" | "vm" | "ct";
  readonly base: string;
  /** The traits of reads and of writes. */
  readonly reads: { readonly allow: Guard; readonly local?: boolean };
  readonly writes: { readonly allow: Guard; readonly local?: boolean };
  fileName(call: Call): string;
}

export const CLUSTER: Level = {
  env: "cluster",
  base: "/cluster/firewall",
  reads: { allow: needs("/", "Sys.Audit") },
  writes: { allow: needs("/", "Sys.Modify") },
  fileName: () => "cluster",
};

export const HOST: Level = {
  env: "host",
  base: "/nodes/{node}/firewall",
  reads: { allow: needs("/nodes/{node}", "Sys.Audit") },
  writes: { allow: needs("/nodes/{node}", "Sys.Modify") },
  fileName: ({ node }) => `host-${node.name}`,
};

export const GUESTS: readonly Level[] = (["vm", "ct"] as const).map((env) => ({
  env,
  base: `/nodes/{node}/${env === "vm" ? "qemu" : "lxc"}/{vmid}/firewall`,
  reads: { allow: needs("/vms/{vmid}", "VM.Audit"), local: true },
  writes: { allow: needs("/vms/{vmid}", "VM.Config.Network"), local: true },
  fileName: ({ raw }) => String(raw.vmid),
}));

export function fileOf(level: Level, call: Call): FirewallFile {
  return fileNamed(call.cluster, level.fileName(call));
}

/** Changes a file under its cluster lock. */
export async function edit(level: Level, call: Call, work: (file: FirewallFile) => unknown): Promise<null> {
  await call.cluster.locked(`firewall-${level.fileName(call)}`, () => work(fileOf(level, call)));
  return null;
}

/** The files in which a name is looked up, nearest first. `scope` is `dc/`, `guest/` or empty. */
export function visibleFiles(cluster: Cluster, own: FirewallFile, scope = ""): FirewallFile[] {
  const shared = fileNamed(cluster, "cluster");
  return [...(scope === "dc/" || own === shared ? [] : [own]), ...(scope === "guest/" ? [] : [shared])];
}

export function digestOf(entries: readonly Entry[]): string {
  return sha1(entries.flatMap((entry) => sortedEntries(entry).map(([key, value]) => `${key}:${value}\n`)).join(""));
}

export function withDigest(entries: readonly Entry[]): Entry[] {
  const digest = digestOf(entries);
  return entries.map((entry) => ({ ...entry, digest }));
}

/** What is left of a comment once the file has been written and read: its first line, trimmed. */
export function commented(comment: string | undefined): { comment?: string } {
  const kept = comment?.split("\n")[0]?.trim();
  return kept && kept !== "0" ? { comment: kept } : {};
}

export const NAME = /[A-Za-z][A-Za-z0-9\-_]+/;
export const listName = text({ pattern: NAME, minLength: 2, maxLength: 64 });
export const groupName = text({ pattern: NAME, minLength: 2, maxLength: 18 });
export const LOG_LEVELS = "emerg alert crit err warning notice info debug nolog";
