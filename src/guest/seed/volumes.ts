/** Keeps track of a guest's seeds, and deletes those that it no longer uses. */

import { type Api, apiPath } from "../../pve/api.ts";
import { hasCause } from "../../pve/causes.ts";
import { hasCode, PveError, unless } from "../../pve/errors.ts";
import { storageOf } from "../../pve/formats/guest-config.ts";
import { keyPrefix } from "../../pve/formats/keys.ts";
import { UNITS } from "../../pve/formats/size.ts";
import { writeConfig } from "../apply/write.ts";
import { isShared, listGuests, storagesOn } from "../cluster/inventory.ts";
import { readConfig } from "../cluster/observe.ts";
import { drivesOf, type Guest, isTemplate, label } from "../guest.ts";
import type { Job } from "../job.ts";
import type { PrivateData, SeedFile } from "../private-data.ts";
import { isSeedIso, seedsOf } from "./seed.ts";

/** No seed is larger, so a volume that is has only been given the name of one. */
const LARGEST = 8 * UNITS.M;

const volumePath = ({ node, volume }: SeedFile): string =>
  apiPath`/nodes/${node}/storage/${storageOf(volume) ?? ""}/content/${volume}`;

function mentions({ config, pending }: Pick<Guest, "config" | "pending">, volume: string): boolean {
  return [...Object.values(config), ...Object.values(pending)].some((text) => text?.split(",").includes(volume));
}

function unusedKeys(guest: Guest, volumes: readonly string[] = []): string[] {
  return Object.entries(guest.config).flatMap(([key, text]) =>
    keyPrefix(key) === "unused" && volumes.includes(text) ? [key] : [],
  );
}

/** Notes the VM's own seeds. A disk loses its mark once it is detached, and an ISO does not go with the VM by itself. */
export function noteSeeds(job: Job, guest: Guest): void {
  const { seeds = [], seedDisks = [] } = job.privateData();
  const isos = drivesOf(guest)
    .map(([, { volume }]) => ({ node: guest.node, volume }))
    .filter(({ volume }) => isSeedIso(volume) && volume.includes(`/drover-${guest.vmId}-`))
    .filter(({ volume }) => !seeds.some((seed) => seed.volume === volume));
  if (isos.length > 0) job.remember({ seeds: [...seeds, ...isos] });
  const attached = [...seedsOf(guest), ...seedsOf({ ...guest, config: replaced(guest) })]
    .filter(([, { owner }]) => owner === guest.vmId)
    .map(([, { volume }]) => volume);
  const disks = [...new Set([...attached, ...seedDisks.filter((volume) => unusedKeys(guest, [volume]).length > 0)])];
  if (disks.length + seedDisks.length > 0) job.remember({ seedDisks: disks.length > 0 ? disks : undefined });
}

/** What is still in force of the keys that have a change pending. */
function replaced({ pending }: Guest): Record<string, string> {
  return Object.fromEntries(Object.entries(pending).flatMap(([key, text]) => (text === null ? [] : [[key, text]])));
}

/** The old seed disks that Proxmox has set aside. It removes none from a protected VM. */
function spentDisks(guest: Guest, { seedDisks }: PrivateData): string[] {
  return guest.config.protection === "1" ? [] : unusedKeys(guest, seedDisks);
}

/** The old seeds that an update would now delete, such as one that a snapshot held or that waited for a restart. */
export function spentSeeds(guest: Guest, data: PrivateData): string[] {
  if (guest.config.parent !== undefined || data.sweepFailed) return [];
  const files = (data.seeds ?? []).map(({ volume }) => volume).filter((volume) => !mentions(guest, volume));
  return [...files, ...spentDisks(guest, data).map((key) => guest.config[key] ?? "")];
}

/** Deletes the seeds that the guest no longer uses, and gives it as it then is. Those that a snapshot may name stay. */
export async function sweepSeeds(job: Job, found: Guest): Promise<Guest> {
  if (job.privateData().sweepFailed) job.remember({ sweepFailed: undefined });
  let guest = found;
  for (const file of job.privateData().seeds ?? []) {
    const shared = isShared(await storagesOn(job.api, guest.node), storageOf(file.volume));
    const inUse = (shared || file.node === guest.node) && mentions(guest, file.volume);
    if (!inUse && !(isSeedIso(file.volume) && guest.config.parent !== undefined)) await deleteFile(job, guest, file);
  }
  for (const key of spentDisks(guest, job.privateData())) guest = await deleteDisk(job, guest, key);
  return guest;
}

/** Deletes the files of a guest that has gone. Its disks went with it. */
export async function sweepFiles(job: Job, gone: Guest): Promise<void> {
  for (const file of job.privateData().seeds ?? []) await deleteFile(job, gone, file);
}

async function deleteDisk(job: Job, guest: Guest, key: string): Promise<Guest> {
  const volume = guest.config[key] ?? "";
  try {
    const held = await unless(job.api.get<{ size?: number }>(volumePath({ node: guest.node, volume })), "absent");
    const now = Number(held?.size ?? 0) > LARGEST ? guest : await writeConfig(job, guest, { unset: [key] });
    job.remember({ seedDisks: job.privateData().seedDisks?.filter((each) => each !== volume) });
    return now;
  } catch (error) {
    if (!(error instanceof PveError)) throw error;
    if (guest.config.parent === undefined) job.remember({ sweepFailed: true });
    // A snapshot or a linked clone needs it, and it is as private as the VM's other disks.
    if (!hasCause(error, "volumeInUse")) warnOfLeftover(job, guest, { node: guest.node, volume }, error.message);
    return guest;
  }
}

/** Deletes an upload or an ISO. A failure is a warning, and the next update or the destroy tries again. */
export async function deleteFile(job: Job, guest: Guest, file: SeedFile): Promise<void> {
  const { api } = job;
  const remove = async (): Promise<void> => {
    const users = isSeedIso(file.volume) && isTemplate(guest) ? await othersWith(api, guest, file.volume) : [];
    if (users.length > 0) throw new PveError("conflict", `${users.join(", ")} could not start without it.`);
    const node = isShared(await storagesOn(api, guest.node), storageOf(file.volume)) ? guest.node : file.node;
    await unless(api.task("DELETE", volumePath({ ...file, node }), {}, { idempotent: true }), "absent");
    const left = job.privateData().seeds?.filter(({ node, volume }) => volume !== file.volume || node !== file.node);
    job.remember({ seeds: left?.length ? left : undefined });
  };
  try {
    await remove().catch((error: unknown) => (hasCode(error, "failed") ? remove() : Promise.reject(error)));
  } catch (error) {
    if (!(error instanceof PveError)) throw error;
    job.remember({ sweepFailed: true });
    warnOfLeftover(job, guest, file, error.message);
  }
}

/** A clone shares its template's ISO. */
async function othersWith(api: Api, template: Guest, volume: string): Promise<string[]> {
  const others = (await listGuests(api, "qemu")).filter(({ vmId }) => vmId !== template.vmId);
  const named = others.map(async ({ vmId, node }) => {
    const reading = await unless(readConfig(api, { kind: "qemu", vmId, node }, "shared"), "absent");
    return reading && mentions(reading, volume) ? [label({ kind: "qemu", vmId, config: reading.config })] : [];
  });
  return (await Promise.all(named)).flat();
}

function warnOfLeftover(job: Job, guest: Guest, { node, volume }: SeedFile, cause: string): void {
  const detail = `${volume} on ${node} holds its inline data. Delete it once nothing needs it.\n${cause}`;
  job.report.warn(`An old cloud-init seed of ${label(guest)} was not deleted`, detail);
}

/** Notes a seed disk whose volume was deleted, without which the VM cannot start. Guests on one storage share the listing. */
export async function noteLostSeed(job: Job, guest: Guest): Promise<void> {
  const { volume, storage } = seedsOf(guest)[0]?.[1] ?? {};
  const isGone = async (): Promise<boolean> => {
    if (!volume || !storage) return false;
    const folder = apiPath`/nodes/${guest.node}/storage/${storage}/content`;
    const listed = await job.api.shared<{ volid: string }[]>(folder, { content: "images" });
    if (listed.some(({ volid }) => volid === volume)) return false;
    // The listing hides what the login may not use, and only then is the volume itself refused too.
    return job.api.get(volumePath({ node: guest.node, volume })).then(
      () => false,
      (error: unknown) => hasCode(error, "absent"),
    );
  };
  const gone = await isGone().catch((error: unknown) => (error instanceof PveError ? false : Promise.reject(error)));
  if (gone || job.privateData().lostSeed) job.remember({ lostSeed: gone ? volume : undefined });
}

/** A refresh writes nothing, so the files of a guest that someone else deleted can only be pointed out. */
export function warnOfOrphanedSeeds(job: Job, gone: Pick<Guest, "kind" | "vmId">): void {
  for (const { node, volume } of job.privateData().seeds ?? []) {
    const detail = `The VM was deleted by someone else. Delete ${volume} on ${node}, if it is still there.`;
    job.report.warn(`A cloud-init seed of ${label(gone)} was left behind`, detail);
  }
}
