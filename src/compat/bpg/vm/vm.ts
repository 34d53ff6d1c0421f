import { flag, integer, textList } from "../../../guest/declare.ts";
import type { WishDraft } from "../../../guest/fields.ts";
import { cardsOf, reportsAddresses } from "../../../guest/guest.ts";
import { amend, type Intent, type Wait } from "../../../guest/intent.ts";
import type { PrivateData } from "../../../guest/private-data.ts";
import type { Observation } from "../../../guest/tracking.ts";
import { hasOptions, type Setting, type Wishes, wishedText } from "../../../guest/wishes.ts";
import { touches } from "../../../resources/guests/changes.ts";
import type { CreationInput, Forecast } from "../../../resources/guests/dialect.ts";
import { type Attributes, field, types } from "../../../schema/attributes.ts";
import type { Reporter } from "../../../schema/diagnostics.ts";
import { parseDuration } from "../../../schema/duration.ts";
import { plannedFrom } from "../../../schema/planned.ts";
import {
  isUnknown,
  type KnownValues,
  numberIfKnown,
  textIfKnown,
  UNKNOWN,
  type Values,
  valueAt,
} from "../../../schema/values.ts";
import { mayChangeBootOrder } from "../../boot-order.ts";
import { blockOf, isUnset, itemsOf } from "../blocks/declare.ts";
import { clone, common, onBoot, pool, protection, seconds } from "../common.ts";
import { bpgDialect, deadline, type Translated } from "../dialect.ts";
import { creationInput, forget, isOpen } from "../plan.ts";
import { invalid } from "../validate.ts";
import { devices } from "./devices.ts";
import { drives, isOnBus } from "./drives.ts";
import { cloudInitOf, DRIVE, describeDrive, initialization, withMask, withPlannedPassword } from "./initialization.ts";
import { system } from "./system.ts";
import { inherit, warnOfKept } from "./takeover.ts";

const perInterface = types.list(types.list(types.string));

const attributes: Attributes = {
  ...common,
  clone: clone({ retries: integer("Does nothing: Drover tries again until the time is up.", { default: 1 }) }),
  pool_id: pool("shown"),
  on_boot: onBoot(),
  protection,
  ...system,
  ...drives,
  ...devices,
  initialization,

  reboot: flag("Restarts it once after its first start.", { default: false, api: false }),
  reboot_after_update: flag("Restarts it when a change needs that. Otherwise the change stays pending.", {
    default: true,
    api: false,
  }),
  stop_on_destroy: flag("Stops it at once when it is destroyed, with no shutdown.", { default: false, api: false }),
  purge_on_destroy: flag("Takes it out of backup jobs, replication and HA when it is destroyed.", {
    default: true,
    api: false,
  }),
  delete_unreferenced_disks_on_destroy: flag("Deletes every volume that carries its VMID when it is destroyed.", {
    default: true,
    api: false,
  }),
  timeout_create: seconds("Seconds allowed for creating it.", 1800),
  timeout_clone: seconds("Seconds allowed for creating it as a clone.", 1800),
  timeout_migrate: seconds("Seconds allowed for an update that migrates it, beside its shutdown and start.", 1800),
  timeout_reboot: seconds("Seconds allowed for any other update, beside its shutdown and start.", 1800),
  timeout_shutdown_vm: seconds(
    "Seconds that it may take to shut down. Its power is cut after that only if this is set, or to destroy it.",
    1800,
  ),
  timeout_start_vm: seconds("Seconds that an update allows for starting it.", 1800),
  timeout_stop_vm: seconds("Seconds allowed for stopping and destroying it, beside its shutdown.", 300),
  timeout_move_disk: seconds(
    "Does nothing.",
    1800,
    "It does nothing. An update has one deadline, from the other time-outs.",
  ),

  ipv4_addresses: field(
    perInterface,
    "The IPv4 addresses of each interface that the agent reports, loopback included.",
    { output: true },
  ),
  ipv6_addresses: field(perInterface, "The same, for IPv6.", { output: true }),
  network_interface_names: textList("The names of those interfaces.", { output: true }),
  mac_addresses: textList("Their MAC addresses; or the cards', when the agent reports none.", { computed: true }),
};

const WAIT = ["agent", 0, "wait_for_ip", 0] as const;
const wantsAddresses = (values: Values): boolean => valueAt(values, ...WAIT, "disabled") !== true;

function waitOf(values: Values, keys: Wishes): Wait | undefined {
  const milliseconds = parseDuration(textIfKnown(values, "agent", 0, "timeout") ?? "15m");
  if (!wantsAddresses(values) || !milliseconds) return undefined;
  const named = (["ipv4", "ipv6"] as const).filter((family) => valueAt(values, ...WAIT, family) === true);
  // With both families set up, the first address to arrive is often not the one that dependants need.
  const addressed = Object.entries(keys).some(([key, wish]) => key.startsWith("ipconfig") && wishedText(wish, "ip"));
  return {
    families: named.length > 0 ? named : addressed ? "expected" : ["any"],
    milliseconds,
    required: false,
    path: ["agent"],
  };
}

/** A new VM boots from its CD-ROM, the first disk of each bus and `net0`. Creation takes missing devices in the order. */
function firstBootOrder(keys: Wishes): Setting {
  const cdroms = Object.entries(keys).filter(([, wish]) => hasOptions(wish) && wish.media === "cdrom");
  const disks = ["ide0", "sata0", "scsi0", "virtio0"].filter((slot) => hasOptions(keys[slot]));
  const order = new Set([...cdroms.map(([slot]) => slot), ...disks, "net0"]);
  return { value: `order=${[...order].join(";")}`, ...keys.boot, tentative: true };
}

function refine(intent: Intent, { planned, prior, stance, vague }: Translated): Intent {
  const { [DRIVE]: drive, ...keys }: WishDraft = intent.desired.keys;
  if (!prior && stance.origin === "created") keys.boot = firstBootOrder(keys);
  // Only root@pam may write the key, and older configurations spell out what holds without it.
  if (wishedText(keys.arch) === "x86_64")
    keys.arch = { ...keys.arch, value: "x86_64", tentative: true, tolerates: () => false };
  const [shared, vmId] = [wishedText(keys.ivshmem), intent.creation.vmId ?? stance.guest?.vmId];
  if (shared && vmId) keys.ivshmem = { ...keys.ivshmem, value: `${shared},name=vm-${vmId}-ivshmem` };
  const removed = !vague && stance.origin === "created" && !isUnset(prior?.initialization);
  const change = planned.node_name === prior?.node_name ? "timeout_reboot" : "timeout_migrate";
  const timeouts = stance.stated ? ["timeout_stop_vm"] : [change, "timeout_start_vm"];
  return amend(intent, {
    desired: { keys, ...cloudInitOf(drive, stance.root, removed) },
    creation: { restart: planned.reboot === true },
    policy: {
      restart: plannedFrom([planned.reboot_after_update], () =>
        planned.reboot_after_update === false ? "never" : "if_needed",
      ),
      restartPath: ["reboot_after_update"],
      wait: waitOf(planned, keys),
      destroy: {
        hardStop: planned.stop_on_destroy === true,
        purge: planned.purge_on_destroy !== false,
        unreferencedDisks: planned.delete_unreferenced_disks_on_destroy !== false,
      },
      timeoutMilliseconds: prior
        ? deadline(planned, "timeout_shutdown_vm", ...timeouts)
        : intent.policy.timeoutMilliseconds,
      shutdown: {
        seconds: numberIfKnown(planned, "timeout_shutdown_vm") ?? 1800,
        force: !stance.stated && !isUnset(stance.root.timeout_shutdown_vm),
        path: ["timeout_shutdown_vm"],
      },
    },
  });
}

function outputs(values: Values, { guest, nics }: Observation): Values {
  const reports = guest.running && reportsAddresses(guest) && wantsAddresses(values);
  if (reports && !nics && !isUnset(values.network_interface_names) && !isUnset(values.mac_addresses)) return values;
  const reported = (reports && nics) || [];
  const cards = cardsOf(guest);
  const last = Number(cards.at(-1)?.slot.slice("net".length) ?? -1);
  const macs = Array.from(
    { length: last + 1 },
    (_, index) => cards.find(({ slot }) => slot === `net${index}`)?.mac ?? "",
  );
  return {
    ...values,
    ipv4_addresses: reported.map(({ ipv4 }) => ipv4),
    ipv6_addresses: reported.map(({ ipv6 }) => ipv6),
    network_interface_names: reported.map(({ name }) => name),
    mac_addresses: reported.length > 0 ? reported.map(({ mac }) => mac) : macs,
  };
}

function creationInputs(planned: Values, prior: KnownValues, { seen }: PrivateData): CreationInput[] {
  return itemsOf(planned.disk).flatMap((disk, index) => {
    const before = itemsOf(prior.disk).find((old) => old.interface === disk.interface);
    if (!before || (seen && !(String(disk.interface).toLowerCase() in seen.config))) return [];
    // Naming the same image under the other argument is no edit.
    const [was, is] = [before, disk].map((each) => each.import_from || each.file_id);
    const name = isUnset(disk.file_id) ? "import_from" : "file_id";
    return [creationInput(["disk", index, name], was, is, name === "file_id" && before.file_id ? "replace" : "refuse")];
  });
}

function forecast(plan: Values, config: Values, coming: Forecast): Values {
  const { difference } = coming;
  const moves = (slot: string | undefined): boolean => touches(coming.changes.volumes, slot ?? "");
  const unsure = (item: Values): boolean =>
    isUnknown(config.template) ||
    ["datastore_id", "file_format", "interface", "type", "pre_enrolled_keys"].some((name) => isUnknown(item[name]));
  let planned = forget(
    plan,
    config,
    "disk",
    ["path_in_datastore", "file_format"],
    (disk) => unsure(disk) || moves(textIfKnown(disk, "interface")),
  );
  planned = withPlannedPassword(planned, coming);
  planned = forget(planned, config, "efi_disk", ["file_format"], (disk) => unsure(disk) || moves("efidisk0"));
  planned = forget(
    planned,
    config,
    "initialization",
    ["file_format"],
    (drive) => unsure(drive) || difference.keys.includes(difference.cloudInitSlot ?? ""),
  );
  const reorders = mayChangeBootOrder(coming) || isOpen(config);
  return reorders && isUnset(config.boot_order) ? { ...planned, boot_order: UNKNOWN } : planned;
}

function validate(config: Values, report: Reporter): void {
  if (!isUnset(config.mac_addresses)) {
    report.warn(
      "Setting mac_addresses has no effect",
      "It is an output. Set mac_address in a network_device instead.",
      ["mac_addresses"],
    );
  }
  for (const [index, disk] of itemsOf(config.disk).entries()) {
    if (textIfKnown(disk, "file_id") && textIfKnown(disk, "import_from"))
      invalid(report, ["disk", index, "file_id"], "A disk has one source. Remove file_id or import_from.");
    if (isUnknown(disk.interface)) continue;
    for (const name of ["iothread", "ssd", "queues"].filter(
      (each) => disk[each] && !isUnknown(disk[each]) && !isOnBus(disk, each),
    )) {
      report.warn(
        `Setting disk[${index}].${name} has no effect`,
        `A disk on ${disk.interface} does not have that option.`,
        ["disk", index, name],
      );
    }
  }
  const memory = blockOf(config, "memory");
  if (
    (numberIfKnown(memory, "floating") ?? 0) > (numberIfKnown(memory, "dedicated") ?? 512) &&
    !isUnknown(memory?.dedicated)
  ) {
    invalid(report, ["memory", 0, "floating"], "It is more than dedicated. Lower it, or raise dedicated.");
  }
}

export const bpgVm = bpgDialect({
  kind: "qemu",
  description:
    "A QEMU virtual machine, with the attributes and defaults of bpg/proxmox. New configurations are better served by `proxmox_vm`.",
  outputs: {
    ipv4_addresses: ["addresses"],
    ipv6_addresses: ["addresses"],
    network_interface_names: ["addresses"],
    mac_addresses: ["addresses", "cards"],
  },
  foreseen: ["mac_addresses", "initialization.user_account.password"],
  standIns: describeDrive,
  finish: outputs,
  prepare: (change) => {
    change.planned = {
      ...withMask(change.planned, change.prior),
      mac_addresses: change.prior ? (change.prior.mac_addresses ?? null) : UNKNOWN,
    };
  },
  ...{ attributes, wantsAddresses, validate, refine, inherit, creationInputs, forecast, warnOfKept },
});
