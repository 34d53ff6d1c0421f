/** Reads and writes the firewall of one guest. */
import { type Api, apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import type { Config } from "../../pve/formats/guest-config.ts";
import { type KnownValues, mapValues } from "../../schema/values.ts";
import { type Firewall, guestPath, type Location } from "../guest.ts";
import { type Member, readMembers, writeMembers } from "./members.ts";
import { networkKey } from "./networks.ts";
import { type RuleList, readRules, writeRules } from "./rule-list.ts";
import type { Rule } from "./rule-steps.ts";
import { FIREWALL, RULE_ATTRIBUTES, rulePath, sameMembers } from "./wish.ts";

/** What a firewall is to become. Null takes an option, an alias or an IP set out, and what is not named stays. */
export interface FirewallEdit {
  readonly options: Readonly<Record<string, string | null>>;
  readonly rules?: readonly Rule[];
  readonly aliases: Readonly<Record<string, string | null>>;
  readonly ipSets: Readonly<Record<string, readonly Member[] | null>>;
}

const pathOf = (at: Location, below: string): string => guestPath(at, `/firewall${below}`);

function ruleOf(row: KnownValues): Rule {
  const held = Object.keys(RULE_ATTRIBUTES).flatMap((key) => (row[key] ? [[key, String(row[key])]] : []));
  return { enable: "0", ...Object.fromEntries(held) };
}

const rulesOf = (at: Location): RuleList => ({ path: pathOf(at, "/rules"), ruleOf, attribute: rulePath });

async function readOptions(api: Api, at: Location): Promise<Config> {
  const { digest: _, ...options } = await api.get<KnownValues>(pathOf(at, "/options"));
  return mapValues(options, String);
}

/** For a guest whose firewall is off, this takes one request and gives nothing. */
export async function readFirewallIfOn(api: Api, at: Location): Promise<Firewall | undefined> {
  const options = await readOptions(api, at);
  return options.enable === "1" ? readFirewall(api, at, options) : undefined;
}

export async function readFirewall(api: Api, at: Location, known?: Config): Promise<Firewall> {
  const [options, { rules }, aliases, sets] = await Promise.all([
    known ?? readOptions(api, at),
    readRules(api, rulesOf(at)),
    api.get<{ name: string; cidr: string }[]>(pathOf(at, "/aliases")),
    api.get<{ name: string }[]>(pathOf(at, "/ipset")),
  ]);
  const readSet = async ({ name }: { name: string }): Promise<[string, Member[]]> => [
    name.toLowerCase(),
    await readMembers(api, pathOf(at, apiPath`/ipset/${name}`)),
  ];
  return {
    options,
    rules,
    aliases: Object.fromEntries(aliases.map(({ name, cidr }) => [name.toLowerCase(), cidr])),
    ipSets: Object.fromEntries(await Promise.all(sets.map(readSet))),
  };
}

export function sameAlias(wanted: string, held: string | undefined): boolean {
  return held !== undefined && networkKey(wanted, "kept") === networkKey(held, "kept");
}

/**
 * No step lets through what neither the old firewall nor the new one does. So a policy that closes comes before the
 * rules, and one that opens after them. A name exists for as long as a rule may use it. The firewall is switched on
 * last and off first, so that it never blocks with half of its rules.
 */
export async function writeFirewall(
  api: Api,
  at: Location,
  held: Firewall,
  edit: FirewallEdit,
  removable: (rule: Rule) => boolean,
): Promise<void> {
  const options = Object.entries(edit.options).filter(([key, text]) => (held.options[key] ?? null) !== text);
  const first = options.filter((option) => comesFirst(option, held.options));
  await writeOptions(api, at, first);
  for (const [name, cidr] of Object.entries(edit.aliases)) if (cidr) await writeAlias(api, at, held, name, cidr);
  for (const [name, members] of Object.entries(edit.ipSets)) if (members) await writeSet(api, at, held, name, members);
  if (edit.rules) await writeRules(api, rulesOf(at), edit.rules, removable);
  await writeOptions(
    api,
    at,
    options.filter((option) => !first.includes(option)),
  );
  for (const name of Object.keys(held.ipSets).filter((each) => edit.ipSets[each] === null)) {
    await unless(
      api.write("DELETE", pathOf(at, apiPath`/ipset/${name}`), { force: true }, { idempotent: true }),
      "absent",
    );
  }
  for (const name of Object.keys(held.aliases).filter((each) => edit.aliases[each] === null)) {
    await api.write("DELETE", pathOf(at, apiPath`/aliases/${name}`), {}, { idempotent: true });
  }
}

type Option = readonly [key: string, text: string | null];

function comesFirst([key, text]: Option, held: Config): boolean {
  if (key === "enable") return text !== "1";
  const policy = text ?? (key === "policy_in" ? "DROP" : "ACCEPT");
  return held.enable === "1" && key.startsWith("policy_") && policy !== "ACCEPT";
}

async function writeOptions(api: Api, at: Location, options: readonly Option[]): Promise<void> {
  if (options.length === 0) return;
  const set = Object.fromEntries(options.flatMap(([key, text]) => (text === null ? [] : [[key, text]])));
  const unset = options.flatMap(([key, text]) => (text === null ? [key] : [])).join(",");
  await api.write("PUT", pathOf(at, "/options"), { ...set, delete: unset || undefined }, { idempotent: true });
}

async function isListed(api: Api, path: string, name: string): Promise<boolean> {
  return (await api.get<{ name: string }[]>(path)).some((row) => row.name.toLowerCase() === name);
}

async function writeAlias(api: Api, at: Location, held: Firewall, name: string, cidr: string): Promise<void> {
  const exists = Object.hasOwn(held.aliases, name);
  if (exists && sameAlias(cidr, held.aliases[name])) return;
  const path = pathOf(at, "/aliases");
  if (exists) await api.write("PUT", path + apiPath`/${name}`, { cidr }, { idempotent: true });
  else await api.write("POST", path, { name, cidr }, { happened: () => isListed(api, path, name) });
}

async function writeSet(api: Api, at: Location, held: Firewall, name: string, members: readonly Member[]) {
  const path = pathOf(at, "/ipset");
  if (!Object.hasOwn(held.ipSets, name))
    await api.write("POST", path, { name }, { happened: () => isListed(api, path, name) });
  else if (sameMembers(members, held.ipSets[name])) return;
  const attribute = () => [...FIREWALL, "ip_sets", name];
  await writeMembers(api, path + apiPath`/${name}`, { members, removable: () => true, attribute });
}
