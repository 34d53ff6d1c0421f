import { inventory } from "../../guest/cluster/inventory.ts";
import { isPlanned, runOf } from "../../guest/job.ts";
import { readOrKeep } from "../../objects/absence.ts";
import { apiOf, type Connection, defineResource } from "../../objects/connection.ts";
import { idOutput } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { type Api, apiPath, type Caller, type Client } from "../../pve/api.ts";
import { parseEndpoint, urlOf } from "../../pve/client/settings.ts";
import { hasCode, PveError, unless } from "../../pve/errors.ts";
import { flag, integer, type StateOf, text } from "../../schema/attributes.ts";
import { Problem, type Reporter } from "../../schema/diagnostics.ts";
import { durationFault, parseDuration } from "../../schema/duration.ts";
import type { Change, Operation } from "../../schema/resource.ts";
import { isKnown, type KnownValues, textAt, textIfKnown, textsIfKnown, unknownAsNull } from "../../schema/values.ts";
import { secretAt, validateTwins, withTwin } from "../../schema/write-only.ts";
import { announceLosses, lossesOf, refuseGuests, standingOf } from "./applicant.ts";
import { checkClusterName, PLANNED_CLUSTER } from "./cluster.ts";
import { checkLinks, joinCluster } from "./join.ts";
import {
  cannotChange,
  linksAttribute,
  type Membership,
  memberOf,
  ONE_AT_A_TIME,
  readMembership,
  readStatus,
  refuseEdits,
  requireRoot,
  sameLinks,
} from "./membership.ts";

const JOINING = "Joining a node";
const TIMEOUT = 10 * 60_000;
/** How long a join waits for the cluster to be made, and for its members to be online. */
const PATIENCE = 60_000;

const attributes = {
  id: idOutput,
  node: text("The node's name, which is its host name. Drover joins no node of another name.", {
    required: true,
    replace: true,
    check: matching(/^[a-z\d]([a-z\d-]*[a-z\d])?$/i, 'a host name without its domain, such as "pve2"'),
  }),
  cluster: text("The cluster's name. Refer to a `proxmox_cluster` here, so that it is made first.", {
    computed: true,
    check: checkClusterName,
  }),
  endpoint: text("The node's own API, such as `https://pve2.example.com:8006/`.", {
    required: true,
    check: (written) =>
      parseEndpoint(written)?.[0]?.secure
        ? undefined
        : "Write the node's address with no login, such as https://pve2.example.com:8006/.",
  }),
  ...withTwin(
    "password",
    text("The password of root on the node. The default is the provider's.", { sensitive: true }),
    {
      versionOptional: true,
    },
  ),
  password_wo_version: integer(
    "It is accepted beside `password_wo`, which needs none: only the join uses the password.",
  ),
  fingerprint: text("The SHA-256 fingerprint of the certificate that the node has before it joins.", {
    conflicts: ["ca_file", "insecure"],
  }),
  ca_file: text("A PEM file with the authority of that certificate.", { conflicts: ["insecure"] }),
  insecure: flag(
    "Turns the check of that certificate off. With none of this, `fingerprint` and `ca_file`, the provider's settings hold.",
  ),
  links: linksAttribute(
    "The node's address on each of the cluster's links, in their order. With one link, the default is the address of the node's name. They cannot be changed later.",
  ),
  timeout: text("The deadline for the join, from when its turn has come. The default is `10m`.", {
    check: durationFault,
  }),
  remove_on_destroy: flag(
    "Has a destroy remove the node from the cluster. It must then be switched off and have no guests, and can return only once it is installed anew.",
    { default: false },
  ),
  node_id: integer("Its number in corosync.", { output: true }),
};

type Member = StateOf<typeof attributes>;
type Op = Operation<Connection>;

/** What it takes to reach the node. */
const ACCESS = ["node", "endpoint", "password", "password_wo", "fingerprint", "ca_file", "insecure"];

/** Gives work a way to open the node's own API, with the configured trust or another, and closes what it opened. */
async function withNode<T>(
  provider: Connection,
  caller: Caller & Reporter,
  given: KnownValues,
  work: (open: (fingerprint?: string) => Api) => Promise<T>,
): Promise<T> {
  const clients: Client[] = [];
  const password = textIfKnown(secretAt(given, "password")) ?? provider.password;
  const open = (fingerprint?: string): Api => {
    if (!password)
      throw new Problem("Missing password", "Set password or password_wo to root's on the node.", ["password"]);
    const trust: KnownValues = fingerprint ? { fingerprint, ca_file: null, insecure: null } : {};
    const client = provider.connectToNode({ ...given, ...trust, password }, caller);
    clients.push(client);
    return client.api(caller);
  };
  try {
    return await work(open);
  } finally {
    for (const client of clients) client.close();
  }
}

/** Refuses a configuration that describes another cluster, or other links than a member has. */
function checkAgainst(
  found: Membership,
  node: string,
  cluster?: string | null,
  links?: readonly string[] | null,
): void {
  if (cluster && cluster !== found.name) {
    const remedy = `Check the provider's endpoint, or write cluster = "${found.name}".`;
    throw new Problem(`The provider leads to the cluster ${found.name}, and not to ${cluster}`, remedy, ["cluster"]);
  }
  const held = memberOf(found, node)?.links;
  if (held && links && !sameLinks(held, links)) throw cannotChange("links", held);
}

const NO_CLUSTER = "The provider's node is in no cluster";
const MAKE_ONE = "Declare a proxmox_cluster, and give its name in cluster.";

async function planJoin({ config }: Change, op: Op): Promise<void> {
  const { provider } = op;
  const [cluster, run] = [apiOf(op), runOf(provider.client)];
  const name = textIfKnown(config, "node") ?? "the node";
  const links = isKnown(config.links) ? (textsIfKnown(config, "links") ?? null) : undefined;
  const found = await unless(readMembership(cluster), "forbidden");
  if (found) checkAgainst(found, name, textIfKnown(config, "cluster"), links);
  if (!memberOf(found, name)) {
    requireRoot(cluster, provider, JOINING);
    if (found && links !== undefined) checkLinks(found, links);
  }
  if (!found && !isPlanned(run, PLANNED_CLUSTER)) op.warn(NO_CLUSTER, MAKE_ONE, ["cluster"]);
  if (!(await inventory(cluster)).nodes.has(name)) run.joining.add(name);
  const unasked = (why: string): void => announceLosses(name, [`What it has is not known yet. ${why}`], op);
  if (!ACCESS.every((each) => isKnown(config[each]))) return unasked("The apply refuses it if it has guests.");
  const given = Object.fromEntries(ACCESS.map((each) => [each, unknownAsNull(config[each] ?? null)]));
  await withNode(provider, op, given, async (open) => {
    const applicant = { name, cluster, own: open() };
    try {
      if ((await standingOf(applicant)).stage !== "alone")
        return op.warn(
          `${name} has joined already, or is joining`,
          "The apply waits for it, and takes it into the state.",
        );
      await refuseGuests(applicant);
      announceLosses(name, await lossesOf(applicant), op);
    } catch (error) {
      // The same run may install the node. A certificate that was refused will not get better.
      if (!hasCode(error, "unreachable") || /its certificate/.test(error.message)) throw aboutNode(name, error);
      unasked(`Unless it answers by then, the apply fails.\n${error.message}`);
    }
  });
}

/** The client's errors speak of `endpoint` and `password`, which the provider block has too. */
function aboutNode(name: string, error: unknown): unknown {
  return error instanceof PveError
    ? new Problem(`The node ${name} cannot be joined`, error.message, ["endpoint"])
    : error;
}

function stateOf(found: Membership | undefined, node: string): Partial<Member> | undefined {
  const member = memberOf(found, node);
  return member && { id: node, node, cluster: found?.name ?? null, links: member.links, node_id: member.nodeId };
}

async function create(wanted: Member, op: Op): Promise<Partial<Member>> {
  const { node: name, links } = wanted;
  const api = apiOf(op);
  const timeout = parseDuration(textAt(wanted, "timeout") ?? "") ?? TIMEOUT;
  const patience = Math.min(timeout, PATIENCE);
  // With no reference between the two, the engine makes the cluster and its members side by side.
  const found = await unless(
    api.within(patience).until("the cluster", () => readMembership(api)),
    "timeout",
  );
  if (!found) throw new Problem(NO_CLUSTER, MAKE_ONE, ["cluster"]);
  checkAgainst(found, name, wanted.cluster, links);
  await api.queue(ONE_AT_A_TIME, () =>
    withNode(op.provider, op, wanted, (open) =>
      joinCluster({
        ...{ name, links, patience },
        cluster: api.within(timeout),
        own: open().within(timeout),
        pinnedTo: open,
        clusterPassword: () => requireRoot(api, op.provider, JOINING),
      }).catch((error: unknown) => Promise.reject(aboutNode(name, error))),
    ),
  );
  runOf(op.provider.client).joining.delete(name);
  return stateOf(await readMembership(apiOf(op)), name) ?? {};
}

function announceLeaving({ node, remove_on_destroy }: KnownValues, report: Reporter): void {
  if (!remove_on_destroy) {
    const detail = "It only leaves the state. To remove it from the cluster, apply remove_on_destroy = true first.";
    report.warn(`${node} stays in the cluster`, detail);
    return;
  }
  report.warn(
    `${node} will be removed from the cluster`,
    "The apply refuses unless it is switched off and has no guests. It must not be started again before it is installed anew.",
  );
}

/** Proxmox checks neither for guests nor that the node is off, and one that runs on would disturb the others. */
async function remove(api: Api, provider: Connection, node: string): Promise<void> {
  const happened = async (): Promise<boolean> => !memberOf(await readMembership(api), node);
  if (await happened()) return;
  requireRoot(api, provider, "Removing a node");
  const [{ online }, { guests }] = await Promise.all([readStatus(api), inventory(api, "fresh")]);
  const left = [...guests].filter(([, row]) => row.node === node).map(([vmId]) => vmId);
  const wayOut = "To leave it in the cluster, apply remove_on_destroy = false first.";
  if (left.length > 0) throw new Problem(`${node} still has guests`, `Move or remove ${left.join(", ")}. ${wayOut}`);
  if (online.includes(node)) throw new Problem(`${node} is still online`, `Switch it off for good. ${wayOut}`);
  await api.write("DELETE", apiPath`/cluster/config/nodes/${node}`, {}, { happened });
  api.forget();
}

export const member = defineResource({
  description:
    "Joins a node to the cluster that the provider leads to. That needs `root@pam` with its password.\n\nThe node must have no guests. It loses its own users, tokens and storages, which the plan names. A node that has joined already is taken as it is, and after the join its endpoint is not used again. By default, destroying the resource only removes it from the state.",
  attributes,
  identity: ["node"],
  importExample: "pve2",
  validate: (config, report) => validateTwins(attributes, config, report),
  async plan(change, op) {
    const { prior, replace } = change;
    const { provider } = op;
    if (prior && replace.length === 0) return refuseEdits(change, ["cluster", "links"], op);
    if (prior) announceLeaving(prior, op);
    if (provider) await planJoin(change, { ...op, provider });
    else announceLosses(textIfKnown(change.config, "node") ?? "the node", [], op);
  },
  planDelete: announceLeaving,
  create: ({ wanted }, op) => create(wanted, op),
  read({ node }, op) {
    const api = apiOf(op);
    return readOrKeep<Member>(api, `The member ${node}`, async () => stateOf(await readMembership(api), node));
  },
  async delete({ node, remove_on_destroy }, op) {
    const api = apiOf(op);
    if (remove_on_destroy) await api.queue(ONE_AT_A_TIME, () => remove(api, op.provider, node));
  },
  async import(id, op) {
    const [api, node] = [apiOf(op), id.trim()];
    const found = await readMembership(api);
    const state = stateOf(found, node);
    if (!state) {
      const members = found?.members.map(({ name }) => name).join(", ");
      throw new Problem(`There is no member ${node}`, members ? `The members are: ${members}.` : `${NO_CLUSTER}.`);
    }
    const host = (await readStatus(api)).addresses.get(node) ?? node;
    return { ...state, endpoint: urlOf({ secure: true, host, port: 8006, prefix: "" }) };
  },
});
