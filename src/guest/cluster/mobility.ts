/** What keeps a guest from leaving its node, by the rules of Proxmox's migration. */
import { type Api, apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { isDrive } from "../../pve/formats/keys.ts";
import type { Notice } from "../diff/steps.ts";
import { type Guest, isHostBound, label } from "../guest.ts";
import { mappingAt } from "./guest-needs.ts";
import { movesLive } from "./hardware.ts";
import { holdsFiles, type Storage, storagesOn } from "./inventory.ts";
import { replicationTargets } from "./replication.ts";
import type { Journey, Route } from "./route.ts";
import type { VolumeUse } from "./volume-uses.ts";

/** Why the journey would be refused. What the target must have is not asked here. */
export async function travelRefusals(api: Api, journey: Journey, { stranded }: Route): Promise<Notice[]> {
  const { guest, volumes, target } = journey;
  const storages = await storagesOn(api, guest.node);
  const replicas = guest.running ? await replicationTargets(api, guest) : [];
  const anchors = await Promise.all([
    ...Object.keys(guest.config).map((key) => deviceAnchor(api, guest, key)),
    ...volumes.map((use) => volumeAnchor(api, guest, use, storages, replicas.length > 0)),
  ]);
  const held = anchors.flatMap((detail) =>
    detail ? [{ summary: `${label(guest)} cannot leave ${guest.node}`, detail }] : [],
  );
  if (held.length > 0) return held;
  const reasons = stranded.map(({ use, reason }) => `${holding(use)}. ${reason}`);
  if (replicas.length > 0 && !replicas.includes(target)) {
    reasons.push(
      `It is replicated to ${replicas.join(" and ")}, and while it runs it can move only there. Add a replication job to ${target}, or stop it for the move.`,
    );
  }
  return reasons.map((detail) => ({ summary: `${label(guest)} cannot move to ${target}`, detail }));
}

async function deviceAnchor(api: Api, guest: Guest, key: string): Promise<string | undefined> {
  if (isDrive(key) || !isHostBound(guest, key)) return undefined;
  const mapping = mappingAt(guest, key);
  if (!mapping) {
    return `${key} is a device of that node, and Proxmox does not migrate such a VM, running or stopped. Remove ${key}, or first change it to a resource mapping.`;
  }
  if (!guest.running || (await movesLive(api, mapping.kind, mapping.id))) return undefined;
  return `${key} uses the mapping ${mapping.id}, with which a VM cannot move live. Stop it for the move.`;
}

function holding({ key, volume, attached, snapshots }: VolumeUse): string {
  const onlySaved = !attached && snapshots.length > 0 && !key.startsWith("unused");
  return `${key}${onlySaved ? ` of the snapshot ${snapshots[0]}` : ""} holds ${volume}`;
}

async function volumeAnchor(
  api: Api,
  guest: Guest,
  use: VolumeUse,
  storages: readonly Storage[],
  replicated: boolean,
): Promise<string | undefined> {
  const storage = storages.find(({ id }) => id === use.storage);
  // Nothing is known of a storage that the login may not see.
  if (use.everywhere || storage?.shared || (use.storage !== undefined && !storage)) return undefined;
  if (!storage || use.media === "cdrom" || use.owner !== guest.vmId) {
    const way = use.attached || use.snapshots.length === 0 ? `take ${use.key} out` : "delete that snapshot";
    return `${holding(use)}, which is local to ${guest.node} and does not move with the guest. Keep the guest there, ${way}, or use shared storage.`;
  }
  if (/[:/]base(?:vol)?-\d+-[^/]+\//.test(use.volume))
    return `${holding(use)}, a linked clone on local storage. Move the disk to another storage first, which makes it a full copy.`;
  if (await hasLinkedClones(api, guest, use, storage))
    return `${holding(use)}, on which linked clones rest. Keep the template there, or destroy those clones.`;
  return snapshotAnchor(guest, use, storage, replicated);
}

async function hasLinkedClones(api: Api, { node }: Guest, { volume }: VolumeUse, { id }: Storage): Promise<boolean> {
  if (!/[:/]base(?:vol)?-\d+-[^/]+$/.test(volume)) return false;
  const listing = api.shared<{ volid: string }[]>(apiPath`/nodes/${node}/storage/${id}/content`);
  return (
    (await unless(listing, "forbidden", "unavailable"))?.some(({ volid }) => volid.startsWith(`${volume}/`)) ?? false
  );
}

function snapshotAnchor(guest: Guest, use: VolumeUse, storage: Storage, replicated: boolean): string | undefined {
  if (use.snapshots.length === 0 || use.key === "vmstate" || use.media === "cloudinit") return undefined;
  const zfs = storage.type === "zfspool";
  const inImage = guest.kind === "qemu" && use.format === "qcow2" && holdsFiles(storage) && !storage.volumeChains;
  const held = `${use.key} (${use.volume}) is on local storage and has snapshots: ${use.snapshots.join(", ")}.`;
  if (!zfs && storage.type !== "btrfs" && !inImage)
    return `${held} Proxmox cannot migrate those from a storage of type ${storage.type}. Delete them.`;
  if (!guest.running || (zfs && replicated)) return undefined;
  return `${held} Proxmox moves those live only if they are replicated. Delete them, or stop the guest for the move.`;
}
