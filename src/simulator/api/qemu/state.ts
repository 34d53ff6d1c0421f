/** A running VM's memory, saved for a snapshot or for hibernation. */
import { fail } from "../../core/errors.ts";
import { MiB } from "../../core/text.ts";
import type { Settings } from "../../guests/config.ts";
import type { Guest } from "../../guests/guest.ts";
import { storageOf } from "../../model/storage.ts";
import type { Job } from "../../model/tasks.ts";
import { allocateVolume, locate, splitVolid } from "../../model/volumes.ts";
import { runningCpu } from "./cpu.ts";
import { drivesIn } from "./drives.ts";
import { card, cardKeys, hasVirtiofs, memoryMiB } from "./keys.ts";
import { runningMachine } from "./machine.ts";

const DEVICE_STATE_MIB = 500;

/** What a saved state notes of the QEMU that it came from. */
export const RUNNING_KEYS = ["runningmachine", "runningcpu", "running-nets-host-mtu"];

export function assertSavable({ config: { values } }: Guest): void {
  const blockers = [
    ...["amd-sev", "intel-tdx"].filter((key) => values[key]),
    ...(hasVirtiofs(values) ? ["virtiofs"] : []),
  ];
  if (blockers.length > 0)
    fail(`Cannot live-migrate, snapshot (with RAM), or hibernate a VM with: ${blockers.join(", ")}`);
}

/** Among the storages of the VM's disks, a shared one beats a local one, and then one of files beats the others. */
export function stateStorage(job: Job, { config: { values } }: Guest): string {
  const disks = drivesIn(values).filter(([, { file, media }]) => media !== "cdrom" && splitVolid(file));
  const used = disks.map(([, { file }]) => locate(job, file).storage).sort((a, b) => (a.id < b.id ? -1 : 1));
  const candidates = used.some(({ shared }) => shared) ? used.filter(({ shared }) => shared) : used;
  return values.vmstatestorage ?? (candidates.findLast(({ traits }) => traits.files) ?? candidates[0])?.id ?? "local";
}

function hostMtus({ node }: Job, values: Readonly<Settings>): string {
  const mtus = cardKeys(values)
    .sort()
    .flatMap((key) => {
      const { model, bridge = "", mtu = "1" } = card.parse(values[key]);
      return model === "virtio" ? `${key}=${mtu === "1" ? (node.bridgeMtus?.get(bridge) ?? 1500) : mtu}` : [];
    });
  return mtus.join(",") || " ";
}

/** Allocates the volume, and returns the keys that record it. */
export async function saveState(
  job: Job,
  guest: Guest,
  name: string,
  storage = stateStorage(job, guest),
): Promise<Settings> {
  const {
    vmid,
    config: { values },
  } = guest;
  const file = `vm-${vmid}-state-${name}${storageOf(job.cluster, storage).traits.files ? ".raw" : ""}`;
  const size = (memoryMiB(values.memory) * 2 + DEVICE_STATE_MIB) * MiB;
  const { volid } = await allocateVolume(job, { storage, vmid, size, file, format: "raw" });
  return {
    vmstate: volid,
    runningmachine: runningMachine(job, values),
    runningcpu: runningCpu(values),
    ...(job.cluster.pve === 9 && { "running-nets-host-mtu": hostMtus(job, values) }),
  };
}
