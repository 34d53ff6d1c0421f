import { decimal, flag, integer, object, text, textList } from "../../../guest/declare.ts";
import type { WishDraft } from "../../../guest/fields.ts";
import { type Guest, optionsOf } from "../../../guest/guest.ts";
import { amend, type Intent, type SourceSpec } from "../../../guest/intent.ts";
import type { PrivateData } from "../../../guest/private-data.ts";
import { hasOptions, isDriveField, type OptionsWish } from "../../../guest/wishes.ts";
import { matching } from "../../../objects/matching.ts";
import { slotNames } from "../../../pve/formats/keys.ts";
import { macFault, volumeFault } from "../../../resources/guests/checks.ts";
import { macCodec, urlEncodedCodec } from "../../../resources/guests/codecs.ts";
import type { IntentContext } from "../../../resources/guests/dialect.ts";
import { word } from "../../../resources/guests/native/declare.ts";
import { type Attribute, type Attributes, type Codec, field, types } from "../../../schema/attributes.ts";
import { splitList } from "../../../schema/codecs.ts";
import { plannedFrom } from "../../../schema/planned.ts";
import {
  entriesAt,
  entriesIfKnown,
  flagIfKnown,
  isKnown,
  isValues,
  type KnownValues,
  mapValues,
  numberIfKnown,
  textIfKnown,
  textsIfKnown,
  UNKNOWN,
  type Unknown,
  type Value,
  type Values,
  valueAt,
} from "../../../schema/values.ts";
import { gibibytesCodec, offIsNone } from "../codecs.ts";
import { creationInput } from "../plan.ts";
import { invalid } from "../validate.ts";
import { isOnBus, slotFault } from "../vm/drives.ts";
import { bySlot, cdroms, conduct, settings, tags } from "./attributes.ts";
import { experimentalDialect } from "./dialect.ts";

const trunksCodec: Codec<readonly number[]> = {
  encode: (vlans) => vlans.toSorted((a, b) => a - b).join(";"),
  decode: (held) =>
    splitList(held).flatMap((range) => {
      const [first = 0, last = first] = range.split("-").map(Number);
      return Array.from({ length: last - first + 1 }, (_, index) => first + index);
    }),
  normalize: (held) => trunksCodec.encode(trunksCodec.decode(held)),
};

function slots(description: string, fault: (slot: string) => string | undefined): Attribute {
  return textList(description, { check: (all) => all.map(fault).find(Boolean) });
}

const attributes: Attributes = {
  ...settings,
  ...conduct(false),
  tags: tags(),
  started: flag("Whether it runs.", { default: true }),
  clone: object(
    "The VM that it is cloned from. All but the source matters only at creation.",
    {
      source_vm_id: integer("The source's VMID. Changing it replaces the VM.", { required: true }),
      source_node_name: text("The source's node. Drover finds the source by itself."),
      full: flag("Copies the disks. A linked clone shares them with its template.", { default: true }),
      target_datastore: text("The storage for the disks of a full clone."),
      target_format: text("Their format.", { oneOf: ["raw", "qcow2", "vmdk"] }),
      snapshot_name: text("The snapshot to clone. Changing it replaces the VM."),
      pool_id: text("The pool that the clone is put in."),
      bandwidth_limit: integer("The limit on copying, in KiB/s.", { min: 0 }),
      retries: integer("Does nothing: Drover tries again until the time is up.", { default: 3 }),
    },
    { required: true },
  ),
  memory: object("Its memory.", {
    size: integer("How much it has, in MiB.", { api: "memory", option: "current", serverDefault: 512, min: 16 }),
    balloon: integer("The least that ballooning leaves it, in MiB; 0 turns ballooning off.", {
      api: "balloon",
      min: 0,
    }),
    shares: integer("Its weight when memory is handed out.", {
      api: "shares",
      serverDefault: 1000,
      min: 0,
      max: 50_000,
    }),
    hugepages: text("The size of huge pages in MiB, or `any`. Only root@pam may set it.", {
      api: "hugepages",
      oneOf: ["2", "1024", "any"],
    }),
    keep_hugepages: flag("Keeps the huge pages when it stops.", { api: "keephugepages", ...offIsNone }),
  }),
  cdrom: cdroms({}),
  network: bySlot(
    "Its network cards, by slot.",
    { slots: slotNames("qemu", "net"), initial: () => ({ model: "virtio" }) },
    {
      bridge: word("The bridge or VNet that it is plugged into.", { option: "bridge" }),
      model: word("The hardware that it imitates.", { option: "model" }),
      mac_address: text("Its hardware address.", { option: "macaddr", codec: macCodec, check: macFault }),
      firewall: flag("Puts it behind the guest's firewall.", { option: "firewall", serverDefault: false }),
      link_down: flag("Takes its link down.", { option: "link_down", serverDefault: false }),
      mtu: integer("Its MTU.", { option: "mtu", min: 1, max: 65_520 }),
      queues: integer("Its number of packet queues.", { option: "queues", min: 0, max: 64 }),
      rate_limit: decimal("Its speed limit in MB/s.", { option: "rate", min: 0 }),
      tag: integer("Its VLAN tag.", { option: "tag", min: 1, max: 4094 }),
      trunks: field(types.set(types.integer), "The VLANs that pass through it.", {
        option: "trunks",
        codec: trunksCodec,
        min: 1,
        max: 4094,
      }),
    },
  ),
  disk: bySlot(
    "Its disks, by slot.",
    { slots: slotNames("qemu", "scsi", "virtio", "sata", "ide"), media: "disk" },
    {
      datastore_id: word("The storage that it is on. Changing it moves it.", { option: "storage" }),
      size_gb: integer("Its size in GiB. It can grow but not shrink.", {
        option: "size",
        codec: gibibytesCodec,
        min: 1,
      }),
      format: text("Its format, on a storage of files.", { option: "format", oneOf: ["raw", "qcow2", "vmdk"] }),
      file: word("An existing volume to attach.", {
        option: "volume",
        check: volumeFault("local-lvm:vm-100-disk-1", ["none", "cdrom"]),
      }),
      import_from: word("The image that a new disk is filled from.", {
        option: "image",
        check: volumeFault("local:import/debian.qcow2"),
      }),
      media: text("`cdrom` makes it a CD-ROM drive with `file` in it.", { oneOf: ["disk", "cdrom"] }),
      aio: text("How QEMU does its I/O.", {
        option: "aio",
        serverDefault: "io_uring",
        oneOf: ["native", "threads", "io_uring"],
      }),
      backup: flag("Includes it in backups.", { option: "backup", serverDefault: true }),
      cache: text("Its cache mode.", {
        option: "cache",
        serverDefault: "none",
        oneOf: ["directsync", "writethrough", "writeback", "unsafe", "none"],
      }),
      discard: text("`on` passes the guest's trim requests to the storage.", {
        option: "discard",
        serverDefault: "ignore",
        oneOf: ["on", "ignore"],
      }),
      iothread: flag("Gives it an I/O thread of its own, on scsi and virtio.", {
        option: "iothread",
        serverDefault: false,
      }),
      replicate: flag("Includes it in replication jobs.", { option: "replicate", serverDefault: true }),
      serial: text("The serial number that the guest sees.", { option: "serial", codec: urlEncodedCodec }),
      ssd: flag("Shows it to the guest as an SSD, on ide, sata and scsi.", { option: "ssd", serverDefault: false }),
    },
  ),
  delete: object("Devices that it must not have. Disks are detached and kept.", {
    network: slots("Cards' slots.", matching(/^net(?:[12]?\d|3[01])$/, "a slot from net0 to net31")),
    disk: slots("Disks' slots.", slotFault),
  }),
};

function sourceOf(values: Values): SourceSpec | Unknown {
  if (!isKnown(values.clone)) return UNKNOWN;
  const [storage, format, snapshot] = ["target_datastore", "target_format", "snapshot_name"].map((name) =>
    textIfKnown(values, "clone", name),
  );
  const [vmId, bandwidth] = ["source_vm_id", "bandwidth_limit"].map((name) => numberIfKnown(values, "clone", name));
  return {
    type: "clone",
    vmId,
    linked: flagIfKnown(values, "clone", "full") === false,
    storage,
    format,
    snapshot,
    bandwidth,
    path: ["clone"],
  };
}

/** A sub-option that leaves the configuration stays as it is. */
function letGo(wish: OptionsWish, key: string, { owned, seen }: PrivateData): OptionsWish {
  const held = Object.entries(seen ? optionsOf(seen, key) : {}).filter(
    ([name]) => owned?.[key]?.includes(name) && !isDriveField(key, name),
  );
  return {
    ...wish,
    options: {
      ...Object.fromEntries(held.map(([name, value]) => [name, { value, tentative: true }])),
      ...wish.options,
    },
  };
}

function refine(intent: Intent, values: Values, { prior, data }: IntentContext): Intent {
  const keys: WishDraft = mapValues(intent.desired.keys, (wish, key) =>
    hasOptions(wish) ? letGo(wish, key, data) : wish,
  );
  for (const [slot, disk] of entriesIfKnown(values, "disk")) {
    const wish = keys[slot];
    if (!hasOptions(wish)) continue;
    const options = Object.entries(wish.options).filter(([name]) => isOnBus({ interface: slot }, name));
    const file = wish.drive?.volume;
    keys[slot] =
      textIfKnown(disk, "media") === "cdrom"
        ? { ...wish, media: "cdrom", drive: undefined, options: file ? { file } : {} }
        : { ...wish, options: Object.fromEntries(options) };
  }
  for (const list of ["network", "disk"]) {
    for (const slot of textsIfKnown(values, "delete", list) ?? []) keys[slot] = { value: null, path: ["delete", list] };
  }
  const pool = prior ? undefined : textIfKnown(values, "clone", "pool_id");
  return amend(intent, {
    creation: { source: sourceOf(values), start: values.started === true },
    desired: {
      keys,
      parts: pool ? { pool: { value: pool, path: ["clone", "pool_id"] } } : {},
      released: Object.keys(data.owned ?? {}).filter((key) => !(key in keys)),
      power: plannedFrom([values.started], () => (values.started ? "running" : "stopped")),
    },
  });
}

/** The options of a disk that its bus does not have. */
function offBus(slot: string): string[] {
  return ["iothread", "ssd"].filter((name) => !isOnBus({ interface: slot }, name));
}

/** Adds what the declarations do not read: CD-ROM drives among the disks, and options that are never sent. */
function disksOf(values: Values, guest: Guest, prior: KnownValues): Value {
  if (!isValues(values.disk)) return null;
  const disks = { ...values.disk };
  for (const [slot, before] of entriesAt(prior, "disk")) {
    const now = disks[slot];
    if (!isValues(before) || !(slot in guest.config)) continue;
    if (before.media === "cdrom")
      disks[slot] = { ...before, file: before.file ? (optionsOf(guest, slot).file ?? null) : null };
    else if (isValues(now))
      disks[slot] = { ...now, ...Object.fromEntries(offBus(slot).map((name) => [name, before[name] ?? null])) };
  }
  return disks;
}

export const clonedVm = experimentalDialect({
  description:
    "The experimental clone of bpg/proxmox. It manages only what it names: what leaves the configuration stays on the VM, and `delete` removes devices.",
  attributes,
  refine,
  owns: false,
  validate: (config, report) => {
    for (const [slot, disk] of entriesIfKnown(config, "disk")) {
      for (const name of offBus(slot).filter((each) => flagIfKnown(disk, each)))
        report.warn(`Setting disk.${slot}.${name} has no effect`, `A disk on ${slot} does not have that option.`, [
          "disk",
          slot,
          name,
        ]);
    }
    for (const list of ["network", "disk"]) {
      const both = textsIfKnown(config, "delete", list)?.find((slot) => isValues(valueAt(config, list, slot)));
      if (both) invalid(report, ["delete", list], `${list} declares ${both} too. Remove one of the two.`);
    }
  },
  creationInputs: ({ prior, planned }) =>
    ["source_vm_id", "snapshot_name", "full", "target_datastore", "target_format", "pool_id"].map((name, index) => {
      const path = ["clone", name];
      return creationInput(path, valueAt(prior, ...path), valueAt(planned, ...path), index < 2 ? "replace" : "refuse");
    }),
  finish: (values, guest, prior) => {
    // A device that has come back leaves the list, so that the plan puts it there again.
    const gone = (list: string) =>
      textsIfKnown(values, "delete", list)?.filter((slot) => !(slot in guest.config)) ?? null;
    return {
      ...values,
      started: guest.running,
      cdrom: prior.cdrom
        ? Object.fromEntries(entriesIfKnown(values, "cdrom").filter(([slot]) => !valueAt(prior, "disk", slot)))
        : (values.cdrom ?? null),
      delete: values.delete ? { network: gone("network"), disk: gone("disk") } : null,
      disk: disksOf(values, guest, prior),
    };
  },
});
