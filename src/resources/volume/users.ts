import { hidingPath } from "../../guest/cluster/hidden-guests.ts";
import { inventory, isShared, storagesOn } from "../../guest/cluster/inventory.ts";
import { readConfig } from "../../guest/cluster/observe.ts";
import { type Location, label } from "../../guest/guest.ts";
import type { Api } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { parseDrive } from "../../pve/formats/guest-config.ts";
import { isDrive } from "../../pve/formats/keys.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { type Place, splitId } from "../files/content.ts";

/** A slot that holds a volume. */
export interface Attachment extends Location {
  readonly slot: string;
  /** False if the slot is to lose or gain it at the guest's next start, or holds it as unused. */
  readonly settled: boolean;
  readonly text: string;
}

/** Proxmox keeps no index of who uses a volume, and deletes one that is in use, so every guest that could is read. */
export async function attachmentsOf(api: Api, { node, id }: Place): Promise<Attachment[]> {
  const [{ guests, nodes }, storages] = await Promise.all([inventory(api, "fresh"), storagesOn(api, node)]);
  const shared = isShared(storages, splitId(id).storage);
  const near = [...guests].filter(([, row]) => shared || row.node === node);
  const found = near.map(async ([vmId, row]): Promise<Attachment[]> => {
    const location: Location = { kind: row.type === "lxc" ? "lxc" : "qemu", vmId, node: row.node };
    const reading = await unless(readConfig(api, location), "absent");
    if (!reading) return [];
    const { config, pending } = reading;
    const holds = (slot: string, text?: string | null): boolean =>
      !!text && (isDrive(slot) || slot.startsWith("unused")) && parseDrive(location.kind, slot, text).volume === id;
    return Object.keys({ ...config, ...pending })
      .filter((slot) => holds(slot, config[slot]) || holds(slot, pending[slot]))
      .map((slot) => {
        const settled = !(slot in pending) && !slot.startsWith("unused");
        return { ...location, slot, settled, text: `${slot} of ${label({ ...location, config })}` };
      });
  });
  const attachments = (await Promise.all(found)).flat();
  const hiding = attachments.length === 0 && (await hidingPath(api, shared ? [...nodes.keys()] : [node]));
  if (!hiding) return attachments;
  throw new Problem(
    `Cannot tell whether a guest has ${id} attached`,
    `${api.user} cannot see every guest, so the volume was left alone. Grant it VM.Audit on all of ${hiding}, and no NoAccess there.`,
  );
}
