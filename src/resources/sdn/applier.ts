import { apiOf, type Connection, defineResource } from "../../objects/connection.ts";
import { flag, text } from "../../schema/attributes.ts";
import type { Operation } from "../../schema/resource.ts";
import { inTurn } from "../network/batch.ts";
import { SdnLock } from "./lock.ts";
import { applyAll } from "./reload.ts";

function apply(op: Operation<Connection>): Promise<void> {
  const api = apiOf(op);
  const lock = new SdnLock(api);
  return inTurn(api, () => lock.holding(() => applyAll(api, lock)));
}

export const applier = defineResource({
  description:
    "Applies everything that is staged in the SDN configuration, whoever staged it.\n\n" +
    "The SDN resources apply their own changes, so only other people's edits need this, and it must then come before them. It reloads the network of every node, and with that applies the node's staged interface edits too.",
  attributes: {
    id: text("When it was created, in milliseconds since 1970.", { output: true }),
    on_create: flag("Whether creating it applies.", { default: true, replace: true }),
    on_destroy: flag("Whether destroying it applies.", { default: true, replace: true }),
  },
  async create({ wanted }, op) {
    if (wanted.on_create) await apply(op);
    return { id: String(Date.now()) };
  },
  // A state from before these settings existed has neither.
  upgrade: (state) => ({ ...state, on_create: state.on_create ?? true, on_destroy: state.on_destroy ?? true }),
  read: async () => ({}),
  async delete({ on_destroy }, op) {
    if (on_destroy) await apply(op);
  },
});
