import { isIP } from "node:net";
import { notePlanned, runOf } from "../../guest/job.ts";
import { readOrKeep } from "../../objects/absence.ts";
import { apiOf, type Connection, defineResource } from "../../objects/connection.ts";
import { idOutput } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import type { Api } from "../../pve/api.ts";
import { PveError, unless } from "../../pve/errors.ts";
import { type StateOf, text } from "../../schema/attributes.ts";
import { Problem } from "../../schema/diagnostics.ts";
import type { Change, Operation } from "../../schema/resource.ts";
import { isKnown, textIfKnown, textsIfKnown } from "../../schema/values.ts";
import { canonical } from "../network/addresses.ts";
import {
  cannotChange,
  ifAnswered,
  isRunning,
  linkParams,
  linksAttribute,
  type Member,
  type Membership,
  memberOf,
  ONE_AT_A_TIME,
  readMembership,
  readStatus,
  refuseEdits,
  requireRoot,
  sameLinks,
  tasksOf,
} from "./membership.ts";

/** What a run notes when it plans to make the cluster. */
export const PLANNED_CLUSTER = "the cluster";

const CREATING = "Creating a cluster";
const QUORUM_WAIT = 5 * 60_000;

export const checkClusterName = matching(
  /^[a-z\d]([a-z\d-]{0,13}[a-z\d])?$/i,
  "up to 15 letters, digits and hyphens, with no hyphen at either end",
);

const attributes = {
  id: idOutput,
  name: text("The cluster's name, which cannot be changed later.", { required: true, check: checkClusterName }),
  links: linksAttribute(
    "The first node's address on each network that corosync is to use, the preferred one first. The default is the address of the node's name. They cannot be changed later.",
  ),
  node: text("The first node, whose addresses `links` holds.", { output: true }),
};

type Cluster = StateOf<typeof attributes>;

/** The first node of a cluster that exists already, provided that it is the cluster which is asked for. */
function founderOf(found: Membership, name: string | undefined, links: readonly string[] | undefined): Member {
  if (name !== undefined && name !== found.name) {
    throw new Problem(
      `The node is already in the cluster ${found.name}`,
      `A cluster cannot be renamed or left. Check the provider's endpoint, or write name = "${found.name}".`,
      ["name"],
    );
  }
  const byAge = found.members.toSorted((a, b) => a.nodeId - b.nodeId);
  const founder = byAge.find((member) => !links || sameLinks(member.links, links));
  if (!founder) throw cannotChange("links", byAge[0]?.links);
  return founder;
}

function stateOf({ name }: Membership, founder: Member | undefined): Partial<Cluster> {
  return { id: name, name, ...(founder && { node: founder.name, links: founder.links }) };
}

/** Proxmox takes any address. Corosync then cannot start, and the node's configuration stays read-only. */
async function foreignLink(api: Api, links: readonly string[]): Promise<Problem | undefined> {
  const addresses = links.map((link) => link.trim()).filter((link) => isIP(link));
  if (addresses.length === 0) return undefined;
  const [status, interfaces] = await Promise.all([
    readStatus(api),
    api.get<{ address?: string; address6?: string }[]>("/nodes/localhost/network"),
  ]);
  const held = [status.addresses.get(status.local), ...interfaces.flatMap((each) => [each.address, each.address6])];
  const own = [...new Set(held.flatMap((address) => (address ? canonical(address) : [])))];
  const foreign = addresses.find((address) => !own.includes(canonical(address)));
  if (foreign === undefined) return undefined;
  return new Problem(
    `The node ${status.local} does not have the address ${foreign}`,
    `Corosync could not start with it. The node lists ${own.join(", ")}. For an address from /etc/network/interfaces.d, which it does not list, write a host name.`,
    ["links"],
  );
}

async function planCreation({ config }: Change, provider: Connection, op: Operation<unknown>): Promise<void> {
  const api = provider.client.api(op);
  const links = isKnown(config.links) ? textsIfKnown(config, "links") : undefined;
  const found = await unless(readMembership(api), "forbidden");
  if (found) {
    founderOf(found, textIfKnown(config, "name"), links);
    return op.warn(`The cluster ${found.name} already exists`, "The apply only takes it into the state.");
  }
  requireRoot(api, provider, CREATING);
  const foreign = await foreignLink(api, links ?? []);
  const outcome = "Unless this run gives it that address first, the apply will fail before it changes anything.";
  if (foreign) op.warn(foreign.summary, `${foreign.detail}\n${outcome}`, foreign.path);
}

/** Whether the node is a cluster, once any task that makes it one has ended. */
async function isMade(api: Api): Promise<boolean> {
  const running = (await tasksOf(api, "localhost", "clustercreate")).filter(isRunning);
  for (const { upid } of running) await ifAnswered(api.waitForTask(upid));
  return (await readMembership(api)) !== undefined;
}

async function make(api: Api, provider: Connection, { name, links }: Cluster): Promise<void> {
  requireRoot(api, provider, CREATING);
  const foreign = await foreignLink(api, links ?? []);
  if (foreign) throw foreign;
  const happened = (): Promise<boolean> => isMade(api);
  try {
    await api.task("POST", "/cluster/config", { clustername: name, ...linkParams(links) }, { happened });
  } catch (error) {
    // The task restarts what checks the login, so following it can fail although it succeeds.
    if (!(error instanceof PveError) || !(await ifAnswered(happened()))) throw error;
  }
}

async function create(api: Api, provider: Connection, wanted: Cluster): Promise<Partial<Cluster>> {
  if (!(await isMade(api))) await make(api, provider, wanted);
  const waiting = api.within(QUORUM_WAIT);
  const found = await waiting.until(`the cluster ${wanted.name} to have a quorum`, async () =>
    (await ifAnswered(readStatus(waiting)))?.quorate ? ifAnswered(readMembership(waiting)) : undefined,
  );
  api.forget();
  return stateOf(found, founderOf(found, wanted.name, wanted.links ?? undefined));
}

export const cluster = defineResource({
  description:
    "Makes a cluster of the node that the provider leads to. That needs `root@pam` with its password.\n\nThe node keeps its guests and settings. A cluster of this name that exists already is taken as it is. Destroying the resource only removes it from the state, since no call dissolves a cluster.",
  attributes,
  importExample: "lab",
  async plan(change, op) {
    refuseEdits(change, ["name", "links"], op);
    if (change.prior || !op.provider) return;
    notePlanned(runOf(op.provider.client), PLANNED_CLUSTER);
    await planCreation(change, op.provider, op);
  },
  planDelete({ name }, op) {
    op.warn(`The cluster ${name} stays as it is`, "It only leaves the state. Proxmox has no call that dissolves one.");
  },
  create({ wanted }, op) {
    const api = apiOf(op);
    return api.queue(ONE_AT_A_TIME, () => create(api, op.provider, wanted));
  },
  read(prior, op) {
    const api = apiOf(op);
    return readOrKeep<Cluster>(api, `The cluster ${prior.name}`, async () => {
      const found = await readMembership(api);
      return found && stateOf(found, memberOf(found, prior.node ?? ""));
    });
  },
  delete: async () => {},
  async import(id, op) {
    const found = await readMembership(apiOf(op));
    if (found?.name === id.trim()) return stateOf(found, founderOf(found, undefined, undefined));
    const remedy = found ? `The provider leads to the cluster ${found.name}.` : "The provider's node is in no cluster.";
    throw new Problem(`There is no cluster ${id}`, remedy);
  },
});
