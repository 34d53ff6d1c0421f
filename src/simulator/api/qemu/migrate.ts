/** Moving a VM to another node, running or not. */
import { badParams, fail } from "../../core/errors.ts";
import { cidr, nodeName, storagePairs } from "../../core/formats.ts";
import { flag, integer, oneOf, only, required } from "../../core/params.ts";
import { get, post, type Route } from "../../core/route.ts";
import { bit, parseSize, sortedEntries, splitList } from "../../core/text.ts";
import { assertUnlocked, type Guest, loadGuest } from "../../guests/guest.ts";
import { isHaManaged } from "../../guests/ha.ts";
import { queueHaRequest } from "../../guests/ha-requests.ts";
import { assertStoragesOnTarget, localVolumes, migrateGuest } from "../../guests/migration.ts";
import { rootOnlyParams } from "../../guests/rules.ts";
import { mappingOnNode } from "../../model/hardware.ts";
import { enabledStorage } from "../../model/storage.ts";
import type { Job } from "../../model/tasks.ts";
import { locate, splitVolid } from "../../model/volumes.ts";
import { drivesIn, isCloudInit, isUnused, parseDrive } from "./drives.ts";
import { mappingKind } from "./hardware.ts";
import { card, cardKeys, maxCpus } from "./keys.ts";
import { vm } from "./kind.ts";
import { onVm, VM } from "./permissions.ts";

const allow = onVm("VM.Migrate");

/** The devices that tie a VM to its node, and those for which a mapping may find a twin elsewhere. */
function hostDevices({ config, run }: Guest): { local: string[]; mapped: Record<string, { name: string }> } {
  const local: string[] = [];
  const mapped: Record<string, { name: string }> = {};
  for (const [key, value] of sortedEntries(config.values)) {
    if (!/^(ivshmem|(usb|hostpci|serial|parallel|virtiofs)\d+)$/.test(key)) continue;
    if (/^(socket|(host=)?spice(,.*)?)$/i.test(value)) continue;
    const name = (key.startsWith("virtiofs") ? /^(?:.*dirid=)?([^,]+)/ : /mapping=([^,]+)/).exec(value)?.[1];
    if (name) mapped[key] = { name };
    if (!(name && key.startsWith("hostpci") && !run)) local.push(key);
  }
  return { local, mapped };
}

/** The keys of mapped devices that have no twin on `node`. */
function missingMappings({ cluster }: Job, guest: Guest, node: string): string[] {
  const mapped = Object.entries(hostDevices(guest).mapped);
  return mapped
    .filter(([key, { name }]) => !mappingOnNode(cluster, mappingKind(key), name, node)?.length)
    .map(([key]) => key);
}

function assertMovable(job: Job, guest: Guest, target: string, force: boolean | undefined): void {
  const { local, mapped } = hostDevices(guest);
  const blocking = local.filter((key) => !mapped[key]);
  if (blocking.length > 0 && (guest.run || !force))
    fail(`can't migrate VM which uses local devices: ${blocking.join(", ")}`);
  const missing = missingMappings(job, guest, target);
  if (missing.length > 0) fail(`can't migrate to '${target}': missing mapped devices ${missing.join(", ")}`);
  const devices = Object.entries(mapped).map(([key, { name }]) => `${key}:${name}`);
  if (guest.run && devices.length > 0)
    fail(`can't live migrate running VM which uses following mapped devices: ${devices.join(", ")}`);
}

function assertStartsOn(job: Job, { run, config: { values } }: Guest, target: string): void {
  const { cpus } = job.cluster.node(target);
  if (run && maxCpus(values) > cpus) fail(`[${target}] MAX ${cpus} vcpus allowed per VM on this node`);
  for (const key of run ? cardKeys(values) : []) {
    const { bridge } = card.parse(values[key]);
    if (bridge && !job.cluster.node(target).bridges.has(bridge)) fail(`[${target}] bridge '${bridge}' does not exist`);
  }
}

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
    checkStorageMap(call, vmid, storageMap, target);
    if (!storageMap || storageMap === "1") assertStoragesOnTarget(call, guest, { target });
    if (isHaManaged(call.cluster, vmid)) return queueHaRequest(call, guest, { migrateTo: target });
    return call.task("qmigrate", vmid, (task) =>
      migrateGuest(task, guest, {
        target,
        storageMap,
        withLocalDisks: input["with-local-disks"],
        check: () => assertMovable(task, guest, target, force),
        arrive: () => assertStartsOn(task, guest, target),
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
    const lacking = others.map((name) => {
      const reasons = {
        unavailable_storages: missingStorages(call, guest, name),
        "unavailable-resources": missingMappings(call, guest, name),
      };
      return [name, Object.entries(reasons).filter(([, ids]) => ids.length > 0)] as const;
    });
    return {
      running: bit(guest.run),
      allowed_nodes: lacking.filter(([, reasons]) => reasons.length === 0).map(([name]) => name),
      not_allowed_nodes: Object.fromEntries(lacking.map(([name, reasons]) => [name, Object.fromEntries(reasons)])),
      local_disks: localDisks(call, guest),
      local_resources: local,
      "mapped-resources": Object.keys(mapped),
      "mapped-resource-info": mapped,
      "has-dbus-vmstate": cluster.pve === 9 ? 1 : undefined,
    };
  },
);

export const migrationRoutes: readonly Route[] = [migrate, preconditions];
