import { assertUnmodified, fail } from "../../core/errors.ts";
import { checked, configId, digest, listOf, nodeName } from "../../core/formats.ts";
import { flag, integer, oneOf, only, type Params, required, text, typed } from "../../core/params.ts";
import { type Area, type Call, del, get, post, put } from "../../core/route.ts";
import { sha1, splitList } from "../../core/text.ts";
import { type HaResource, haResources, serviceId } from "../../guests/ha.ts";
import { wakeManager } from "../../guests/ha-manager.ts";
import { affinitiesOf, blockersOn, haGroups } from "../../guests/ha-placement.ts";
import { configureHa } from "../../guests/ha-requests.ts";
import type { Cluster } from "../../model/cluster.ts";
import { groupRoutes } from "./groups.ts";
import { purgeFromRules, ruleRoutes } from "./rules.ts";
import { allow, audit } from "./sections.ts";
import { status } from "./status.ts";

const sid = required(checked(/^((vm|ct):)?\d+$/, "value does not look like a valid resource ID"));
const type = oneOf("ct vm");
const SETTINGS: Params = {
  comment: text({ maxLength: 4096 }),
  failback: only(9, flag),
  group: configId,
  max_relocate: integer(0),
  max_restart: integer(0),
  state: oneOf("started stopped enabled disabled ignored"),
};

/** A bare VMID takes the type of its guest. */
function resolve(cluster: Cluster, given: string): { id: string; vmid: number; resource: HaResource | undefined } {
  const vmid = Number(given.replace(/^\D+/, ""));
  const resource = haResources(cluster).get(vmid);
  const kind = cluster.guests.get(vmid)?.kind.type;
  const prefix =
    /^(vm|ct)/.exec(given)?.[1] ??
    (kind ? (kind === "qemu" ? "vm" : "ct") : resource?.type) ??
    fail(`unable do detect SID from VMID - VM/CT ${vmid} does not exist`);
  return { id: `${prefix}:${vmid}`, vmid, resource: resource?.type === prefix ? resource : undefined };
}

function configDigest(cluster: Cluster): string {
  return sha1(JSON.stringify([...haResources(cluster)].map(([vmid, { options }]) => [vmid, options])));
}

function present(vmid: number, resource: HaResource, digest: string): Record<string, unknown> {
  const settings = Object.entries(resource.options).map(([key, value]) => [key, typed(SETTINGS[key], value)]);
  return { ...Object.fromEntries(settings), sid: serviceId(vmid, resource), type: resource.type, digest };
}

function settingsOf({ cluster, raw }: Call): Record<string, string> {
  if (raw.group !== undefined && cluster.pve === 9)
    fail("invalid parameter 'group': ha groups have been migrated to rules");
  return Object.fromEntries(Object.entries(raw).filter(([key]) => key in SETTINGS));
}

function requestMove({ cluster }: Call, given: string, node: string): unknown {
  const { id, vmid, resource } = resolve(cluster, given);
  if (!resource) fail(`resource '${id}' is not HA managed`);
  if (resource.state === "error") fail(`service '${id}' in error state, must be disabled and fixed first`);
  resource.command = { migrateTo: cluster.node(node).name };
  wakeManager(cluster, vmid);
  if (cluster.pve === 8) return null;
  const [{ together }, blockers] = [affinitiesOf(cluster, id), blockersOn(cluster, id, node)];
  return {
    sid: id,
    "requested-node": node,
    "comigrated-resources": together.length > 0 ? together : undefined,
    "blocking-resources": blockers.length > 0 ? blockers : undefined,
  };
}

const move = { allow, params: { sid, node: required(nodeName) } };

export const haArea: Area = {
  routes: [
    ...groupRoutes,
    ...ruleRoutes,

    get("/cluster/ha/status/current", { allow: audit }, status),

    get("/cluster/ha/resources", { allow: audit, params: { type } }, ({ cluster }, input) => {
      const current = configDigest(cluster);
      const wanted = [...haResources(cluster)].filter(
        ([, resource]) => (input.type ?? resource.type) === resource.type,
      );
      return wanted.map(([vmid, resource]) => present(vmid, resource, current));
    }),

    get("/cluster/ha/resources/{sid}", { allow: audit, params: { sid } }, ({ cluster }, input) => {
      const { id, vmid, resource } = resolve(cluster, input.sid);
      return present(vmid, resource ?? fail(`no such resource '${id}'`), configDigest(cluster));
    }),

    post("/cluster/ha/resources", { allow, params: { ...SETTINGS, sid, type } }, (call, input) => {
      const { cluster } = call;
      cluster.assertQuorum();
      const { id, vmid } = resolve(cluster, input.sid);
      if (input.type && !id.startsWith(input.type)) fail("types does not match");
      const guest = cluster.guests.get(vmid) ?? fail(`resource '${id}' does not exist in cluster`);
      const settings = settingsOf(call);
      const create = (): void => {
        if (haResources(cluster).has(vmid)) fail(`resource ID '${id}' already defined`);
        configureHa(cluster, guest, settings);
      };
      return cluster.locked("domain-ha", create, "create resource failed");
    }),

    put(
      "/cluster/ha/resources/{sid}",
      { allow, params: { ...SETTINGS, sid, digest, delete: listOf(configId) } },
      (call, input) => {
        const { cluster } = call;
        const { id, vmid, resource } = resolve(cluster, input.sid);
        const settings = settingsOf(call);
        if (settings.group && !haGroups(cluster).has(settings.group))
          fail(`HA group '${settings.group}' does not exist`);
        if (resource?.state === "error" && settings.state !== "disabled")
          fail(`service '${id}' in error state, must be disabled and fixed first`);
        const update = (): void => {
          assertUnmodified(configDigest(cluster), input.digest);
          if (!resource) fail(`no such resource '${id}'`);
          const unset = splitList(input.delete);
          for (const key of unset) if (!Object.hasOwn(SETTINGS, key)) fail(`no such option '${key}'`);
          for (const key of unset) delete resource.options[key];
          Object.assign(resource.options, settings);
          wakeManager(cluster, vmid);
        };
        return cluster.locked("domain-ha", update, "update resource failed");
      },
    ),

    del("/cluster/ha/resources/{sid}", { allow, params: { sid, purge: only(9, flag) } }, async ({ cluster }, input) => {
      const { id, vmid, resource } = resolve(cluster, input.sid);
      if (!resource) fail(`cannot delete service '${id}', not HA managed!`);
      await cluster.locked("domain-ha", () => haResources(cluster).delete(vmid), "delete resource failed");
      for (const hooks of cluster.hooks) hooks.haResourceRemoved?.(cluster, id, input.purge ?? true);
    }),

    post("/cluster/ha/resources/{sid}/migrate", move, (call, input) => requestMove(call, input.sid, input.node)),
    post("/cluster/ha/resources/{sid}/relocate", move, (call, input) => requestMove(call, input.sid, input.node)),
  ],

  guestDestroyed(job, { vmid, kind }) {
    const { cluster } = job;
    const resource = haResources(cluster).get(vmid);
    if (!resource) return;
    haResources(cluster).delete(vmid);
    for (const hooks of cluster.hooks) hooks.haResourceRemoved?.(cluster, serviceId(vmid, resource), true);
    job.log(`NOTE: removed ${kind.label} ${vmid} from HA resource configuration.`);
  },

  haResourceRemoved(cluster, id, purge) {
    if (purge) purgeFromRules(cluster, id);
  },

  nodeChanged(cluster) {
    for (const vmid of haResources(cluster).keys()) wakeManager(cluster, vmid);
  },
};
