import type { Api } from "../../pve/api.ts";
import type { Config } from "../../pve/formats/guest-config.ts";
import { diskContent, isShared, storagesOn } from "../cluster/inventory.ts";
import { onStorage } from "../diff/outcome.ts";
import type { Notice } from "../diff/steps.ts";
import { driveAt, drivesOf, emptyGuest, type Guest, guestPath, isTemplate, type Location, label } from "../guest.ts";
import { type CloneSource, type Desired, nameKey } from "../intent.ts";
import { isSeed } from "../seed/seed.ts";
import { driveText, type Wishes, wishedText } from "../wishes.ts";
import { nameOf } from "./blank.ts";
import { cloneLimits } from "./clone-limits.ts";
import { findSources, isAllShared, nearest } from "./find-template.ts";
import { newestTemplate } from "./newest-template.ts";
import type { CreateCall, Source } from "./source.ts";

/** A copy of a template or of another guest. */
export function cloneSource(api: Api, clone: CloneSource, desired: Desired): Source {
  const storage = clone.linked ? undefined : clone.storage;
  let copies: Promise<Guest[]> | undefined;
  const originalFor = async ({ kind, node }: Location): Promise<Guest> => {
    copies ??= clone.tags ? Promise.all([newestTemplate(api, kind, clone)]) : findSources(api, kind, clone);
    return nearest(api, await copies, node, clone);
  };
  return {
    preview: async (at) => {
      const original = await originalFor(at);
      const guest = asCloned(original, at, nameOf(at.kind, desired));
      const limits = await cloneLimits(api, clone, original);
      const refusals = [...takenSlots(desired.keys, original), ...(await linkRefusals(api, clone, original, at.node))];
      return {
        guest,
        original,
        made: refusals.length > 0 ? guest : asMade(guest, await landing(api, clone, desired, original, at.node)),
        desired: { diskStorage: storage, ...inPlaceOfSeed(original, desired, clone) },
        needs: storage ? [{ type: "storage", id: storage, content: diskContent(at.kind), path: clone.path }] : [],
        refusals: [...refusals, ...limits.refusals],
        missing: limits.missing,
      };
    },
    request: async ({ preview: { guest, original } }) =>
      cloneCall(api, clone, desired, original ?? (await originalFor(guest)), guest.node),
  };
}

/** Inline data was sent to the source alone. A clone that asks for no cloud-init gets Proxmox's drive, with the settings that it inherits. */
function inPlaceOfSeed(original: Guest, { cloudInit }: Desired, { path }: CloneSource): Pick<Desired, "cloudInit"> {
  return cloudInit === undefined && drivesOf(original).some(([, drive]) => isSeed(drive))
    ? { cloudInit: { path } }
    : {};
}

/** A clone as it will be before we touch it: the source's settings, on volumes of its own. */
function asCloned(original: Guest, at: Location, name: Config): Guest {
  const kept = Object.entries(original.config).filter(
    ([key]) => !/^(?:template|parent|lock|name|hostname|unused\d+)$/.test(key),
  );
  const renamed = kept.map(([key, text]) => [
    key,
    text.replace(/\b(?:vm|base|subvol|basevol)-\d+-/g, `vm-${at.vmId}-`),
  ]);
  return { ...emptyGuest(at), config: { ...Object.fromEntries(renamed), ...name } };
}

function asMade(guest: Guest, { node, storage }: Landing): Guest {
  const config = { ...guest.config };
  for (const [key, { media }] of drivesOf(guest)) {
    if (storage && media !== "cdrom") config[key] = onStorage(config[key] ?? "", storage);
  }
  return { ...guest, node, config };
}

function takenSlots(keys: Wishes, original: Guest): Notice[] {
  return Object.keys(keys)
    .filter((key) => driveText(keys[key], "image") && driveAt(original, key)?.media === "disk")
    .map((key) => ({
      summary: `${key} cannot be filled from an image`,
      detail: `The clone gets ${key} from ${label(original)}. Remove the image, or use another slot.`,
      path: keys[key]?.path,
    }));
}

async function linkRefusals(api: Api, { linked, path }: CloneSource, original: Guest, node: string): Promise<Notice[]> {
  if (!linked) return [];
  if (!isTemplate(original)) {
    const detail = `${label(original)} is no template. Convert it, or make a full clone.`;
    return [{ summary: "Only a template can have linked clones", detail, path }];
  }
  if (original.node === node || (await isAllShared(api, original))) return [];
  const detail = `${label(original)} is on the local storage of ${original.node}. Place the clone there, or make a full clone.`;
  return [{ summary: `A linked clone cannot go to ${node}`, detail, path }];
}

/** The storage to clone straight onto: the one named, or the one that every disk is to end up on. */
function cloneStorage(keys: Wishes, clone: CloneSource, original: Guest): string | undefined {
  const disks = drivesOf(original).filter(([, { media }]) => media === "disk");
  const wanted = new Set(disks.map(([key]) => driveText(keys[key], "storage")));
  return clone.linked ? undefined : (clone.storage ?? (wanted.size === 1 ? [...wanted][0] : undefined));
}

/** Where the call itself puts a clone. Without a storage, each disk stays on its source's. */
interface Landing {
  readonly node: string;
  readonly storage?: string;
}

/** A clone crosses nodes only on shared storage. Otherwise it is made beside its source, and the differ migrates it. */
async function landing(
  api: Api,
  clone: CloneSource,
  desired: Desired,
  original: Guest,
  node: string,
): Promise<Landing> {
  const storages = await storagesOn(api, original.node);
  const wanted = cloneStorage(desired.keys, clone, original);
  const storage = original.node === node || storages.some(({ id }) => id === wanted) ? wanted : undefined;
  const sharedTarget = storage === undefined || isShared(storages, storage);
  const direct = original.node !== node && sharedTarget && (await isAllShared(api, original));
  return { node: direct ? node : original.node, storage };
}

async function cloneCall(
  api: Api,
  clone: CloneSource,
  desired: Desired,
  original: Guest,
  node: string,
): Promise<CreateCall> {
  const { storage, node: madeOn } = await landing(api, clone, desired, original, node);
  const name = nameKey(original.kind);
  return {
    path: guestPath(original, "/clone"),
    params: {
      [name]: wishedText(desired.keys[name]),
      full: !clone.linked,
      storage,
      format: clone.linked ? undefined : clone.format,
      snapname: clone.snapshot,
      bwlimit: clone.bandwidth,
      pool: wishedText(desired.parts.pool),
      target: madeOn === original.node ? undefined : madeOn,
    },
    idParameter: "newid",
    progress: (guest) => `Cloning ${label(original)} to ${guest}`,
    node: madeOn,
    task: { node: original.node, type: "clone", vmId: original.vmId },
    queue: original.kind === "lxc" || original.running ? `clone ${original.vmId}` : undefined,
  };
}
