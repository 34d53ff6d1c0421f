import { randomInt, randomUUID } from "node:crypto";
import { isFree } from "../../guest/cluster/observe.ts";
import { guestPath, type Location } from "../../guest/guest.ts";
import { type Api, apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { formatSize } from "../../pve/formats/size.ts";
import { Problem } from "../../schema/diagnostics.ts";
import type { Place } from "../files/content.ts";
import { type Attachment, attachmentsOf } from "./users.ts";

/** The slot to resize through. Proxmox resizes a borrowed volume only as a VM's disk; undefined means that no guest has this one. */
export function resizableThrough(attachments: readonly Attachment[], { id }: Place): Attachment | undefined {
  const [first, second] = attachments;
  const refuse = (detail: string): Problem => new Problem(`${id} cannot grow now`, detail, ["size"]);
  if (/subvol-/.test(id))
    throw refuse("The API cannot resize it. Raise its refquota with zfs set on the node, and then set size to match.");
  if (!first) return undefined;
  if (first.kind === "qemu" && first.settled && !second) return first;
  const remedy =
    first.kind === "lxc"
      ? "Proxmox resizes only a container's own volumes. Detach it, grow it, and then grow its file system on the node."
      : "It must be attached to one VM or to none, with no change to that slot pending.";
  throw refuse(`It is ${attachments.map(({ text }) => text).join(" and ")}. ${remedy}`);
}

export async function grow(api: Api, place: Place, bytes: number, owner: number): Promise<void> {
  const resize = (api: Api, guest: Location, disk: string): Promise<void> =>
    api.task("PUT", guestPath(guest, "/resize"), { disk, size: formatSize(bytes) }, { idempotent: true });
  const attachment = resizableThrough(await attachmentsOf(api, place), place);
  if (attachment) return resize(api, attachment, attachment.slot);
  await withHolder(api, place, owner, (holder) => resize(api, holder, "scsi0"));
}

/** Lends the volume to a VM that never runs. Destroying it frees only what it owns, which is nothing. */
async function withHolder(
  api: Api,
  { node, id }: Place,
  owner: number,
  work: (holder: Location) => Promise<void>,
): Promise<void> {
  // Far from the VMIDs that people and other operations choose.
  let vmId = owner;
  while (vmId === owner || !(await isFree(api, vmId))) vmId = randomInt(999_000_000, 999_999_999);
  const holder: Location = { kind: "qemu", vmId, node };
  const name = `drover-resize-${randomUUID().slice(0, 8)}`;
  const isOurs = async (api: Api): Promise<boolean> =>
    (await unless(api.get<{ name?: string }>(guestPath(holder, "/config")), "absent"))?.name === name;
  const happened = (): Promise<boolean> =>
    api
      .within(30_000)
      .until(`VM ${vmId}`, async () => ((await isFree(api, vmId)) ? false : (await isOurs(api)) || undefined));
  try {
    await api.task("POST", apiPath`/nodes/${node}/qemu`, { vmid: vmId, name, scsi0: id }, { happened });
    await work(holder);
  } finally {
    const after = api.aftermath();
    const gone = (): Promise<boolean> => isFree(after, vmId);
    const remove = async (): Promise<void> => {
      if (!(await gone()) && (await isOurs(after)))
        await after.task("DELETE", guestPath(holder), undefined, { happened: gone });
    };
    await remove().catch(() =>
      api.caller.warn(
        `VM ${vmId} (${name}) was left on ${node}`,
        `It served to grow ${id}. Destroy it; the volume will stay.`,
      ),
    );
  }
}
