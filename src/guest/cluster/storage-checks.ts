/** Whether a node's storages can hold, or do hold, what a guest uses. */
import { type Api, apiPath } from "../../pve/api.ts";
import { hasCode, unless } from "../../pve/errors.ts";
import { storageOf } from "../../pve/formats/guest-config.ts";
import { UNITS } from "../../pve/formats/size.ts";
import { ifHidden, ifStorageHidden } from "../../pve/privileges.ts";
import { allStorages, inventory, storagesOn } from "./inventory.ts";
import { type Finding, list, type Need, type NeedOf } from "./need.ts";

interface StorageStatus {
  readonly storage: string;
  readonly active?: number | string;
  readonly total?: number;
  readonly avail?: number;
}

/** The cluster's list lags, and knows nothing of a new storage for some seconds, so the node has the last word. */
async function statusOf(api: Api, node: string, id: string): Promise<StorageStatus | undefined> {
  const rows = api.shared<StorageStatus[]>(apiPath`/nodes/${node}/storage`, { storage: id });
  return (await unless(rows, "absent"))?.find(({ storage }) => storage === id);
}

async function checkActive(api: Api, node: string, id: string): Promise<Finding | undefined> {
  const row = (await inventory(api, "earlier")).storages.get(`${node}/${id}`);
  if (!row || row.status === "available" || Number((await statusOf(api, node, id))?.active ?? 1) === 1)
    return undefined;
  const detail = `The node cannot reach or mount it; \`pvesm status\` there says why. Mend that, or use another storage or node.`;
  return { summary: `Storage ${JSON.stringify(id)} is not active on ${node}`, detail };
}

export async function checkStorage(
  api: Api,
  node: string,
  { id, content, held }: Omit<NeedOf<"storage">, "type">,
): Promise<Finding | undefined> {
  const storages = await storagesOn(api, node);
  const fit = storages
    .filter((storage) => content === undefined || storage.content.includes(content))
    .map((each) => each.id);
  if (fit.includes(id)) return checkActive(api, node, id);
  const name = JSON.stringify(id);
  const detail = `The storages there ${content ? `for ${content} ` : ""}that ${api.user} may use (Datastore.AllocateSpace) are: ${list(fit)}.`;
  const found = storages.find((storage) => storage.id === id);
  if (found) {
    const summary = `Storage ${name} does not take ${content}`;
    return { summary, detail: `It takes ${list(found.content)}. ${detail}`, unfit: true };
  }
  const defined = (await allStorages(api)).find((storage) => storage.id === id);
  if (defined?.disabled)
    return { summary: `Storage ${name} is disabled`, detail: `Enable it, or use another. ${detail}` };
  const summary = `Node ${node} has no storage ${name}`;
  if (defined) return { summary, detail: `It is limited to: ${list(defined.nodes ?? [])}. ${detail}` };
  const hidden = await ifStorageHidden(api, id);
  return hidden && held ? undefined : { summary, detail: detail + hidden };
}

async function typeOf(api: Api, node: string, id: string): Promise<string> {
  return (await storagesOn(api, node)).find((each) => each.id === id)?.type ?? "";
}

/** The kinds of storage whose volumes are always raw. A clone or a move to one drops another format in silence. */
const RAW_ONLY = ["lvmthin", "zfspool", "zfs", "rbd"];

export async function checkFormat(
  api: Api,
  node: string,
  { id, format }: NeedOf<"format">,
): Promise<Finding | undefined> {
  const type = await typeOf(api, node, id);
  if (!RAW_ONLY.includes(type)) return undefined;
  const detail = `A storage of type ${type} holds only raw volumes. Use the format raw, or a storage of files.`;
  return { summary: `Storage ${JSON.stringify(id)} does not take ${format}`, detail, unfit: true };
}

const gibibytes = (bytes: number): string => `${Number((bytes / UNITS.G).toFixed(1))} GiB`;

/** Only plain LVM is sure to take a volume's whole size at once. */
export async function checkRoom(api: Api, node: string, { id, bytes }: NeedOf<"room">): Promise<Finding | undefined> {
  const { total, avail = 0 } = ((await typeOf(api, node, id)) === "lvm" && (await statusOf(api, node, id))) || {};
  if (!total || bytes <= avail) return undefined;
  return {
    summary: `Storage ${JSON.stringify(id)} on ${node} has too little free space`,
    detail: `The disks need ${gibibytes(bytes)}, and ${gibibytes(avail)} of ${gibibytes(total)} are free. Make room, or use smaller disks or another storage.`,
    unfit: bytes > total,
    space: bytes <= total,
  };
}

export async function checkVolume(api: Api, node: string, { id: volume, held }: Need): Promise<Finding | undefined> {
  const storage = storageOf(volume) ?? "";
  const content = /:(iso|import|vztmpl|snippets)\//.exec(volume)?.[1];
  // Snippets are listed only to a login that may allocate on their storage, and anyone may name one.
  if (content === "snippets" && (await ifHidden(api, `/storage/${storage}`, "Datastore.Allocate"))) return undefined;
  const unusable = await checkStorage(api, node, { id: storage, held });
  if (unusable) return unusable;
  const base = apiPath`/nodes/${node}/storage/${storage}/content`;
  const summary = `Node ${node} has no ${volume}`;
  if (content === undefined) {
    try {
      return void (await api.shared(base + apiPath`/${volume}`));
    } catch (error) {
      if (!hasCode(error, "absent")) return undefined;
      return { summary, detail: "Check the volume's ID. A volume on local storage can be used only on its own node." };
    }
  }
  const files = (await api.shared<{ volid: string }[]>(base, { content })).map(({ volid }) => volid);
  // An OVA is listed as a whole, and its disks are named below it.
  if (files.some((file) => volume === file || volume.startsWith(`${file}/`))) return undefined;
  const detail = `The ${content} files on ${storage} there are: ${list(files)}.`;
  const nested = content === "snippets" && volume.split("/").length > 2;
  return { summary, detail, unsure: nested ? "Proxmox lists no subfolder, so Drover goes on." : undefined };
}
