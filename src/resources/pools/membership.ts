import { defineObject, idOutput, type Write } from "../../objects/index.ts";
import type { Api } from "../../pve/api.ts";
import { integer, type StateOf, text } from "../../schema/attributes.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { guestNamedBy, tiedToGuest } from "../guest-tie.ts";
import { fetchPool, membersOf, poolName } from "./pool.ts";

const attributes = {
  id: idOutput,
  pool_id: { ...poolName, refersTo: ["{pool}"] as const },
  vm_id: integer("The VM or container. It leaves any other pool.", {
    api: false,
    replace: true,
    min: 100,
    max: 999_999_999,
    conflicts: ["storage_id"],
  }),
  storage_id: text("The storage.", { api: false, replace: true, refersTo: ["{storage}"] }),
  type: text("`vm` or `storage`.", { api: false, output: true }),
};

type Membership = StateOf<typeof attributes>;

const typeOf = ({ vm_id }: Membership): string => (vm_id ? "vm" : "storage");

async function isMember(api: Api, { pool_id, vm_id, storage_id }: Membership): Promise<boolean> {
  const members = membersOf((await fetchPool(api, pool_id)) ?? {});
  return members.some((member) => (vm_id ? member.vm_id === vm_id : member.datastore_id === storage_id));
}

async function send(_: unknown, { api, state, kind }: Write<Membership>): Promise<undefined> {
  const joining = kind === "create";
  const member = state.vm_id ? { vms: state.vm_id } : { storage: state.storage_id ?? "" };
  const params = { poolid: state.pool_id, ...member, [joining ? "allow-move" : "delete"]: true };
  await api.write("PUT", "/pools", params, { happened: async () => (await isMember(api, state)) === joining });
  if (!joining || !state.vm_id || (await isMember(api, state))) return;
  // The server takes a VMID that no guest has, and would put whichever guest gets it next into the pool.
  await api.write("PUT", "/pools", { poolid: state.pool_id, ...member, delete: true });
  throw new Problem(`There is no guest ${state.vm_id}`, "Create it first.", ["vm_id"]);
}

const membershipObject = defineObject({
  noun: "pool membership",
  description: "Puts one guest or storage into a pool.",
  attributes,
  collection: "/pools",
  path: "/pools",
  adopts: true,
  id: (state) => `${state.pool_id}/${typeOf(state)}/${state.vm_id ?? state.storage_id}`,
  importExample: "team-blue/vm/100",
  adopt: {
    // A guest's own resource names its pool.
    async find({ api }) {
      const storagesIn = async ({ poolid }: { poolid: string }) =>
        membersOf((await fetchPool(api, poolid)) ?? {})
          .flatMap(({ datastore_id }) => (datastore_id ? [datastore_id] : []))
          .map((storage_id) => ({ pool_id: poolid, storage_id }));
      return (await Promise.all((await api.shared<{ poolid: string }[]>("/pools")).map(storagesIn))).flat();
    },
  },
  parseId(id) {
    const [, pool_id, vmid, storage_id] = /^(.+)\/(?:vm\/(\d+)|storage\/([^/]+))$/.exec(id) ?? [];
    return pool_id ? { pool_id, vm_id: vmid ? Number(vmid) : null, storage_id: storage_id ?? null } : undefined;
  },
  validate({ vm_id, storage_id }, report) {
    if (!(vm_id ?? storage_id)) report.error("The membership has no member", "Set vm_id or storage_id.");
  },
  fetch: async (state, api) => ((await isMember(api, state)) ? { poolid: state.pool_id } : undefined),
  derive: (_, state) => ({ type: typeOf(state) }),
  send: { create: send, delete: send },
});

export const membership = tiedToGuest(guestNamedBy("vm_id"), membershipObject);
