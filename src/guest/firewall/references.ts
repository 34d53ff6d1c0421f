/** Finds the names in a guest's rules that the server does not have. Proxmox skips a rule that applies a missing group. */
import type { Api } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import type { Path } from "../../schema/values.ts";
import type { MissingObject } from "../cluster/preflight.ts";
import { FIREWALL, type FirewallWish, rulePath } from "./wish.ts";

/** For each kind of name: the datacenter's list, and the key that holds the name in a row. */
const LISTS = {
  macro: ["macros", "macro"],
  "security group": ["groups", "group"],
  alias: ["aliases", "name"],
  "IP set": ["ipset", "name"],
} as const;

interface Reference {
  readonly kind: keyof typeof LISTS;
  readonly name: string;
  readonly scope?: string;
  readonly path: Path;
}

/** The names that the guest's own file will have. A new guest may inherit more. */
export interface OwnNames {
  readonly alias: readonly string[];
  readonly "IP set": readonly string[];
  readonly complete: boolean;
}

/** SDN makes these sets for each VNet. */
const OF_A_VNET = /-(?:all|gateway|no-gateway|dhcp)$/;

function addressReference(address: string | undefined, path: Path): Reference[] {
  const [, sign, scope, name] = /^(\+?)(?:(dc|guest)\/)?([a-z][\w-]+)$/i.exec(address ?? "") ?? [];
  if (!name || (sign && !scope && OF_A_VNET.test(name))) return [];
  return [{ kind: sign ? "IP set" : "alias", name, scope, path }];
}

function referencesOf({ rules = [], ipSets }: FirewallWish): Reference[] {
  const inRules = rules.flatMap(({ type, action = "", macro, source, dest }, index): Reference[] => {
    if (type === "group") return [{ kind: "security group", name: action, path: rulePath(index, "security_group") }];
    return [
      ...(macro ? [{ kind: "macro", name: macro, path: rulePath(index, "macro") } as const] : []),
      ...addressReference(source, rulePath(index, "source")),
      ...addressReference(dest, rulePath(index, "dest")),
    ];
  });
  const inSets = Object.entries(ipSets).flatMap(([name, members]) =>
    members.flatMap(({ cidr }) => addressReference(cidr, [...FIREWALL, "ip_sets", name])),
  );
  return [...inRules, ...inSets];
}

async function check(api: Api, { kind, name, scope, path }: Reference, own: OwnNames): Promise<MissingObject[]> {
  const isAddress = kind === "alias" || kind === "IP set";
  const ofGuest = isAddress && scope !== "dc" ? own[kind] : [];
  if (ofGuest.includes(name.toLowerCase()) || (scope === "guest" && !own.complete)) return [];
  const [list, key] = LISTS[kind];
  const asked = scope === "guest" ? undefined : api.shared<Record<string, string>[]>(`/cluster/firewall/${list}`);
  const rows = asked ? await unless(asked, "forbidden") : [];
  const names = rows?.map((row) => row[key] ?? "");
  if (!names || names.some((each) => each.toLowerCase() === name.toLowerCase())) return [];
  const inherited = isAddress && !scope && !own.complete ? ` If the guest inherits it, write guest/${name}.` : "";
  const detail = `These exist: ${[...ofGuest, ...names].join(", ") || "none"}.${inherited}`;
  const unfit = kind === "macro" || scope === "guest";
  return [{ id: name, summary: `The firewall has no ${kind} ${JSON.stringify(name)}`, detail, path, unfit }];
}

export async function missingNames(api: Api, want: FirewallWish, own: OwnNames): Promise<MissingObject[]> {
  return (await Promise.all(referencesOf(want).map((reference) => check(api, reference, own)))).flat();
}
