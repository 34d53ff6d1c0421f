import { randomUUID } from "node:crypto";
import { errorText, fail } from "../../core/errors.ts";
import { flag, oneOf, required } from "../../core/params.ts";
import { type Area, del, get } from "../../core/route.ts";
import { bit, truthy } from "../../core/text.ts";
import { assertUnprotected, newConfig, type Settings } from "../../guests/config.ts";
import { assertUnlocked, forgetGuest, type Guest, loadGuest } from "../../guests/guest.ts";
import { haResources } from "../../guests/ha.ts";
import { assertNotReplicated } from "../../guests/replication.ts";
import { rootOnlyParams } from "../../guests/rules.ts";
import { snapshotName, snapshotOf, snapshotRoutes } from "../../guests/snapshots.ts";
import type { Job } from "../../model/tasks.ts";
import { canSnapshot, freeVolume, hasLinkedClones, ownerOf, splitVolid } from "../../model/volumes.ts";
import { agentRoutes } from "./agent.ts";
import { cloneRoutes, hasFeature } from "./clone.ts";
import { configRoutes } from "./config.ts";
import { cpuRoutes } from "./cpu.ts";
import { create } from "./create.ts";
import { drivesIn } from "./drives.ts";
import { present } from "./keys.ts";
import { localVm, underLock, vm } from "./kind.ts";
import { migrationRoutes, missingStorages } from "./migrate.ts";
import { onVm, VM } from "./permissions.ts";
import { assertSavable, saveState } from "./state.ts";
import { statusRoutes } from "./status.ts";
import { volumeRoutes } from "./volumes.ts";

function assertRemovable({ cluster }: Job, { vmid, config, run }: Guest, purge: boolean): void {
  assertUnprotected(config, `can't remove VM ${vmid}`);
  if (!purge && haResources(cluster).has(vmid))
    fail(`unable to remove VM ${vmid} - used in HA resources and purge parameter not set.`);
  if (!purge) assertNotReplicated(cluster, vmid);
  if (run) fail(`VM ${vmid} is running - destroy failed`);
}

/** A volume that cannot be freed is only a warning. */
async function freeVolumes(job: Job, { vmid, config }: Guest, unreferenced: boolean | undefined): Promise<void> {
  const states = Object.values(config.snapshots).flatMap(({ vmstate }) => vmstate ?? []);
  const uses = [config.values, config.pending].flatMap((settings) => vm.volumes(settings));
  const listed = [...uses.filter(({ removable }) => !removable).map(({ volid }) => volid), ...states];
  for (const volid of listed) {
    const [storage] = splitVolid(volid) ?? [];
    if (storage && !job.cluster.storages.has(storage))
      job.warn(`failed to get path and owner of volume '${volid}': storage '${storage}' does not exist`);
  }
  const own = listed.filter((volid) => ownerOf(job, volid) === vmid);
  const base = truthy(config.values.template) && own.find((volid) => hasLinkedClones(job, volid));
  if (base) fail(`base volume '${base}' is still in use by linked cloned`);
  await job.sleep(0);
  const free = async (volid: string): Promise<void> => {
    try {
      await freeVolume(job, volid);
    } catch (error) {
      job.warn(`Could not remove disk '${volid}', check manually: ${errorText(error)}`);
    }
  };
  for (const volid of new Set(own)) await free(volid);
  for (const storage of unreferenced ? job.cluster.storages.values() : []) {
    if (!storage.isEnabledOn(job.node.name) || !storage.content.includes("images")) continue;
    for (const { volid, content } of storage.ownedBy(job.node.name, vmid)) if (content === "images") await free(volid);
  }
}

const destroy = del(
  VM,
  { allow: onVm("VM.Allocate"), params: { skiplock: flag, purge: flag, "destroy-unreferenced-disks": flag } },
  (call, { vmid, skiplock, purge = false, "destroy-unreferenced-disks": unreferenced }) => {
    rootOnlyParams(call, { skiplock });
    assertRemovable(call, loadGuest(call, vm, vmid), purge);
    return call.task("qmdestroy", vmid, (task) =>
      underLock(task, vmid, async (guest) => {
        assertRemovable(task, guest, purge);
        if (!skiplock && guest.config.values.lock !== "suspended") assertUnlocked(guest);
        await freeVolumes(task, guest, unreferenced);
        guest.config = newConfig({ lock: "destroyed" });
        await forgetGuest(task, guest, purge);
      }),
    );
  },
);

const feature = get(
  `${VM}/feature`,
  {
    allow: onVm("VM.Audit"),
    privileged: true,
    params: { feature: required(oneOf("snapshot clone copy")), snapname: snapshotName },
  },
  (call, { vmid, feature: name, snapname }) => {
    const guest = localVm(call, vmid);
    const has = (volid: string): boolean =>
      name === "clone" || name === "copy" ? hasFeature(call, name, volid, !!snapname) : canSnapshot(call, volid);
    const drives = drivesIn(snapname ? snapshotOf(guest, snapname) : guest.config.values);
    return {
      hasFeature: bit(drives.every(([, { media, file }]) => media === "cdrom" || has(file))),
      nodes: [...call.cluster.nodes.keys()].filter((node) => missingStorages(call, guest, node).length === 0),
    };
  },
);

function rolledBack({ config: { values } }: Guest): void {
  if (truthy(values.vmgenid)) values.vmgenid = randomUUID();
}

/** Proxmox does not mask the password here. */
function presentSnapshot(settings: Settings): Record<string, unknown> {
  return { ...present(settings), cipassword: settings.cipassword };
}

export const qemuArea: Area = {
  routes: [
    [create, destroy, feature],
    configRoutes,
    statusRoutes,
    volumeRoutes,
    cloneRoutes,
    migrationRoutes,
    agentRoutes,
    cpuRoutes,
    snapshotRoutes(vm, { present: presentSnapshot, rolledBack, memory: { assertSavable, save: saveState } }),
  ].flat(),
};
