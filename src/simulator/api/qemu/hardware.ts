/** Rules about the machine as a whole: those that a write checks, and those that only a start does. */

import { fail, failAt } from "../../core/errors.ts";
import { truthy } from "../../core/text.ts";
import type { Settings } from "../../guests/config.ts";
import { assertMappingUsable, isHostDevice, type MappingKind } from "../../model/hardware.ts";
import type { Job } from "../../model/tasks.ts";
import { assertCpuRunnable } from "./cpu.ts";
import {
  card,
  cardKeys,
  hasVirtiofs,
  hostpci,
  hotplugFeatures,
  maxCpus,
  memoryMiB,
  numaNode,
  usb,
  vga,
  virtiofs,
} from "./keys.ts";
import { assertMachineSupported } from "./machine.ts";

/** The MiB that a VM with memory hot-plug has without modules. */
export const STATIC_MEMORY = 1024;

/** `smp` is an old name of `sockets`, and is never stored. */
export function foldSmp(values: Settings): void {
  if (values.smp && !values.sockets) {
    values.sockets = values.smp;
    delete values.cores;
  }
  delete values.smp;
}

export function assertClipboard(value: string | undefined): void {
  const { type, clipboard } = vga.parse(value);
  if (clipboard && type && !/^(std|cirrus|vmware|virtio|qxl)/.test(type))
    fail(`vga type ${type} is not compatible with VNC clipboard`);
}

/** The least memory, at or above `wanted` MiB, that whole modules make up, and the size of the last module. */
export function inModules(wanted: number): { total: number; module: number; count: number } {
  let [total, module, count] = [STATIC_MEMORY, 512, 0];
  for (; total < wanted; count++) {
    module = 512 * 2 ** Math.floor(count / 32);
    total += module;
  }
  return { total, module, count };
}

function assertMemory(values: Readonly<Settings>): void {
  const size = memoryMiB(values.memory);
  const nodes = Object.entries(values).filter(([key]) => /^numa\d+$/.test(key));
  const numa = truthy(values.numa);
  if (hotplugFeatures(values.hotplug).includes("memory")) {
    if (!numa) fail("NUMA needs to be enabled for memory hotplug");
    if (nodes.length > 0) fail("cannot enable memory hotplugging with custom NUMA topology");
    if (size < STATIC_MEMORY) fail(`minimum memory must be ${STATIC_MEMORY}MB`);
    if (hasVirtiofs(values)) fail("Memory hotplug does not work in combination with virtio-fs.");
    const { total, module } = inModules(size);
    if (total > size) fail(`memory size (${size}) must be aligned to ${module} for hotplugging`);
  }
  if (values.hugepages && !numa) failAt("numa needs to be enabled to use hugepages", "QemuServer/Memory", 388);
  let sum = 0;
  for (const [key, value] of numa ? nodes : []) {
    const { memory, hostnodes, policy } = numaNode.parse(value);
    sum += Number(memory) || fail(`missing NUMA node${key.slice(4)} memory value`);
    if (hostnodes && !policy) fail(`you need to define a policy for hostnode ${hostnodes}`);
  }
  if (sum > 0 && sum !== size) fail("total memory for NUMA nodes must be equal to vm static memory");
}

export function assertMtu({ node, cluster }: Job, key: string, value: string | undefined): void {
  const { model, bridge, mtu = "1" } = card.parse(value);
  if (model !== "virtio" || !bridge || mtu === "1") return;
  const limit = node.bridgeMtus?.get(bridge) ?? 1500;
  const advice =
    " - adjust the MTU for the network device in the VM configuration, while ensuring that the bridge is configured as desired.";
  if (Number(mtu) < 576) fail(`netdev ${key}: MTU '${mtu}' is smaller than the IP minimum MTU '576'`);
  if (Number(mtu) > limit)
    fail(`netdev ${key}: MTU '${mtu}' is bigger than the bridge MTU '${limit}'${cluster.pve === 9 ? advice : ""}`);
}

/** The kind of mapping that a device's key can name. */
export function mappingKind(key: string): MappingKind {
  if (key.startsWith("virtiofs")) return "dir";
  return key.startsWith("usb") ? "usb" : "pci";
}

/** What Proxmox finds as it puts QEMU's command line together. */
export function assertStartable(job: Job, values: Readonly<Settings>): void {
  assertMachineSupported(job, values);
  assertCpuRunnable(values);
  if (values.bios === "ovmf" && !values.efidisk0) job.warn("no efidisk configured! Using temporary efivars disk.");
  for (const [key, value] of Object.entries(values)) {
    const device = /^usb\d/.test(key) ? usb.parse(value) : /^hostpci\d/.test(key) ? hostpci.parse(value) : undefined;
    if (device?.host && device.mapping) fail("Cannot set both 'host' and 'mapping'");
    const mapping = /^virtiofs\d/.test(key) ? virtiofs.parse(value).dirid : device?.mapping;
    const port = /^(serial|parallel)\d/.exec(key)?.[1];
    if (port && value !== "socket" && !isHostDevice(value)) fail(`no such ${port} device`);
    if (mapping) assertMappingUsable(job.cluster, mappingKind(key), mapping, job.node.name);
    if (truthy(device?.pcie) && !values.machine?.includes("q35"))
      failAt("q35 machine model is not enabled", "QemuServer/PCI", 510);
  }
  const { cpus } = job.node;
  if (maxCpus(values) > cpus) fail(`MAX ${cpus} vcpus allowed per VM on this node`);
  assertMemory(values);
  for (const key of cardKeys(values)) assertMtu(job, key, values[key]);
  if (Number(values.vcpus) > maxCpus(values)) fail("start failed: QEMU exited with code 1");
  for (const [key, value] of Object.entries(values)) {
    if (/^scsi\d/.test(key) && value.includes("iothread=1") && values.scsihw !== "virtio-scsi-single")
      job.warn("iothread is only valid with virtio disk or virtio-scsi-single controller, ignoring");
  }
}
