/** The guests that this run's own state manages. What hung on an earlier guest with the same VMID passes to such a one. */

import type { Connection, Resource } from "../objects/connection.ts";
import type { Client } from "../pve/api.ts";
import type { Operation } from "../schema/resource.ts";
import type { Value, Values } from "../schema/values.ts";
import { guestKindOf } from "./guests/move.ts";

interface OwnGuest {
  readonly identity: string;
  /** This run has found it on the server, and not only in the state. */
  readonly seen: boolean;
}

const byRun = new WeakMap<Client, Map<number, OwnGuest>>();

export function ownGuest(client: Client, vmId: number): OwnGuest | undefined {
  return byRun.get(client)?.get(vmId);
}

/** Every dialect's ID of a guest ends in its VMID. */
function note(
  state: Readonly<Record<string, Value | undefined>>,
  seen: boolean,
  op: Operation<Connection | undefined>,
) {
  const vmId = Number(/\d+$/.exec(String(state.id))?.[0]);
  const { guest_identity: identity } = state;
  if (!op.provider || typeof identity !== "string") return;
  const guests = byRun.get(op.provider.client) ?? new Map<number, OwnGuest>();
  if (seen || !guests.has(vmId)) byRun.set(op.provider.client, guests.set(vmId, { identity, seen }));
}

/** Makes a guest's type tell of each guest that passes through it. Any other type stays as it is. */
export function notingOwnGuests(name: string, type: Resource): Resource {
  if (!guestKindOf(name)) return type;
  const noted = <R extends Partial<Values> | null>(result: R, before: Values, op: Operation<Connection>): R => {
    if (result) note({ ...before, ...result }, true, op);
    return result;
  };
  return {
    ...type,
    plan(change, op) {
      if (change.prior) note(change.prior, false, op);
      return type.plan?.(change, op);
    },
    read: async (prior, op) => noted(await type.read(prior, op), prior, op),
    create: async (change, op) => noted(await type.create(change, op), change.wanted, op),
    update: async (change, op) => noted((await type.update?.(change, op)) ?? {}, change.prior, op),
  };
}
