import { inventory } from "../../guest/cluster/inventory.ts";
import { isFree } from "../../guest/cluster/observe.ts";
import type { Location } from "../../guest/guest.ts";
import {
  DISKS_MUST,
  deleteSnapshot,
  describeSnapshot,
  listSnapshots,
  mayHaveSnapshots,
  snapshotNameFault,
  takeSnapshot,
} from "../../guest/ops/snapshot.ts";
import { apiOf, type Connection, defineDataSource } from "../../objects/connection.ts";
import { asOutputs, decodeRow, defineObject, idOutput, type Row, type Write } from "../../objects/index.ts";
import type { Api, Params } from "../../pve/api.ts";
import { PveError, unless } from "../../pve/errors.ts";
import { type Codec, field, flag, integer, type StateOf, text, types } from "../../schema/attributes.ts";
import { Problem } from "../../schema/diagnostics.ts";
import type { Change, Operation } from "../../schema/resource.ts";
import { guestNamedBy, tiedToGuest } from "../guest-tie.ts";

/** Saving or freeing a large VM's memory is slow. */
const WRITE_MS = 30 * 60_000;

const spellNote = (note: string): string => note.replace(/[^\S\n]*\n/g, "\n").trim();
const noteCodec: Codec<string> = { encode: spellNote, decode: (stored) => stored.trimEnd(), normalize: spellNote };

const guestId = { api: false, required: true, min: 100, max: 999_999_999 } as const;

const attributes = {
  id: idOutput,
  vm_id: integer("The VM or container, on whichever node.", { ...guestId, replace: true }),
  name: text("The snapshot's name.", { api: "snapname", required: true, replace: true, check: snapshotNameFault }),
  description: text("A note shown beside it.", { codec: noteCodec }),
  include_memory: flag("Also saves a running VM's memory, so that a rollback resumes it.", {
    api: "vmstate",
    replace: true,
    serverDefault: false,
  }),
  has_memory: flag("Whether memory was saved. A VM that was stopped had none.", {
    api: "vmstate",
    output: true,
    serverDefault: false,
  }),
  created_at: integer("When it was taken, in seconds since 1970.", { api: "snaptime", output: true }),
};

type Snapshot = StateOf<typeof attributes>;

interface Listing {
  readonly guest: Location;
  readonly rows: readonly Row[];
}

/** A guest's snapshots, wherever it is now. Undefined is proof that the guest is gone. */
async function findSnapshots(api: Api, vmId: number): Promise<Listing | undefined> {
  for (const age of ["shared", "fresh"] as const) {
    const listed = (await inventory(api, age)).guests.get(vmId);
    if (!listed) continue;
    const guest: Location = { kind: listed.type === "lxc" ? "lxc" : "qemu", vmId, node: listed.node };
    const all = await unless(listSnapshots(api, guest), "absent");
    if (all) return { guest, rows: all.map((row) => ({ ...row, snapname: row.name })) };
  }
  if (await isFree(api, vmId)) return undefined;
  throw new PveError(
    "forbidden",
    `Permission denied for guest ${vmId}\n${api.user} cannot see it. Grant VM.Audit on /vms/${vmId}.`,
  );
}

async function requireGuest(api: Api, vmId: number): Promise<Listing> {
  const listing = await findSnapshots(api, vmId);
  if (!listing) throw new Problem(`There is no guest ${vmId}`, "Create it first.", ["vm_id"]);
  return listing;
}

async function fetch({ vm_id, name }: Snapshot, api: Api): Promise<Row | undefined> {
  return (await findSnapshots(api, vm_id))?.rows.find((row) => row.name === name);
}

function memoryOfContainer(vmId: number): Problem {
  return new Problem("Invalid include_memory", `${vmId} is a container, whose memory cannot be saved. Remove it.`, [
    "include_memory",
  ]);
}

async function planSnapshot({ prior, config, replace }: Change, op: Operation<Connection | undefined>): Promise<void> {
  const { vm_id: vmId, include_memory } = config;
  if (!op.provider || typeof vmId !== "number" || (prior && replace.length === 0 && include_memory !== true)) return;
  const api = op.provider.client.api(op);
  const guest = (await inventory(api)).guests.get(vmId);
  if (guest?.type === "lxc" && include_memory === true && !prior?.include_memory) throw memoryOfContainer(vmId);
  if (!guest || (prior && replace.length === 0)) return;
  if (await mayHaveSnapshots(api, { kind: guest.type === "lxc" ? "lxc" : "qemu", vmId, node: guest.node })) return;
  const detail = `${DISKS_MUST}\nThe apply will fail unless this run changes that first.`;
  op.warn(`Guest ${vmId} cannot have snapshots`, detail, ["vm_id"]);
}

async function take({ description }: Params, { api, state }: Write<Snapshot>): Promise<undefined> {
  const { guest } = await requireGuest(api, state.vm_id);
  if (state.include_memory && guest.kind === "lxc") throw memoryOfContainer(state.vm_id);
  await takeSnapshot(api, guest, state.name, {
    description: description?.toString(),
    memory: state.include_memory === true,
  });
}

const snapshotObject = defineObject({
  noun: "snapshot",
  description:
    "A snapshot of a VM or a container, taken when the resource is created.\n\nDestroying it deletes the snapshot and leaves the guest as it is. Drover never rolls back.",
  attributes,
  unreadable: ["include_memory"],
  id: "{vm_id}/{name}",
  importExample: "100/before-upgrade",
  adopt: false,
  // The real paths depend on where the guest is, which the hooks find out.
  collection: "/snapshot",
  path: "/snapshot/{name}",
  unset: "empty",
  timeout: (_, kind) => (kind === "read" ? undefined : WRITE_MS),
  plan: planSnapshot,
  fetch,
  send: {
    create: take,
    async update({ description = "" }, { api, state }) {
      await describeSnapshot(api, (await requireGuest(api, state.vm_id)).guest, state.name, String(description));
    },
    async delete(_, { api, state }) {
      const listing = await findSnapshots(api, state.vm_id);
      if (listing?.rows.some(({ name }) => name === state.name)) await deleteSnapshot(api, listing.guest, state.name);
    },
  },
  // A guest is locked while one of its snapshots is taken or deleted.
  around: (perform, { api, state }) => api.queue(`snapshots ${state.vm_id}`, perform),
});

export const snapshot = tiedToGuest(guestNamedBy("vm_id"), snapshotObject);

const listed = asOutputs({ ...attributes, parent: text("The snapshot that it follows.") }, [
  "name",
  "description",
  "has_memory",
  "created_at",
  "parent",
]);

export const snapshotsDataSource = defineDataSource({
  description: "Lists the snapshots of a VM or a container.",
  attributes: {
    vm_id: integer("The VM or container.", guestId),
    snapshots: field(types.list(types.object(listed)), "Its snapshots, oldest first.", { output: true }),
  },
  async read({ vm_id }, op) {
    const { rows } = await requireGuest(apiOf(op), vm_id);
    const byAge = rows.toSorted((a, b) => Number(a.snaptime) - Number(b.snaptime));
    return { snapshots: byAge.map((row) => decodeRow({ attributes: listed }, row)) };
  },
});
