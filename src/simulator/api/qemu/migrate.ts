/** Moving a VM to another node, running or not. */

import { badParams, fail } from "../../core/errors.ts";
import { cidr, nodeName, storagePairs } from "../../core/formats.ts";
import { flag, integer, oneOf, only, required } from "../../core/params.ts";
import { get, post, type Route } from "../../core/route.ts";
import { bit, parseSize, splitList } from "../../core/text.ts";
import { assertUnlocked, type Guest, loadGuest } from "../../guests/guest.ts";
import { isHaManaged } from "../../guests/ha.ts";
import { haPreconditions, queueHaRequest } from "../../guests/ha-requests.ts";
import { assertStoragesOnTarget, localVolumes, migrateGuest } from "../../guests/migration.ts";
import { isReplicatedTo, jobsOfGuest } from "../../guests/replication.ts";
import { rootOnlyParams } from "../../guests/rules.ts";
import { enabledStorage } from "../../model/storage.ts";
import type { Job } from "../../model/tasks.ts";
import { locate, splitVolid } from "../../model/volumes.ts";
import { drivesIn, isCloudInit, isUnused, parseDrive } from "./drives.ts";
import { vm } from "./kind.ts";
import { hostDevices, missingMappings } from "./mobility.ts";
import { onVm, VM } from "./permissions.ts";

const allow = onVm("VM.Migrate");

function checkStorageMap({ cluster, caller }: Job, vmid: number, map: string | undefined, target: string): void {
  const ids = splitList(map).flatMap((entry) => (entry === "1" ? [] : entry.split(":").slice(-1)));
  if (ids.length > 0) caller.require(`/vms/${vmid}`, "VM.Config.Disk");
  for (const id of ids) {
    const { content } = enabledStorage(cluster, id, target);
    caller.require(`/storage/${id}`, "Datastore.AllocateSpace");
    if (!content.includes("images")) fail(`storage '${id}' does not support vm images`);
  }
}

const migrate = post(
  `${VM}/migrate`,
  {
    allow,
    params: {
      target: required(nodeName),
      targetstorage: storagePairs,
      online: flag,
      force: flag,
      "with-local-disks": flag,
      "with-conntrack-state": only(9, flag),
      migration_type: oneOf("secure insecure"),
      migration_network: cidr,
      bwlimit: integer(0),
    },
  },
  (call, input) => {
    const { vmid, target, targetstorage: storageMap, force, migration_type, migration_network } = input;
    if (target === call.node.name) badParams({ target: "target is local node." });
    call.cluster.assertQuorum();
    call.cluster.node(target);
    rootOnlyParams(call, { force, migration_type, migration_network });
    const guest = loadGuest(call, vm, vmid);
    assertUnlocked(guest);
    if (guest.run && !input.online) fail("can't migrate running VM without --online");
    if (
      guest.run &&
      !force &&
      jobsOfGuest(call.cluster, vmid).length > 0 &&
      !isReplicatedTo(call.cluster, vmid, target)
    )
      fail(
        `Cannot live-migrate replicated VM to node '${target}' - not a replication target. Use 'force' to override.`,
      );
    checkStorageMap(call, vmid, storageMap, target);
    const attached = vm.volumes(guest.config.values).filter(({ key }) => !isUnused(key));
    if (!storageMap || storageMap === "1") assertStoragesOnTarget(call, attached, { target });
    if (isHaManaged(call.cluster, vmid)) return queueHaRequest(call, guest, { migrateTo: target });
    return call.task("qmigrate", vmid, (task) =>
      migrateGuest(task, guest, {
        target,
        storageMap,
        withLocalDisks: input["with-local-disks"],
        force,
      }),
    );
  },
);

/** The storages of the VM's drives that `node` lacks. */
export function missingStorages(job: Job, { config }: Guest, node: string): string[] {
  const used = drivesIn(config.values).flatMap(([, { file }]) => (splitVolid(file) ? [locate(job, file).storage] : []));
  return [...new Set(used.filter((storage) => !storage.isEnabledOn(node)).map(({ id }) => id))].sort();
}

function localDisks(job: Job, guest: Guest): unknown[] {
  return localVolumes(job, guest).map(({ key, volid }) => {
    const drive = parseDrive(key, guest.config.values[key] ?? volid);
    return {
      volid,
      drivename: key,
      size: parseSize(drive.size),
      cdrom: bit(drive.media === "cdrom"),
      is_attached: bit(!isUnused(key)),
      is_unused: bit(isUnused(key)),
      is_cloudinit: bit(isCloudInit(drive)),
      is_tpmstate: bit(key === "tpmstate0"),
      is_vmstate: bit(key === "vmstate"),
      replicate: bit(drive.replicate !== "0"),
      shared: 0,
    };
  });
}

const preconditions = get(
  `${VM}/migrate`,
  { allow, privileged: true, params: { target: nodeName } },
  (call, { vmid }) => {
    const { cluster, node } = call;
    cluster.assertQuorum();
    const guest = loadGuest(call, vm, vmid);
    assertUnlocked(guest);
    const { local, mapped } = hostDevices(guest);
    const others = [...cluster.nodes.keys()].filter((name) => name !== node.name);
    const ha = haPreconditions(cluster, vmid);
    const lacking = others.map((name) => {
      const reasons = {
        unavailable_storages: missingStorages(call, guest, name),
        "unavailable-resources": missingMappings(call, guest, name),
        "blocking-ha-resources": ha.blockers(name),
      };
      return [name, Object.entries(reasons).filter(([, ids]) => ids.length > 0)] as const;
    });
    return {
      running: bit(guest.run),
      allowed_nodes: lacking.filter(([, reasons]) => reasons.length === 0).map(([name]) => name),
      not_allowed_nodes: Object.fromEntries(lacking.map(([name, reasons]) => [name, Object.fromEntries(reasons)])),
      local_disks: localDisks(call, guest),
      local_resources: local,
      "dependent-ha-resources": ha.dependent,
      "mapped-resources": Object.keys(mapped),
      "mapped-resource-info": mapped,
      "has-dbus-vmstate": cluster.pve === 9 ? 1 : undefined,
    };
  },
);

export const migrationRoutes: readonly Route[] = [migrate, preconditions];
