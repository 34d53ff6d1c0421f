/** Whose firewall a resource is part of: the cluster's, a node's or a guest's. */

import { crc32 } from "node:zlib";
import { isFree } from "../../guest/cluster/observe.ts";
import { type Declaration, needs, type Surroundings, type Write } from "../../objects/index.ts";
import { type Api, apiPath, type Params } from "../../pve/api.ts";
import { integer, type StateOf, text } from "../../schema/attributes.ts";
import { Problem, type Reporter } from "../../schema/diagnostics.ts";
import type { Change } from "../../schema/resource.ts";
import { isUnknown, type KnownValues, numberIfKnown, textIfKnown, UNKNOWN, type Values } from "../../schema/values.ts";
import type { Thing } from "../rivals.ts";

const VMID = { api: false, min: 100, max: 999_999_999 } as const;

export const scopeAttributes = {
  node_name: text("The node, or the guest's node. Without it, this is part of the cluster's firewall.", { api: false }),
  vm_id: integer("The VM whose firewall this is part of.", {
    ...VMID,
    conflicts: ["container_id"],
    refersTo: ["{guest}"],
  }),
  container_id: integer("The container whose firewall this is part of.", { ...VMID, refersTo: ["{guest}"] }),
};

export interface Scope extends StateOf<typeof scopeAttributes> {}

const guestOf = ({ vm_id, container_id }: Scope): number | null => vm_id || container_id || null;

export const guestInScope = (values: Values): number | undefined =>
  numberIfKnown(values, "vm_id") || numberIfKnown(values, "container_id") || undefined;

/** What a resource manages of a guest's firewall, if it is a guest's and that is known. */
export function ofGuest(thing: (vmId: number, name: string) => Thing): (values: Values) => Thing[] {
  return (values) => {
    const vmId = guestInScope(values);
    return vmId ? [thing(vmId, textIfKnown(values, "name") ?? "")] : [];
  };
}

export function firewallPath(scope: Scope): string {
  const { node_name: node, vm_id } = scope;
  const guest = guestOf(scope);
  if (!node) return "/cluster/firewall";
  return guest ? apiPath`/nodes/${node}/${vm_id ? "qemu" : "lxc"}/${guest}/firewall` : apiPath`/nodes/${node}/firewall`;
}

/** The scope as import IDs spell it. */
export function scopeId(scope: Scope): string {
  const guest = guestOf(scope);
  if (!scope.node_name) return "cluster";
  return guest ? `${scope.vm_id ? "vm" : "container"}/${scope.node_name}/${guest}` : `node/${scope.node_name}`;
}

const CLUSTER: Scope = { node_name: null, vm_id: null, container_id: null };

/** The guests whose firewall no attribute stands for. */
export function guestScopes({ guests }: Surroundings): KnownValues[] {
  return [...guests.values()]
    .filter(({ inputs }) => !inputs.firewall)
    .map(({ kind, vmId, node }) => ({
      ...CLUSTER,
      node_name: node,
      [kind === "qemu" ? "vm_id" : "container_id"]: vmId,
    }));
}

export function allScopes(around: Surroundings): KnownValues[] {
  return [{ ...CLUSTER }, ...around.nodes.map((node_name) => ({ ...CLUSTER, node_name })), ...guestScopes(around)];
}

export function parseScope(id: string): Scope | undefined {
  const [found, node, kind, guestNode, vmid] =
    /^(?:cluster|node\/([^/]+)|(vm|container)\/([^/]+)\/(\d+))\/?$/.exec(id) ?? [];
  if (!found) return undefined;
  const guest = (wanted: string): number | null => (kind === wanted ? Number(vmid) : null);
  return { node_name: node ?? guestNode ?? null, vm_id: guest("vm"), container_id: guest("container") };
}

/** A guest's firewall is one file, on whichever node the guest is. */
export const homeOf = (scope: Scope): string => String(guestOf(scope) ?? scopeId(scope));

export const guestNeedsNode = needs({ vm_id: "node_name", container_id: "node_name" });

/** Proxmox takes a firewall for any VMID, and gives it to the next guest that gets that VMID. */
export async function requireGuest({ kind, state, api }: Write<Scope>): Promise<void> {
  const guest = guestOf(state);
  if (kind === "delete" || !guest || !(await isFree(api, guest))) return;
  throw new Problem(
    `There is no guest ${guest}`,
    "The firewall settings would govern whichever guest gets that VMID next. Take the VMID from the guest's resource, so that the guest is created first.",
    [state.vm_id ? "vm_id" : "container_id"],
  );
}

/** What the two types share that a scope has exactly one of. bpg's IDs for them are a checksum of the API path. */
export function onePerScope(
  prefix: string,
  leaf: string,
): Pick<Declaration<Scope>, "id" | "importId" | "path" | "home" | "plan"> {
  const path = (scope: Scope): string => `${firewallPath(scope)}/${leaf}`;
  return {
    path,
    id: (scope) => `${prefix}-${crc32(path(scope).slice(1))}`,
    importId: scopeId,
    home: homeOf,
    plan(change: Change) {
      const unsure = Object.keys(scopeAttributes).some((name) => isUnknown(change.planned[name]));
      if (unsure && (change.config.id ?? null) === null) change.planned = { ...change.planned, id: UNKNOWN };
    },
  };
}

type Named = Scope & { readonly name: string };

/** What aliases and IP sets share. A node has neither. */
export function namedInScope(
  leaf: string,
): Pick<Declaration<Named>, "id" | "importId" | "parseId" | "collection" | "path" | "home" | "validate" | "adopt"> {
  const collection = (scope: Scope): string => `${firewallPath(scope)}/${leaf}`;
  return {
    collection,
    path: (state) => collection(state) + apiPath`/${state.name.toLowerCase()}`,
    id: "{name}",
    importId: (state) => `${scopeId(state)}/${state.name}`,
    parseId(id) {
      const [, where = "cluster", name] = /^(?:(cluster|(?:vm|container)\/.+)\/)?([^/]+)$/.exec(id) ?? [];
      const scope = parseScope(where);
      return scope && name ? { ...scope, name } : undefined;
    },
    home: homeOf,
    adopt: { places: (around) => [{ ...CLUSTER }, ...guestScopes(around)] },
    validate(config: Values, report: Reporter) {
      guestNeedsNode(config, report);
      if (!config.node_name || config.vm_id || config.container_id) return;
      const remedy = "A node has no aliases or IP sets of its own. Add vm_id or container_id, or remove node_name.";
      report.error("Invalid node_name", remedy, ["node_name"]);
    },
  };
}

/** A write that may rename, and so cannot be repeated blindly. */
export async function writeRenaming(
  { api, prior, state }: Write<{ readonly name: string }>,
  request: { readonly method: "PUT" | "POST"; readonly path: string; readonly params: Params },
  exists: (api: Api, name: string) => Promise<boolean>,
): Promise<void> {
  const old = prior?.name ?? state.name;
  const renames = old.toLowerCase() !== state.name.toLowerCase();
  const options = renames ? { happened: async () => !(await exists(api, old)) } : { idempotent: true };
  await api.write(request.method, request.path, request.params, options);
}
