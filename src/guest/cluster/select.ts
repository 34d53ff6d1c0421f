/** Picks guests by the filters that `drover adopt` and the list resources share. */
import type { Api } from "../../pve/api.ts";
import type { GuestKind } from "../../pve/formats/guest-config.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { inventory, type Listed, listGuests } from "./inventory.ts";

export type Range = readonly [first: number, last: number];

/** A guest must pass each filter that is given, by matching any of its values. */
export interface Filters {
  readonly node?: readonly string[];
  readonly pool?: readonly string[];
  readonly tag?: readonly string[];
  readonly vmid?: readonly Range[];
}

export interface Survey<G extends Listed = Listed> {
  readonly nodes: readonly string[];
  readonly pools: readonly string[];
  readonly guests: readonly G[];
}

export interface ListedGuest extends Listed {
  readonly kind: GuestKind;
}

/** From `100` or `100-199`, however the dash is typed. */
export function parseRange(text: string): Range | undefined {
  const [, first, last = first] = /^(\d+)(?:\s*(?:-|–|\.\.)\s*(\d+))?$/.exec(text.trim()) ?? [];
  return Number(first) <= Number(last) ? [Number(first), Number(last)] : undefined;
}

export function rangeFault(text: string): string | undefined {
  return parseRange(text) ? undefined : `${text} is neither a VMID nor a range such as 100-199.`;
}

/** The VMs, and then the containers. */
export async function listAllGuests(api: Api): Promise<ListedGuest[]> {
  const list = async (kind: GuestKind) => (await listGuests(api, kind)).map((guest) => ({ ...guest, kind }));
  return (await Promise.all([list("qemu"), list("lxc")])).flat();
}

export async function survey(api: Api): Promise<Survey<ListedGuest>> {
  const { nodes } = await inventory(api);
  const [pools, guests] = await Promise.all([api.get<{ poolid: string }[]>("/pools"), listAllGuests(api)]);
  return { nodes: [...nodes.keys()], pools: pools.map(({ poolid }) => poolid).sort(), guests };
}

const alike = (a: string, b: string): boolean => a.toLowerCase() === b.toLowerCase();

/** The cluster's own spellings of the wanted names. One that it lacks is most likely a slip, so it is refused. */
function resolve(
  what: string,
  wanted: readonly string[] | undefined,
  present: readonly string[],
): string[] | undefined {
  return wanted?.flatMap((name) => {
    const found = present.includes(name) && what !== "tag" ? [name] : present.filter((each) => alike(each, name));
    if (found.length > 0) return found;
    const choices = [...new Set(present)].sort().join(", ") || "none";
    throw new Problem(`There is no ${what} ${name}`, `The ${what}s that this login can see: ${choices}.`);
  });
}

export function isFiltered({ node, pool, tag, vmid }: Filters): boolean {
  return Boolean(node ?? pool ?? tag ?? vmid);
}

/** Under a filter only the pools that it names are taken, since the others' members may go to another state. */
export function select<G extends Listed>(cluster: Survey<G>, filters: Filters): Omit<Survey<G>, "nodes"> {
  const nodes = resolve("node", filters.node, cluster.nodes);
  const pools = resolve("pool", filters.pool, [...cluster.pools, ...cluster.guests.flatMap(({ pool }) => pool ?? [])]);
  const tags = resolve(
    "tag",
    filters.tag,
    cluster.guests.flatMap((guest) => guest.tags),
  );
  for (const [first, last] of filters.vmid ?? []) {
    if (first === last && !cluster.guests.some(({ vmId }) => vmId === first)) {
      throw new Problem(`There is no guest ${first}`, `If it exists, grant this login VM.Audit on /vms/${first}.`);
    }
  }
  const passes = (guest: G): boolean =>
    (nodes?.includes(guest.node) ?? true) &&
    (pools?.includes(guest.pool ?? "") ?? true) &&
    (tags?.some((tag) => guest.tags.includes(tag)) ?? true) &&
    (filters.vmid?.some(([first, last]) => first <= guest.vmId && guest.vmId <= last) ?? true);
  return {
    guests: cluster.guests.filter(passes),
    pools: cluster.pools.filter((pool) => pools?.includes(pool) ?? !isFiltered(filters)),
  };
}
