import { readField, settingOf } from "../../../../guest/fields.ts";
import { sameAlias } from "../../../../guest/firewall/file.ts";
import { type Member, memberFault, memberKey } from "../../../../guest/firewall/members.ts";
import { parseNetwork } from "../../../../guest/firewall/networks.ts";
import { type Rule, sameRules } from "../../../../guest/firewall/rule-steps.ts";
import { FIREWALL, type FirewallWish, sameMembers } from "../../../../guest/firewall/wish.ts";
import type { Firewall } from "../../../../guest/guest.ts";
import { amend } from "../../../../guest/intent.ts";
import { type Setting, satisfied } from "../../../../guest/wishes.ts";
import { type Attribute, field, flag, object, text, textMap, types } from "../../../../schema/attributes.ts";
import {
  entriesIfKnown,
  isKnown,
  isList,
  mapValues,
  textsIfKnown,
  UNKNOWN,
  type Value,
  type Values,
  valueAt,
} from "../../../../schema/values.ts";
import { LOG_LEVELS, nameCheck } from "../../../firewall/fields.ts";
import { itemOf, ruleAttributes, ruleFault, ruleOf, verdict } from "./firewall-rule.ts";
import type { NativePart } from "./native-part.ts";

const logLevel = (what: string): Attribute =>
  text(`The level at which ${what} traffic is logged.`, { oneOf: LOG_LEVELS, serverDefault: "nolog" });

const inbound = text("What becomes of incoming traffic that no rule matches. The default is `drop`.", {
  ...verdict,
  serverDefault: "drop",
});

/** Each option's attribute, after its key in the firewall's file. */
const OPTIONS: Readonly<Record<string, readonly [key: string, Attribute]>> = {
  inbound: ["policy_in", inbound],
  outbound: [
    "policy_out",
    text("What becomes of outgoing traffic that no rule matches.", { ...verdict, serverDefault: "accept" }),
  ],
  ip_filter: [
    "ipfilter",
    flag(
      "Drops what a card sends from other addresses than its static ones, or than those in the IP set `ipfilter-net<n>`.",
      { serverDefault: false },
    ),
  ],
  mac_filter: ["macfilter", flag("Drops what a card sends from another MAC address.", { serverDefault: true })],
  dhcp: ["dhcp", flag("Allows DHCP.", { serverDefault: true })],
  ndp: ["ndp", flag("Allows IPv6 neighbour discovery.", { serverDefault: true })],
  router_advertisements: ["radv", flag("Lets the guest send router advertisements.", { serverDefault: false })],
  log_inbound: ["log_level_in", logLevel("incoming")],
  log_outbound: ["log_level_out", logLevel("outgoing")],
};

const memberOf = (item: string): Member => ({ cidr: item.replace(/^\s*!/, "").trim(), nomatch: /^\s*!/.test(item) });

function namesFault(map: object): string | undefined {
  const names = Object.keys(map).map((name) => name.toLowerCase());
  const twin = names.find((name, index) => names.indexOf(name) < index);
  return twin && `Two names are ${twin} but for their letter case, which Proxmox ignores. Remove one.`;
}

function aliasFault(cidr: string | null): string | undefined {
  return parseNetwork(cidr ?? "") ? undefined : `${JSON.stringify(cidr)} is not an address or a network.`;
}

function setFault(items: readonly string[] | null): string | undefined {
  const members = (items ?? []).map(memberOf);
  const keys = members.map(memberKey);
  const twin = members.find((member, index) => keys.indexOf(memberKey(member)) < index);
  const repeated = twin && `${twin.cidr} is the same as another member. Remove one of the two.`;
  return members.map(({ cidr }) => memberFault(cidr)).find(Boolean) ?? repeated;
}

export const firewallAttribute = object(
  "Turns its firewall on, and that of each card that does not say otherwise. It stands before the first boot. Removing this turns the firewall off.",
  {
    ...mapValues(OPTIONS, ([, attribute]) => attribute),
    rules: field(
      types.list(types.object(ruleAttributes)),
      "The whole list of rules, in order. The first that matches decides. If omitted, the guest keeps those that it has.",
    ),
    aliases: textMap("Names for addresses and networks, which this guest's rules can use.", {
      checkKey: nameCheck(64),
      check: (aliases) => namesFault(aliases) ?? Object.values(aliases).map(aliasFault).find(Boolean),
    }),
    ip_sets: field(
      types.map(types.set(types.string)),
      "Sets of addresses, networks and aliases, which this guest's rules name after a `+`. A member after a `!` is an exception.",
      { checkKey: nameCheck(64), check: (sets) => namesFault(sets) ?? Object.values(sets).map(setFault).find(Boolean) },
    ),
  },
);

/** A firewall that lets everything in must say so, whatever the guest inherits. */
const CLOSED: Setting = { value: "DROP", fallback: "DROP", tentative: true, tolerates: (held) => held !== "ACCEPT" };

const membersOf = (items: Value): Member[] => (textsIfKnown(items) ?? []).map(memberOf);

function byName<T>(map: Value, convert: (item: Value) => T): Record<string, T> {
  return Object.fromEntries(entriesIfKnown(map).map(([name, item]) => [name.toLowerCase(), convert(item)]));
}

function wishOf(value: Value): FirewallWish {
  const options = Object.entries(OPTIONS).flatMap(([name, [key, attribute]]) =>
    valueAt(value, name) === null ? [] : [[key, settingOf(attribute, valueAt(value, name), [...FIREWALL, name])]],
  );
  const rules = valueAt(value, "rules");
  return {
    options: { policy_in: CLOSED, ...Object.fromEntries(options) },
    rules: isList(rules) ? rules.map(ruleOf) : undefined,
    aliases: byName(valueAt(value, "aliases"), (cidr) => String(cidr).trim()),
    ipSets: byName(valueAt(value, "ip_sets"), membersOf),
  };
}

/** Each rule keeps the spelling that the state has for it, wherever in the list it has gone. */
function readRules(held: readonly Rule[], prior: Value): Value {
  const items = isList(prior) ? prior : [];
  return held.map(
    (rule, index) =>
      [items[index] ?? null, ...items].find((item) => item && sameRules([ruleOf(item)], [rule])) ?? itemOf(rule),
  );
}

const memberTexts = (members: readonly Member[]): string[] =>
  members.map(({ cidr, nomatch }) => (nomatch ? `!${cidr}` : cidr));

/** The entries that the state has, as the server has them. */
function readNamed<T>(prior: Value, held: Readonly<Record<string, T>>, read: (item: Value, held: T) => Value): Value {
  const entries = entriesIfKnown(prior).flatMap(([name, item]) => {
    const now = Object.entries(held).find(([each]) => each === name.toLowerCase());
    return now ? [[name, read(item, now[1])]] : [];
  });
  return prior === null ? null : Object.fromEntries(entries);
}

function readTracked(held: Firewall, prior: Value, owned: readonly string[]): Values {
  const options = mapValues(OPTIONS, ([key, attribute], name) => {
    const isOpen = attribute === inbound && !satisfied(CLOSED, held.options[key]);
    const tracked = valueAt(prior, name) !== null || owned.includes(`option ${key}`) || isOpen;
    return tracked ? readField(attribute, valueAt(prior, name), held.options[key]) : null;
  });
  const rules = valueAt(prior, "rules");
  return {
    ...options,
    rules: rules !== null || owned.includes("rules") ? readRules(held.rules, rules) : null,
    aliases: readNamed(valueAt(prior, "aliases"), held.aliases, (item, cidr) =>
      sameAlias(String(item), cidr) ? item : cidr,
    ),
    ip_sets: readNamed(valueAt(prior, "ip_sets"), held.ipSets, (items, members) =>
      sameMembers(membersOf(items), members) ? items : memberTexts(members),
    ),
  };
}

function describeAll({ options, rules, aliases, ipSets }: Firewall): Values {
  const unlessEmpty = (map: Values): Value => (Object.keys(map).length > 0 ? map : null);
  return {
    ...mapValues(OPTIONS, ([key, attribute]) =>
      satisfied(settingOf(attribute, null), options[key]) ? null : readField(attribute, null, options[key]),
    ),
    rules: rules.map(itemOf),
    aliases: unlessEmpty(aliases),
    ip_sets: unlessEmpty(mapValues(ipSets, memberTexts)),
  };
}

export const firewall: NativePart = {
  described: ["firewall"],
  validate(config, invalid) {
    const rules = valueAt(config, "firewall", "rules");
    for (const [index, item] of isList(rules) ? rules.entries() : []) {
      const [name = "", fault] = ruleFault(item) ?? [];
      if (fault) invalid([...FIREWALL, "rules", index, name], fault);
    }
  },
  refine(intent, { firewall: value = null }) {
    const parts = { ...intent.desired.parts, firewall: isKnown(value) ? wishOf(value) : UNKNOWN };
    return amend(intent, { desired: { parts } });
  },
  read({ parts: { firewall: held } }, prior, { owned }) {
    if (!held) return prior;
    return held.options.enable === "1" ? readTracked(held, prior, owned?.firewall ?? []) : null;
  },
  describe({ parts: { firewall: held } }, described): Values {
    if (held?.options.enable !== "1") return { firewall: null };
    // A card that does not say so would have its firewall turned on.
    const cards = entriesIfKnown(described, "networks").map(([slot, card]) => [
      slot,
      { ...Object.fromEntries(entriesIfKnown(card)), firewall: valueAt(card, "firewall") ?? false },
    ]);
    return { firewall: describeAll(held), networks: cards.length > 0 ? Object.fromEntries(cards) : null };
  },
};
