import { randomUUID } from "node:crypto";
import { inventory, isShared, type Storage, storagesOn } from "../../guest/cluster/inventory.ts";
import { isFree } from "../../guest/cluster/observe.ts";
import { RESERVED_VM_ID } from "../../guest/cluster/vm-ids.ts";
import { runOf } from "../../guest/job.ts";
import { apiOf, type Connection, defineResource, type Resource } from "../../objects/connection.ts";
import { matching } from "../../objects/matching.ts";
import type { Api, Caller } from "../../pve/api.ts";
import { hasCode } from "../../pve/errors.ts";
import { formatSize, parseSize, sizeFault, UNITS } from "../../pve/formats/size.ts";
import { integer, type StateOf, text } from "../../schema/attributes.ts";
import { Problem } from "../../schema/diagnostics.ts";
import type { Change, Operation } from "../../schema/resource.ts";
import {
  equal,
  isKnown,
  type KnownValues,
  numberIfKnown,
  textAt,
  textIfKnown,
  unknownAsNull,
} from "../../schema/values.ts";
import {
  contentPath,
  deleteStored,
  findStored,
  locate,
  readStored,
  splitId,
  usableStorage,
  warnUnless,
} from "../files/content.ts";
import { importedFile, placeOf } from "../files/life.ts";
import { noteNewMount } from "../files/mounts.ts";
import { grow, resizableThrough } from "./grow.ts";
import { attachmentsOf } from "./users.ts";

const names = { node: "node", storage: "storage" } as const;
const importExample = "pve/local-lvm:vm-999999999-data";
const DISKS = ["images", "rootdir"];
const FILE_STORAGES = ["dir", "nfs", "cifs", "glusterfs", "btrfs"];
/** LVM rounds a size up to its extents, and ZFS to less. */
const ROUNDING = 4 * UNITS.M;

/** No cluster counts this far, and no random range is likely to. */
const OUT_OF_REACH = 1_000_000;

const bytesOf = (size: string | undefined): number => parseSize(size ?? "", "G") ?? 0;

const attributes = {
  node: text("The node that holds it. A volume on local storage keeps its guest on that node.", { required: true }),
  storage: text("The storage that holds it.", { required: true }),
  size: text('Such as `"100G"`; a bare number means GiB. It can grow, and never shrink.', {
    required: true,
    check: (size) => sizeFault(size, "G") ?? (bytesOf(size) < UNITS.M ? "It must be 1M or more." : undefined),
    same: (a, b) => bytesOf(a) === bytesOf(b),
  }),
  format: text(
    "`raw` if omitted. Storages of files also take `qcow2` and `vmdk`, and ZFS takes `subvol` for containers.",
    { computed: true, oneOf: ["raw", "qcow2", "vmdk", "subvol"] },
  ),
  name: text("The end of its name, after `vm-<owner_vm_id>-`; a random one if omitted.", {
    computed: true,
    check: matching(/^[a-z\d][\w-]{0,63}$/i, "letters, digits, - and _"),
  }),
  owner_vm_id: integer(
    "The VMID in its name. Proxmox deletes a volume with the guest of that VMID, so no guest may have it.",
    { default: RESERVED_VM_ID, min: 100, max: RESERVED_VM_ID },
  ),
  id: text("The volume ID, for a disk's or a mount point's `volume`.", { output: true }),
};

type Volume = StateOf<typeof attributes>;

export const volume: Resource = defineResource({
  description:
    "A disk that outlives the guests that it is attached to.\n\n" +
    "No edit replaces it: it grows in place, and any other change is refused. Destroying it is refused while a guest has it attached. " +
    "It is made empty, so a container needs a `subvol`, or a file system that you put on it.",
  attributes,
  importExample,
  identity: ["node", "id"],

  async plan(change, op) {
    const api = op.provider?.client.api(op);
    if (change.prior) return planUpdate(change, change.prior, api, op);
    const [node, storage, owner] = [
      textIfKnown(change.planned, "node"),
      textIfKnown(change.planned, "storage"),
      numberIfKnown(change.planned, "owner_vm_id"),
    ];
    if (op.provider && owner) await reserve(op.provider, op, owner);
    if (owner && owner < OUT_OF_REACH) {
      op.warn(
        `Proxmox may give VMID ${owner} to a guest`,
        "It does not know that the VMID is reserved, and destroying such a guest can delete the volume. The default is safe.",
        ["owner_vm_id"],
      );
    }
    const format = textIfKnown(change.planned, "format");
    if (!api || !node || !storage) return;
    const usable = usableStorage(api, node.trim(), storage.trim(), DISKS, names);
    await warnUnless(usable, op);
    const found = await usable.catch(() => undefined);
    if (found && format) requireFormat(found, format);
  },

  planDelete(prior, op) {
    op.warn(
      `${prior.id} will be deleted, with its data`,
      "This is refused while a guest has it attached, and to a login without VM.Audit on /vms. To keep the data, use a removed block instead.",
    );
  },

  async create({ wanted }, op) {
    const api = apiOf(op);
    const { owner_vm_id: vmid } = wanted;
    const node = wanted.node.trim();
    const storage = await usableStorage(api, node, wanted.storage.trim(), DISKS, names);
    await reserve(op.provider, op, vmid);
    const [format, name] = [wanted.format ?? "raw", wanted.name ?? `data-${randomUUID().slice(0, 8)}`];
    const { filename, id } = naming(storage, vmid, name, format);
    const exists = async (api: Api): Promise<boolean> => (await findStored(api, { node, id }, "fresh")) !== undefined;
    if (wanted.name && (await exists(api))) {
      throw new Problem(`${id} already exists`, `Import it with the ID ${node}/${id}, or choose another name.`, [
        "name",
      ]);
    }
    const params = { vmid, filename, format, size: String(Math.ceil(bytesOf(wanted.size) / UNITS.K)) };
    try {
      const made = await api.write<string>("POST", contentPath(node, storage.id), params, {
        happened: () => exists(api),
      });
      await noteNewMount(op, api, node, storage);
      return { id: made ?? id, format, name };
    } catch (error) {
      const unsure = !hasCode(error, "conflict", "forbidden", "invalid");
      if (unsure && (await exists(api.aftermath()).catch(() => false))) op.record({ id, format, name });
      throw error;
    }
  },

  async read(prior, op) {
    const api = apiOf(op);
    const { id, owner_vm_id: owner } = prior;
    runOf(op.provider.client).owners.add(owner);
    if ((await inventory(api)).guests.has(owner)) {
      const remedy = "Destroying that guest can delete the volume. Copy the data to a new proxmox_volume first.";
      op.warn(`A guest has taken VMID ${owner}, and now owns ${id}`, remedy, ["owner_vm_id"]);
    }
    return readStored<Volume>(op, api, placeOf(prior, names), ({ size, format, approximate }) => {
      const excess = size - bytesOf(prior.size);
      const unchanged = approximate || (excess >= 0 && excess < ROUNDING);
      return { format, size: prior.size && unchanged ? prior.size : spell(size) };
    });
  },

  async update({ wanted, prior }, op) {
    const api = apiOf(op);
    const place = placeOf(wanted, names);
    const stored = await findStored(api, place, "fresh");
    if (!stored) throw new Problem(`${place.id} is not on ${place.node}`, "Plan again.");
    const bytes = bytesOf(wanted.size);
    if (bytes > (stored.approximate ? bytesOf(prior.size) : stored.size))
      await grow(api, place, bytes, prior.owner_vm_id);
    return {};
  },

  async delete(prior, op) {
    const api = apiOf(op);
    const place = placeOf(prior, names);
    const attachments = await attachmentsOf(api, place);
    if (attachments.length === 0) return deleteStored(api, place, op);
    throw new Problem(
      `${place.id} is still attached, and was not deleted`,
      `It is ${attachments.map(({ text }) => text).join(" and ")}. Detach it in one apply, and remove the volume in the next.`,
    );
  },

  async import(importId, op) {
    const api = apiOf(op);
    const place = await locate(api, importId, importExample);
    const [, owner, name] =
      /^(?:vm|subvol)-(\d+)-(.+?)(?:\.(?:raw|qcow2|vmdk|subvol))?$/.exec(splitId(place.id).name) ?? [];
    if (!owner) throw new Problem(`${place.id} is not a disk`, `Its name should look like that in ${importExample}.`);
    await reserve(op.provider, op, Number(owner));
    return { ...importedFile(place, names), owner_vm_id: Number(owner), name };
  },

  coexists: (config) => config.name === null,
});

/** A bare number would mean GiB. */
function spell(bytes: number): string {
  return bytes % UNITS.K === 0 ? formatSize(bytes) : `${bytes / UNITS.K}K`;
}

function requireFormat({ id, type }: Storage, format: string): void {
  const formats = FILE_STORAGES.includes(type)
    ? ["raw", "qcow2", "vmdk", "subvol"]
    : ({ zfspool: ["raw", "subvol"], lvm: ["raw", "qcow2"] }[type] ?? ["raw"]);
  if (!formats.includes(format)) {
    throw new Problem(
      `Storage ${id} cannot hold a ${format} volume`,
      `It is of type ${type}. Set format to ${formats.join(" or ")}.`,
      ["format"],
    );
  }
}

function naming(storage: Storage, owner: number, name: string, format: string): { filename: string; id: string } {
  requireFormat(storage, format);
  const { id, type } = storage;
  const files = FILE_STORAGES.includes(type);
  const filename = `${format === "subvol" ? "subvol" : "vm"}-${owner}-${name}${files || format === "qcow2" ? `.${format}` : ""}`;
  return { filename, id: `${id}:${files ? `${owner}/` : ""}${filename}` };
}

/** Keeps this run's guests off the owner's VMID, which must be free. */
async function reserve({ client }: Connection, caller: Caller, owner: number): Promise<void> {
  runOf(client).owners.add(owner);
  if (await isFree(client.api(caller), owner)) return;
  throw new Problem(
    `VMID ${owner} belongs to a guest`,
    `That guest would own the volume, and destroying it would delete the data. A volume's owner_vm_id must be one that no guest has, such as ${RESERVED_VM_ID}.`,
    ["owner_vm_id"],
  );
}

async function planUpdate(
  { planned }: Change,
  prior: KnownValues,
  api: Api | undefined,
  op: Operation<Connection | undefined>,
): Promise<void> {
  const place = placeOf(prior, names);
  const changed = (name: string): boolean => isKnown(planned[name]) && !equal(planned[name], prior[name]);
  const refuse = (name: string, why: string): void =>
    op.error(
      `The ${name} of ${place.id} cannot change`,
      `${why} Set ${name} = ${JSON.stringify(prior[name])} again, or make a new volume and copy the data.`,
      [name],
    );
  for (const name of ["storage", "format", "name", "owner_vm_id"].filter(changed)) {
    refuse(name, "It would take a new volume ID, and replacing the volume would lose its data.");
  }
  if (api && changed("node")) {
    const storages = await storagesOn(api, textIfKnown(planned, "node")?.trim() ?? "");
    if (isShared(storages, splitId(place.id).storage))
      await usableStorage(api, placeOf(unknownAsNull(planned), names).node, splitId(place.id).storage, DISKS, names);
    else refuse("node", `Its storage is not shared with ${planned.node}.`);
  }
  if (!changed("size")) return;
  if (bytesOf(textIfKnown(planned, "size")) < bytesOf(textAt(prior, "size"))) {
    throw new Problem(
      `${place.id} cannot shrink from ${prior.size} to ${planned.size}`,
      `Set size to ${prior.size} or more.`,
      ["size"],
    );
  }
  if (api && !resizableThrough(await attachmentsOf(api, place), place)) {
    op.warn(
      `A temporary VM will be made to grow ${place.id}`,
      "Proxmox resizes only a guest's disks. That VM never starts, and is destroyed at once. This needs VM.Allocate.",
      ["size"],
    );
  }
}
