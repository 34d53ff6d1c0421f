import { apiPath } from "../../pve/api.ts";
import { hasCode, PveError, unless } from "../../pve/errors.ts";
import { storageOf } from "../../pve/formats/guest-config.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { isShared, type Storage, storagesOn } from "../cluster/inventory.ts";
import { drivesOf, type Guest, label } from "../guest.ts";
import type { Desired } from "../intent.ts";
import type { Job } from "../job.ts";
import { isSeed, seedFileName, seedFingerprint } from "./seed.ts";

/** The storage for a seed: the named one, else a shared one, since a local ISO ties the VM to its node. */
export function seedStorage(storages: readonly Storage[], desired: Desired): string | undefined {
  const forIsos = storages.filter(({ content }) => content.includes("iso"));
  return desired.cloudInit?.seed?.storage ?? (forIsos.find(({ shared }) => shared) ?? forIsos[0])?.id;
}

/** Builds the guest's seed from its config as it now is, uploads it, and gives the volume ID. */
export async function uploadSeed(job: Job, desired: Desired, guest: Guest): Promise<string> {
  const seed = desired.cloudInit?.seed ?? {};
  const storage = seedStorage(await storagesOn(job.api, guest.node), desired);
  if (storage === undefined) {
    throw new Problem(
      `Node ${guest.node} has no storage for ISO images`,
      "Inline cloud-init data needs one.",
      desired.cloudInit?.path,
    );
  }
  const [{ seedFiles }, { buildIso }] = await Promise.all([import("./files.ts"), import("../../pve/cidata/iso.ts")]);
  const password = typeof desired.password?.value === "string" ? desired.password.value : undefined;
  const image = buildIso(seedFiles(guest, seed, seedFingerprint(guest, seed, job.privateData()), password));
  const fileName = seedFileName(guest, seed, job.privateData());
  const volume = `${storage}:iso/${fileName}`;
  // Noted first, so that an upload whose reply is lost is still deleted.
  const others = (job.privateData().seeds ?? []).filter((each) => each.volume !== volume || each.node !== guest.node);
  job.remember({ seeds: [...others, { node: guest.node, volume }] });
  try {
    await job.api.upload({
      node: guest.node,
      storage,
      content: "iso",
      fileName,
      size: image.length,
      open: () => [image],
    });
  } catch (error) {
    if (hasCode(error, "forbidden")) job.remember({ seeds: others });
    throw error;
  }
  return volume;
}

/** Notes the seeds that carry the VM's own VMID, so that they go with it although it was imported. */
export function adoptSeeds(job: Job, guest: Guest): void {
  const { seeds = [] } = job.privateData();
  const found = drivesOf(guest)
    .map(([, { volume }]) => ({ node: guest.node, volume }))
    .filter(({ volume }) => isSeed(volume) && volume.includes(`/drover-${guest.vmId}-`))
    .filter(({ volume }) => !seeds.some((seed) => seed.volume === volume));
  if (found.length > 0) job.remember({ seeds: [...seeds, ...found] });
}

/** Deletes the seeds that the guest no longer uses; all of them once it is gone. Those that a snapshot may name stay. */
export async function sweepSeeds(job: Job, guest: Guest, gone: boolean = false): Promise<void> {
  const { seeds = [] } = job.privateData();
  if (seeds.length === 0 || (!gone && guest.config.parent !== undefined)) return;
  const inUse = gone ? [] : [...Object.values(guest.config), ...Object.values(guest.pending)];
  for (const seed of seeds) {
    const sweep = async (): Promise<void> => {
      const storage = storageOf(seed.volume) ?? "";
      const node = isShared(await storagesOn(job.api, guest.node), storage) ? guest.node : seed.node;
      if (node === guest.node && inUse.some((text) => text?.includes(seed.volume))) return;
      const path = apiPath`/nodes/${node}/storage/${storage}/content/${seed.volume}`;
      await unless(job.api.task("DELETE", path, {}, { idempotent: true }), "absent");
      job.remember({
        seeds: job.privateData().seeds?.filter((each) => each.volume !== seed.volume || each.node !== seed.node),
      });
    };
    await sweep()
      .catch((error: unknown) => (hasCode(error, "failed") ? sweep() : Promise.reject(error)))
      .catch((error: unknown) => {
        if (!(error instanceof PveError)) throw error;
        const detail = `Delete ${seed.volume} on ${seed.node}.\n${error.message}`;
        job.report.warn(`An old cloud-init ISO of ${label(guest)} was not deleted`, detail);
      });
  }
}

/** A refresh writes nothing, so the seeds of a guest that someone else deleted can only be pointed out. */
export function warnOfOrphanedSeeds(job: Job, gone: Pick<Guest, "kind" | "vmId">): void {
  for (const { node, volume } of job.privateData().seeds ?? []) {
    const detail = `The VM was deleted by someone else. Delete ${volume} on ${node}, if it is still there.`;
    job.report.warn(`The cloud-init ISO of ${label(gone)} was left behind`, detail);
  }
}
