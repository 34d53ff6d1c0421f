/** Containers move only while stopped; `restart` stops and starts a running one. */
import { badParams, fail } from "../../core/errors.ts";
import { nodeName, storagePairs } from "../../core/formats.ts";
import { decimal, flag, integer, required } from "../../core/params.ts";
import { type Call, get, needs, post, type Route } from "../../core/route.ts";
import { bit, splitList } from "../../core/text.ts";
import { assertUnlocked, loadGuest } from "../../guests/guest.ts";
import { isHaManaged } from "../../guests/ha.ts";
import { haPreconditions, queueHaRequest } from "../../guests/ha-requests.ts";
import { migrateGuest } from "../../guests/migration.ts";
import { enabledStorage } from "../../model/storage.ts";
import { CT } from "./config.ts";
import { container } from "./kind.ts";

const allow = needs("/vms/{vmid}", "VM.Migrate");

function checkStorageMap({ cluster, caller }: Call, vmid: number, map: string | undefined, target: string): void {
  const ids = splitList(map).flatMap((entry) => (entry === "1" ? [] : entry.split(":").slice(-1)));
  if (ids.length > 0) caller.require(`/vms/${vmid}`, "VM.Config.Disk");
  for (const id of ids) {
    const { content } = enabledStorage(cluster, id, target);
    caller.require(`/storage/${id}`, "Datastore.AllocateSpace");
    if (!content.includes("rootdir")) fail(`storage '${id}' does not support CT rootdirs`);
  }
}

const migrate = post(
  `${CT}/migrate`,
  {
    allow,
    params: {
      target: required(nodeName),
      "target-storage": storagePairs,
      online: flag,
      restart: flag,
      timeout: integer(),
      bwlimit: decimal(0),
    },
  },
  (call, { vmid, target, "target-storage": storageMap, online, restart }) => {
    if (target === call.node.name) badParams({ target: "target is local node." });
    call.cluster.assertQuorum();
    call.cluster.node(target);
    const guest = loadGuest(call, container, vmid);
    if (guest.run && !online && !restart) fail("can't migrate running container without --online or --restart");
    checkStorageMap(call, vmid, storageMap, target);
    if (isHaManaged(call.cluster, vmid)) return queueHaRequest(call, guest, { migrateTo: target });
    return call.task("vzmigrate", vmid, (task) => migrateGuest(task, guest, { target, storageMap, restart, online }));
  },
);

export const migrationRoutes: readonly Route[] = [
  migrate,
  get(`${CT}/migrate`, { only: 9, allow, privileged: true, params: { target: nodeName } }, (call, { vmid }) => {
    call.cluster.assertQuorum();
    const guest = loadGuest(call, container, vmid);
    assertUnlocked(guest);
    const others = [...call.cluster.nodes.keys()].filter((name) => name !== call.node.name);
    const { dependent, blockers } = haPreconditions(call.cluster, vmid);
    const blocked = others.filter((name) => blockers(name).length > 0);
    return {
      running: bit(guest.run),
      "allowed-nodes": others.filter((name) => !blocked.includes(name)),
      "not-allowed-nodes": Object.fromEntries(
        blocked.map((name) => [name, { "blocking-ha-resources": blockers(name) }]),
      ),
      "dependent-ha-resources": dependent,
    };
  }),
];
