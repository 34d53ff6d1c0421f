/** Whether a node has the CPUs, bridges and mapped devices that a guest uses. */
import { type Api, apiPath } from "../../pve/api.ts";
import { parseProperties } from "../../pve/formats/property-string.ts";
import { ifHidden } from "../../pve/privileges.ts";
import { bridgesOn, inventory } from "./inventory.ts";
import { type Finding, list, type NeedOf } from "./need.ts";

export async function checkCpus(api: Api, node: string, { count }: NeedOf<"cpus">): Promise<Finding | undefined> {
  const most = count > 1 && (await inventory(api, "earlier")).nodes.get(node)?.maxcpu;
  if (!most || count <= most) return undefined;
  const detail = `It would run with ${count} cores, and Proxmox starts no VM with more than its node's ${most}. Lower the cores or sockets, or use another node.`;
  return { summary: `Node ${node} has too few CPUs`, detail, unfit: true };
}

/** The list leaves out what `interfaces.d` defines, so it never proves that a bridge is absent. */
export async function checkBridge(api: Api, node: string, need: NeedOf<"bridge">): Promise<Finding | undefined> {
  const { id, from, strict, assumed } = need;
  const bridges = await bridgesOn(api, node);
  if (bridges.length === 0 || bridges.includes(id) || assumed?.includes(id)) return undefined;
  const hidden = await ifHidden(api, `/sdn/zones/localnetwork/${id}`, "SDN.Use", "SDN.Audit");
  if (hidden && from !== undefined) return undefined;
  const neverListed = from !== undefined && !(await bridgesOn(api, from)).includes(id);
  const way = assumed ? ` If this is one, add it to assume_bridges.` : "";
  return {
    summary: `Node ${node} has no bridge ${JSON.stringify(id)}`,
    detail:
      `The bridges and VNets there that ${api.user} may use (SDN.Use) are: ${list(bridges)}. ` +
      `Proxmox does not list a bridge that /etc/network/interfaces.d defines.${way}${hidden}`,
    unsure: !strict || neverListed ? "Drover goes on, but a guest does not start without its bridge." : undefined,
  };
}

interface InterfaceRow {
  readonly iface: string;
  readonly type: string;
  readonly mtu?: string | number;
  readonly bridge_ports?: string;
}

const USUAL_MTU = 1500;

/** A bridge that sets none has the smallest of its ports. Undefined if the list does not tell, as for a VNet. */
function mtuOf(rows: readonly InterfaceRow[], name: string): number | undefined {
  const row = rows.find(({ iface }) => iface === name);
  if (row?.mtu) return Number(row.mtu);
  if (row?.type === "eth") return USUAL_MTU;
  if (row?.type !== "bridge") return undefined;
  const ports = (row.bridge_ports ?? "").split(/\s+/).filter((port) => port && port !== "none" && port !== name);
  const limits = ports.flatMap((port) => mtuOf(rows, port) ?? []);
  if (limits.length < ports.length) return undefined;
  return ports.length > 0 ? Math.min(...limits) : USUAL_MTU;
}

export async function checkMtu(api: Api, node: string, { id, mtu }: NeedOf<"mtu">): Promise<Finding | undefined> {
  const limit = mtuOf(await api.shared<InterfaceRow[]>(apiPath`/nodes/${node}/network`), id);
  if (limit === undefined || mtu <= limit) return undefined;
  return {
    summary: `The MTU of ${id} on ${node} is below ${mtu}`,
    detail: `It is ${limit}, and Proxmox takes no card with a larger MTU than its bridge's. Lower the card's, or raise the bridge's.`,
  };
}

export type MappingKind = "pci" | "usb" | "dir";

const MAPPING_NOUNS = { pci: "PCI", usb: "USB", dir: "directory" } as const;

interface MappingRow {
  readonly id: string;
  readonly map?: string | readonly string[];
  readonly "live-migration-capable"?: number | string;
}

const mappings = (api: Api, kind: MappingKind): Promise<MappingRow[]> => api.shared(`/cluster/mapping/${kind}`);

export async function checkMapping(api: Api, node: string, need: NeedOf<"mapping">): Promise<Finding | undefined> {
  const { id, kind, held } = need;
  const all = await mappings(api, kind);
  const named = `${MAPPING_NOUNS[kind]} mapping ${JSON.stringify(id)}`;
  const found = all.find((mapping) => mapping.id === id);
  if (!found) {
    const hidden = await ifHidden(api, `/mapping/${kind}/${id}`, "Mapping.Use", "Mapping.Audit", "Mapping.Modify");
    const detail = `Create it, or use one of: ${list(all.map((mapping) => mapping.id))}.${hidden}`;
    return hidden && held ? undefined : { summary: `There is no ${named}`, detail };
  }
  const nodes = new Set([found.map ?? []].flat().flatMap((entry) => parseProperties(entry).node ?? []));
  if (nodes.has(node)) return undefined;
  const detail = `It has entries for: ${list([...nodes].sort())}. Add one for ${node}, or use one of those nodes.`;
  return { summary: `The ${named} has no entry for ${node}`, detail };
}

/** Whether a running VM can take the mapped device along. */
export async function movesLive(api: Api, kind: MappingKind, id: string): Promise<boolean> {
  const found = kind === "pci" ? (await mappings(api, kind)).find((mapping) => mapping.id === id) : undefined;
  return Number(found?.["live-migration-capable"]) === 1;
}
