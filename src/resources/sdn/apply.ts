/** Stages and applies this run's edits of the SDN configuration, unless that would apply someone else's too. */

import type { Connection } from "../../objects/connection.ts";
import type { Write } from "../../objects/index.ts";
import type { Api, Client, Params } from "../../pve/api.ts";
import { hasCause } from "../../pve/causes.ts";
import { hasCode, unless } from "../../pve/errors.ts";
import { Problem } from "../../schema/diagnostics.ts";
import type { Change, Operation } from "../../schema/resource.ts";
import { equal, type KnownValues } from "../../schema/values.ts";
import { type Batch, batched, type Edit, isApplying } from "../network/batch.ts";
import { foreignEdits, stagedOn } from "../network/staged.ts";
import { SdnLock } from "./lock.ts";
import { allPending, describe, type Kind, type Pending, pendingOf, type Reader } from "./pending.ts";
import { applyAll } from "./reload.ts";

const HOW = "under Datacenter > SDN, with `pvesh set /cluster/sdn`, or with a proxmox_sdn_applier";

/** What one write stages. */
export interface Claim {
  readonly label: string;
  /** The keys that it changes; `*` for an object that it makes or removes. */
  readonly keys: readonly string[];
  /** Its request takes no lock token. */
  readonly unlocked?: boolean;
}

const claims = new WeakMap<Write, Claim>();
/** What each run has staged and not yet applied. */
const unapplied = new WeakMap<Client, readonly Claim[]>();
/** The lock of the batch that each run has under way. */
const locks = new WeakMap<Client, SdnLock>();

function isClaimed({ label, state, keys }: Pending, claimed: readonly Claim[]): boolean {
  const own = claimed.filter((claim) => claim.label === label);
  const ownKeys = own.flatMap((claim) => claim.keys);
  return own.length > 0 && (state === "new" || ownKeys.includes("*") || keys.every((key) => ownKeys.includes(key)));
}

/** An apply reloads every node, and with that applies what is staged for its interfaces. */
async function stagedInterfaces(api: Api): Promise<string[]> {
  const nodes = await api.shared<{ node: string; status?: string }[]>("/nodes");
  const staged = nodes
    .filter(({ status }) => status !== "offline")
    .map(async ({ node }) => {
      const file = await unless(stagedOn(api, node), "unreachable");
      const edited = file && foreignEdits(file, []);
      return edited ? [`the network of node ${node} (${edited})`] : [];
    });
  return (await Promise.all(staged)).flat();
}

/** `outcome` says what has become of our edits. */
async function refuseForeign(api: Api, pending: Pending[], claimed: readonly Claim[], outcome: string): Promise<void> {
  const interfaces = await stagedInterfaces(api);
  const foreign = [...pending.filter((each) => !isClaimed(each, claimed)).map(describe), ...interfaces];
  if (foreign.length === 0) return;
  throw new Problem(
    `The SDN change ${outcome}`,
    `Applying it would also apply what this run did not stage: ${foreign.join(", ")}. Review that, then apply everything ${HOW}.`,
  );
}

/** Others can stage edits until the end on version 8, and a node's interfaces on any version, so it looks twice. */
async function stageAndApply(batch: Batch<KnownValues>, api: Api, client: Client, lock: SdnLock): Promise<void> {
  const claimed = (edits: readonly Edit<KnownValues>[]): Claim[] => [
    ...(unapplied.get(client) ?? []),
    ...edits.flatMap(({ write }) => claims.get(write) ?? []),
  ];
  await batch.gather();
  const before = await allPending(api, api.get.bind(api));
  // Deleting what was never applied needs no apply.
  const withdraws = ({ write }: Edit<KnownValues>): boolean =>
    write.kind === "delete" && before.some(({ label, state }) => state === "new" && label === claims.get(write)?.label);
  if (!batch.edits.every(withdraws)) await refuseForeign(api, before, claimed(batch.edits), "was not made");
  await batch.stage();
  if (batch.written.length === 0) return;
  const ours = claimed(batch.written);
  unapplied.set(client, ours);
  const after = await allPending(api, api.get.bind(api));
  if (!after.some(({ label }) => ours.some((claim) => claim.label === label))) return;
  await refuseForeign(api, after, ours, "is staged, but not in effect");
  await applyAll(api, lock, () => unapplied.delete(client));
}

async function run(batch: Batch<KnownValues>, api: Api, { op }: Write): Promise<void> {
  const { client } = op.provider;
  const lock = new SdnLock(api);
  locks.set(client, lock);
  try {
    await lock.holding(() => stageAndApply(batch, api, client, lock));
  } catch (error) {
    if (!hasCode(error, "forbidden") || !hasCause(error, "lacksSdnAllocate")) throw error;
    throw new Problem(
      `The SDN change ${batch.written.length > 0 ? "is staged, but not in effect" : "was not made"}`,
      `${api.user} needs SDN.Allocate on /sdn to apply it.`,
      undefined,
      { cause: error },
    );
  }
}

const inBatch = batched<KnownValues>(() => "sdn", run);

/** An `around` hook: the write is staged under the lock, and applied with those that arrive beside it. */
export function withApply(claim: Claim, perform: () => Promise<boolean>, write: Write): Promise<void> {
  claims.set(write, claim);
  const unlocked = (): Promise<boolean> => locks.get(write.op.provider.client)?.without(perform) ?? perform();
  return inBatch(claim.unlocked ? unlocked : perform, write);
}

/** What a write that is being staged must carry. */
export function lockParams({ op }: Write): Params {
  return locks.get(op.provider.client)?.params ?? {};
}

/** Warns of an object that is not in effect as planned, and of what will keep a change from being applied. */
export async function forecast(
  kind: Kind,
  label: string,
  { prior, planned }: Change,
  op: Operation<Connection | undefined>,
): Promise<void> {
  if (!op.provider) return;
  const { client } = op.provider;
  const api = client.api(op);
  const read: Reader = api.shared.bind(api);
  if (prior && equal(prior, planned)) {
    const pending = await unless(pendingOf(read, kind, String(prior.vnet)), "forbidden");
    const own = pending?.find((each) => each.label === label);
    if (own) op.warn(`The ${describe(own)} is staged, but not in effect`, `Apply the SDN configuration ${HOW}.`);
    return;
  }
  if (isApplying(client)) return;
  const foreign = (await allPending(api, read)).filter((each) => each.label !== label);
  if (foreign.length === 0) return;
  op.warn(
    "The SDN configuration has staged edits",
    `They are: ${foreign.map(describe).join(", ")}. While any that this run does not make remain, its SDN changes fail. Review them, then apply everything ${HOW}.`,
  );
}
