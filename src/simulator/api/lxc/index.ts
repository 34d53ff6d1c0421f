import { fail } from "../../core/errors.ts";
import { flag, oneOf, required } from "../../core/params.ts";
import { type Area, del, get, needs } from "../../core/route.ts";
import { bit } from "../../core/text.ts";
import { assertUnprotected, newConfig } from "../../guests/config.ts";
import { assertUnlocked, forgetGuest, type Guest, loadGuest } from "../../guests/guest.ts";
import { haResources } from "../../guests/ha.ts";
import { assertNotReplicated } from "../../guests/replication.ts";
import { snapshotName, snapshotOf, snapshotRoutes } from "../../guests/snapshots.ts";
import type { Job } from "../../model/tasks.ts";
import { canSnapshot, freeVolume } from "../../model/volumes.ts";
import { canLink, cloneRoutes } from "./clone.ts";
import { CT, configRoutes, mayAudit } from "./config.ts";
import { create } from "./create.ts";
import { present } from "./keys.ts";
import { container } from "./kind.ts";
import { migrationRoutes } from "./migrate.ts";
import { freeOwnVolume, mountsIn } from "./mounts.ts";
import { statusRoutes, underLock } from "./status.ts";
import { volumeRoutes } from "./volumes.ts";

function assertRemovable({ cluster }: Job, guest: Guest, { purge, force }: { purge?: boolean; force?: boolean }): void {
  const { vmid } = guest;
  assertUnprotected(guest.config, `can't remove CT ${vmid}`);
  assertUnlocked(guest);
  if (!purge && haResources(cluster).has(vmid))
    fail(`unable to remove CT ${vmid} - used in HA resources and purge parameter not set.`);
  if (!purge) assertNotReplicated(cluster, vmid);
  if (guest.run && !force) fail(`unable to destroy CT ${vmid} - container is running`);
}

/** Unlike a VM's, a volume that cannot be freed fails the task. */
async function freeVolumes(job: Job, { vmid, config }: Guest, unreferenced: boolean | undefined): Promise<void> {
  const listed = [config.values, config.pending].flatMap((settings) => container.volumes(settings));
  for (const volid of new Set(listed.map((use) => use.volid))) await freeOwnVolume(job, vmid, volid);
  for (const storage of unreferenced ? job.cluster.storages.values() : []) {
    if (!storage.isEnabledOn(job.node.name) || !storage.content.includes("rootdir")) continue;
    for (const { volid, content } of storage.ownedBy(job.node.name, vmid))
      if (content === "images") await freeVolume(job, volid);
  }
}

const destroy = del(
  CT,
  {
    allow: needs("/vms/{vmid}", "VM.Allocate"),
    params: { force: flag, purge: flag, "destroy-unreferenced-disks": flag },
  },
  (call, input) => {
    const { vmid, purge = false } = input;
    assertRemovable(call, loadGuest(call, container, vmid), input);
    return call.task("vzdestroy", vmid, (task) =>
      underLock(task, vmid, async (guest) => {
        assertRemovable(task, guest, input);
        if (guest.run) {
          task.log(`forced to stop CT ${vmid} before destroying!`);
          await container.stop(task, guest);
        }
        await freeVolumes(task, guest, input["destroy-unreferenced-disks"]);
        guest.config = newConfig({ lock: "destroyed" });
        await forgetGuest(task, guest, purge);
      }),
    );
  },
);

const feature = get(
  `${CT}/feature`,
  {
    allow: mayAudit,
    privileged: true,
    params: { feature: required(oneOf("snapshot clone copy")), snapname: snapshotName },
  },
  (call, { vmid, feature: name, snapname }) => {
    const guest = loadGuest(call, container, vmid);
    const has = (volid: string): boolean =>
      name === "copy" || (name === "clone" ? canLink(call, volid, snapname !== undefined) : canSnapshot(call, volid));
    const mounts = mountsIn(snapname ? snapshotOf(guest, snapname) : guest.config.values);
    return { hasFeature: bit(mounts.every(([, { type, volume }]) => type === "volume" && has(volume))) };
  },
);

export const lxcArea: Area = {
  routes: [
    [create, destroy, feature],
    configRoutes,
    statusRoutes,
    volumeRoutes,
    cloneRoutes,
    migrationRoutes,
    snapshotRoutes(container, { present }),
  ].flat(),
};
