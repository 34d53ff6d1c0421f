/** Proxmox stops a container's destroy at the first volume that it cannot free, such as one that an earlier try freed. */
import { type Api, apiPath } from "../pve/api.ts";
import { unless } from "../pve/errors.ts";
import { storageOf } from "../pve/formats/guest-config.ts";
import { freedWith } from "./freed.ts";
import type { Guest } from "./guest.ts";

const contentPath = ({ node }: Guest, volume: string): string =>
  apiPath`/nodes/${node}/storage/${storageOf(volume) ?? ""}/content`;

/** Whether the storage answers, and does not list the guest's volume. */
export async function isMissing(api: Api, guest: Guest, volume: string): Promise<boolean> {
  const listing = api.get<{ volid: string }[]>(contentPath(guest, volume), { vmid: guest.vmId });
  const held = await unless(listing, "forbidden", "unavailable", "failed");
  return held !== undefined && !held.some(({ volid }) => volid === volume);
}

/** Puts an empty volume in the place of each of the guest's own that is gone. Says whether there was any. */
export async function fillMissingVolumes(api: Api, guest: Guest): Promise<boolean> {
  let filled = false;
  for (const { volume } of freedWith(guest).map(({ drive }) => drive)) {
    if (!(await isMissing(api, guest, volume))) continue;
    const filename = volume.replace(/^.*[:/]/, "");
    const params = {
      vmid: guest.vmId,
      filename,
      size: "4M",
      format: filename.startsWith("subvol-") ? "subvol" : "raw",
    };
    // The server refuses a name that is taken, so a volume that the list only hid is safe.
    const made = await unless(
      api.write<string>("POST", contentPath(guest, volume), params),
      "forbidden",
      "conflict",
      "invalid",
      "failed",
    );
    filled ||= made !== undefined;
  }
  return filled;
}
