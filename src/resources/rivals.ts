/** Finds an attribute of a guest and a separate resource that manage the same thing, as one run comes to know of both. */
import type { Connection, Resource } from "../objects/connection.ts";
import type { Client } from "../pve/api.ts";
import { Problem } from "../schema/diagnostics.ts";
import type { Operation } from "../schema/resource.ts";
import { formatPath, type Path, type Values } from "../schema/values.ts";

/** Something that only one of the two can manage, in words such as `the HA entry of guest 100`. */
export type Thing = string;

export const things = {
  firewallOptions: (vmId: number): Thing => `the firewall options of guest ${vmId}`,
  firewallRules: (vmId: number): Thing => `the firewall rules of guest ${vmId}`,
  alias: (vmId: number, name: string): Thing => `the alias ${name.trim().toLowerCase()} of guest ${vmId}`,
  ipSet: (vmId: number, name: string): Thing => `the IP set ${name.trim().toLowerCase()} of guest ${vmId}`,
  haEntry: (vmId: number): Thing => `the HA entry of guest ${vmId}`,
  haNodes: (vmId: number): Thing => `the nodes on which HA runs guest ${vmId}`,
  backupJob: (id: string): Thing => `the backup job ${id}`,
};

export interface AttributeClaim {
  readonly thing: Thing;
  /** The guest's resource type. */
  readonly type: string;
  readonly path: Path;
}

interface Claims {
  /** By VMID. */
  readonly attributes: Map<number, readonly AttributeClaim[]>;
  /** The type of the separate resource. */
  readonly resources: Map<Thing, string>;
}

const byRun = new WeakMap<Client, Claims>();

function claimsOf(client: Client): Claims {
  const claims = byRun.get(client) ?? { attributes: new Map(), resources: new Map() };
  byRun.set(client, claims);
  return claims;
}

function conflict({ thing, type, path }: AttributeClaim, resource: string, at?: Path): Problem {
  const attribute = formatPath(path);
  return new Problem(
    `Both the attribute ${attribute} of a ${type} and a ${resource} manage ${thing}`,
    `Each would undo what the other does. Remove the attribute, or the resource. To keep its settings in force while ${attribute} takes them over, take the resource out of the state instead of destroying it.`,
    at,
  );
}

/** Notes all that a guest's attributes manage. */
export function claimByAttributes(client: Client, vmId: number, claimed: readonly AttributeClaim[]): void {
  const { attributes, resources } = claimsOf(client);
  attributes.set(vmId, claimed);
  for (const claim of claimed) {
    const resource = resources.get(claim.thing);
    if (resource) throw conflict(claim, resource, claim.path);
  }
}

/** Makes a separate resource refuse what a guest's attribute manages. `name` is its type. */
export function rivalOfAttribute<T extends Resource>(name: string, thingsOf: (values: Values) => Thing[], type: T): T {
  const claim = (values: Values, { provider }: Operation<Connection | undefined>): void => {
    if (!provider) return;
    const { attributes, resources } = claimsOf(provider.client);
    for (const thing of thingsOf(values)) {
      const rival = [...attributes.values()].flat().find((each) => each.thing === thing);
      if (rival) throw conflict(rival, name);
      resources.set(thing, name);
    }
  };
  const callbacks: Pick<Resource, "plan" | "create"> = {
    plan(change, op) {
      claim(change.planned, op);
      return type.plan?.(change, op);
    },
    create(change, op) {
      claim(change.wanted, op);
      return type.create(change, op);
    },
  };
  return { ...type, ...callbacks };
}
