/** The `rule` block, and its spelling for the server. */

import type { Rule } from "../../guest/firewall/rule-steps.ts";
import { decodeRow, encodeAll, leavesOf, type Row } from "../../objects/index.ts";
import { blocks, flag, integer, type StateOf, text } from "../../schema/attributes.ts";
import { caselessCodec } from "../../schema/codecs.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import { isList, isUnknown, isValues, type Path, unknownAsNull, type Value, type Values } from "../../schema/values.ts";
import { commentField, foldedCodec, LOG_LEVELS, nameCheck, POLICIES, spelled } from "./fields.ts";

/** A space would end the value in the server's file, and the server takes `-` and `0` for nothing. */
const packed = (value: string): string => value.replace(/\s+/g, "").replace(/^[-0]$/, "");
const word = { default: "", codec: spelled((value) => packed(value).toLowerCase()) };
const address = { default: "", codec: spelled((value) => packed(value).replace(/^\+.*/, (set) => set.toLowerCase())) };
const ADDRESSES = "addresses and networks with commas between them, a range, an alias, or `+` and an IP set";
const PORTS = "numbers, ranges such as `80:85` and service names, with commas between them. It needs `proto`";

const ruleAttributes = {
  pos: integer("Its place in the list, from 0.", { output: true }),
  security_group: text("Applies this group's rules here. Only `iface`, `enabled` and `comment` go with it.", {
    default: "",
    codec: foldedCodec,
    check: (name) => (name === "" ? undefined : nameCheck(18)(name)),
    refersTo: ["{securityGroup}"],
  }),
  type: text("The direction: `in`, `out` or, but for guests, `forward`.", {
    codec: foldedCodec,
    check: (type) =>
      /^(in|out|forward|)$/i.test(type) ? undefined : `"${type}" is not one of "in", "out", "forward".`,
  }),
  action: text("What becomes of a packet that matches.", { oneOf: [...POLICIES, ""] }),
  comment: commentField("A note shown beside the rule."),
  source: text(`Where a packet comes from: ${ADDRESSES}.`, {
    ...address,
    refersTo: ["{alias}", "dc/{alias}", "+{ipSet}", "+dc/{ipSet}"],
  }),
  dest: text(`Where it goes: ${ADDRESSES}.`, {
    ...address,
    refersTo: ["{alias}", "dc/{alias}", "+{ipSet}", "+dc/{ipSet}"],
  }),
  proto: text("The IP protocol, by name or number.", word),
  sport: text(`Source ports: ${PORTS}.`, word),
  dport: text(`Destination ports: ${PORTS}.`, word),
  macro: text("A predefined service, such as `SSH`, in place of a protocol and ports.", {
    default: "",
    codec: caselessCodec,
  }),
  iface: text("Limits it to one interface: `net0` on a guest, a device on a node.", {
    default: "",
    codec: spelled(packed),
  }),
  log: text("The level at which matches are logged.", { default: "", oneOf: [...LOG_LEVELS, ""] }),
  enabled: flag("Whether it is in force.", { default: true, api: "enable" }),
};

export type RuleBlock = StateOf<typeof ruleAttributes>;

export const ruleBlocks = blocks("The rules, in order. The first that matches decides.", ruleAttributes, {
  api: false,
});

/** What the server does not keep of a rule that applies a group. */
const OF_A_MATCH = ["type", "action", "source", "dest", "proto", "sport", "dport", "macro", "log"];

const spelling = { attributes: ruleAttributes };
const inputs = leavesOf(ruleAttributes).filter(({ attribute }) => !attribute.output);

export function ruleOf(block: Values): Rule {
  const given = Object.entries(encodeAll(spelling, inputs, unknownAsNull(block))).map(([key, value]) => [
    key,
    String(value),
  ]);
  const { security_group: group, macro, ...rest }: Rule = Object.fromEntries(given);
  // The server takes a macro in any letter case.
  if (!group) return { ...rest, ...(macro && { macro: macro.toLowerCase() }) };
  const kept = Object.entries(rest).filter(([key]) => !OF_A_MATCH.includes(key));
  return { ...Object.fromEntries(kept), type: "group", action: group };
}

export function blockOf(row: Row): RuleBlock {
  const own = row.type === "group" ? { ...row, security_group: row.action ?? null, type: null, action: null } : row;
  const block = decodeRow(spelling, own) as RuleBlock;
  return { ...block, type: block.type ?? "", action: block.action ?? "" };
}

/** A list as the server gave it. What was written beside a group to no effect carries over, so that it is no drift. */
export function blocksOf(rows: readonly Row[], prior: readonly RuleBlock[]): RuleBlock[] {
  return rows.map(blockOf).map((block, index) => {
    const before = prior[index];
    if (!block.security_group || !before?.security_group) return block;
    return { ...block, ...Object.fromEntries(Object.entries(before).filter(([name]) => OF_A_MATCH.includes(name))) };
  });
}

const isSet = (value: Value | undefined): boolean => Boolean(value) && !isUnknown(value);

function ruleFault(rule: Values, place: "guest" | "group" | "host"): [name: string, fault: string] | undefined {
  const has = (name: string): boolean => isSet(rule[name]);
  const lacks = (name: string): boolean => !rule[name];
  const forwards = String(rule.type).toLowerCase() === "forward";
  if (place === "group" && has("security_group"))
    return ["security_group", "One group cannot apply another. Repeat its rules."];
  if (place === "group" && has("iface")) return ["iface", "Set it on the rule that applies the group."];
  if (place === "guest" && has("iface") && !/^\s*net\d+\s*$/.test(String(rule.iface)))
    return ["iface", "A guest's interfaces are named by their slots, as net0."];
  const missing = lacks("security_group") ? ["type", "action"].find(lacks) : undefined;
  if (missing) return [missing, "A rule needs type and action, or else security_group."];
  if (forwards && place === "guest") return ["type", 'A guest forwards nothing. Use "in" or "out".'];
  if (forwards && rule.action === "REJECT") return ["action", 'Forwarded packets cannot be rejected. Use "DROP".'];
  const port = ["dport", "sport"].find(has);
  return port && lacks("proto") ? [port, 'It needs proto, such as "tcp".'] : undefined;
}

export function validateRules({ rule: rules }: Values, place: "guest" | "group" | "host", report: Reporter): void {
  for (const [index, rule] of isList(rules) ? rules.entries() : []) {
    const [name, fault] = (isValues(rule) && ruleFault(rule, place)) || [];
    const path: Path = ["rule", index, name ?? ""];
    if (fault) report.error(`Invalid rule[${index}].${name}`, fault, path);
    const idle = isValues(rule) && isSet(rule.security_group) ? OF_A_MATCH.filter((each) => isSet(rule[each])) : [];
    if (idle.length === 0) continue;
    const detail = `Beside security_group, Proxmox ignores ${idle.join(", ")}. The group's own rules decide alone.`;
    report.warn(`Part of rule[${index}] has no effect`, detail, ["rule", index]);
  }
}
