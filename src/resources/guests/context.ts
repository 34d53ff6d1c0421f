import type { Address } from "../../guest/cluster/observe.ts";
import { parseIdentity } from "../../guest/identity.ts";
import { amend, type Intent } from "../../guest/intent.ts";
import { type Job, runOf } from "../../guest/job.ts";
import { guestData, type Ownership, type PrivateData } from "../../guest/private-data.ts";
import type { Connection } from "../../objects/connection.ts";
import type { Version } from "../../pve/api.ts";
import type { Operation } from "../../schema/resource.ts";
import { isUnknown, type KnownValues, textAt, UNKNOWN, type Values } from "../../schema/values.ts";
import type { GuestDialect } from "./dialect.ts";
import { GUEST_IDENTITY } from "./shared-attributes.ts";

export function privateDataOf(op: Operation<unknown>): PrivateData {
  return guestData.read(op) ?? {};
}

/** `state` says which guest is meant; without one, any is. */
export function jobOf(op: Operation<unknown>, connection: Connection, state?: KnownValues, deadline?: number): Job {
  const api = connection.client.api(op);
  const stated = textAt(state, GUEST_IDENTITY);
  return {
    api: deadline === undefined ? api : api.within(deadline),
    shell: connection.shell,
    run: runOf(connection.client),
    report: op,
    announced: op.announced,
    randomVmIds: connection.randomVmIds,
    identity: { current: stated === undefined ? state && privateDataOf(op).mark : parseIdentity(stated) },
    privateData: () => privateDataOf(op),
    remember: (change) => guestData.write(op, { ...privateDataOf(op), ...change }),
  };
}

export async function versionFor(
  dialect: GuestDialect,
  op: Operation<Connection | undefined>,
): Promise<Version | undefined> {
  return dialect.needsVersion ? op.provider?.client.api(op).version() : undefined;
}

/** While the provider's arguments are unknown, the tags stay as they are. */
export function withDefaultTags(dialect: GuestDialect, intent: Intent, connection: Connection | undefined): Intent {
  return dialect.partial ? intent : amend(intent, { desired: { defaultTags: connection?.defaultTags } });
}

/** A plan can ask nothing of a node that the same run has yet to join, so it treats the guest's node as unknown. */
export function withJoiningNodes(intent: Intent, connection: Connection | undefined, present?: string): Intent {
  const joining = connection && runOf(connection.client).joining;
  const nodes = intent.creation.nodes && !present ? intent.creation.nodes : intent.desired.nodes;
  if (!nodes || isUnknown(nodes) || !nodes.some((node) => joining?.has(node))) return intent;
  if (present && nodes.includes(present)) return intent;
  return amend(intent, { desired: { nodes: UNKNOWN }, creation: { nodes: undefined } });
}

export function addressOf(dialect: GuestDialect, state: KnownValues): Address {
  return { kind: dialect.kind, ...dialect.address(state) };
}

export function ownedBy(dialect: GuestDialect, prior: KnownValues, data: PrivateData, config: Values): Ownership {
  const owned = data.owned ?? dialect.inherit?.(prior, data, config) ?? {};
  // A killed run cannot record that it left the removal of our cloud-init drive pending.
  const { cloudInitSlot: slot, seen } = data;
  return slot && seen && slot in seen.pending && !(slot in seen.config) ? { [slot]: [], ...owned } : owned;
}
