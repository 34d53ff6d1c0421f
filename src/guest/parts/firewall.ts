import type { Api } from "../../pve/api.ts";
import { atApply } from "../../schema/planned.ts";
import { isUnknown, type Unknown } from "../../schema/values.ts";
import type { Notice } from "../diff/steps.ts";
import { addressFilters, filtersAddresses, isFilterSet } from "../firewall/cards.ts";
import { type FirewallEdit, readFirewall, readFirewallIfOn, sameAlias, writeFirewall } from "../firewall/file.ts";
import { missingNames, type OwnNames } from "../firewall/references.ts";
import { effectOf, type Rule, sameRules } from "../firewall/rule-steps.ts";
import { FIREWALL, type FirewallWish, ruleText, sameMembers } from "../firewall/wish.ts";
import { type Firewall, type Location, label } from "../guest.ts";
import { claims, satisfied, textOfSetting } from "../wishes.ts";
import type { Part, PartInput } from "./part.ts";

const EMPTY: Firewall = { options: {}, rules: [], aliases: {}, ipSets: {} };

/** The claim to the IP sets that Drover fills with the cards' addresses. */
const FILTER_SETS = "filter sets";

/** Whether an alias or an IP set is among the part's claims. */
export function claimsName(claimed: readonly string[], kind: "alias" | "ipset", name: string): boolean {
  const isFilter = kind === "ipset" && isFilterSet(name) && claimed.includes(FILTER_SETS);
  return isFilter || claimed.includes(`${kind} ${name.toLowerCase()}`);
}

/** A guest's own firewall: its options, rules, aliases and IP sets. */
export const firewall: Part<FirewallWish | Unknown, Firewall> = {
  read: (api, at) => (at.describing ? readFirewallIfOn(api, at) : readFirewall(api, at)),
  settings: () => [],
  claims(want) {
    if (isUnknown(want)) return [];
    return [
      ...Object.keys(want.options).flatMap((key) => (claims(want.options[key]) ? [`option ${key}`] : [])),
      ...(want.rules ? ["rules"] : []),
      ...Object.keys(want.aliases).map((name) => `alias ${name}`),
      ...Object.keys(want.ipSets).map((name) => `ipset ${name}`),
      ...(filtersAddresses(want) ? [FILTER_SETS] : []),
    ];
  },
  diff(want, have, input) {
    if (isUnknown(want)) return { uncertain: true, perform: async () => atApply<never>(want) };
    const edit = editOf(want, have ?? EMPTY, input);
    const refusals = want ? addressFilters(want, have, input).refusals : [];
    if (have && isMet(edit, have) && refusals.length === 0) return undefined;
    const doomed = doomedRules(edit, have ?? EMPTY);
    const planned = input.data.seen?.parts.firewall;
    const unseen = planned ? doomed.filter((rule) => !hasEffect(planned.rules, rule)) : [];
    return {
      path: FIREWALL,
      refusals: [...refusals, ...(unseen.length > 0 ? [staleNotice(input, unseen)] : [])],
      warnings: input.fresh || !have ? [] : warningsOf(want, have, doomed, input),
      missing: want && ((api) => missingNames(api, want, ownNames(edit, have))),
      async perform(api, _shell, at) {
        // A clone or a restored guest comes with a firewall that nobody has read yet.
        const held = have ?? (await readFirewall(api, at));
        const removable = (rule: Rule): boolean => hasEffect([...held.rules, ...(edit.rules ?? [])], rule);
        await writeFirewall(api, at, held, editOf(want, held, input), removable);
        return readFirewall(api, at);
      },
    };
  },
};

/** Gives what is claimed of a guest's firewall the contents of an earlier reading. */
export async function restoreFirewall(
  api: Api,
  at: Location,
  old: Firewall,
  claimed: readonly string[],
): Promise<void> {
  const held = await readFirewall(api, at);
  const back = <T>(before: Readonly<Record<string, T>>, now: object, isOurs: (name: string) => boolean) => {
    const names = Object.keys({ ...now, ...before }).filter(isOurs);
    return Object.fromEntries(names.map((name) => [name, before[name] ?? null]));
  };
  const edit: FirewallEdit = {
    options: back(old.options, held.options, (key) => key === "enable" || claimed.includes(`option ${key}`)),
    rules: claimed.includes("rules") ? old.rules : undefined,
    aliases: back(old.aliases, held.aliases, (name) => claimsName(claimed, "alias", name)),
    ipSets: back(old.ipSets, held.ipSets, (name) => claimsName(claimed, "ipset", name)),
  };
  await writeFirewall(api, at, held, edit, () => true);
}

/** What is wanted, and null for what is ours and no longer wanted. */
function editOf(want: FirewallWish | undefined, held: Firewall, input: PartInput): FirewallEdit {
  const owned = input.owned.firewall ?? [];
  const dropped = (kind: string): Record<string, null> =>
    Object.fromEntries(owned.flatMap((claim) => (claim.startsWith(`${kind} `) ? [[claim.split(" ")[1], null]] : [])));
  const options = Object.entries(want?.options ?? {}).flatMap(([key, setting]) => {
    if (!claims(setting) && owned.includes(`option ${key}`)) return [];
    if (!satisfied(setting, held.options[key])) return [[key, textOfSetting(setting) ?? null]];
    return claims(setting) ? [[key, held.options[key] ?? null]] : [];
  });
  // Such a set filters whatever the option says, and one that a new guest inherits holds another guest's addresses.
  const sweeps = owned.includes(FILTER_SETS) || (input.fresh && !!want?.options.ipfilter);
  const filters = sweeps ? Object.keys(held.ipSets).filter(isFilterSet) : [];
  return {
    options: { ...dropped("option"), ...Object.fromEntries(options), enable: want ? "1" : null },
    rules: want?.rules ?? (owned.includes("rules") ? [] : undefined),
    aliases: { ...dropped("alias"), ...want?.aliases },
    ipSets: {
      ...Object.fromEntries(filters.map((name) => [name, null])),
      ...dropped("ipset"),
      ...(want && { ...addressFilters(want, held, input).sets, ...want.ipSets }),
    },
  };
}

function isMet({ options, rules, aliases, ipSets }: FirewallEdit, held: Firewall): boolean {
  const all = <T, H>(
    wanted: Readonly<Record<string, T | null>>,
    actual: Readonly<Record<string, H>>,
    same: (a: T, b: H | undefined) => boolean,
  ): boolean =>
    Object.entries(wanted).every(([name, value]) =>
      Object.hasOwn(actual, name) ? value !== null && same(value, actual[name]) : value === null,
    );
  return (
    all(options, held.options, (a, b) => a === b) &&
    (!rules || sameRules(rules, held.rules)) &&
    all(aliases, held.aliases, sameAlias) &&
    all(ipSets, held.ipSets, sameMembers)
  );
}

const hasEffect = (rules: readonly Rule[], rule: Rule): boolean => rules.map(effectOf).includes(effectOf(rule));

function doomedRules({ rules }: FirewallEdit, held: Firewall): Rule[] {
  return rules ? held.rules.filter((rule) => !hasEffect(rules, rule)) : [];
}

function ownNames(edit: FirewallEdit, have: Firewall | undefined): OwnNames {
  const staying = (names: Readonly<Record<string, unknown>>): string[] =>
    Object.keys(names).filter((name) => names[name] !== null);
  return {
    alias: staying({ ...have?.aliases, ...edit.aliases }),
    "IP set": staying({ ...have?.ipSets, ...edit.ipSets }),
    complete: have !== undefined,
  };
}

function staleNotice({ guest }: PartInput, unseen: readonly Rule[]): Notice {
  return {
    summary: `${label(guest)} is not as the plan found it`,
    detail: `Drover stopped, because it would now have to remove firewall rules that the plan did not show: ${unseen.map(ruleText).join("; ")}.\nPlan again, and apply the new plan.`,
    path: [...FIREWALL, "rules"],
  };
}

/** What the change does beyond what the attribute's own diff shows. */
function warningsOf(
  want: FirewallWish | undefined,
  have: Firewall,
  doomed: readonly Rule[],
  { guest, owned }: PartInput,
): Notice[] {
  const subject = `The firewall of ${label(guest)}`;
  if (!want) {
    const detail = "The configuration no longer mentions it. All traffic will pass.";
    return have.options.enable === "1" ? [{ summary: `${subject} will be switched off`, detail, path: FIREWALL }] : [];
  }
  if (doomed.length === 0 || (owned.firewall?.includes("rules") && have.options.enable === "1")) return [];
  const detail = `firewall.rules is the whole list, and lacks these: ${doomed.map(ruleText).join("; ")}.`;
  return [{ summary: `${subject} will lose rules`, detail, path: [...FIREWALL, "rules"] }];
}
