import { type Api, apiPath } from "../../pve/api.ts";
import { hasCode, unless } from "../../pve/errors.ts";
import { parseOptions, storageOf } from "../../pve/formats/guest-config.ts";
import { isDrive, keyPrefix } from "../../pve/formats/keys.ts";
import { ifHidden, ifStorageHidden } from "../../pve/privileges.ts";
import type { Path } from "../../schema/values.ts";
import { isUnknown } from "../../schema/values.ts";
import type { Notice, Step } from "../diff/steps.ts";
import { type Guest, optionsOf } from "../guest.ts";
import type { Desired } from "../intent.ts";
import { uploadStorage } from "../seed/upload.ts";
import { driveText, hasOptions, settingsIn } from "../wishes.ts";
import { bridgesOn, diskContent, storagesOn } from "./inventory.ts";

/** Something that the steps use and the node lacks. */
export interface MissingObject extends Notice {
  /** It exists and is unfit, so that nothing in this run is likely to mend it. */
  readonly unfit?: boolean;
  /** Its name, or its volume ID. */
  readonly id: string;
}

type Finding = Omit<MissingObject, "id">;

/** Something that a step or a source uses. */
export type Need =
  | { readonly type: "storage"; readonly id: string; readonly content: string; readonly path?: Path }
  | { readonly type: "format"; readonly id: string; readonly format: string; readonly path?: Path }
  | { readonly type: "bridge" | "pool" | "file" | "volume"; readonly id: string; readonly path?: Path };

function pathOf(desired: Desired, key: string, option: string): Path | undefined {
  const wish = desired.keys[key];
  return (hasOptions(wish) ? settingsIn(wish)[option]?.path : undefined) ?? wish?.path ?? desired.cloudInit?.path;
}

/** The kinds of storage whose volumes are always raw. A clone or a move to one drops another format in silence. */
const RAW_ONLY = ["lvmthin", "zfspool", "zfs", "rbd"];

function formatNeeds(desired: Desired, key: string, id: string): Need[] {
  const wish = desired.keys[key];
  const format = hasOptions(wish) && !wish.formatIfPossible ? driveText(wish, "format") : undefined;
  return format && format !== "raw" ? [{ type: "format", id, format, path: pathOf(desired, key, "format") }] : [];
}

function needsOfKey(desired: Desired, guest: Guest, key: string, text: string): Need[] {
  if (!isDrive(key) && keyPrefix(key) !== "net") return [];
  const { bridge, file = "", media, "import-from": image } = parseOptions(guest.kind, key, text);
  const before = optionsOf(guest, key);
  const at = (option: string): Path | undefined => pathOf(desired, key, option);
  if (bridge) return bridge === before.bridge ? [] : [{ type: "bridge", id: bridge, path: at("bridge") }];
  const storage = storageOf(file);
  if (storage === undefined || file === before.file) return [];
  if (/:(?:[\d.]+|cloudinit)$/.test(file)) {
    const space: Need = { type: "storage", id: storage, content: diskContent(guest.kind), path: at("storage") };
    const source: Need[] = image && storageOf(image) ? [{ type: "file", id: image, path: at("image") }] : [];
    return [space, ...source, ...formatNeeds(desired, key, storage)];
  }
  return [{ type: media === "cdrom" ? "file" : "volume", id: file, path: at(media === "cdrom" ? "file" : "volume") }];
}

function needsOf(desired: Desired, guest: Guest, step: Step): Need[] {
  switch (step.type) {
    case "write":
      return Object.entries(step.set).flatMap(([key, text]) => needsOfKey(desired, guest, key, text));
    case "move":
      if (isUnknown(step.storage)) return [];
      return [
        {
          type: "storage",
          id: step.storage,
          content: diskContent(guest.kind),
          path: pathOf(desired, step.key, "storage"),
        },
        ...formatNeeds(desired, step.key, step.storage),
      ];
    case "seed":
      if (isUnknown(step.storage)) return [];
      return [{ type: "storage", id: step.storage, content: "images", path: desired.cloudInit?.path }];
    case "part":
      return [...(step.change.needs ?? [])];
    default:
      return [];
  }
}

/** What the steps, and a new guest's source, would miss on a node. What the caller may not list passes. */
export async function findMissing(
  api: Api,
  desired: Desired,
  guest: Guest,
  node: string,
  steps: readonly Step[],
  further: readonly Need[] = [],
): Promise<MissingObject[]> {
  const needs = steps.flatMap((step) => needsOf(desired, guest, step));
  const known = [...further, ...needs];
  const distinct = known.filter(
    (need, index) => known.findIndex(({ type, id }) => type === need.type && id === need.id) === index,
  );
  const find = async (need: Need): Promise<MissingObject[]> => {
    const finding = await unless(check(api, node, need), "forbidden");
    return finding ? [{ ...finding, id: need.id }] : [];
  };
  const ofParts = steps.map((step) => (step.type === "part" ? (step.change.missing?.(api) ?? []) : []));
  const ofSeed = steps.some(({ type }) => type === "seed") ? checkUpload(api, node, desired) : [];
  const found = (await Promise.all([...distinct.map(find), ...ofParts, ofSeed])).flat();
  return found.filter(({ summary }, index) => found.findIndex((each) => each.summary === summary) === index);
}

async function checkUpload(api: Api, node: string, desired: Desired): Promise<MissingObject[]> {
  const found = await uploadStorage(api, node, desired);
  if (typeof found === "string") return [];
  // This run may make the storage that is named, and a login that only plans needs no privilege.
  const id = desired.cloudInit?.seed?.storage;
  const storages = (await storagesOn(api, node)).filter((storage) => (id ?? storage.id) === storage.id);
  const unfit = storages.length > 0 && !storages.some(({ content }) => content.includes("import"));
  return [{ ...found, id: id ?? "import", unfit }];
}

const list = (names: readonly string[]): string => names.slice(0, 20).join(", ") || "none";

async function check(api: Api, node: string, need: Need): Promise<Finding | undefined> {
  const { id, path } = need;
  switch (need.type) {
    case "storage":
      return checkStorage(api, node, id, need.content, path);
    case "format": {
      const type = (await storagesOn(api, node)).find((each) => each.id === id)?.type ?? "";
      if (!RAW_ONLY.includes(type)) return undefined;
      const detail = `A storage of type ${type} holds only raw volumes. Use the format raw, or a storage of files.`;
      return { summary: `Storage ${JSON.stringify(id)} does not take ${need.format}`, detail, path, unfit: true };
    }
    case "bridge": {
      const bridges = await bridgesOn(api, node);
      if (bridges.length === 0 || bridges.includes(id)) return undefined;
      const detail = `The bridges and VNets there that ${api.user} may use (SDN.Use) are: ${list(bridges)}.`;
      const hidden = await ifHidden(api, `/sdn/zones/localnetwork/${id}`, "SDN.Use", "SDN.Audit");
      return { summary: `Node ${node} has no bridge ${JSON.stringify(id)}`, detail: detail + hidden, path };
    }
    case "pool": {
      if (await unless(api.shared("/pools", { poolid: id }), "absent")) return undefined;
      const pools = (await api.shared<{ poolid: string }[]>("/pools")).map(({ poolid }) => poolid);
      return {
        summary: `There is no pool ${JSON.stringify(id)}`,
        detail: `Create it, or use one of: ${list(pools)}.`,
        path,
      };
    }
    default:
      return checkVolume(api, node, id, path);
  }
}

async function checkStorage(
  api: Api,
  node: string,
  id: string,
  content: string | undefined,
  path?: Path,
): Promise<Finding | undefined> {
  const storages = await storagesOn(api, node);
  const fit = storages
    .filter((storage) => content === undefined || storage.content.includes(content))
    .map((each) => each.id);
  if (fit.includes(id)) return undefined;
  const detail = `The storages there ${content ? `for ${content} ` : ""}that ${api.user} may use (Datastore.AllocateSpace) are: ${list(fit)}.`;
  const found = storages.find((storage) => storage.id === id);
  if (!found) {
    const summary = `Node ${node} has no storage ${JSON.stringify(id)}`;
    return { summary, detail: detail + (await ifStorageHidden(api, id)), path };
  }
  const summary = `Storage ${JSON.stringify(id)} does not take ${content}`;
  return { summary, detail: `It takes ${list(found.content)}. ${detail}`, path, unfit: true };
}

async function checkVolume(api: Api, node: string, volume: string, path?: Path): Promise<Finding | undefined> {
  const storage = storageOf(volume) ?? "";
  const unusable = await checkStorage(api, node, storage, undefined, path);
  if (unusable) return unusable;
  const content = /:(iso|import|vztmpl)\//.exec(volume)?.[1];
  const base = apiPath`/nodes/${node}/storage/${storage}/content`;
  const summary = `Node ${node} has no ${volume}`;
  if (content === undefined) {
    try {
      return void (await api.shared(base + apiPath`/${volume}`));
    } catch (error) {
      if (!hasCode(error, "absent")) return undefined;
      return {
        summary,
        detail: "Check the volume's ID. A volume on local storage can be used only on its own node.",
        path,
      };
    }
  }
  const files = (await api.shared<{ volid: string }[]>(base, { content })).map(({ volid }) => volid);
  // An OVA is listed as a whole, and its disks are named below it.
  if (files.some((file) => volume === file || volume.startsWith(`${file}/`))) return undefined;
  return { summary, detail: `The ${content} files on ${storage} there are: ${list(files)}.`, path };
}
