/** Applies what this run staged in the SDN configuration, unless that would apply someone else's edits too. */
import { type Api, apiPath, type Client } from "../../pve/api.ts";
import { hasCode, unless } from "../../pve/errors.ts";
import type { Change, Operation } from "../../schema/resource.ts";
import { equal, type Values } from "../../schema/values.ts";
import type { Connection } from "../connection.ts";
import type { Write } from "../generic/index.ts";
import { type Batch, batched, isApplying } from "../network/batch.ts";
import { foreignEdits, stagedOn } from "../network/staged.ts";
import { allPending, describe, type Kind, type Pending, pendingOf, type Reader } from "./pending.ts";

const HOW = "under Datacenter > SDN, with `pvesh set /cluster/sdn`, or with a proxmox_sdn_applier";

/** By label, the keys that this run changed; `*` for an object that it made or removed. */
const claims = new WeakMap<Client, Map<string, readonly string[]>>();

export function claim({ op }: Write, label: string, keys: readonly string[]): void {
  const own = claims.get(op.provider.client) ?? new Map<string, readonly string[]>();
  claims.set(op.provider.client, own.set(label, [...(own.get(label) ?? []), ...keys]));
}

function isOurs(client: Client, { label, state, keys }: Pending): boolean {
  const own = claims.get(client)?.get(label);
  return own !== undefined && (state === "new" || own.includes("*") || keys.every((key) => own.includes(key)));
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

/** Applies all that is staged, whoever staged it. The task succeeds even if a node fails, and only its log tells. */
export async function applyAll(api: Api, client: Client): Promise<void> {
  let upid = "";
  const started = (task: string): void => {
    upid = task;
  };
  await api.task("PUT", "/cluster/sdn", {}, { idempotent: true, started });
  claims.delete(client);
  const path = apiPath`/nodes/${upid.split(":")[1] ?? ""}/tasks/${upid}/log`;
  const log = upid ? await api.get<{ t: string }[]>(path, { limit: 500 }) : [];
  const failures = log.map(({ t }) => t).filter((line) => /\b(failed|error)\b/i.test(line));
  if (failures.length > 0)
    api.caller.warn("The SDN configuration did not take effect on every node", failures.join("\n"));
}

async function run(batch: Batch<Values>, api: Api, { op }: Write): Promise<void> {
  const { client } = op.provider;
  await batch.stage();
  if (batch.written.length === 0) return;
  const [pending, interfaces] = await Promise.all([allPending(api, api.get.bind(api)), stagedInterfaces(api)]);
  const ours = pending.filter((each) => claims.get(client)?.has(each.label));
  if (ours.length === 0) return;
  const leave = (reason: string): void => {
    for (const { write } of batch.written) write.op.warn("The SDN change is staged, but not in effect", reason);
  };
  const foreign = [...pending.filter((each) => !isOurs(client, each)).map(describe), ...interfaces];
  if (foreign.length > 0)
    return leave(
      `Applying it would also apply what this run did not stage: ${foreign.join(", ")}. Review that, then apply everything ${HOW}.`,
    );
  await applyAll(api, client).catch((error: unknown) => {
    if (!hasCode(error, "forbidden")) throw error;
    leave(`${api.user} needs SDN.Allocate on /sdn to apply it. Someone who has that can apply it ${HOW}.`);
  });
}

export const withApply = batched<Values>(() => "sdn", run);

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
    const own = (await pendingOf(read, kind, String(prior.vnet))).find((each) => each.label === label);
    if (own) op.warn(`The ${describe(own)} is staged, but not in effect`, `Apply the SDN configuration ${HOW}.`);
    return;
  }
  if (isApplying(client)) return;
  const foreign = (await allPending(api, read)).filter((each) => each.label !== label);
  if (foreign.length === 0) return;
  op.warn(
    "The SDN configuration has staged edits",
    `They are: ${foreign.map(describe).join(", ")}. While any that this run does not make remain, its changes are staged and not applied.`,
  );
}
