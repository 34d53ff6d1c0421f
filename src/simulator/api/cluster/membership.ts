/** `/cluster/config`: making a cluster, joining one, and removing a node. None of these calls is handed to another node. */
import { ApiError, fail } from "../../core/errors.ts";
import { nodeName } from "../../core/formats.ts";
import { flag, integer, only, required, text } from "../../core/params.ts";
import { del, get, needs, post, type Route, rootOnly } from "../../core/route.ts";
import { sha1 } from "../../core/text.ts";
import type { Cluster } from "../../model/cluster.ts";
import { fileLock } from "../../model/locks.ts";
import type { Job } from "../../model/tasks.ts";
import {
  addressesOf,
  type Corosync,
  corosyncFiles,
  corosyncOf,
  linkParams,
  linksIn,
  TOKEN_COEFFICIENT,
} from "./corosync.ts";
import { joinCluster, RESTART_MS } from "./join.ts";

const CONFIG = "/cluster/config";
const allow = needs("/", "Sys.Audit");
const nodeid = integer(1);

function alone(job: Job, work: () => Promise<void>): Promise<void> {
  return job.cluster.locks.hold(fileLock(job.node.name, "/var/lock/pvecm.lock"), work);
}

function memberRows(corosync: Corosync | undefined): (Record<string, string> & { name: string })[] {
  return [...(corosync?.members ?? [])].map(([name, member]) => ({
    ...Object.fromEntries([...member.addresses].map(([number, address]) => [`ring${number}_addr`, address])),
    name,
    nodeid: String(member.nodeid),
    quorum_votes: String(member.votes),
  }));
}

function totemOf(cluster: Cluster): unknown {
  const corosync = corosyncOf(cluster);
  if (!corosync) return null;
  const links = [...corosync.links].map(([number, priority]) => [
    number,
    { linknumber: number, knet_link_priority: priority },
  ]);
  return {
    cluster_name: cluster.name,
    config_version: String(corosync.version),
    interface: Object.fromEntries(links),
    ip_version: "ipv4-6",
    link_mode: "passive",
    secauth: "on",
    token_coefficient: cluster.pve === 9 ? String(corosync.tokenCoefficient) : undefined,
    version: "2",
  };
}

const create = post(
  CONFIG,
  {
    allow: rootOnly,
    params: {
      ...linkParams,
      clustername: required({ ...nodeName, maxLength: 15 }),
      nodeid,
      votes: integer(1),
      "token-coefficient": only(9, integer(0)),
    },
  },
  (call, input) => {
    const { cluster, node } = call;
    if (cluster.name !== undefined) fail("cluster config '/etc/pve/corosync.conf' already exists");
    const links = linksIn(call.raw);
    if (links.size === 0) links.set("0", { address: node.address });
    const founder = { nodeid: input.nodeid ?? 1, votes: input.votes ?? 1, addresses: addressesOf(links) };
    return call.task("clustercreate", input.clustername, (task) =>
      alone(task, async () => {
        await task.sleep(0);
        task.log("Writing corosync config to /etc/pve/corosync.conf\nRestart corosync and cluster filesystem");
        cluster.name = input.clustername;
        corosyncFiles.set(cluster, {
          members: new Map([[node.name, founder]]),
          links: new Map([...links].map(([number, { priority }]) => [number, Number(priority) ? priority : undefined])),
          tokenCoefficient: input["token-coefficient"] ?? TOKEN_COEFFICIENT,
          version: 1,
        });
        cluster.restarting = true;
        await cluster.clock.sleep(RESTART_MS);
        cluster.restarting = false;
      }),
    );
  },
);

const joinInfo = get(`${CONFIG}/join`, { allow, params: { node: nodeName } }, ({ cluster, node }, input) => {
  const corosync = corosyncOf(cluster);
  if (!corosync) throw new ApiError(424, "node is not in a cluster, no join info available!");
  const { node: preferred = node.name } = input;
  if (!corosync.members.has(preferred)) fail(`unknown node '${preferred}'`);
  const rows = memberRows(corosync);
  const nodelist = rows.map((row) => {
    const member = cluster.nodes.get(row.name);
    return { ...row, pve_addr: member?.address, pve_fp: member && (member.certificate ?? cluster).fingerprint };
  });
  const totem = totemOf(cluster);
  return { nodelist, totem, preferred_node: preferred, config_digest: sha1(JSON.stringify([rows, totem])) };
});

const join = post(
  `${CONFIG}/join`,
  {
    allow: rootOnly,
    params: {
      ...linkParams,
      hostname: required(text()),
      password: required(text({ maxLength: 128 })),
      fingerprint: required(text({ pattern: /([A-Fa-f0-9]{2}:){31}[A-Fa-f0-9]{2}/ })),
      nodeid,
      votes: integer(0),
      force: flag,
    },
  },
  (call, input) =>
    call.task("clusterjoin", "", (task) =>
      alone(task, () => joinCluster(task, { ...input, addresses: addressesOf(linksIn(call.raw)) })),
    ),
);

/** It only edits corosync's list. The node stops answering, and stays listed for as long as it has guests. */
const remove = del(`${CONFIG}/nodes/{node}`, { allow: rootOnly }, ({ cluster, node: local }, { node: name }) => {
  if (name === local.name) fail("Cannot delete myself from cluster!");
  cluster.assertQuorum();
  const corosync = corosyncOf(cluster);
  if (!corosync?.members.delete(name)) fail(`Node/IP: ${name} is not a known host of the cluster.`);
  corosync.version++;
  cluster.node(name).online = false;
  if (![...cluster.guests.values()].some(({ node }) => node === name)) cluster.nodes.delete(name);
});

export const membershipRoutes: readonly Route[] = [
  get(`${CONFIG}/apiversion`, { allow }, () => "1"),
  get(`${CONFIG}/qdevice`, { allow, privileged: true }, () => ({})),
  get(`${CONFIG}/totem`, { allow }, ({ cluster }) => totemOf(cluster)),
  get(`${CONFIG}/nodes`, { allow }, ({ cluster }) =>
    memberRows(corosyncOf(cluster)).map((row) => ({ ...row, node: row.name })),
  ),
  ...[create, joinInfo, join, remove],
];
