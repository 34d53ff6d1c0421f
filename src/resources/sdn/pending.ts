/** What is staged in the SDN configuration and not yet applied. */

import type { Row } from "../../objects/index.ts";
import { type Api, apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { isValues } from "../../schema/values.ts";
import { canonical } from "../network/addresses.ts";

export type Kind = "zone" | "VNet" | "subnet" | "controller" | "fabric" | "fabric node";

export interface Pending {
  /** As messages name it: `VNet lab`. */
  readonly label: string;
  readonly state: "new" | "changed" | "deleted";
  /** The server keys that differ. */
  readonly keys: readonly string[];
}

/** How a list is read: afresh, or once for the whole run. */
export type Reader = Pick<Api, "get">["get"];

export const PENDING = { pending: true };

/** A row of the `pending` view as it will be once applied. It keeps `state` and `pending`. */
export function overlaid(row: Row): Row {
  const staged = Object.entries(isValues(row.pending) ? row.pending : {});
  return { ...row, ...Object.fromEntries(staged.map(([key, value]) => [key, value === "deleted" ? null : value])) };
}

export const subnetName = (vnet: unknown, cidr: unknown): string => `${vnet}/${canonical(String(cidr))}`;

const NAMES: Record<Kind, (row: Row) => unknown> = {
  zone: (row) => row.zone,
  VNet: (row) => row.vnet,
  subnet: (row) => subnetName(row.vnet, row.cidr),
  controller: (row) => row.controller,
  fabric: (row) => row.id,
  "fabric node": (row) => `${row.fabric_id}/${row.node_id}`,
};

async function rowsOf(read: Reader, kind: Kind, vnet: string): Promise<Row[]> {
  if (kind === "subnet")
    return (await unless(read<Row[]>(apiPath`/cluster/sdn/vnets/${vnet}/subnets`, PENDING), "absent")) ?? [];
  if (!kind.startsWith("fabric")) return read<Row[]>(`/cluster/sdn/${kind.toLowerCase()}s`, PENDING);
  const { fabrics, nodes } = await read<{ fabrics: Row[]; nodes: Row[] }>("/cluster/sdn/fabrics/all", PENDING);
  return kind === "fabric" ? fabrics : nodes;
}

function pendingIn(kind: Kind, rows: readonly Row[]): Pending[] {
  return rows.flatMap((row) => {
    const { state, pending } = row;
    if (state !== "new" && state !== "changed" && state !== "deleted") return [];
    return [{ label: `${kind} ${NAMES[kind](overlaid(row))}`, state, keys: Object.keys(pending ?? {}) }];
  });
}

/** Subnets are listed by their VNet. */
export async function pendingOf(read: Reader, kind: Kind, vnet = ""): Promise<Pending[]> {
  return pendingIn(kind, await rowsOf(read, kind, vnet));
}

export async function allPending(api: Api, read: Reader): Promise<Pending[]> {
  const fabrics = (await api.version()).major >= 9 ? (["fabric", "fabric node"] as const) : [];
  const ofVnets = async (): Promise<Pending[]> => {
    const rows = await rowsOf(read, "VNet", "");
    const subnets = rows
      .filter(({ state }) => state !== "deleted")
      .map(({ vnet }) => pendingOf(read, "subnet", String(vnet)));
    return [...pendingIn("VNet", rows), ...(await Promise.all(subnets)).flat()];
  };
  const others = (["zone", "controller", ...fabrics] as const).map((kind) => pendingOf(read, kind));
  return (await Promise.all([...others, ofVnets()])).flat();
}

export const describe = ({ label, state }: Pending): string => `${label} (${state})`;
