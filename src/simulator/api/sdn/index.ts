/** Software-defined networks: staged edits, the lock on them, and the apply that reloads every node. */
import { randomUUID } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import { flag, only } from "../../core/params.ts";
import { type Area, type Call, del, needs, post, put } from "../../core/route.ts";
import type { Caller } from "../../model/caller.ts";
import type { Cluster } from "../../model/cluster.ts";
import type { Task } from "../../model/tasks.ts";
import { reloadNetwork } from "../network/reload.ts";
import { controllerRoutes } from "./controllers.ts";
import { dnsRoutes } from "./dns.ts";
import { fabricRoutes } from "./fabrics.ts";
import { locking, type Row } from "./sections.ts";
import { type Config, die, edit, isOn, sdnOf } from "./state.ts";
import { subnetRoutes } from "./subnets.ts";
import { vnetRoutes } from "./vnets.ts";
import { zoneRoutes } from "./zones.ts";

/** Fabrics do not count. */
function hasPendingChanges(cluster: Cluster): boolean {
  const { staged, running } = sdnOf(cluster);
  const kinds = ["zones", "vnets", "subnets", "controllers"] as const;
  return kinds.some((kind) => !isDeepStrictEqual(staged[kind], running[kind]));
}

/** The schema's default for `release-lock` is never applied. */
function settle({ cluster, raw }: Call, failure: string, work: (config: Config) => void): Promise<void> {
  return edit(cluster, failure, raw["lock-token"], (config) => {
    work(config);
    if (raw["lock-token"] && raw["release-lock"] === "1") sdnOf(cluster).lock = undefined;
  });
}

/** A node that fails is only logged. */
async function reloadAll(task: Task): Promise<void> {
  const { cluster, caller } = task;
  for (const node of cluster.nodes.values()) {
    task.log(`${node.name}: reloading network config`);
    if (node.online)
      await cluster.tasks.start({ cluster, caller, node }, "srvreload", "networking", reloadNetwork).done;
    else task.log(`command 'pvesh set /nodes/${node.name}/network' failed: exit code 255`);
  }
}

async function apply(call: Call): Promise<string> {
  const { cluster } = call;
  await settle(call, "could not commit SDN config", (config) => {
    sdnOf(cluster).running = structuredClone(config);
    cluster.vnetZones.clear();
    for (const [name, { zone = "" }] of config.vnets) cluster.vnetZones.set(name, zone);
  });
  return call.task("reloadnetworkall", "", reloadAll);
}

function zoneRows(cluster: Cluster, caller: Caller): Row[] {
  const zones = [...sdnOf(cluster).running.zones].filter(([id]) => caller.can(`/sdn/zones/${id}`, "SDN.Audit"));
  return zones.flatMap(([id, zone]) =>
    [...cluster.nodes.values()]
      .filter((node) => isOn(zone, node))
      .map(({ name: node }) => ({
        node,
        status: "available",
        ...(cluster.pve === 8
          ? { id: `sdn/${node}/${id}`, type: "sdn", sdn: id }
          : {
              id: `network/${node}/zone/${id}`,
              type: "network",
              network: id,
              "network-type": "zone",
              "zone-type": zone.type,
            }),
      })),
  );
}

const allow = needs("/sdn", "SDN.Allocate");
const releasing = { ...locking, "release-lock": only(9, flag) };

export const sdnArea: Area = {
  resources: zoneRows,
  routes: [
    put("/cluster/sdn", { allow, params: releasing }, apply),
    post("/cluster/sdn/rollback", { allow, only: 9, params: releasing }, (call) =>
      settle(call, "could not rollback SDN configuration", (config) => {
        Object.assign(config, structuredClone(sdnOf(call.cluster).running));
      }),
    ),
    post("/cluster/sdn/lock", { allow, only: 9, params: { "allow-pending": flag } }, ({ cluster }, input) =>
      edit(cluster, "could not acquire lock for SDN config", undefined, () => {
        if (!input["allow-pending"] && hasPendingChanges(cluster))
          die("configuration has pending changes", "API2/Network/SDN", 150);
        sdnOf(cluster).lock = randomUUID();
        return sdnOf(cluster).lock;
      }),
    ),
    del("/cluster/sdn/lock", { allow, only: 9, params: { ...locking, force: flag } }, async ({ cluster }, input) => {
      if (!input.force) await edit(cluster, "could not release lock", input["lock-token"], () => {});
      sdnOf(cluster).lock = undefined;
    }),
    ...zoneRoutes,
    ...vnetRoutes,
    ...subnetRoutes,
    ...controllerRoutes,
    ...fabricRoutes,
    ...dnsRoutes,
  ],
};
