/** Machine types and their versions. */
import { fail } from "../../core/errors.ts";
import type { Major } from "../../core/params.ts";
import type { Settings } from "../../guests/config.ts";
import type { Job } from "../../model/tasks.ts";
import { isWindows, machine } from "./keys.ts";

export const QEMU_VERSION: Readonly<Record<Major, string>> = { 8: "9.2.0", 9: "11.1.4" };
/** The highest `+pveN` of the versions that have any. */
const REVISIONS: Readonly<Record<string, number>> = { "4.1": 2, "9.2": 1, "10.0": 1, "11.0": 2 };
const FAMILIES: Readonly<Record<string, string>> = { pc: "pc-i440fx", q35: "pc-q35", virt: "virt" };

export function assertMachine(value: string | undefined): void {
  const { type = "", viommu, "aw-bits": bits } = machine.parse(value);
  if (viommu === "intel" && !type.includes("q35")) fail("to use Intel vIOMMU please set the machine type to q35");
  if (viommu === "intel" && bits && bits !== "39" && bits !== "48")
    fail("Intel vIOMMU supports only 39 or 48 bits as address width");
  if (bits && !viommu) fail("cannot set aw-bits if no vIOMMU is configured");
}

/** The machine type, with the newest version if it names none. */
function versioned({ cluster }: Job, { machine: value, arch }: Partial<Settings>): string {
  const { type = arch === "aarch64" ? "virt" : "pc" } = machine.parse(value);
  const newest = QEMU_VERSION[cluster.pve].replace(/\.\d+$/, "");
  const revision = REVISIONS[newest] ? `+pve${REVISIONS[newest]}` : "";
  return FAMILIES[type] ? `${FAMILIES[type]}-${newest}${revision}` : type;
}

/** The `machine` value to store: Windows has its version pinned. */
export function pinnedMachine(job: Job, values: Partial<Settings>): string {
  const options = machine.parse(values.machine);
  const type = versioned(job, values);
  if (isWindows(values.ostype) && type !== options.type) {
    options.type = type;
    job.log(`pinning machine type to '${type}' for Windows guest OS`);
  }
  assertMachine(machine.print(options));
  return machine.print(options);
}

/** The type as a running VM reports it, always with a revision. */
export function runningMachine(job: Job, values: Readonly<Settings>): string {
  const type = versioned(job, values).replace(/\.pxe$/, "");
  return type.includes("+pve") ? type : `${type}+pve0`;
}

function versionIn(text: string): { major: number; minor: number; revision: number } {
  const [, major, minor, revision = 0] = /(\d+)\.(\d+)(?:\.\d+)*(?:\+pve(\d+))?/.exec(text) ?? [];
  return { major: Number(major), minor: Number(minor), revision: Number(revision) };
}

function isAtLeast(text: string, least: string): boolean {
  const [a, b] = [versionIn(text), versionIn(least)];
  return (a.major - b.major || a.minor - b.minor || a.revision - b.revision) >= 0;
}

export function hasMachineVersion(job: Job, values: Readonly<Settings>, least: string): boolean {
  return isAtLeast(runningMachine(job, values), least);
}

export function assertMachineSupported(job: Job, values: Readonly<Settings>): void {
  const installed = QEMU_VERSION[job.cluster.pve];
  const type = runningMachine(job, values);
  const { major, minor, revision } = versionIn(type);
  const highest = REVISIONS[`${major}.${minor}`] ?? 0;
  const tooOld = `is too old to run machine type '${type}', please upgrade node '${job.node.name}'`;
  if (!isAtLeast(installed, `${major}.${minor}`)) fail(`Installed QEMU version '${installed}' ${tooOld}`);
  if (revision > highest)
    fail(`Installed qemu-server (max feature level for ${major}.${minor} is pve${highest}) ${tooOld}`);
  const beyond = Object.keys(values).find((key) => /^scsi\d+$/.test(key) && Number(key.slice(4)) > 13);
  if (beyond && !isAtLeast(type, "4.1+pve2"))
    fail(`${beyond}: machine version 4.1~pve2 or higher is required to use more than 14 SCSI disks`);
  // Proxmox passes on a version that QEMU never had.
  if (major < 2 || minor > (major === 2 ? 12 : major === 3 ? 1 : 2)) fail("start failed: QEMU exited with code 1");
}
