import type { Api } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import type { Unknown } from "../../schema/values.ts";
import type { FirewallWish } from "../firewall/wish.ts";
import type { HeldParts, Location } from "../guest.ts";
import type { Job } from "../job.ts";
import type { Setting } from "../wishes.ts";
import { type BackupWish, backup } from "./backup.ts";
import { firewall } from "./firewall.ts";
import { type HaWish, ha } from "./ha.ts";
import { type HaNodesWish, haNodes } from "./ha-nodes.ts";
import { haSpread } from "./ha-spread.ts";
import { type IdmapWish, idmap } from "./idmap.ts";
import type { Listing, Part, PartChange, PartInput } from "./part.ts";
import { pool } from "./pool.ts";

interface Wants {
  readonly idmap: IdmapWish;
  readonly pool: Setting;
  readonly firewall: FirewallWish | Unknown;
  readonly backup: BackupWish;
  readonly ha: HaWish;
  readonly haNodes: HaNodesWish;
  readonly haSpread: Setting;
}

export type PartName = keyof Wants;

export type WantedParts = Partial<Wants>;

/** In the order in which they are changed: after the config, and before a boot. The HA manager may start a guest. */
const PARTS: { readonly [Name in PartName]: Part<Wants[Name], HeldParts[Name]> } = {
  idmap,
  pool,
  firewall,
  backup,
  ha,
  haNodes,
  haSpread,
};

export const PART_NAMES = Object.keys(PARTS) as readonly PartName[];

export function isPartName(name: string): name is PartName {
  return Object.hasOwn(PARTS, name);
}

/** Reads the named parts. `last` is what is known of them so far. */
export async function readParts(
  api: Api,
  at: Listing,
  names: readonly PartName[],
  last: Partial<HeldParts>,
): Promise<Partial<HeldParts>> {
  const read = async <Name extends PartName>(name: Name): Promise<[Name, HeldParts[Name] | undefined]> => [
    name,
    await PARTS[name].read(api, at, last[name]),
  ];
  return Object.fromEntries(await Promise.all([...new Set(names)].map(read)));
}

/** The parts that a configuration mentions or owns, which alone are read and changed. */
export function managedParts(wanted: WantedParts, owned: Readonly<Record<string, unknown>>): PartName[] {
  return PART_NAMES.filter((name) => wanted[name] !== undefined || name in owned);
}

export function diffPart<Name extends PartName>(name: Name, input: PartInput): PartChange<HeldParts[Name]> | undefined {
  const [wanted, held]: [WantedParts, Partial<HeldParts>] = [input.desired.parts, input.guest.parts];
  return PARTS[name].diff(wanted[name], held[name], input);
}

/** Removes what the wanted parts of a guest that was destroyed have left behind. */
export async function clearParts(
  { api, run }: Job,
  wanted: WantedParts,
  gone: Pick<Location, "kind" | "vmId">,
): Promise<void> {
  // A tainted guest that its replacement has finished is still there.
  if (run.finished.has(gone.vmId)) return;
  for (const name of managedParts(wanted, {}))
    await unless(Promise.resolve(PARTS[name].afterDestroy?.(api, gone)), "forbidden");
}

export function partClaims<Name extends PartName>(name: Name, wanted: WantedParts): readonly string[] | undefined {
  const want = wanted[name];
  return want && PARTS[name].claims(want);
}

export function partSettings(wanted: WantedParts): Setting[] {
  const settings = <Name extends PartName>(name: Name): readonly Setting[] => {
    const want = wanted[name];
    return want ? PARTS[name].settings(want) : [];
  };
  return PART_NAMES.flatMap(settings);
}
