/** Who may change which key of a VM. */

import { badParams, fail } from "../../core/errors.ts";
import { needs } from "../../core/route.ts";
import type { Settings } from "../../guests/config.ts";
import { checkBridgeAccess } from "../../guests/rules.ts";
import { storageOf } from "../../model/storage.ts";
import type { Job } from "../../model/tasks.ts";
import { checkVolumeAccess, locate, splitVolid } from "../../model/volumes.ts";
import { cpu, customName } from "./cpu.ts";
import { type Drive, drivesIn, isCloudInit, isDrive, isUnused, parseDrive, wantedDisk } from "./drives.ts";
import { checkImport } from "./import.ts";
import { card, cardKeys, cloudInitKeys, hostpci, rng, usb, virtiofs } from "./keys.ts";

export const VM = "/nodes/{node}/qemu/{vmid}";
export const onVm = (...privileges: string[]) => needs("/vms/{vmid}", ...privileges);

export interface Subject {
  readonly vmid: number;
  /** The pool that a new VM will join. */
  readonly pool?: string;
}

const PRIVILEGES: readonly (readonly [RegExp, ...string[]])[] = [
  [/^(cores|cpu|runningcpu|cpulimit|cpuunits|numa\d*|smp|sockets|vcpus)$/, "VM.Config.CPU"],
  [/^(memory|balloon|shares|allow-ksm)$/, "VM.Config.Memory"],
  [/^(acpi|hotplug|kvm|(running)?machine|scsihw|smbios1|tablet|vga|watchdog|audio0|rng0)$/, "VM.Config.HWType"],
  [/^(agent|autostart|bios|description|keyboard|localtime|migrate_\w+|name|onboot|ostype)$/, "VM.Config.Options"],
  [/^(protection|reboot|startdate|startup|tdf|template)$/, "VM.Config.Options"],
  [/^freeze$/, "VM.PowerMgmt"],
  [/^(boot|bootdisk|vmstatestorage)$/, "VM.Config.Disk"],
  [/^(net\d+|running-nets-host-mtu)$/, "VM.Config.Network"],
  [/^vmstate$/, "VM.Config.Disk", "VM.PowerMgmt"],
];

/** The checks that go by a key's name alone. */
export function checkKeys({ caller }: Job, { vmid, pool }: Subject, keys: readonly string[]): void {
  if (caller.isRoot) return;
  for (const key of keys) {
    if (isDrive(key) || /^(tags|(unused|serial|usb|hostpci|virtiofs)\d+)$/.test(key)) continue;
    if (Object.hasOwn(cloudInitKeys, key)) {
      const either = ["VM.Config.Cloudinit", "VM.Config.Network"];
      if (!pool || !caller.canAny(`/pool/${pool}`, ...either)) caller.requireAny(`/vms/${vmid}`, ...either);
      continue;
    }
    const [, ...privileges] =
      PRIVILEGES.find(([pattern]) => pattern.test(key)) ?? fail(`only root can set '${key}' config`);
    caller.requireOnGuest(vmid, pool, ...privileges);
    if (key === "startup") caller.require("/", "Sys.Modify");
  }
}

/** A device of the host is root's, unless a mapping stands for it. */
export function checkHostDevice({ caller }: Job, key: string, value: string): void {
  if (caller.isRoot) return;
  const kind = /^usb\d/.test(key) ? "usb" : /^hostpci\d/.test(key) ? "pci" : undefined;
  if (kind) {
    const { host, mapping } = (kind === "usb" ? usb : hostpci).parse(value);
    if (host && !/^spice$/i.test(host))
      fail(`only root can set '${key}' config for ${kind === "usb" ? "real" : "non-mapped"} devices`);
    if (!host)
      caller.require(`/mapping/${kind}/${mapping ?? fail("either 'host' or 'mapping' must be set.")}`, "Mapping.Use");
  }
  if (key === "rng0" && rng.parse(value).source === "/dev/hwrng") caller.require("/mapping/hwrng", "Mapping.Use");
  if (/^virtiofs\d/.test(key)) caller.require(`/mapping/dir/${virtiofs.parse(value).dirid}`, "Mapping.Use");
}

/** The checks that go by a device's value. `verb` is Proxmox's word for what is being done to it. */
export function checkDevice(job: Job, { vmid, pool }: Subject, key: string, value: string, verb: string): void {
  const { caller } = job;
  if (caller.isRoot || !/^(serial|usb|hostpci|rng|virtiofs)\d/.test(key)) return;
  const isPci = key.startsWith("hostpci");
  if (key.startsWith("serial") && value !== "socket") fail(`only root can ${verb} '${key}' config for real devices`);
  if (isPci) checkHostDevice(job, key, value);
  caller.requireOnGuest(vmid, pool, key.startsWith("virtiofs") ? "VM.Config.Disk" : "VM.Config.HWType");
  checkHostDevice(job, key, value);
  if (isPci && hostpci.parse(value).romfile) badParams({ [key]: "only root@pam can set 'romfile' option" });
}

export function checkDrive({ caller }: Job, vmid: number, drive: Drive): void {
  if (isCloudInit(drive)) caller.require(`/vms/${vmid}`, "VM.Config.Cloudinit", "VM.Config.CDROM");
  else caller.require(`/vms/${vmid}`, drive.media === "cdrom" ? "VM.Config.CDROM" : "VM.Config.Disk");
}

export function checkBridges(job: Job, settings: Readonly<Settings>): void {
  for (const key of cardKeys(settings)) checkBridgeAccess(job, card.parse(settings[key]));
}

export function checkCpuModel({ caller }: Job, wanted: string | undefined, current?: string): void {
  const { cputype } = cpu.parse(wanted);
  const name = customName(cputype);
  if (name === undefined || cputype === cpu.parse(current).cputype) return;
  if (caller.access.pve === 8) caller.require("/nodes", "Sys.Audit");
  else caller.require(`/mapping/cpu/${name}`, "Mapping.Use");
}

export function assertHoldsImages({ cluster }: Job, id: string): void {
  if (!storageOf(cluster, id).content.includes("images"))
    badParams({ storage: `storage '${id}' does not support vm images` });
}

export function checkStorageAccess(job: Job, vmid: number, settings: Readonly<Settings>, working?: string): void {
  const { caller } = job;
  for (const [key, drive] of drivesIn(settings)) {
    const { file, media, "import-from": source } = drive;
    const wanted = media === "cdrom" ? undefined : wantedDisk(drive);
    if (media === "cdrom" && file === "cdrom") caller.require("/", "Sys.Console");
    else if (wanted) {
      caller.require(`/storage/${wanted.storage}`, "Datastore.AllocateSpace");
      assertHoldsImages(job, wanted.storage);
    } else if (file !== "none" && !file.endsWith(":cloudinit")) {
      checkVolumeAccess(job, vmid, file);
      if (splitVolid(file) && !/^(images|iso)$/.test(locate(job, file).content))
        badParams({ [key]: "content type needs to be 'images' or 'iso'" });
    }
    if (source) checkImport(job, vmid, key, source, working);
  }
  for (const key of Object.keys(settings).filter(isUnused))
    checkVolumeAccess(job, vmid, parseDrive(key, settings[key]).file, "images");
  if (settings.vmstatestorage) caller.require(`/storage/${settings.vmstatestorage}`, "Datastore.AllocateSpace");
}
