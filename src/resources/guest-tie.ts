/** Ties what hangs on a guest to that guest, so that a stranger who gets its VMID is left alone. */
import { inventory, isOffline } from "../guest/cluster/inventory.ts";
import { isFree, readConfig } from "../guest/cluster/observe.ts";
import { emptyGuest, type Guest, type Location } from "../guest/guest.ts";
import { formatIdentity, hasIdentity, identityOf, parseIdentity } from "../guest/identity.ts";
import { apiOf, type Connection, type Resource } from "../objects/connection.ts";
import type { Api, Client } from "../pve/api.ts";
import { PveError, unless } from "../pve/errors.ts";
import { text } from "../schema/attributes.ts";
import { Problem } from "../schema/diagnostics.ts";
import type { Change, Operation } from "../schema/resource.ts";
import {
  equal,
  isKnown,
  type KnownValues,
  numberIfKnown,
  textAt,
  textIfKnown,
  UNKNOWN,
  type Values,
} from "../schema/values.ts";
import { hiding } from "./added-output.ts";
import { ownGuest } from "./own-guests.ts";

type Op = Operation<Connection>;

/** The VMID that the values name, if they do and it is known. */
type GuestOf = (values: Values) => number | undefined;

/** For an attribute whose first number is the VMID, as in `100`, `vm:100` and `100-0`. */
export function guestNamedBy(name: string): GuestOf {
  return (values) =>
    Number(/\d+/.exec(String(numberIfKnown(values, name) ?? textIfKnown(values, name)))?.[0]) || undefined;
}

const guestIdentity = text("What tells its guest from a later one with the same VMID, which Drover leaves alone.", {
  output: true,
  volatile: true,
});

const own = hiding("guest_identity");

/** Undefined is proof that no guest has the VMID. */
async function guestAt(api: Api, vmId: number, age: "shared" | "fresh"): Promise<Guest | undefined> {
  for (const listing of ["earlier", "fresh"] as const) {
    const cluster = await inventory(api, listing);
    const row = cluster.guests.get(vmId);
    if (!row) continue;
    if (isOffline(cluster, row.node)) {
      if (listing === "earlier") continue;
      throw new PveError("unreachable", `Guest ${vmId} cannot be identified\nIts node ${row.node} is offline.`);
    }
    const at: Location = { kind: row.type === "lxc" ? "lxc" : "qemu", vmId, node: row.node };
    const reading = await unless(readConfig(api, at, age), "absent");
    if (reading) return { ...emptyGuest(at), ...at, ...reading };
  }
  if (await isFree(api, vmId)) return undefined;
  throw new PveError("forbidden", `Guest ${vmId} cannot be identified\nGrant ${api.user} VM.Audit on /vms/${vmId}.`);
}

interface Holder {
  /** What the state is to hold from now on. */
  readonly identity: string | null;
  readonly stranger?: true;
}

/** Whether the guest has taken the place of one that is gone, and with it what hung on that one. */
async function isSuccessor(api: Api, guest: Guest, { client }: Connection): Promise<boolean> {
  const managed = ownGuest(client, guest.vmId);
  return managed !== undefined && hasIdentity(api, guest, parseIdentity(managed.identity));
}

/** Who has the VMID now. With no identity on record, that is taken to be the guest that is meant. */
export async function holderOf(vmId: number, meant: string | null, age: "shared" | "fresh", op: Op): Promise<Holder> {
  const api = apiOf(op);
  const lookup = guestAt(api, vmId, age);
  const guest = await (meant === null ? unless(lookup, "forbidden", "unreachable") : lookup);
  if (!guest) return { identity: meant };
  const earlier = meant === null ? undefined : parseIdentity(meant);
  if (await hasIdentity(api, guest, earlier)) return { identity: formatIdentity(identityOf(guest, earlier)) };
  if (await isSuccessor(api, guest, op.provider)) return { identity: formatIdentity(identityOf(guest)) };
  return { identity: meant, stranger: true };
}

const meantBy = (state: KnownValues): string | null => textAt(state, "guest_identity") ?? null;

/** Whether the state itself shows that the guest was replaced. This asks nothing, so a plan without a refresh can tell too. */
function wasReplaced(vmId: number | undefined, meant: string | null, op: Operation<Connection | undefined>): boolean {
  const managed = op.provider && vmId !== undefined && ownGuest(op.provider.client, vmId);
  if (!managed || meant === null) return false;
  const [before, now] = [parseIdentity(meant).unique, parseIdentity(managed.identity).unique];
  return before.length > 0 && now.length > 0 && !before.some((part) => now.includes(part));
}

function strangerProblem(vmId: number): Problem {
  return new Problem(
    `Guest ${vmId} is not the one that this resource belongs to`,
    "That guest was deleted, and another has taken its VMID. Drover will not change the other one.\n" +
      "Point the resource at the right guest, or delete it from the configuration. If it is meant for the guest that is there now, " +
      "remove it from the state (`tofu state rm`, `terraform state rm` or `pulumi state delete`) and apply.",
  );
}

/** The identities whose VMID this run's refresh found with a stranger. */
const displaced = new WeakMap<Client, Set<string | null>>();

async function read(type: Resource, vmId: number, prior: KnownValues, op: Op): Promise<Partial<Values> | null> {
  const { client } = op.provider;
  const managed = ownGuest(client, vmId);
  // Reading harms nobody, so it goes on where the guest cannot be identified.
  const holder: Holder | undefined = managed?.seen
    ? { identity: managed.identity }
    : await unless(holderOf(vmId, meantBy(prior), "shared", op), "forbidden", "unreachable");
  if (holder?.stranger) {
    displaced.set(client, (displaced.get(client) ?? new Set<string | null>()).add(holder.identity));
    op.warn(
      `Another guest has taken VMID ${vmId}`,
      "What belonged to the former one stays in the state as it was last seen.",
    );
    return {};
  }
  const fresh = await type.read(own.without(prior), op);
  return fresh && { ...fresh, guest_identity: holder?.identity };
}

async function plan(type: Resource, guestOf: GuestOf, change: Change, op: Operation<Connection | undefined>) {
  const { prior, config } = change;
  await own.plan(type, change, op);
  const vmId = guestOf(change.planned);
  const lost = prior && op.provider && displaced.get(op.provider.client)?.has(meantBy(prior));
  if (lost && vmId !== undefined && vmId === guestOf(prior) && !wasReplaced(vmId, meantBy(prior), op))
    throw strangerProblem(vmId);
  const next = vmId === undefined && isKnown(config) ? null : UNKNOWN;
  const unchanged = prior && equal(own.without(prior), change.planned) && !wasReplaced(vmId, meantBy(prior), op);
  change.planned = { ...change.planned, guest_identity: unchanged ? meantBy(prior) : next };
}

/** Runs a write whose result, also that of a failure, belongs to the guest of this identity. */
async function writeFor(identity: string | null, op: Op, write: () => Promise<Partial<Values>>) {
  const { record } = op;
  op.record = (state) => record({ ...state, guest_identity: identity });
  return { ...(await write()), guest_identity: identity };
}

/** Adds `guest_identity` to a type that can hang on a guest. A state without one gets it at its next refresh. */
export function tiedToGuest<T extends Resource>(guestOf: GuestOf, type: T): T {
  const holderFor = async (values: KnownValues, op: Op): Promise<Holder> => {
    const vmId = guestOf(values);
    return vmId === undefined ? { identity: null } : holderOf(vmId, meantBy(values), "fresh", op);
  };
  const callbacks: Omit<Resource, "description"> = {
    attributes: { ...type.attributes, guest_identity: guestIdentity },
    plan: (change, op) => plan(type, guestOf, change, op),
    async create(change, op) {
      const { identity } = await holderFor(change.wanted, op);
      return writeFor(identity, op, () => type.create(own.application(change), op));
    },
    read(prior, op) {
      const vmId = guestOf(prior);
      return vmId === undefined ? type.read(own.without(prior), op) : read(type, vmId, prior, op);
    },
    async update(change, op) {
      const [before, after] = [guestOf(change.prior), guestOf(change.wanted)];
      const former = await holderFor(change.prior, op);
      if (former.stranger && before !== undefined && before === after) throw strangerProblem(before);
      const { identity } = before === after ? former : await holderFor(own.without(change.wanted), op);
      // A move would clear the old place, which is now the stranger's.
      return writeFor(identity, op, () =>
        former.stranger ? type.create(own.application(change), op) : own.update(type, change, op),
      );
    },
    async delete(prior, op) {
      if (!(await holderFor(prior, op)).stranger) return type.delete(own.without(prior), op);
      op.warn(
        `Guest ${guestOf(prior)} was left alone`,
        "It is not the one that this resource belonged to, which is gone.",
      );
    },
  };
  return { ...type, ...callbacks };
}
