/** The disks that go with a guest. The plan of a destroy names them, and the destroy is held to that. */
import { type Api, apiPath } from "../pve/api.ts";
import { unless } from "../pve/errors.ts";
import { storageOf } from "../pve/formats/guest-config.ts";
import { keyPrefix } from "../pve/formats/keys.ts";
import { formatSize } from "../pve/formats/size.ts";
import { Problem } from "../schema/diagnostics.ts";
import { borrowersOf, requireUnborrowed } from "./cluster/borrowers.ts";
import { hidingPath } from "./cluster/hidden-guests.ts";
import { diskContent, inventory, isOffline, isShared, storagesOn } from "./cluster/inventory.ts";
import type { Notice } from "./diff/steps.ts";
import { type HeldDisk, heldDisks } from "./disk-history.ts";
import { type Guest, label } from "./guest.ts";
import type { Policy } from "./intent.ts";
import type { Job } from "./job.ts";

/** Proxmox frees each volume in the config that bears the guest's VMID. */
export function freedWith(guest: Guest): HeldDisk[] {
  return heldDisks(guest).filter(({ drive }) => drive.owner === guest.vmId);
}

const volumesOf = (disks: readonly HeldDisk[]): string[] => disks.map(({ drive }) => drive.volume);

/** What a destroy of the guest deletes, if anything. */
export function lossNotice(guest: Guest, unreferenced: readonly string[]): Notice | undefined {
  const disks = freedWith(guest).map(({ slot, drive: { volume, bytes } }) => {
    const facts = [volume, bytes && formatSize(bytes), keyPrefix(slot) === "unused" && "detached"];
    return `${slot} (${facts.filter(Boolean).join(", ")})`;
  });
  const all = [...disks, ...unreferenced.map((volume) => `${volume}, which only bears its VMID`)];
  if (all.length === 0) return undefined;
  return {
    summary: `The disks of ${label(guest)} will be deleted`,
    detail: `The data on these will be lost: ${all.join(", ")}.`,
  };
}

/** No call takes a guest's own volume out of its config and leaves it as it is, so the guest has to stay. */
export function borrowedRefusal(guest: Guest, borrowed: readonly string[] = []): Notice | undefined {
  const disks = freedWith(guest).filter(({ drive }) => borrowed.includes(drive.volume));
  if (disks.length === 0) return undefined;
  return {
    summary: `Destroying ${label(guest)} would delete a volume that it only attached`,
    detail:
      `Proxmox deletes ${disks.map(({ slot, drive }) => `${drive.volume} (${slot})`).join(", ")} with the guest, whose VMID it bears.\n` +
      "To keep it, reassign it to another guest in Proxmox. To give it up, remove it there, or declare its slot without the volume and apply.",
  };
}

/** The volumes that bear the guest's VMID and that surely no guest has. A storage that cannot be listed adds none. */
export async function unreferencedVolumes(job: Job, { destroy }: Policy, guest: Guest): Promise<string[]> {
  const { api, run } = job;
  if (!destroy?.unreferencedDisks || run.owners.has(guest.vmId)) return [];
  const content = diskContent(guest.kind);
  const storages = (await storagesOn(api, guest.node)).filter((storage) => storage.content.includes(content));
  const lists = storages.map(({ id }) => {
    const path = apiPath`/nodes/${guest.node}/storage/${id}/content`;
    return unless(api.get<{ volid: string }[]>(path, { vmid: guest.vmId, content }), "forbidden", "unavailable");
  });
  const held = volumesOf(heldDisks(guest));
  const volumes = (await Promise.all(lists))
    .flatMap((rows = []) => rows.map(({ volid }) => volid))
    .filter((volume) => !held.includes(volume) && !/-cloudinit|-state-/.test(volume));
  // The server frees all of them or none.
  if (volumes.length === 0 || (await borrowersOf(job, guest, volumes)).length > 0) return [];
  const shared = volumes.some((volume) => isShared(storages, storageOf(volume)));
  return (await mayHaveUnseenUser(api, guest.node, shared)) ? [] : volumes;
}

/** Whether a guest that could have a volume of the node is hidden from the login, or is on a node that is down. */
async function mayHaveUnseenUser(api: Api, node: string, shared: boolean): Promise<boolean> {
  const cluster = await inventory(api);
  if (shared && [...cluster.guests.values()].some((row) => isOffline(cluster, row.node))) return true;
  return (await hidingPath(api, shared ? [...cluster.nodes.keys()] : [node])) !== undefined;
}

/**
 * Stops a destroy that would free a disk which its plan did not name, or which is not the guest's alone. Says whether
 * the unreferenced volumes go too. The engines plan a tainted guest's replacement without its private data, and so without a reading.
 */
export async function requireDestroyable(job: Job, policy: Policy, guest: Guest): Promise<{ unreferenced: boolean }> {
  const { seen, disks = {} } = job.privateData();
  const refusal = borrowedRefusal(guest, seen ? disks.borrowed : job.identity.current?.borrowed);
  if (refusal) throw new Problem(refusal.summary, refusal.detail);
  const unreferenced = disks.unreferenced ? await unreferencedVolumes(job, policy, guest) : [];
  const freed = volumesOf(freedWith(guest));
  const named = seen && [...volumesOf(freedWith(seen)), ...(disks.unreferenced ?? [])];
  const further = [...freed, ...unreferenced].filter((volume) => named && !named.includes(volume));
  if (further.length > 0) {
    throw new Problem(
      `${label(guest)} is not as the plan found it`,
      `Drover stopped, because destroying it would now delete what the plan did not show: ${further.join(", ")}.\n` +
        "Plan again with a refresh, and apply the new plan.",
    );
  }
  await requireUnborrowed(job, guest, freed);
  return { unreferenced: unreferenced.length > 0 };
}
