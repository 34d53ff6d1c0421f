import { flag, integer, text, textList } from "../../../guest/declare.ts";
import { holdsSize } from "../../../guest/diff/drives.ts";
import { driveAt, type Guest, isForeign, optionsOf } from "../../../guest/guest.ts";
import { type OptionsWish, type Setting, type Wishes, withDrive } from "../../../guest/wishes.ts";
import { parseDrive } from "../../../pve/formats/guest-config.ts";
import { keyPrefix } from "../../../pve/formats/keys.ts";
import { formatSize, parseSize, sizeFault } from "../../../pve/formats/size.ts";
import { word } from "../../../resources/guests/native/declare.ts";
import type { Attributes, Codec } from "../../../schema/attributes.ts";
import { listCodec } from "../../../schema/codecs.ts";
import { isUnknown, textIfKnown, UNKNOWN, type Values } from "../../../schema/values.ts";
import {
  fixed,
  isUnset,
  keysOf,
  type Layout,
  leaf,
  type Pair,
  type Surroundings,
  section,
  single,
} from "../blocks/declare.ts";
import { gibibytesCodec, offIsNone, unlessEmpty, usually } from "../codecs.ts";

const pathCodec: Codec<string> = {
  encode: (path) => path.trim().replace(/^\/*/, "/"),
  decode: (path) => path,
  normalize: (path) => path.replace(/^\/*/, "/").replace(/(.)\/+$/, "$1"),
};

const pathOf = (mount: Values): string | undefined => pathCodec.normalize?.(textIfKnown(mount, "path")?.trim() ?? "");

/** What `volume` asks for: a storage to allocate on, with or without a size in GiB, or something that exists. */
function parseVolume(volume: string): { storage?: string; bytes?: number; existing?: string } {
  const [, storage, size] = /^([a-z][\w.-]*)(?::([\d.]*))?$/i.exec(volume.trim()) ?? [];
  return storage ? { storage, bytes: size ? parseSize(size, "G") : undefined } : { existing: volume.trim() };
}

/** Whether a `volume` describes the volume that is there. */
function describes(volume: string, actual: string): boolean {
  const { storage, existing } = parseVolume(volume);
  return existing === undefined ? actual.startsWith(`${storage}:`) : existing === actual;
}

const volumeOf = (mount: Values): string =>
  textIfKnown(mount, "path_in_datastore") || (textIfKnown(mount, "volume") ?? "");

/** A mount point is known by its volume or its path, so that deleting one block never hands its data to the next. */
function pair(items: readonly Values[], prior: readonly Values[]): (Values | undefined)[] | undefined {
  if (prior.length > 0 && items.some(({ volume, path }) => isUnknown(volume) || isUnknown(path))) return undefined;
  const free = new Set(prior);
  const take = (test: (old: Values, index: number) => boolean): Values | undefined => {
    const found = prior.find((old, index) => free.has(old) && test(old, index));
    return found && free.delete(found) ? found : undefined;
  };
  const byVolume = items.map((item) => take((old) => item.volume === volumeOf(old) && pathOf(old) === pathOf(item)));
  const byName = items.map((item, index) => byVolume[index] ?? take((old) => item.volume === volumeOf(old)));
  const byPath = items.map((item, index) => byName[index] ?? take((old) => pathOf(old) === pathOf(item)));
  // In a list of the same length, a block whose path matches nothing has been given a new one.
  return items.map((_, index) => byPath[index] ?? take((_old, at) => at === index && items.length === prior.length));
}

function slots(pairs: readonly Pair[], { guest }: Surroundings): string[] {
  if (!guest) return pairs.map((_, index) => `mp${index}`);
  const held = keysOf(guest, "mp");
  const free = new Set(held);
  const take = (test: (slot: string) => boolean): string | undefined => {
    const found = [...free].find(test);
    return found && free.delete(found) ? found : undefined;
  };
  const isAt = (slot: string, mount: Values): boolean =>
    pathOf({ path: optionsOf(guest, slot).mp ?? null }) === pathOf(mount);
  const holds = (slot: string, mount?: Values): boolean => !!mount && driveAt(guest, slot)?.volume === volumeOf(mount);
  const exact = pairs.map(({ before }) => take((slot) => holds(slot, before) && isAt(slot, before ?? {})));
  const byVolume = pairs.map(({ before }, index) => exact[index] ?? take((slot) => holds(slot, before)));
  const found = pairs.map(({ item, before }, index) => byVolume[index] ?? take((slot) => isAt(slot, before ?? item)));
  const vacant = Array.from({ length: 256 }, (_, index) => `mp${index}`).filter(
    (slot) => !held.includes(slot) && !(slot in guest.pending),
  );
  return found.map((slot) => slot ?? vacant.shift() ?? "mp255");
}

/** Gives a new clone's mount points their slots: the inherited one at the same path, or else a vacant one. */
export function besideInherited(keys: Wishes, mountPoints: readonly Values[], guest: Guest): Wishes {
  const pairs = mountPoints.map((item) => ({ item }));
  const moved = slots(pairs, { root: {}, owned: {}, guest }).flatMap((slot, index) => {
    const wish = keys[`mp${index}`];
    return wish ? [[slot, wish] as const] : [];
  });
  return Object.fromEntries([...Object.entries(keys).filter(([key]) => keyPrefix(key) !== "mp"), ...moved]);
}

function refine(
  wish: OptionsWish,
  { item, before, written }: Pair & { written: Values },
  { guest, root }: Surroundings,
): OptionsWish {
  const at = (name: string, value: Setting["value"]): Setting => ({ value, path: [...(wish.path ?? []), name] });
  if (isUnknown(written.volume)) return withDrive(wish, { volume: at("volume", UNKNOWN) });
  const { storage, bytes, existing } = parseVolume(textIfKnown(written, "volume") ?? "");
  const wanted = parseSize(textIfKnown(written, "size") ?? "", "G") ?? bytes;
  const size = at("size", isUnknown(written.size) ? UNKNOWN : wanted ? String(wanted) : null);
  if (existing === undefined) return withDrive(wish, { storage: at("volume", storage ?? null), size: size });
  const own = parseDrive("lxc", "mp0", existing).owner === (guest?.vmId ?? Number(root.id));
  const inPlace = own && volumeOf(before ?? item) === existing;
  return withDrive(wish, inPlace ? { size: size } : { volume: at("volume", existing) });
}

function reread({ item, before, slot }: Pair & { slot: string }, guest: Guest): Values {
  const drive = driveAt(guest, slot);
  if (!drive) return item;
  const [volume, size] = [textIfKnown(before, "volume"), textIfKnown(before, "size")];
  const wanted = parseSize(size ?? "", "G");
  const unmanaged = drive.bytes === undefined || isForeign(guest, drive) || isUnset(size);
  const sizeStands = before && (unmanaged || holdsSize(wanted ?? 0, drive.bytes ?? 0));
  return {
    ...item,
    volume: volume && describes(volume, drive.volume) ? volume : drive.volume,
    size: sizeStands ? (before.size ?? null) : drive.bytes ? formatSize(drive.bytes) : "",
    path_in_datastore: drive.volume,
  };
}

const mounts: Layout = {
  device: { media: "disk" },
  found: (guest) => keysOf(guest, "mp"),
  pair,
  slots,
  refine,
  reread,
};

const options: Attributes = {
  acl: flag("Turns POSIX ACLs on.", { option: "acl", default: false, ...offIsNone }),
  quota: flag("Turns user quotas on.", { option: "quota", default: false, ...offIsNone }),
  mount_options: textList("Options such as `noatime`.", { option: "mountoptions", codec: listCodec(";", "unordered") }),
};

const root: Layout = {
  ...fixed("rootfs"),
  implied: "created",
  // The server replicates a root disk unless told not to, and bpg tells it nothing unless `replicate` is written.
  refine: (wish, { written }) => {
    const { replicate } = wish.options;
    const unsaid = replicate && (written.replicate ?? null) === null;
    return {
      ...wish,
      media: "disk",
      options: unsaid ? { ...wish.options, replicate: { ...replicate, value: null } } : wish.options,
    };
  },
};

export const volumes: Attributes = {
  disk: single("The root disk.", root, {
    datastore_id: leaf(
      word("The storage that it is on. Changing it moves it.", { option: "storage", default: "local" }),
      { sticky: "shown" },
    ),
    size: leaf(
      integer("Its size in GiB. It can grow but not shrink.", {
        option: "size",
        default: 4,
        min: 0,
        codec: gibibytesCodec,
      }),
      { sticky: "shown" },
    ),
    ...options,
    replicate: flag("Includes it in replication jobs. If omitted, Proxmox does.", {
      option: "replicate",
      ...usually(false),
    }),
    path_in_datastore: text("Its volume ID.", { option: "volume", output: true }),
  }),
  mount_point: section(
    "A further volume, or a directory of the host. A volume that leaves the configuration is detached and kept.",
    mounts,
    {
      volume: text("The storage for a new volume, the ID of an existing one, or a path on the host.", {
        required: true,
        same: (before, after) => !/^[^:]+:[\d.]+$/.test(after) && describes(after, before),
        check: (volume) =>
          /^(?:\/|[a-z][\w.-]*(?::|$))/i.test(volume.trim())
            ? undefined
            : 'Write a storage such as "local-lvm", a volume ID or an absolute path.',
      }),
      size: leaf(
        text("Its size, such as `10G`. It can grow but not shrink.", {
          default: "",
          same: (a, b) => parseSize(a, "G") === parseSize(b, "G"),
          check: unlessEmpty((size) => sizeFault(size, "G")),
        }),
        { sticky: "silent" },
      ),
      path: text("Where it is mounted inside the container.", { option: "mp", required: true, codec: pathCodec }),
      ...options,
      backup: flag("Includes it in backups.", { option: "backup", default: false, ...offIsNone }),
      read_only: flag("Mounts it read-only.", { option: "ro", default: false, ...offIsNone }),
      replicate: flag("Includes it in replication jobs.", {
        option: "replicate",
        ...usually(true),
        codec: {
          encode: (on) => (on ? "" : "0"),
          decode: (held) => held !== "0",
          normalize: (held) => (held === "0" ? held : ""),
        },
      }),
      shared: flag("Says that the host's path exists on every node.", {
        option: "shared",
        default: false,
        ...offIsNone,
      }),
      path_in_datastore: text("Its volume ID.", { output: true }),
    },
    { maxItems: 256 },
  ),
};
