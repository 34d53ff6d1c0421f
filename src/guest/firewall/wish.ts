import type { Path } from "../../schema/values.ts";
import type { Setting } from "../wishes.ts";
import { type Member, memberKey } from "./members.ts";
import type { Rule } from "./rule-steps.ts";

/** What a guest's firewall must be, beside being on. The names of aliases and IP sets are in lower case. */
export interface FirewallWish {
  readonly options: Readonly<Record<string, Setting>>;
  /** The whole list. Without it, the rules are someone else's. */
  readonly rules?: readonly Rule[];
  readonly aliases: Readonly<Record<string, string>>;
  readonly ipSets: Readonly<Record<string, readonly Member[]>>;
}

export const FIREWALL: Path = ["firewall"];

/** What `notePlanned` is given when this run switches the datacenter's firewall on. */
export const CLUSTER_FIREWALL_ON = "cluster firewall on";

/** The attribute of a rule for each of the server's keys. */
export const RULE_ATTRIBUTES = {
  type: "direction",
  action: "action",
  proto: "protocol",
  dport: "ports",
  sport: "source_ports",
  source: "source",
  dest: "destination",
  macro: "macro",
  "icmp-type": "icmp_type",
  iface: "network",
  log: "log",
  comment: "comment",
  enable: "enabled",
} as const;

export function rulePath(index: number, key: string): Path {
  const name = Object.entries(RULE_ATTRIBUTES).find(([each]) => each === key)?.[1] ?? key;
  return [...FIREWALL, "rules", index, name];
}

export function sameMembers(a: readonly Member[], b: readonly Member[] | undefined): boolean {
  const meaning = (members: readonly Member[]): string =>
    [...new Set(members.map((member) => `${memberKey(member)} ${member.nomatch}`))].sort().join();
  return b !== undefined && meaning(a) === meaning(b);
}

/** A rule as Proxmox's own file has it, for messages. */
export function ruleText({ type = "", action, enable: _, comment: __, ...match }: Rule): string {
  return [type.toUpperCase(), action, ...Object.entries(match).map(([key, text]) => `-${key} ${text}`)].join(" ");
}
