import type { OptionsWish } from "../../../guest/intent.ts";
import { volumeFault } from "../../../resources/guests/checks.ts";
import { presenceCodec } from "../../../resources/guests/codecs.ts";
import { textAt, type Value } from "../../../schema/values.ts";
import { count, type Fields, size, toggle, word } from "../guest/declare.ts";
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
  size: size({ sticky: true }),
  volume: word("Its volume. Set it to attach an existing one, or a path on the host.", {
    option: "@volume",
    computed: true,
    derive: volumeOf,
    check: volumeFault("local-lvm:vm-100-disk-1"),
  }),
  backup: toggle("Includes it in backups.", { option: "backup", default: false }),
  ...Object.fromEntries(Object.entries(volumeFlags).map(([name, field]) => [name, { ...field, default: false }])),
} satisfies Fields;

/** A bind mount has neither storage nor size, though Telmate long demanded both. */
export function idleOnBind(item: Value): string[] {
  return ["storage", "volume"].some((name) => textAt(item, name)?.trim().startsWith("/")) ? ["storage", "size"] : [];
}

/** Attaches the named volume or host path as it is. */
export function asMounted(wish: OptionsWish, item: Value): OptionsWish {
  const { "@storage": _, ...rest } = wish.options;
  const path = textAt(item, "storage")?.trim();
  if (wish.options["@volume"]?.value) return { ...wish, options: rest };
  return path?.startsWith("/") ? { ...wish, options: { ...rest, "@volume": { value: path, path: wish.path } } } : wish;
}
