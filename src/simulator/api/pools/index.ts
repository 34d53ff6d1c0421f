import { fail } from "../../core/errors.ts";
import { listOf, poolId, storageId, vmid } from "../../core/formats.ts";
import { flag, oneOf, required, text, type Values } from "../../core/params.ts";
import { type Area, anyUser, del, get, needs, post, put } from "../../core/route.ts";
import { splitList } from "../../core/text.ts";
import type { Pool } from "../../model/access.ts";
import type { Job } from "../../model/tasks.ts";
import { changeAccess, requireModify, storedText } from "../access/rules.ts";
import { storageRow } from "../cluster/rows.ts";

const allow = needs("/pool/{poolid}", "Pool.Allocate");
const poolid = required(poolId);
const memberType = oneOf("qemu lxc storage");
const updateParams = {
  poolid,
  comment: text(),
  vms: listOf(vmid),
  storage: listOf(storageId),
  "allow-move": flag,
  delete: flag,
};

function poolNamed({ cluster }: Job, id: string): Pool {
  return cluster.access.pools.get(id) ?? fail(`pool '${id}' does not exist`);
}

function present(job: Job, id: string, type: string | undefined): Record<string, unknown> {
  const { cluster } = job;
  const { comment, vms, storages } = poolNamed(job, id);
  const guests = [...vms].sort().flatMap((member) => cluster.guests.get(member) ?? []);
  const stores = [...storages].sort().flatMap((member) => cluster.storages.get(member) ?? []);
  const members = [
    ...guests.map((guest) => cluster.statistics.row(guest)),
    ...stores.map((storage) =>
      storageRow(storage, [job.node, ...cluster.nodes.values()].find(({ name }) => storage.isOn(name)) ?? job.node),
    ),
  ];
  return { poolid: id, comment, members: members.filter((row) => (type ?? row.type) === row.type) };
}

function create(job: Job, id: string, comment: string | undefined): Promise<void> {
  const { pools } = job.cluster.access;
  return changeAccess(job, "create pool failed", () => {
    const [, parent, leaf = ""] = /^(?:(.*)\/)?([^/]+)$/.exec(id) ?? [];
    if (pools.has(id)) fail(`pool '${id}' already exists`);
    if (parent && !pools.has(parent)) fail(`parent '${parent}' of pool '${id}' does not exist`);
    if (!/^[a-z]/i.test(leaf)) fail("pool name must start with a letter");
    pools.set(id, { comment: storedText(comment), vms: new Set(), storages: new Set() });
  });
}

/** The members after the change, which must be one that alters something. */
function changed<T>(members: ReadonlySet<T>, member: T, label: string, leaving: boolean): Set<T> {
  if (members.has(member) !== leaving) fail(`${label} is ${leaving ? "not" : "already"} a pool member`);
  return new Set(leaving ? [...members].filter((each) => each !== member) : [...members, member]);
}

function update(job: Job, input: Values<typeof updateParams>): Promise<void> {
  const { access } = job.cluster;
  const { poolid: id, delete: leaving = false } = input;
  return changeAccess(job, "update pools failed", () => {
    let { comment, vms, storages } = poolNamed(job, id);
    for (const member of splitList(input.vms).map(Number)) {
      requireModify(job.caller, `/vms/${member}`);
      vms = changed(vms, member, `VM ${member}`, leaving);
      const former = leaving ? undefined : access.poolOf(member);
      if (former && !input["allow-move"])
        fail(`VM ${member} belongs already to pool '${former}' and 'allow-move' is not set`);
      if (former) job.caller.require(`/pool/${former}`, "Pool.Allocate");
    }
    for (const member of splitList(input.storage)) {
      requireModify(job.caller, `/storage/${member}`);
      storages = changed(storages, member, `Storage '${member}'`, leaving);
    }
    if (input.comment !== undefined) comment = storedText(input.comment);
    for (const [name, other] of access.pools) if (name !== id) for (const member of vms) other.vms.delete(member);
    access.pools.set(id, { comment, vms, storages });
  });
}

function remove(job: Job, { poolid: id }: { poolid: string }): Promise<void> {
  const { access, guests, storages } = job.cluster;
  return changeAccess(job, "delete pool failed", () => {
    const pool = poolNamed(job, id);
    const [member] = [
      ...[...access.pools.keys()]
        .filter((name) => name.startsWith(`${id}/`))
        .sort()
        .map((name) => `pool '${name}'`),
      ...[...pool.vms]
        .filter((each) => guests.has(each))
        .sort()
        .map((each) => `VM ${each}`),
      ...[...pool.storages]
        .filter((each) => storages.has(each))
        .sort()
        .map((each) => `storage '${each}'`),
    ];
    if (member) fail(`pool '${id}' is not empty (contains ${member})`);
    access.pools.delete(id);
    // Proxmox finds the entries of a top-level pool only, and then drops those below it too.
    if (!id.includes("/")) access.acl = access.acl.filter(({ path }) => !`${path}/`.startsWith(`/pool/${id}/`));
  });
}

function list({ cluster, caller }: Job): Record<string, unknown>[] {
  return [...cluster.access.pools]
    .filter(([id]) => caller.can(`/pool/${id}`, "Pool.Audit"))
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([id, { comment }]) => ({ poolid: id, comment }));
}

export const poolsArea: Area = {
  routes: [
    get(
      "/pools",
      { allow: anyUser, params: { poolid: poolId, type: { ...memberType, requires: "poolid" } } },
      (call, input) => (input.poolid ? [present(call, input.poolid, input.type)] : list(call)),
    ),
    get(
      "/pools/{poolid}",
      { allow: needs("/pool/{poolid}", "Pool.Audit"), params: { poolid, type: memberType } },
      (call, input) => present(call, input.poolid, input.type),
    ),
    post("/pools", { allow, params: { poolid, comment: text() } }, (call, input) =>
      create(call, input.poolid, input.comment),
    ),
    put("/pools", { allow, params: updateParams }, update),
    put("/pools/{poolid}", { allow, params: updateParams }, update),
    del("/pools", { allow, params: { poolid } }, remove),
    del("/pools/{poolid}", { allow, params: { poolid } }, remove),
  ],
};
