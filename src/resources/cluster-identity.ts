/** Ties every resource to its cluster, so that a state that meets another cluster changes nothing there. */

import { apiOf, type Connection, type Resource } from "../objects/connection.ts";
import type { Api, Client } from "../pve/api.ts";
import { PveError, unless } from "../pve/errors.ts";
import { text } from "../schema/attributes.ts";
import { splitList } from "../schema/codecs.ts";
import { Problem } from "../schema/diagnostics.ts";
import type { Change, Operation } from "../schema/resource.ts";
import { type KnownValues, textAt, UNKNOWN, type Values } from "../schema/values.ts";
import { hiding } from "./added-output.ts";

/** Names the clusters whose states the present one takes over. */
const FORMER = "PROXMOX_VE_FORMER_CLUSTER_ID";

const clusterId = text("The cluster that it is on. Drover stops if the provider leads to another.", { output: true });

const own = hiding("cluster_id");

type Op = Operation<Connection>;

interface Certificate {
  readonly filename?: string;
  readonly subject?: string;
  readonly fingerprint?: string;
}

/**
 * Proxmox makes a certificate authority at installation, and puts a random UUID in its subject. Any login may read it
 * on any node. Creating a cluster and replacing a web certificate leave it alone, and a node that joins takes the cluster's.
 * An authority that someone put in its place is known by its fingerprint.
 */
export async function identify(api: Api): Promise<string | undefined> {
  const all = await api.earlier<Certificate[] | null>("/nodes/localhost/certificates/info");
  const authority = all?.find(({ filename }) => filename === "pve-root-ca.pem");
  const uuid = /OU=([\da-f-]+)\/O=PVE Cluster Manager CA/.exec(authority?.subject ?? "")?.[1];
  return uuid ?? authority?.fingerprint?.replaceAll(":", "").toLowerCase();
}

/** For a resource that means no cluster yet, and so has nothing to be checked against. */
function identifyIfAllowed(api: Api): Promise<string | undefined> {
  return identify(api).catch((error: unknown) => {
    if (error instanceof PveError && error.facts.status === 403) return undefined;
    throw error;
  });
}

class OtherCluster extends Problem {
  constructor(meant: string, found = "one that does not tell its ID") {
    super(
      "The provider leads to another cluster than the state's",
      `The state was made on the cluster ${meant}, and the endpoint belongs to ${found}. Nothing was changed.\n` +
        "Check the provider's endpoint and its variables, and the workspace or stack.\n" +
        `If the cluster was rebuilt or restored, or its node has joined another, refresh once with ${FORMER}=${meant} set ` +
        "(`tofu apply -refresh-only` or `pulumi refresh`). The state then means this cluster.",
    );
  }
}

/** The ID of the cluster that the provider leads to, unless the state means another. */
async function requireCluster(state: KnownValues, op: Op): Promise<string | undefined> {
  const meant = textAt(state, "cluster_id");
  if (!meant) return identifyIfAllowed(apiOf(op));
  const found = await identify(apiOf(op));
  if (found === meant || splitList(op.provider.env[FORMER]?.toLowerCase() ?? "").includes(meant)) return found;
  throw new OtherCluster(meant, found);
}

/** The first resource of each run that met another cluster. */
const firstMismatches = new WeakMap<Client, { readonly id: string; readonly error: OtherCluster }>();

/**
 * The same check for a refresh or a plan, which one error is enough to fail. The first resource reports it, as often as
 * it is asked. The others get `elsewhere`, and must keep away from the server.
 */
async function checkQuietly(state: KnownValues, op: Op): Promise<{ found?: string; elsewhere?: true }> {
  try {
    return { found: await requireCluster(state, op) };
  } catch (error) {
    if (!(error instanceof OtherCluster)) throw error;
    const id = JSON.stringify(state.id ?? null);
    const first = firstMismatches.get(op.provider.client) ?? { id, error };
    firstMismatches.set(op.provider.client, first);
    if (first.id === id) throw error;
    return { elsewhere: true };
  }
}

/** What a new resource will have. A server that is not there yet may be made by the same run. */
async function foreseen(op: Operation<Connection | undefined>): Promise<Values[string]> {
  const found = op.provider && (await unless(identifyIfAllowed(op.provider.client.api(op)), "unreachable"));
  return found ?? UNKNOWN;
}

async function plan(type: Resource, change: Change, op: Operation<Connection | undefined>): Promise<void> {
  const { prior } = change;
  const { provider } = op;
  const checked = prior?.cluster_id && provider ? await checkQuietly(prior, { ...op, provider }) : {};
  const [id] = await Promise.all([
    prior ? (prior.cluster_id ?? null) : foreseen(op),
    own.plan(type, change, checked.elsewhere ? { ...op, provider: undefined } : op),
  ]);
  change.planned = { ...change.planned, cluster_id: id };
}

/** Adds `cluster_id` to a type, whose own callbacks never see it. A state without one gets it at its next refresh. */
export function tiedToCluster(type: Resource): Resource {
  const { upgrade, move } = type;
  return {
    ...type,
    attributes: { ...type.attributes, cluster_id: clusterId },
    plan: (change, op) => plan(type, change, op),
    async planDelete(prior, op) {
      const { provider } = op;
      if (prior.cluster_id && provider && (await checkQuietly(prior, { ...op, provider })).elsewhere) return;
      await type.planDelete?.(own.without(prior), op);
    },
    async create(change, op) {
      const mismatch = firstMismatches.get(op.provider.client);
      if (mismatch) throw mismatch.error;
      const found = await requireCluster(change.wanted, op);
      return { ...(await type.create(own.application(change), op)), cluster_id: found };
    },
    async read(prior, op) {
      const { found, elsewhere } = await checkQuietly(prior, op);
      if (elsewhere) return {};
      const fresh = await type.read(own.without(prior), op);
      return fresh && { ...fresh, cluster_id: found ?? null };
    },
    async update(change, op) {
      await requireCluster(change.prior, op);
      return own.update(type, change, op);
    },
    async delete(prior, op) {
      await requireCluster(prior, op);
      await type.delete(own.without(prior), op);
    },
    upgrade: upgrade && ((state, version) => ({ ...upgrade(state, version), cluster_id: state.cluster_id ?? null })),
    move:
      move &&
      ((source, op) => {
        const state = move(source, op);
        return state && { ...state, cluster_id: source.state.cluster_id ?? null };
      }),
  };
}
