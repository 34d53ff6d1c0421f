/** `import-from`: who may import what, and taking a disk out of an OVA. */
import { badParams, errorText, fail } from "../../core/errors.ts";
import { storageOf, type Volume } from "../../model/storage.ts";
import type { Job } from "../../model/tasks.ts";
import { allocateVolume, checkVolumeAccess, locate, splitVolid } from "../../model/volumes.ts";
import { findMember, inspect } from "../storage/payload.ts";

/** The two parts of `<storage>:import/<name>.ova/<disk>`. */
export function insideOva(source: string): { archive: string; member: string } | undefined {
  const [, archive, member] = /^([^:]+:import\/[^/]+\.ova)\/([^/]+)$/.exec(source) ?? [];
  return archive && member ? { archive, member } : undefined;
}

function checkWorkingStorage({ cluster, caller }: Job, id: string, parameter: string): void {
  const { content, traits } = storageOf(cluster, id);
  if (!content.includes("images") || !traits.files) {
    const problem = `import working storage '${id}' does not support 'images' content type or is not file based.`;
    badParams({ [parameter]: problem });
  }
  caller.require(`/storage/${id}`, "Datastore.AllocateSpace");
}

export function checkImport(job: Job, vmid: number, key: string, source: string, working: string | undefined): void {
  const found = splitVolid(source) && locate(job, source);
  if (found && !/^(raw|qcow2|vmdk)$/.test(found.format))
    fail(`volume '${source}' - not a QEMU image format '${found.format}'`);
  if (found && found.content !== "images" && found.content !== "import")
    badParams({ [key]: `${source} has wrong type '${found.content}' - needs to be 'images' or 'import'` });
  if (found && insideOva(source))
    checkWorkingStorage(job, working ?? found.storage.id, working ? "import-working-storage" : key);
  if (found?.owner) job.caller.require(`/vms/${found.owner}`, "VM.Clone");
  else checkVolumeAccess(job, vmid, source);
}

/**
 * Unpacks a disk into a volume of the VM on the working storage, which the caller frees.
 * An archive whose bytes were not kept is taken to have the disk.
 */
export async function extractDisk(
  job: Job,
  vmid: number,
  source: string,
  working: string | undefined,
): Promise<Volume> {
  const { archive = "", member = "" } = insideOva(source) ?? {};
  const { storage, name, volume } = locate(job, archive);
  const target = storageOf(job.cluster, working ?? storage.id);
  const folder = target.path(`${vmid}/tmp.raw`).replace(/\.raw$/, `_${job.cluster.nextPid()}_${vmid}`);
  try {
    const packed = volume?.data ? findMember(volume.data, (found) => found === member) : volume;
    const tar = `tar -x --force-local --no-same-owner -C ${folder} -f ${storage.path(name)} ${member}`;
    if (!packed) fail(`command '${tar}' failed: exit code 2`);
    const { size, virtualSize = size } = inspect(packed, `import/${member}`, `${folder}/${member}`);
    return await allocateVolume(job, {
      storage: target.id,
      vmid,
      size: virtualSize,
      format: locate(job, source).format,
    });
  } catch (error) {
    return fail(`error during extraction: ${errorText(error)}`);
  }
}
