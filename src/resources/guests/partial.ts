import type { Guest } from "../../guest/guest.ts";
import type { Intent } from "../../guest/intent.ts";
import { guestData, type PrivateData } from "../../guest/private-data.ts";
import { updateGuest } from "../../guest/update.ts";
import type { Connection } from "../../objects/connection.ts";
import type { Operation } from "../../schema/resource.ts";
import type { KnownValues } from "../../schema/values.ts";
import { addressOf, jobOf, ownedBy, privateDataOf } from "./context.ts";
import type { GuestDialect } from "./dialect.ts";

/* For a resource that manages a piece of a guest which another resource stands for, such as one mount point. */

export function noteOrigin(op: Operation<unknown>, origin: "created" | "imported"): void {
  guestData.write(op, origin === "created" ? { owned: {}, created: true } : { imported: true });
}

/** Brings the piece to an intent. The pieces of one guest take turns. */
export function updatePartOfGuest(
  dialect: GuestDialect,
  op: Operation<Connection>,
  state: KnownValues,
  intentOf: (data: PrivateData) => Intent,
): Promise<Guest> {
  const data = privateDataOf(op);
  const intent = intentOf(data);
  const job = jobOf(op, op.provider, undefined, intent.policy.timeoutMilliseconds);
  const address = addressOf(dialect, state);
  const update = () =>
    updateGuest(job, intent, address, { owned: ownedBy(dialect, state, data, state), newPassword: false });
  return job.api.queue(`pieces ${address.vmId}`, async () => (await update()).guest);
}
