import { type OptionsWish, withDrive } from "../../../guest/wishes.ts";
import { volumeFault } from "../../../resources/guests/checks.ts";
import { presenceCodec } from "../../../resources/guests/codecs.ts";
import type { Reporter } from "../../../schema/diagnostics.ts";
import { equal, isKnown, numberIfKnown, type Path, textIfKnown, type Value, valueAt } from "../../../schema/values.ts";
import { count, type Fields, size, toggle, volumeSizeFault, word } from "../guest/declare.ts";
import { invalid } from "../guest/validate.ts";
import { mountPath, quota, storage, volumeOf } from "./common.ts";

/** What a root disk and a mount point of `proxmox_lxc` both have. Telmate sends none of these flags when it is false. */
export const volumeFlags = {
  acl: toggle("Turns POSIX ACLs on.", { option: "acl", codec: presenceCodec }),
  quota,
  replicate: toggle("Includes it in replication, as Proxmox does if this is omitted.", {
    option: "replicate",
    serverDefault: true,
    implied: null,
  }),
  shared: toggle("Declares that every node has it.", { option: "shared", codec: presenceCodec }),
} satisfies Fields;

export const mountPointFields = {
  slot: count("Its slot's number.", { required: true, max: 255 }),
  mp: mountPath,
  storage: {
    ...storage,
    description: `${storage.description} A path on the host makes it a bind mount.`,
    sticky: true,
  },
  size: size({ sticky: true, check: undefined }),
  volume: word("Its volume. Set it to attach an existing one, or a path on the host.", {
    option: "volume",
    computed: true,
    derive: volumeOf,
    check: volumeFault("local-lvm:vm-100-disk-1"),
  }),
  backup: toggle("Includes it in backups.", { option: "backup", default: false }),
  ...Object.fromEntries(Object.entries(volumeFlags).map(([name, field]) => [name, { ...field, default: false }])),
} satisfies Fields;

/** A bind mount has neither storage nor size, though Telmate long demanded both. */
export function idleOnBind(item: Value): string[] {
  return ["storage", "volume"].some((name) => textIfKnown(item, name)?.trim().startsWith("/"))
    ? ["storage", "size"]
    : [];
}

/** A bind mount's size is a placeholder, and often 0. */
export function validateMountSize(item: Value, path: Path, report: Reporter): void {
  const given = textIfKnown(item, "size")?.trim();
  const allocates = isKnown(["storage", "volume"].map((name) => valueAt(item, name))) && idleOnBind(item).length === 0;
  const fault = given && allocates && volumeSizeFault(given);
  if (fault) invalid(report, [...path, "size"], fault);
}

/** The volumes that change slots, by new slot. When blocks are renumbered, each path keeps its data. */
export function carriedVolumes(before: readonly Value[], after: readonly Value[]): Map<string, string> {
  const slots = (items: readonly Value[]) => items.map((item) => numberIfKnown(item, "slot") ?? null).sort();
  if (equal(slots(before), slots(after))) return new Map();
  return new Map(
    after.flatMap((item) => {
      const old = before.find((each) => equal(valueAt(each, "mp"), valueAt(item, "mp")));
      const [slot, volume] = [numberIfKnown(item, "slot"), textIfKnown(old, "volume")];
      const moves = slot !== undefined && slot !== numberIfKnown(old, "slot");
      return moves && volume && !volume.startsWith("/") ? [[`mp${slot}`, volume]] : [];
    }),
  );
}

/** Attaches the named volume or host path as it is. */
export function asMounted(wish: OptionsWish, item: Value): OptionsWish {
  const path = textIfKnown(item, "storage")?.trim();
  if (wish.drive?.volume?.value) return withDrive(wish, { storage: undefined });
  return path?.startsWith("/")
    ? withDrive(wish, { storage: undefined, volume: { value: path, path: wish.path } })
    : wish;
}
