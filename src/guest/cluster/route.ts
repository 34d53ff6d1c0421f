/** How a guest's volumes get to another node. The plan's check and the migration itself work from the same route. */
import type { Api } from "../../pve/api.ts";
import { keyPrefix } from "../../pve/formats/keys.ts";
import type { Guest } from "../guest.ts";
import type { Desired } from "../intent.ts";
import { driveText } from "../wishes.ts";
import { diskContent, holdsFiles, inventory, type Storage, storagesOn } from "./inventory.ts";
import type { VolumeUse } from "./volume-uses.ts";

export interface Journey {
  /** As it leaves. If it is running, it moves live. */
  readonly guest: Guest;
  readonly volumes: readonly VolumeUse[];
  readonly target: string;
  /** Where its disks are wanted. Without it they keep their storages. */
  readonly desired?: Pick<Desired, "keys" | "diskStorage">;
}

/** A disk that the migration cannot bring to its storage. It is moved to `via` before, and to `to` afterwards. */
export interface Detour {
  readonly key: string;
  readonly via: string;
  readonly to: string;
}

export interface Route {
  /** By the storage that volumes leave, the one that the migration puts them on. */
  readonly storages: ReadonlyMap<string, string>;
  readonly detours: readonly Detour[];
  /** The volumes that have no way to their storage, each with a sentence that says why. */
  readonly stranded: readonly { readonly use: VolumeUse; readonly reason: string }[];
}

/** A running VM copies its attached disks itself, and converts them. All else is sent as it is. */
function isMirrored({ running }: Guest, { attached, media, key }: VolumeUse): boolean {
  return running && attached && media !== "cloudinit" && keyPrefix(key) !== "tpmstate";
}

/** ZFS speaks only to ZFS, and an image with a format or with snapshots only to storage of its own kind. */
function canSend(use: VolumeUse, from: Storage, to: Storage): boolean {
  if (from.type === "zfspool" || to.type === "zfspool") return from.type === to.type;
  const image = use.format !== "raw" && (holdsFiles(from) || from.volumeChains);
  if (image) return holdsFiles(from) && holdsFiles(to);
  return use.snapshots.length === 0 || use.key === "vmstate" || from.type === to.type;
}

/** Why the migration itself cannot take a volume from one storage to another, if it cannot. */
function hindrance(guest: Guest, use: VolumeUse, from: Storage, to: Storage): string | undefined {
  if (from.shared) return from.id === to.id ? undefined : `A migration leaves a volume on shared storage where it is.`;
  if (guest.ha && from.id !== to.id) return "The HA manager migrates a guest only to storages of the same names.";
  if (isMirrored(guest, use) || canSend(use, from, to)) return undefined;
  return `Proxmox cannot send it from ${from.id} (${from.type}) to ${to.id} (${to.type}).`;
}

/** Why a volume cannot be moved to another storage of its node either, if it cannot. */
function immobility(guest: Guest, use: VolumeUse): string | undefined {
  if (use.snapshots.length > 0) return `Delete the snapshots that hold it: ${use.snapshots.join(", ")}.`;
  if (!use.attached) return "Delete it, or attach it.";
  return guest.running && !isMirrored(guest, use) ? "Stop the guest for the move." : undefined;
}

export async function routeOf(api: Api, { guest, volumes, target, desired }: Journey): Promise<Route> {
  const [here, all] = await Promise.all([storagesOn(api, guest.node), storagesOn(api, target)]);
  const there = all.filter(({ content }) => content.includes(diskContent(guest.kind)));
  const route = {
    storages: new Map<string, string>(),
    detours: [] as Detour[],
    stranded: [] as Route["stranded"][0][],
  };
  const wish = ({ key, attached }: VolumeUse): string | undefined =>
    attached ? (driveText(desired?.keys[key], "storage") ?? desired?.diskStorage) : undefined;
  for (const from of here) {
    const uses = volumes.filter((use) => use.storage === from.id && use.media !== "cdrom" && use.owner === guest.vmId);
    if (uses.length === 0) continue;
    const same = there.find(({ id }) => id === from.id);
    const wanted = there.find(({ id }) => id === uses.map(wish).find((each) => each !== undefined));
    // Going straight to the wanted storage saves a copy, but takes all the volumes of this one there.
    const suitsAll = (to: Storage): boolean =>
      uses.every((use) => (use.media !== "disk" || wish(use) === to.id) && !hindrance(guest, use, from, to));
    const to = wanted && (!same || suitsAll(wanted)) ? wanted : same;
    route.storages.set(from.id, to?.id ?? from.id);
    for (const use of uses) {
      const hindered = to && hindrance(guest, use, from, to);
      if (!hindered) continue;
      const final = wish(use) ?? to.id;
      const stuck = immobility(guest, use);
      const common = here.filter(({ id }) => id !== from.id && there.some((each) => each.id === id));
      const via = stuck ? undefined : await stopover(api, [guest.node, target], common, use, final);
      const remedy = stuck ?? `Give ${guest.node} and ${target} a storage in common, with room for it.`;
      if (via) route.detours.push({ key: use.key, via, to: final });
      else route.stranded.push({ use, reason: `${hindered} ${remedy}` });
    }
  }
  return route;
}

/** Of the storages that both nodes have: the disk's own destination, else one with room, shared if possible. */
async function stopover(
  api: Api,
  nodes: readonly string[],
  common: readonly Storage[],
  { bytes = 0 }: VolumeUse,
  final: string,
): Promise<string | undefined> {
  const { storages } = await inventory(api, "earlier");
  const hasRoom = (id: string, node: string): boolean => {
    const { maxdisk = 0, disk = 0 } = storages.get(`${node}/${id}`) ?? {};
    return maxdisk - disk > bytes;
  };
  const usable = common.filter(({ id }) => nodes.every((node) => hasRoom(id, node)));
  return (usable.find(({ id }) => id === final) ?? usable.find(({ shared }) => shared) ?? usable[0])?.id;
}

/** The route's storages as the migration's parameter. Undefined if every volume keeps its own. */
export function storageMap({ storages }: Route): string | undefined {
  const pairs = [...storages];
  return pairs.some(([from, to]) => from !== to) ? pairs.map((pair) => pair.join(":")).join(",") : undefined;
}
