/** Replication skips, in silence, each volume that another VMID owns. The job succeeds, and a fail-over finds no data. */
import { inventory, isShared, storagesOn } from "../../guest/cluster/inventory.ts";
import { readConfig } from "../../guest/cluster/observe.ts";
import { waivesReplication } from "../../guest/cluster/replication.ts";
import type { Api } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { bySlot, parseDrive, parseOptions } from "../../pve/formats/guest-config.ts";
import { isDrive } from "../../pve/formats/keys.ts";
import { Problem } from "../../schema/diagnostics.ts";

/** Why a job would make its guest look protected when it is not, if it would. `id` is the job's. */
export async function volumesLeftOut(api: Api, id: string, age: "shared" | "fresh"): Promise<Problem | undefined> {
  const vmId = Number.parseInt(id, 10);
  const row = (await inventory(api, age)).guests.get(vmId);
  if (!row) return undefined;
  const kind = row.type === "lxc" ? "lxc" : "qemu";
  const reading = await unless(readConfig(api, { kind, vmId, node: row.node }, age), "absent");
  const borrowed = Object.entries({ ...reading?.config, ...reading?.pending }).flatMap(([slot, text]) => {
    if (!text || !isDrive(slot)) return [];
    const { media, owner, storage, volume } = parseDrive(kind, slot, text);
    const waived = waivesReplication(parseOptions(kind, slot, text));
    return media === "disk" && storage && owner !== vmId && !waived ? [{ slot, storage, volume }] : [];
  });
  const storages = borrowed.length > 0 ? await storagesOn(api, row.node) : [];
  const local = borrowed.filter(({ storage }) => !isShared(storages, storage)).sort((a, b) => bySlot(a.slot, b.slot));
  if (local.length === 0) return undefined;
  return new Problem(
    `Replication job ${id} leaves out ${local.map(({ slot, volume }) => `${slot} (${volume})`).join(" and ")}`,
    `Proxmox replicates only the volumes that guest ${vmId} owns, so a fail-over would not find that data. ` +
      "Make it an ordinary disk, move it to shared storage, or set replicate = false on it to accept that.",
    ["id"],
  );
}
