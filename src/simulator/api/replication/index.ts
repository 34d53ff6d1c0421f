import { calendarEvent } from "../../core/calendar.ts";
import { assertUnmodified, badParams, fail } from "../../core/errors.ts";
import { configId, digest, listOf, nodeName } from "../../core/formats.ts";
import { decimal, flag, oneOf, type Params, required, text, typed } from "../../core/params.ts";
import { type Area, anyUser, type Call, del, get, post, put } from "../../core/route.ts";
import { sha1, sortedEntries, splitList } from "../../core/text.ts";
import type { Guest } from "../../guests/guest.ts";
import { jobsOfGuest, replicationJobs } from "../../guests/replication.ts";
import type { Cluster } from "../../model/cluster.ts";
import { locate, splitVolid } from "../../model/volumes.ts";

/** The scheduler looks for jobs to remove once a minute. */
const REMOVAL_MS = 60_000;

const id = required(text({ pattern: /[1-9][0-9]{2,8}-\d{1,9}/ }));
const SETTINGS: Params = {
  comment: text({ maxLength: 4096 }),
  disable: flag,
  rate: decimal(1),
  remove_job: oneOf("local full"),
  schedule: calendarEvent,
  source: nodeName,
};

const guestOf = (name: string): number => Number.parseInt(name, 10);
const configDigest = (cluster: Cluster): string => sha1(JSON.stringify([...replicationJobs(cluster)]));
const settingsOf = ({ raw }: Call): Record<string, string> =>
  Object.fromEntries(Object.entries(raw).filter(([key]) => key in SETTINGS));

function present(name: string, job: Record<string, string>): Record<string, unknown> {
  const settings = Object.entries(job).map(([key, value]) => [key, typed(SETTINGS[key], value)]);
  return { ...Object.fromEntries(settings), id: name, guest: guestOf(name), jobnum: Number(name.split("-")[1]) };
}

function checkAccess({ cluster, caller }: Call, name: string): void {
  if (cluster.pve === 8) caller.require("/storage", "Datastore.Allocate");
  else caller.require(`/vms/${guestOf(name)}`, "VM.Replicate");
}

async function locked({ cluster }: Call, work: () => unknown): Promise<null> {
  await cluster.locked("file-replication_cfg", work);
  return null;
}

function checkVolumes({ cluster }: Call, { kind, config, node }: Guest): void {
  const local = kind
    .volumes(config.values)
    .filter(
      ({ key, volid, removable }) => !removable && splitVolid(volid) && !/replicate=0/.test(config.values[key] ?? ""),
    )
    .filter(({ volid }) => !volid.includes("cloudinit"))
    .map(({ volid }) => ({ volid, storage: locate({ cluster, node: cluster.node(node) }, volid).storage }))
    .filter(({ storage }) => !storage.shared);
  const unfit = local.find(({ storage }) => storage.type !== "zfspool");
  if (unfit) fail(`missing replicate feature on volume '${unfit.volid}'`);
  if (local.length === 0) fail("No replicatable volumes found");
}

const creation = { ...SETTINGS, id, type: required(oneOf("local")), target: required(nodeName) };

export const replicationArea: Area = {
  routes: [
    get("/cluster/replication", { allow: anyUser }, ({ cluster, caller }) =>
      sortedEntries(Object.fromEntries(replicationJobs(cluster)))
        .filter(([name]) => caller.can(`/vms/${guestOf(name)}`, "VM.Audit"))
        .map(([name, job]) => present(name, job)),
    ),

    get("/cluster/replication/{id}", { allow: anyUser, params: { id } }, ({ cluster, caller }, input) => {
      const job = replicationJobs(cluster).get(input.id) ?? fail(`no such replication job '${input.id}'`);
      caller.require(`/vms/${guestOf(input.id)}`, "VM.Audit");
      return { ...present(input.id, job), digest: configDigest(cluster) };
    }),

    post("/cluster/replication", { allow: anyUser, params: creation }, (call, { id: name, type, target }) => {
      const { cluster, raw } = call;
      const vmid = guestOf(name);
      checkAccess(call, name);
      const guest = cluster.guests.get(vmid) ?? fail(`Guest '${vmid}' does not exist.`);
      if (!cluster.nodes.has(target)) fail(`Target '${target}' does not exist.`);
      if ((raw.source ?? guest.node) !== guest.node)
        fail(`Source '${raw.source}' does not match current node of guest '${vmid}' (${guest.node})`);
      if (target === guest.node) fail("Source and target must not be identical");
      checkVolumes(call, guest);
      return locked(call, () => {
        if (replicationJobs(cluster).has(name)) fail(`replication job '${name}' already exists`);
        if (jobsOfGuest(cluster, vmid).some(([, job]) => job.target === target))
          fail(`replication job for guest '${vmid}' to target 'local/${target}' already exists`);
        replicationJobs(cluster).set(name, { ...settingsOf(call), type, target, source: guest.node });
      });
    }),

    put(
      "/cluster/replication/{id}",
      { allow: anyUser, params: { ...SETTINGS, id, digest, delete: listOf(configId) } },
      (call, input) => {
        checkAccess(call, input.id);
        return locked(call, () => {
          assertUnmodified(configDigest(call.cluster), input.digest);
          const job = replicationJobs(call.cluster).get(input.id) ?? fail(`no such job '${input.id}'`);
          const unset = splitList(input.delete);
          if (unset.includes("target")) fail("unable to delete required option 'target'");
          for (const key of unset) if (!Object.hasOwn(SETTINGS, key)) fail(`no such option '${key}'`);
          Object.assign(job, settingsOf(call));
          for (const key of unset) delete job[key];
        });
      },
    ),

    del("/cluster/replication/{id}", { allow: anyUser, params: { id, force: flag, keep: flag } }, (call, input) => {
      const all = replicationJobs(call.cluster);
      checkAccess(call, input.id);
      return locked(call, () => {
        if (input.force && input.keep) badParams({ keep: "conflicts with parameter 'force'" });
        if (input.force) return void all.delete(input.id);
        const job = all.get(input.id) ?? fail(`no such job '${input.id}'`);
        job.remove_job = input.keep ? "local" : "full";
        call.cluster.clock.after(REMOVAL_MS, () => void (all.get(input.id)?.remove_job && all.delete(input.id)));
      });
    }),
  ],

  guestDestroyed({ cluster }, { vmid }) {
    for (const [name] of jobsOfGuest(cluster, vmid)) replicationJobs(cluster).delete(name);
  },
};
