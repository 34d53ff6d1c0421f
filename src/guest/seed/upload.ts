/** How a seed gets onto a disk: it is uploaded, imported, and deleted again, since any user of the storage can read an upload. */

import { randomBytes } from "node:crypto";
import { type Api, apiPath } from "../../pve/api.ts";
import { hasCause } from "../../pve/causes.ts";
import { hasCode } from "../../pve/errors.ts";
import { printOptions } from "../../pve/formats/guest-config.ts";
import { privilegesOn } from "../../pve/privileges.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { atApply } from "../../schema/planned.ts";
import { writeConfig } from "../apply/write.ts";
import { type Storage, storagesOn } from "../cluster/inventory.ts";
import { reread } from "../cluster/observe.ts";
import type { Notice, Step } from "../diff/steps.ts";
import { driveAt, drivesOf, type Guest, guestPath, isTemplate, label } from "../guest.ts";
import type { Desired } from "../intent.ts";
import type { Job } from "../job.ts";
import { instanceIdOf, seedSerial } from "./seed.ts";
import { deleteFile, noteSeeds } from "./volumes.ts";

const SEED_MS = 180_000;
/** An upload that is this much older than ours belongs to a run that was killed. */
const ABANDONED_SECONDS = 3600;
const UPLOAD = /:import\/drover-(\d+)-seed-[0-9a-f]+\.raw$/;
/** To upload a file, and to delete it. */
const PRIVILEGES = ["Datastore.AllocateTemplate", "Datastore.Allocate"];
const FILE_STORAGES = ["dir", "nfs", "cifs", "glusterfs"];
const TAKE_IMPORTS = [...FILE_STORAGES, "cephfs", "btrfs"];

/** The storage that a seed passes through, or why there is none. One of the node's own has the fewest other users. */
export async function uploadStorage(api: Api, node: string, { cloudInit }: Desired): Promise<string | Notice> {
  const named = cloudInit?.uploadStorage;
  const path = named ? ["cloud_init", "iso_storage"] : cloudInit?.path;
  const storages = (await storagesOn(api, node))
    .filter(({ id, type }) => (named ? id === named : TAKE_IMPORTS.includes(type)))
    .sort((a, b) => Number(b.id === "local") - Number(a.id === "local") || Number(a.shared) - Number(b.shared));
  const fit = storages.filter(({ content }) => content.includes("import"));
  for (const { id } of fit) {
    const held = await privilegesOn(api, `/storage/${id}`);
    if (PRIVILEGES.every((privilege) => held.has(privilege))) return id;
  }
  const why = "Inline cloud-init data is uploaded as a disk image, copied to a disk of the VM, and deleted.";
  if (fit[0]) {
    const detail = `${why} That needs ${PRIVILEGES.join(" and ")} on /storage/${fit[0].id}.`;
    return { summary: `${api.user} may not upload a seed and delete it`, detail, path };
  }
  const summary = `Node ${node} has no storage for import content${named ? ` named ${JSON.stringify(named)}` : ""}`;
  return { summary, detail: `${why} ${allowImports(storages[0])}\nTo destroy without it, add -refresh=false.`, path };
}

function allowImports(storage: Storage | undefined): string {
  if (!storage || !TAKE_IMPORTS.includes(storage.type)) return "Give the login a storage of files that takes `import`.";
  return `Allow that with one command on a node:\n  pvesm set ${storage.id} --content ${[...storage.content, "import"].join(",")}`;
}

/** It runs to its end even if interrupted, so that no upload stays. */
export async function insertSeed(
  outer: Job,
  desired: Desired,
  guest: Guest,
  step: Extract<Step, { type: "seed" }>,
): Promise<Guest> {
  outer.api.caller.signal.throwIfAborted();
  outer.api.caller.progress(`Making the cloud-init seed of ${label(guest)}`);
  const job = { ...outer, api: outer.api.aftermath().within(SEED_MS) };
  const { node, vmId } = guest;
  const via = await uploadStorage(job.api, node, desired);
  if (typeof via !== "string") throw new Problem(via.summary, via.detail, via.path);
  const id = instanceIdOf(guest, desired.cloudInit?.seed ?? {}, job.privateData());
  const image = await (await import("./image.ts")).seedImage(job, desired, guest, id);
  const fileName = `drover-${vmId}-seed-${randomBytes(12).toString("hex")}.raw`;
  const upload = { node, volume: `${via}:import/${fileName}` };
  // Noted first, so that an upload whose reply is lost is still deleted.
  job.remember({ seeds: [...(job.privateData().seeds ?? []), upload] });
  noteSeeds(job, guest);
  try {
    await job.api.upload({ node, storage: via, content: "import", fileName, size: image.length, open: () => [image] });
    const storage = atApply(step.storage);
    const format = await formatOn(job.api, guest, storage);
    // It is not read-only, since QEMU could then not migrate it from local storage while the VM runs.
    const options = { file: `${storage}:0`, "import-from": upload.volume, serial: seedSerial(guest, id) };
    const now = await attach(job, guest, step.key, printOptions("qemu", step.key, { ...options, ...format }));
    job.remember({ lostSeed: undefined });
    noteSeeds(job, now);
    return now;
  } finally {
    const tidy = { ...job, api: outer.api.aftermath().within(SEED_MS) };
    const abandoned = await abandonedUploads(tidy.api, guest, via, upload.volume).catch(() => []);
    for (const volume of [upload.volume, ...abandoned]) await deleteFile(tidy, guest, { node, volume });
  }
}

/** A VM can have snapshots only if all its disks can, which as files takes qcow2. */
async function formatOn(api: Api, guest: Guest, storage: string): Promise<{ format?: string }> {
  const type = (await storagesOn(api, guest.node)).find(({ id }) => id === storage)?.type ?? "";
  const beside = drivesOf(guest).some(([, drive]) => drive.storage === storage && drive.format === "qcow2");
  return beside || FILE_STORAGES.includes(type) ? { format: "qcow2" } : {};
}

async function attach(job: Job, guest: Guest, key: string, text: string): Promise<Guest> {
  const { api } = job;
  const now = await writeConfig(job, guest, { set: { [key]: text } }).catch(async (error: unknown) => {
    // A guest that does not let go of the old disk gets the new one at its next start.
    const stuck = hasCode(error, "failed", "invalid") && hasCause(error, "hotplugFailed");
    const held = stuck ? await reread(api, guest) : undefined;
    if (held && key in held.pending && held.config[key] !== guest.config[key]) return held;
    throw error;
  });
  if (!isTemplate(now) || driveAt(now, key)?.volume.includes("base-")) return now;
  // A template can have linked clones only while each of its disks is a base image.
  await api.task("POST", guestPath(now, "/template"), { disk: key });
  return reread(api, now);
}

async function abandonedUploads(api: Api, { node, vmId }: Guest, storage: string, ours: string): Promise<string[]> {
  const path = apiPath`/nodes/${node}/storage/${storage}/content`;
  const files = await api.get<{ volid: string; ctime?: number }[]>(path, { content: "import" });
  const now = files.find(({ volid }) => volid === ours)?.ctime ?? 0;
  return files.flatMap(({ volid, ctime = now }) => {
    const owner = volid === ours ? undefined : UPLOAD.exec(volid)?.[1];
    return owner && (Number(owner) === vmId || ctime < now - ABANDONED_SECONDS) ? [volid] : [];
  });
}
