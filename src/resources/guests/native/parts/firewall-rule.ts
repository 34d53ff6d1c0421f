/** One item of `firewall.rules`: its attributes, its checks, and its spelling for the server. */
import { isIP } from "node:net";
import { parseNetwork } from "../../../../guest/firewall/networks.ts";
import type { Rule } from "../../../../guest/firewall/rule-steps.ts";
import { RULE_ATTRIBUTES } from "../../../../guest/firewall/wish.ts";
import { matching } from "../../../../objects/matching.ts";
import { type Attributes, type Codec, flag, text } from "../../../../schema/attributes.ts";
import { codecOf, trimmedCodec } from "../../../../schema/codecs.ts";
import { mapValues, textIfKnown, type Value, type Values, valueAt } from "../../../../schema/values.ts";
import { commentField, foldedCodec, LOG_LEVELS, nameCheck, spelled } from "../../../firewall/fields.ts";

const quote = JSON.stringify;

export const verdict = {
  oneOf: ["accept", "drop", "reject"],
  codec: { encode: (word) => word.toUpperCase(), decode: (held) => held.toLowerCase() } satisfies Codec<string>,
};

const itemsOf = (list: string): string[] =>
  list
    .replace(/\s*([-:])\s*(?=\d)/g, "$1")
    .split(/[,\s]+/)
    .filter(Boolean);

const spellPorts = (list: string): string =>
  itemsOf(list.toLowerCase())
    .map((item) => item.replace(/^(\d+)-(\d+)$/, "$1:$2"))
    .join(",");

function portsFault(list: string): string | undefined {
  const items = itemsOf(spellPorts(list));
  const faults = items.map((item) => {
    if (/^[a-z][a-z\d-]*$/.test(item)) return undefined;
    const [, first, last = first] = /^(\d+)(?::(\d+))?$/.exec(item) ?? [];
    if (!(Math.max(Number(first), Number(last)) <= 65_535))
      return `${quote(item)} is not a port from 0 to 65535, a range such as "8000-8100", or a service's name.`;
    return Number(first) > Number(last) ? `The range is backwards. Write "${last}-${first}".` : undefined;
  });
  // The server reads these as no ports at all, and the rule would match every one.
  if (["", "0"].includes(items.join())) return "It names no port. To match every port, leave it out.";
  const tooMany = items.flatMap((item) => item.split(":")).length > 15;
  return faults.find(Boolean) ?? (tooMany ? "Proxmox takes 15 numbers in a rule. Split it in two." : undefined);
}

const NAMED = /^(?:\+(?:(?:dc|guest|sdn)\/)?|(?:(?:dc|guest)\/)?)[a-z][\w-]+$/i;

/** The server finds an IP set only by its name in lower case. */
const spellAddresses = (list: string): string =>
  itemsOf(list)
    .join(",")
    .replace(/^\+.*/, (set) => set.toLowerCase());

const familyOf = (item: string): number => isIP(item.replace(/[-/].*/, ""));

function addressFault(item: string): string | undefined {
  const ends = item.split("-");
  if (ends.length === 2 && ends.every((end) => isIP(end) > 0 && isIP(end) === familyOf(item))) {
    const [first = 0n, last = 0n] = ends.map((end) => parseNetwork(end)?.bits);
    return first > last ? `The range is backwards. Write "${ends.toReversed().join("-")}".` : undefined;
  }
  const network = parseNetwork(item);
  if (!network) return `${quote(item)} is not an address, a network or a range. An alias or an IP set stands alone.`;
  const hostBits = network.bits % (1n << BigInt(network.width - network.prefix));
  return hostBits > 0n
    ? `${item} has bits set beyond its prefix. Write the network's own address, or drop the prefix.`
    : undefined;
}

function addressesFault(list: string): string | undefined {
  const items = itemsOf(list);
  if (items.length === 0) return "It names no address. To match every address, leave it out.";
  if (NAMED.test(items.join())) return undefined;
  const fault = items.map(addressFault).find(Boolean);
  if (fault) return fault;
  if (items.join().length > 512) return "It is longer than 512 characters. Use an IP set.";
  if (new Set(items.map(familyOf)).size > 1) return "It mixes IPv4 and IPv6. Write a rule for each, or use an IP set.";
  return items.length > 1 && list.includes("-") ? "A range cannot be part of a list. Give it its own rule." : undefined;
}

const ports = { codec: spelled(spellPorts), check: portsFault, numeric: true };
const addresses = { codec: spelled(spellAddresses), check: addressesFault };
const word = (what: string) => ({
  codec: foldedCodec,
  check: (given: string) => matching(/^(?!0$)[a-z\d][\w.-]*$/i, what)(given.trim()),
});
const { default: _, ...comment } = commentField("A note shown beside the rule.");

export const ruleAttributes = {
  direction: text("Whether it is for traffic that comes `in`, the default, or goes `out`.", { oneOf: ["in", "out"] }),
  action: text("What becomes of a packet that matches. The default is `accept`.", verdict),
  protocol: text("The IP protocol, by name or number.", word('a protocol, such as "tcp"')),
  ports: text("Destination ports: numbers, ranges such as `8000-8100` and services, with commas between them.", ports),
  source_ports: text("Source ports, written in the same way.", ports),
  source: text(
    "Where a packet comes from: addresses and networks with commas between them, a range, an alias, or `+` and an IP set.",
    { ...addresses, refersTo: ["{alias}", "dc/{alias}", "+{ipSet}", "+dc/{ipSet}"] },
  ),
  destination: text("Where it goes, written in the same way.", {
    ...addresses,
    refersTo: ["{alias}", "dc/{alias}", "+{ipSet}", "+dc/{ipSet}"],
  }),
  macro: text("A predefined service, such as `SSH`, in place of a protocol and ports.", {
    ...word('a macro, such as "SSH"'),
    codec: trimmedCodec,
  }),
  icmp_type: text("The type of ICMP message, such as `echo-request`.", word('a type, such as "echo-request"')),
  security_group: text("Applies this group's rules here. Only `network`, `comment` and `enabled` go with it.", {
    codec: foldedCodec,
    check: (name) => nameCheck(18)(name.trim()),
    refersTo: ["{securityGroup}"],
  }),
  network: text("Limits it to one card, such as `net0`.", { check: matching(/^net\d+$/, 'a slot, such as "net0"') }),
  log: text("The level at which matches are logged.", { oneOf: LOG_LEVELS }),
  comment,
  enabled: flag("Whether it is in force. The default is true."),
} satisfies Attributes;

const DEFAULTS: Rule = { type: "in", action: "ACCEPT", enable: "1" };
const BESIDE_A_GROUP = ["security_group", "network", "comment", "enabled"];

export function ruleOf(item: Value): Rule {
  const spell = (name: keyof typeof ruleAttributes): string =>
    valueAt(item, name) === null ? "" : codecOf(ruleAttributes[name]).encode(valueAt(item, name));
  const given = Object.entries(RULE_ATTRIBUTES).flatMap(([key, name]) => (spell(name) ? [[key, spell(name)]] : []));
  const group = spell("security_group");
  return { ...DEFAULTS, ...Object.fromEntries(given), ...(group && { type: "group", action: group }) };
}

/** A rule as a user would write it, without what goes without saying. */
export function itemOf(rule: Rule): Values {
  const held = Object.entries(RULE_ATTRIBUTES).flatMap(([key, name]) => {
    const text = rule[key];
    const isShown =
      text !== undefined && text !== DEFAULTS[key] && (rule.type !== "group" || BESIDE_A_GROUP.includes(name));
    return isShown ? [[name, codecOf(ruleAttributes[name]).decode(text)]] : [];
  });
  const group = rule.type === "group" ? rule.action : undefined;
  return { ...mapValues(ruleAttributes, () => null), ...Object.fromEntries(held), security_group: group ?? null };
}

const WITH_PORTS = /^(?:tcp|udp|udplite|sctp|dccp|6|17|33|132|136)$/;
const ICMP_FAMILIES: Readonly<Record<string, number>> = { icmp: 4, 1: 4, icmpv6: 6, "ipv6-icmp": 6, 58: 6 };

/** What is wrong with the way in which a rule's attributes go together. */
export function ruleFault(item: Value): [name: string, fault: string] | undefined {
  const has = (name: string): boolean => textIfKnown(item, name) !== undefined;
  if (has("security_group")) {
    const idle = Object.keys(ruleAttributes).find((name) => has(name) && !BESIDE_A_GROUP.includes(name));
    return idle ? [idle, "Proxmox ignores it beside security_group, whose own rules decide. Remove it."] : undefined;
  }
  const protocol = textIfKnown(item, "protocol")?.trim().toLowerCase();
  const port = ["ports", "source_ports"].find(has);
  const lacksProtocol = valueAt(item, "protocol") === null;
  const icmp = ICMP_FAMILIES[protocol ?? ""];
  if (port && lacksProtocol) return [port, 'It needs a protocol. Add protocol = "tcp" or "udp".'];
  // Older releases of Proxmox wrote the type of an ICMP message as its port.
  const isIcmpType = icmp && !has("source_ports");
  if (port && protocol && !WITH_PORTS.test(protocol) && !isIcmpType)
    return ["protocol", `${quote(protocol)} has no ports. Use "tcp" or "udp", or remove ${port}.`];
  if (has("icmp_type") && (lacksProtocol || (protocol && !icmp)))
    return ["icmp_type", 'It needs protocol = "icmp" or "ipv6-icmp".'];
  const families = [
    icmp,
    ...["source", "destination"].map((name) => familyOf(itemsOf(textIfKnown(item, name) ?? "")[0] ?? "")),
  ];
  if (new Set(families.filter(Boolean)).size < 2) return undefined;
  return [has("destination") ? "destination" : "source", "The rule mixes IPv4 and IPv6. Write one for each."];
}
