// What the generated tests need beside the declarations: a block to put each field in, and two values for it.
import { fieldsOf, isSection, type Leaf } from "../../src/compat/bpg/blocks/declare.ts";
import type { Attributes } from "../../src/schema/attributes.ts";
import { ARCHIVE, KEY } from "../support/guests.ts";

type Json = ReturnType<typeof JSON.parse>;

export const VM = "proxmox_virtual_environment_vm";
export const CONTAINER = "proxmox_virtual_environment_container";

export interface Samples {
  /** What every guest has, but for its source. */
  readonly base: Json;
  readonly source: Json;
  /** By block: the key that it stands for, and what it needs in it. */
  readonly blocks: Record<string, [key: string, block?: Json]>;
  readonly values: Record<string, [Json, Json]>;
  /** By field or block: what else the guest needs. */
  readonly beside: Record<string, Json>;
  /** Fields that the dialect binds in code: their key and sub-option. */
  readonly bound: Record<string, [key: string, option?: string]>;
  /** What stays when it leaves the configuration. */
  readonly sticky: readonly string[];
  /** What cannot be set back by writing its key. */
  readonly noDrift: readonly string[];
}

const hook: [Json, Json] = ["local:snippets/hook.sh", "shared1:snippets/hook.sh"];
const snippet: [Json, Json] = ["local:snippets/user.yaml", "shared1:snippets/user.yaml"];
const storages: [Json, Json] = ["shared1", "local-lvm"];

function common(cards: string): Samples["values"] {
  return {
    description: ["one", "two\n\nlines"],
    tags: [["a", "b"], ["c"]],
    hook_script_file_id: hook,
    "cpu.limit": [0.5, 1],
    [`${cards}.bridge`]: ["vmbr1", "vmbr0"],
    [`${cards}.mac_address`]: ["02:00:00:00:00:01", "02:00:00:00:00:02"],
    [`${cards}.mtu`]: [1400, 1300],
    [`${cards}.rate_limit`]: [1.5, 20],
    "initialization.dns.domain": ["a.example", "b.example"],
    "initialization.dns.servers": [["192.0.2.53", "192.0.2.54"], ["192.0.2.55"]],
    "initialization.dns.server": ["192.0.2.53", "192.0.2.54"],
    "initialization.ip_config.ipv4.address": ["192.0.2.10/24", "dhcp"],
    "initialization.ip_config.ipv4.gateway": ["192.0.2.1", "192.0.2.2"],
    "initialization.ip_config.ipv6.address": ["2001:db8::10/64", "auto"],
    "initialization.ip_config.ipv6.gateway": ["2001:db8::1", "2001:db8::2"],
  };
}

const addressed = (version: string, address: string) => ({
  initialization: [{ ip_config: [{ [version]: [{ address }] }] }],
});
const gateways = {
  "initialization.ip_config.ipv4.gateway": addressed("ipv4", "192.0.2.10/24"),
  "initialization.ip_config.ipv6.gateway": addressed("ipv6", "2001:db8::10/64"),
};
const each = (names: string[], value: Json) => Object.fromEntries(names.map((name) => [name, value]));
const limits = { read: 1, write: 1, iops_read: 1, iops_write: 1 };

export const vmSamples: Samples = {
  base: { node_name: "pve", started: false },
  source: {},
  blocks: {
    agent: ["agent"],
    amd_sev: ["amd-sev"],
    audio_device: ["audio0"],
    cdrom: ["ide3", { file_id: "none" }],
    cpu: ["cpu"],
    disk: ["scsi1", { interface: "scsi1", datastore_id: "shared1", size: 1 }],
    efi_disk: ["efidisk0", { datastore_id: "shared1" }],
    hostpci: ["hostpci1", { device: "hostpci1", id: "0000:01:00.0" }],
    initialization: ["ide2", { datastore_id: "shared1" }],
    "initialization.ip_config": ["ipconfig0"],
    memory: ["memory"],
    network_device: ["net0"],
    numa: ["numa0", { device: "numa0", cpus: "0", memory: 512, hostnodes: "0" }],
    rng: ["rng0", { source: "/dev/urandom" }],
    serial_device: ["serial0"],
    smbios: ["smbios1"],
    startup: ["startup"],
    tpm_state: ["tpmstate0"],
    usb: ["usb0", { host: "spice" }],
    vga: ["vga"],
    virtiofs: ["virtiofs0", { mapping: "one" }],
    watchdog: ["watchdog", { enabled: true }],
  },
  values: {
    ...common("network_device"),
    ...each(
      ["family", "manufacturer", "product", "serial", "sku", "version"].map((name) => `smbios.${name}`),
      ["One, Inc.", "two"],
    ),
    ...each(
      ["user", "vendor", "network", "meta"].map((name) => `initialization.${name}_data_file_id`),
      snippet,
    ),
    ...each(
      ["disk", "efi_disk", "tpm_state", "initialization"].map((name) => `${name}.datastore_id`),
      storages,
    ),
    ...each(
      ["disk", "efi_disk", "initialization"].map((name) => `${name}.file_format`),
      ["qcow2", "raw"],
    ),
    ...each(
      ["hostpci.mapping", "usb.mapping", "virtiofs.mapping", "name", "disk.serial", "hostpci.mdev", "hostpci.rom_file"],
      ["one", "two"],
    ),
    boot_order: [["net0"], ["ide3", "net0"]],
    hotplug: ["disk,usb", "0"],
    keyboard_layout: ["de", "fr"],
    kvm_arguments: ["-no-hpet", "-smbios type=0"],
    machine: ["q35", "q35,viommu=virtio"],
    "cdrom.file_id": ["local:iso/tiny.iso", "none"],
    "cpu.type": ["host", "x86-64-v2-AES"],
    "cpu.flags": [["+aes", "-pcid"], ["+pdpe1gb"]],
    "cpu.affinity": ["0-1", "0,3"],
    "cpu.architecture": ["aarch64", "x86_64"],
    "efi_disk.type": ["4m", "2m"],
    "tpm_state.version": ["v1.2", "v2.0"],
    "hostpci.id": ["0000:01:00.0", "0000:02:00.0"],
    "initialization.user_account.username": ["ops", "deploy"],
    "initialization.user_account.keys": [[`${KEY} a`, `${KEY} b`], [`${KEY} c`]],
    "memory.dedicated": [1024, 2048],
    "memory.floating": [128, 256],
    "network_device.model": ["e1000", "vmxnet3"],
    "network_device.trunks": ["10;20", "30"],
    "numa.memory": [256, 128],
    "numa.cpus": ["0-1", "0;2"],
    "numa.hostnodes": ["1", "0-1"],
    "numa.policy": ["bind", "interleave"],
    "operating_system.type": ["l26", "l24"],
    "serial_device.device": ["/dev/ttyS0", "/dev/ttyS1"],
    "smbios.uuid": ["11111111-1111-4111-8111-111111111111", "22222222-2222-4222-8222-222222222222"],
    "usb.host": ["1234:5678", "spice"],
    "vga.type": ["qxl", "virtio"],
    "vga.clipboard": ["vnc", ""],
    "watchdog.model": ["ib700", "i6300esb"],
    "watchdog.action": ["reset", "pause"],
  },
  beside: {
    ...gateways,
    boot_order: { network_device: [{}], cdrom: [{ file_id: "none" }] },
    "cpu.hotplugged": { cpu: [{ cores: 4 }] },
    "disk.speed": { disk: [{ speed: [limits] }] },
    "efi_disk.pre_enrolled_keys": { efi_disk: [{ type: "4m" }] },
    "hostpci.mapping": { hostpci: [{ id: null }] },
    "usb.mapping": { usb: [{ host: null }] },
  },
  bound: {
    "initialization.datastore_id": ["ide2", "storage"],
    "initialization.file_format": ["ide2", "format"],
  },
  sticky: [
    "boot_order",
    "disk.size",
    "smbios.uuid",
    "network_device.mac_address",
    ...["disk", "efi_disk", "initialization"].map((name) => `${name}.file_format`),
  ],
  noDrift: [
    "disk.size",
    "efi_disk.type",
    "efi_disk.pre_enrolled_keys",
    "tpm_state.version",
    ...["disk", "efi_disk", "tpm_state", "initialization"].flatMap((name) => [
      `${name}.datastore_id`,
      `${name}.file_format`,
    ]),
  ],
};

export const containerSamples: Samples = {
  base: { node_name: "pve", started: false, disk: [{ datastore_id: "local-lvm" }] },
  source: { operating_system: [{ template_file_id: ARCHIVE }] },
  blocks: {
    device_passthrough: ["dev0", { path: "/dev/net/tun" }],
    disk: ["rootfs"],
    features: ["features"],
    "initialization.ip_config": ["net0"],
    mount_point: ["mp0", { volume: "local-lvm", size: "1G", path: "/data" }],
    network_interface: ["net0", { name: "eth0" }],
    operating_system: ["", { template_file_id: ARCHIVE }],
    startup: ["startup"],
  },
  values: {
    ...common("network_interface"),
    ...each(["disk.mount_options", "mount_point.mount_options"], [["noatime", "nosuid"], ["nodev"]]),
    environment_variables: [{ A: "1", B: "x=y" }, { C: "2" }],
    "device_passthrough.path": ["/dev/fuse", "/dev/net/tun"],
    "device_passthrough.mode": ["0600", "0666"],
    "disk.datastore_id": storages,
    "disk.size": [5, 6],
    "features.mount": [["nfs", "cifs"], ["nfs"]],
    "initialization.hostname": ["one", "two"],
    "initialization.entrypoint": ["/bin/app", "/bin/app --serve"],
    "memory.dedicated": [1024, 2048],
    "mount_point.path": ["/one", "/two"],
    "mount_point.size": ["2G", "3G"],
    "mount_point.volume": storages,
    "network_interface.name": ["eth1", "lan"],
    "operating_system.type": ["alpine", "unmanaged"],
  },
  beside: { ...gateways, "initialization.ip_config": { network_interface: [{ name: "eth0" }] } },
  bound: { "mount_point.size": ["mp0", "size"], "mount_point.volume": ["mp0", "storage"] },
  sticky: ["disk.size", "disk.datastore_id", "mount_point.size", "network_interface.mac_address"],
  noDrift: ["disk.size", "disk.datastore_id", "mount_point.size", "mount_point.volume"],
};

export interface Field {
  readonly name: string;
  readonly path: string[];
  readonly attribute: Leaf;
  /** Undefined for one that is no key of the guest's configuration. */
  readonly key?: string;
  readonly since?: string;
}

export function leavesOf(
  attributes: Attributes,
  samples: Samples,
  above: string[] = [],
  slot?: string,
  since?: string,
): Field[] {
  return Object.entries(attributes).flatMap(([own, declared]): Field[] => {
    const path = [...above, own];
    const name = path.join(".");
    if (isSection(declared))
      return leavesOf(fieldsOf(declared), samples, path, samples.blocks[name]?.[0] ?? slot, declared.since);
    const [key, option] = samples.bound[name] ?? [declared.api || (declared.option && slot), declared.option];
    const special =
      declared.output || ["template", "unprivileged", "pool_id", "initialization.interface"].includes(name);
    return [
      {
        name,
        path,
        attribute: { ...declared, option },
        key: special ? undefined : key,
        since: declared.since ?? since,
      },
    ];
  });
}

export function valuesOf({ name, attribute }: Field, samples: Samples): Json[] {
  const { type, oneOf, min = 0, default: usual = attribute.serverDefault } = attribute;
  if (samples.values[name]) return samples.values[name];
  if (type.kind === "boolean") return [!usual, !!usual];
  if (oneOf) return [...oneOf.filter((each) => each !== usual && each !== ""), usual].slice(0, 2);
  if (type.kind === "number") return [3, 4].map((step) => min + step - (min === 1 ? 1 : 0));
  throw new Error(`${name} needs two sample values in samples.ts`);
}

function merge(a: Json, b: Json): Json {
  if (Array.isArray(a) && typeof b?.[0] === "object") return [merge(a[0], b[0])];
  if (!a || !b || typeof b !== "object" || Array.isArray(b)) return b === undefined ? a : b;
  return Object.fromEntries(Object.keys({ ...a, ...b }).map((name) => [name, merge(a[name], b[name])]));
}

/** A configuration in which the field has the value. */
export function configWith({ path }: Field, value: Json, samples: Samples, source: Json = samples.source): Json {
  const nest = (steps: string[], inner: Json) => steps.reduceRight((within, step) => ({ [step]: [within] }), inner);
  const prefixes = path.map((_, index) => path.slice(0, index + 1));
  const blocks = prefixes.slice(0, -1).map((steps) => nest(steps, samples.blocks[steps.join(".")]?.[1] ?? {}));
  const beside = prefixes.map((steps) => samples.beside[steps.join(".")] ?? {});
  const own = nest(path.slice(0, -1), { [path.at(-1) ?? ""]: null });
  const config = structuredClone([samples.base, source, ...blocks, ...beside, own].reduce(merge));
  path.slice(0, -1).reduce((block, step) => block[step][0], config)[path.at(-1) ?? ""] = value;
  return config;
}

export const SAMPLE_CLUSTER = {
  extends: "lab",
  storages: [
    {
      id: "shared1",
      type: "dir",
      content: "images,rootdir,snippets",
      shared: true,
      files: [
        { name: "snippets/hook.sh", text: "#!/bin/sh\n" },
        { name: "snippets/user.yaml", text: "#cloud-config\n" },
      ],
    },
  ],
} as const;
