/** What a guest's steps use, and whether a node has it. */
import type { Api } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { parseOptions, storageOf } from "../../pve/formats/guest-config.ts";
import { isDrive, keyPrefix } from "../../pve/formats/keys.ts";
import { isUnknown, type Path } from "../../schema/values.ts";
import type { Step } from "../diff/steps.ts";
import { heldDisks } from "../disk-history.ts";
import { type Guest, optionsOf } from "../guest.ts";
import type { Desired } from "../intent.ts";
import { uploadStorage } from "../seed/upload.ts";
import { driveText, hasOptions, settingsIn } from "../wishes.ts";
import { checkBridge, checkCpus, checkMapping, checkMtu } from "./hardware.ts";
import { diskContent, storagesOn } from "./inventory.ts";
import { type Finding, list, type MissingObject, type Need } from "./need.ts";
import { checkFormat, checkRoom, checkStorage, checkVolume } from "./storage-checks.ts";

export type { MissingObject, Need };

/** The attribute that asks for a key's sub-option, if one does. */
export function pathOf(desired: Desired | undefined, key: string, option: string): Path | undefined {
  const wish = desired?.keys[key];
  return (hasOptions(wish) ? settingsIn(wish)[option]?.path : undefined) ?? wish?.path;
}

function formatNeeds(desired: Desired, key: string, id: string): Need[] {
  const wish = desired.keys[key];
  const format = hasOptions(wish) && !wish.formatIfPossible ? driveText(wish, "format") : undefined;
  return format && format !== "raw" ? [{ type: "format", id, format, path: pathOf(desired, key, "format") }] : [];
}

function needsOfKey(desired: Desired, guest: Guest, key: string, text: string): Need[] {
  if (!isDrive(key) && keyPrefix(key) !== "net") return [];
  const { bridge, file = "", media, "import-from": image } = parseOptions(guest.kind, key, text);
  const before = optionsOf(guest, key);
  const at = (option: string): Path | undefined => pathOf(desired, key, option) ?? desired.cloudInit?.path;
  if (bridge) return bridge === before.bridge ? [] : [{ type: "bridge", id: bridge, path: at("bridge") }];
  const storage = storageOf(file);
  if (storage === undefined || file === before.file) return [];
  if (/:(?:[\d.]+|cloudinit)$/.test(file)) {
    const space: Need = { type: "storage", id: storage, content: diskContent(guest.kind), path: at("storage") };
    const source: Need[] = image && storageOf(image) ? [{ type: "file", id: image, path: at("image") }] : [];
    return [space, ...source, ...formatNeeds(desired, key, storage)];
  }
  // One that the guest has already goes wherever the guest does.
  if (heldDisks(guest).some(({ drive }) => drive.volume === file && drive.owner === guest.vmId)) return [];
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

export function needsOfSteps(desired: Desired, guest: Guest, steps: readonly Step[]): Need[] {
  return steps.flatMap((step) => needsOf(desired, guest, step));
}

/** What the changes of parts, and the upload of a seed, miss by their own account. */
export async function missingForSteps(
  api: Api,
  node: string,
  steps: readonly Step[],
  desired?: Desired,
): Promise<MissingObject[]> {
  const ofParts = steps.map((step) => (step.type === "part" ? (step.change.missing?.(api) ?? []) : []));
  const ofSeed = desired && steps.some(({ type }) => type === "seed") ? checkUpload(api, node, desired) : [];
  return distinct((await Promise.all([...ofParts, ofSeed])).flat());
}

export async function checkUpload(api: Api, node: string, desired: Desired): Promise<MissingObject[]> {
  const found = await uploadStorage(api, node, desired);
  if (typeof found === "string") return [];
  // This run may make the storage that is named, unknown data may turn out to be none, and a login that only plans needs no privilege.
  const id = desired.cloudInit?.uploadStorage;
  const storages = (await storagesOn(api, node)).filter((storage) => (id ?? storage.id) === storage.id);
  const unfit =
    !desired.cloudInit?.seed?.unknown &&
    storages.length > 0 &&
    !storages.some(({ content }) => content.includes("import"));
  return [{ ...found, id: id ?? "import", unfit }];
}

function distinct(found: readonly MissingObject[]): MissingObject[] {
  return found.filter(({ summary }, index) => found.findIndex((each) => each.summary === summary) === index);
}

const LATER = "It cannot start there as it is.";

/** What the node lacks. Of several needs that fail alike, the first speaks. What the caller may not list passes. */
export async function findMissing(api: Api, node: string, needs: readonly Need[]): Promise<MissingObject[]> {
  const find = async (need: Need): Promise<MissingObject[]> => {
    const finding = await unless(check(api, node, need), "forbidden");
    return finding ? [{ ...finding, id: need.id, path: need.path, ...(need.later && { unsure: LATER }) }] : [];
  };
  const urgentFirst = [...needs.filter(({ later }) => !later), ...needs.filter(({ later }) => later)];
  return distinct((await Promise.all(urgentFirst.map(find))).flat());
}

function check(api: Api, node: string, need: Need): Promise<Finding | undefined> {
  switch (need.type) {
    case "storage":
      return checkStorage(api, node, need);
    case "format":
      return checkFormat(api, node, need);
    case "room":
      return checkRoom(api, node, need);
    case "bridge":
      return checkBridge(api, node, need);
    case "mtu":
      return checkMtu(api, node, need);
    case "mapping":
      return checkMapping(api, node, need);
    case "cpus":
      return checkCpus(api, node, need);
    case "pool":
      return checkPool(api, need.id);
    default:
      return checkVolume(api, node, need);
  }
}

async function checkPool(api: Api, id: string): Promise<Finding | undefined> {
  if (await unless(api.shared("/pools", { poolid: id }), "absent")) return undefined;
  const pools = (await api.shared<{ poolid: string }[]>("/pools")).map(({ poolid }) => poolid);
  return { summary: `There is no pool ${JSON.stringify(id)}`, detail: `Create it, or use one of: ${list(pools)}.` };
}
