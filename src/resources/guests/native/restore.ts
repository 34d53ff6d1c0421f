import { RESERVED_VM_ID } from "../../../guest/cluster/vm-ids.ts";
import { noun } from "../../../guest/guest.ts";
import type { RestoreSource } from "../../../guest/intent.ts";
import { kindOfBackup } from "../../../guest/ops/backup.ts";
import { type GuestKind, storageOf } from "../../../pve/formats/guest-config.ts";
import { integer, object, text } from "../../../schema/attributes.ts";
import type { Change } from "../../../schema/resource.ts";
import {
  isKnown,
  isValues,
  mapValues,
  numberIfKnown,
  type Path,
  textIfKnown,
  UNKNOWN,
  type Unknown,
  type Value,
  type Values,
  valueAt,
} from "../../../schema/values.ts";
import { storageFault } from "../checks.ts";
import type { CreationInput } from "../dialect.ts";

function archiveFault(id: string): string | undefined {
  if (/^[a-z][\w.-]*:backup\/\S/i.test(id.trim())) return undefined;
  return `${JSON.stringify(id)} is not the volume ID of a backup, such as "pbs:backup/vm/100/2026-01-31T01:00:00Z". The data source proxmox_backups lists them.`;
}

export const restoreAttribute = object(
  "Makes it from a backup, from which it inherits all that is not mentioned. It keeps the backup's MAC addresses and UUID, unless a living guest has them.",
  {
    archive: text("The backup's volume ID.", { conflicts: ["vm_id"], check: archiveFault }),
    vm_id: integer("Takes the newest backup of this VMID. A newer one is no change.", {
      min: 100,
      max: RESERVED_VM_ID,
    }),
    storage: text("With `vm_id`: the storage that holds its backups.", { check: storageFault }),
    disk_storage: text(
      "Where the disks go, for those that name no storage of their own. By default, where they were.",
      { check: storageFault },
    ),
  },
  { conflicts: ["clone"] },
);

export function validateRestore(kind: GuestKind, config: Values, invalid: (path: Path, detail: string) => void): void {
  const has = (name: string): boolean => valueAt(config, "restore", name) !== null;
  if (config.restore === null) return;
  if (!has("archive") && !has("vm_id"))
    invalid(["restore"], "Name the backup, with archive, or with vm_id and storage.");
  else if (!has("archive") && !has("storage"))
    invalid(["restore", "storage"], "Name the storage that holds the backups of that VMID.");
  const archive = textIfKnown(config, "restore", "archive")?.trim() ?? "";
  const storage = textIfKnown(config, "restore", "storage")?.trim();
  if (archive && storage && storage !== storageOf(archive))
    invalid(["restore", "storage"], "The archive names its own storage. To say where the disks go, use disk_storage.");
  const held = kindOfBackup(archive) ?? kind;
  if (held === kind) return;
  const type = held === "qemu" ? "proxmox_vm" : "proxmox_container";
  invalid(["restore", "archive"], `It is the backup of a ${noun(held)}. Restore it with a ${type}.`);
}

export function restoreOf({ restore = null }: Values): RestoreSource | Unknown | undefined {
  if (restore === null) return undefined;
  if (!isKnown(restore)) return UNKNOWN;
  const [archive, storage, diskStorage] = ["archive", "storage", "disk_storage"].map((name) =>
    textIfKnown(restore, name)?.trim(),
  );
  return {
    type: "restore",
    archive,
    vmId: numberIfKnown(restore, "vm_id"),
    storage: storageOf(archive ?? "") ?? storage ?? "",
    diskStorage,
    path: ["restore"],
  };
}

export function restoreInput({ prior, planned }: Change): CreationInput {
  const meaning = (restore: Value): Value =>
    isValues(restore) ? mapValues(restore, (each) => (typeof each === "string" ? each.trim() : each)) : restore;
  const [before = null, after = null] = [prior, planned].map((values) => meaning(valueAt(values, "restore")));
  return { path: ["restore"], before, after, onChange: "refuse" };
}
