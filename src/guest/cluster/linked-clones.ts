/** The linked clones that rest on a template's disks. Those on LVM-thin outlive their template, and are not among them. */
import { type Api, apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import type { Notice } from "../diff/steps.ts";
import { drivesOf, type Guest, isTemplate, label } from "../guest.ts";

/** Why the guest cannot be destroyed yet, if so. The listing may hide a clone, for which Proxmox itself then refuses. */
export async function linkedClonesNotice(api: Api, guest: Guest): Promise<Notice | undefined> {
  const bases = drivesOf(guest).filter(
    ([, { owner, storage }]) => isTemplate(guest) && storage && owner === guest.vmId,
  );
  const users = bases.map(async ([, { storage = "", volume }]) => {
    const path = apiPath`/nodes/${guest.node}/storage/${storage}/content`;
    const listing = api.shared<{ volid: string; vmid?: number }[]>(path, {
      content: guest.kind === "qemu" ? "images" : "rootdir",
    });
    const volumes = (await unless(listing, "forbidden", "unavailable", "unreachable")) ?? [];
    return volumes.flatMap(({ volid, vmid }) => (volid.startsWith(`${volume}/`) ? [Number(vmid)] : []));
  });
  const clones = [...new Set((await Promise.all(users)).flat())].sort((a, b) => a - b);
  if (clones.length === 0) return undefined;
  return {
    summary: `${label(guest)} stays until its linked clones are gone`,
    detail:
      `These rest on its disks: ${clones.join(", ")}. Its destruction fails unless they are destroyed or rebuilt first.\n` +
      "To have its successor made meanwhile, give it `lifecycle { create_before_destroy = true }` and no fixed vm_id.",
  };
}
