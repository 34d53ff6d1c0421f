/** The backup of one guest, within a vzdump task. */
import { errorText, fail } from "../../core/errors.ts";
import type { Options } from "../../core/properties.ts";
import { KiB, sortedEntries } from "../../core/text.ts";
import { assertUnlocked, assertWritable, type Guest, loadGuest, lockGuest } from "../../guests/guest.ts";
import { haResources } from "../../guests/ha.ts";
import { type Cluster, slice } from "../../model/cluster.ts";
import type { Storage } from "../../model/storage.ts";
import type { Job } from "../../model/tasks.ts";
import { canSnapshot } from "../../model/volumes.ts";
import { archiveOf } from "./archive.ts";
import { assertMayProtect, backupsOf, limitOf, prune } from "./retention.ts";

const DUMP_MS = 400;
/** The share of a disk's size that its backup takes. */
const WRITTEN = 1 / 4096;
const EXTENSIONS: Readonly<Record<string, string>> = { 1: ".lzo", lzo: ".lzo", gzip: ".gz", zstd: ".zst" };

export interface Dump {
  readonly storage: Storage;
  readonly keep: Options;
  /** Whether older backups are pruned. */
  readonly remove: boolean;
  readonly mode: string;
  readonly compress: string;
  readonly notes: string | undefined;
  readonly protect: boolean;
}

const lastTimes = slice(() => new Map<number, number>());

/** A real backup takes more than a second, so no two of one guest share a name, however fast the simulator runs. */
function nextTime(cluster: Cluster, vmid: number): string {
  const time = Math.max(cluster.clock.epoch(), (lastTimes(cluster).get(vmid) ?? 0) + 1);
  lastTimes(cluster).set(vmid, time);
  return new Date(time * 1000).toISOString().slice(0, 19);
}

function archiveName({ cluster }: Job, { kind, vmid }: Guest, { storage, compress }: Dump): string {
  const time = nextTime(cluster, vmid);
  if (storage.type === "pbs") return `${kind.label.toLowerCase()}/${vmid}/${time}Z`;
  const stamp = time.replace(/[-:]/g, "_").replace("T", "-");
  return `vzdump-${kind.type}-${vmid}-${stamp}.${kind.type === "qemu" ? "vma" : "tar"}${EXTENSIONS[compress] ?? ""}`;
}

const nameOf = ({ config: { values } }: Guest): string => values.name ?? values.hostname ?? "";

function notesFor({ cluster, node }: Job, guest: Guest, template: string): string {
  const guestname = nameOf(guest) || `${guest.kind.label} ${guest.vmid}`;
  const variables = { cluster: cluster.name ?? "standalone node", guestname, node: node.name, vmid: guest.vmid };
  const known = new Map(Object.entries(variables));
  return template
    .replace(/\\(.)/g, (_, escaped) => (escaped === "n" ? "\n" : escaped))
    .replace(/\{\{(\w+)\}\}/g, (_, name) => String(known.get(name)));
}

function assertAdmitted(job: Job, { kind, vmid }: Guest, dump: Dump): void {
  const resource = haResources(job.cluster).get(vmid);
  if (dump.mode === "stop" && resource && (resource.options.state ?? "started") === "started") {
    fail(
      "Cannot execute a backup with stop mode on a HA managed and enabled Service. Use snapshot mode or disable the Service.",
    );
  }
  const group = backupsOf(job, dump.storage, vmid, kind.type);
  const limit = limitOf(dump.keep);
  if (dump.protect) assertMayProtect(job, dump.storage, group);
  else if (limit > 0 && !dump.remove && group.filter((volume) => !volume.protected).length >= limit) {
    fail(
      `There is a max backup limit of ${limit} enforced by the target storage or the vzdump parameters. Either increase the limit or delete old backups.`,
    );
  }
}

function modeFor(job: Job, { kind, run, config }: Guest, wanted: string): string {
  if (!run) return "stop";
  const volumes = kind.type === "lxc" ? kind.volumes(config.values).filter(({ key }) => key === "rootfs") : [];
  if (wanted !== "snapshot" || volumes.every(({ volid }) => canSnapshot(job, volid))) return wanted;
  job.log("INFO: mode failure - some volumes do not support snapshots\nINFO: trying 'suspend' mode instead");
  return "suspend";
}

async function write(job: Job, guest: Guest, dump: Dump): Promise<void> {
  const { storage, keep } = dump;
  const node = job.node.name;
  job.log(`INFO: ${guest.kind.label} Name: ${nameOf(guest)}`);
  const archive = archiveOf(job, guest);
  const file = archiveName(job, guest, dump);
  const name = `backup/${file}`;
  const target =
    storage.type === "pbs" ? `Proxmox Backup Server archive '${file}'` : `vzdump archive '${storage.path(name)}'`;
  job.log(`INFO: creating ${target}`);
  await job.sleep(DUMP_MS);
  const size = archive.disks.reduce((sum, disk) => sum + Math.ceil(disk.size * WRITTEN), KiB);
  if (storage.used(node) + size > storage.capacity) fail("No space left on device");
  const volume = storage.put(node, name, { size, archive });
  if (dump.notes) {
    job.log("INFO: adding notes to backup");
    volume.notes = notesFor(job, guest, dump.notes);
  }
  if (dump.protect) {
    job.log("INFO: marking backup as protected");
    volume.protected = true;
  }
  if (!dump.remove) return;
  job.log(
    `INFO: prune older backups with retention: ${sortedEntries(keep)
      .map((entry) => entry.join("="))
      .join(", ")}`,
  );
  const pruned = prune(job, storage, backupsOf(job, storage, guest.vmid, archive.type), keep);
  job.log(`INFO: pruned ${pruned} backup(s)${pruned > 0 ? " not covered by keep-retention policy" : ""}`);
}

export async function dumpGuest(job: Job, vmid: number, dump: Dump): Promise<void> {
  const guest = job.cluster.guests.get(vmid) ?? fail(`unable to find VM '${vmid}'`);
  const { kind } = guest;
  const locked = (work: () => unknown): Promise<unknown> => lockGuest(job, kind, vmid, work);
  assertAdmitted(job, guest, dump);
  job.log(`INFO: Starting Backup of VM ${vmid} (${kind.type})\nINFO: status = ${guest.run ? "running" : "stopped"}`);
  await locked(() => {
    assertUnlocked(loadGuest(job, kind, vmid));
    assertWritable(job, guest);
    guest.config.values.lock = "backup";
  });
  const mode = modeFor(job, guest, dump.mode);
  const restarts = mode === "stop" && guest.run !== undefined;
  job.log(`INFO: backup mode: ${mode}`);
  try {
    if (restarts) await locked(() => kind.stop(job, guest));
    await write(job, guest, dump);
  } finally {
    delete guest.config.values.lock;
    if (restarts && !guest.run) await locked(() => kind.start(job, guest)).catch((error) => job.log(errorText(error)));
  }
  job.log(`INFO: Finished Backup of VM ${vmid} (00:00:01)`);
}
