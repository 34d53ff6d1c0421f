import { flag, integer, text } from "../../../guest/declare.ts";
import { hasEffect } from "../../../guest/effects.ts";
import { drivesOf, type Guest } from "../../../guest/guest.ts";
import { amend, type Desired, type Intent, type Power, type SourceSpec } from "../../../guest/intent.ts";
import type { Observation } from "../../../guest/tracking.ts";
import { driveText, hasOptions, type Wish, type Wishes, wishedText, withDrive } from "../../../guest/wishes.ts";
import { parseDrive } from "../../../pve/formats/guest-config.ts";
import { isDevice } from "../../../pve/formats/keys.ts";
import { nameFault } from "../../../resources/guests/checks.ts";
import type { Forecast, IntentContext } from "../../../resources/guests/dialect.ts";
import { field, types } from "../../../schema/attributes.ts";
import type { Reporter } from "../../../schema/diagnostics.ts";
import { isZero } from "../../../schema/meaning.ts";
import { known, NOT_KNOWN, surely } from "../../../schema/planned.ts";
import type { Change } from "../../../schema/resource.ts";
import {
  isKnown,
  isUnknown,
  mapValues,
  numberIfKnown,
  textIfKnown,
  UNKNOWN,
  type Unknown,
  type Values,
  valueAt,
} from "../../../schema/values.ts";
import { mayChangeBootOrder } from "../../boot-order.ts";
import { filledOptions } from "../guest/codecs.ts";
import * as shared from "../guest/common.ts";
import { choice, count, type Field, type Fields, retired, word } from "../guest/declare.ts";
import { telmateDialect } from "../guest/dialect.ts";
import { hasUnknownBlocks } from "../guest/plan.ts";
import { itemsAt, type Survey, survey } from "../guest/survey.ts";
import { invalid } from "../guest/validate.ts";
import { cloudInitFields, cloudInitIntent } from "./cloud-init.ts";
import { connectionFields, connectionForecast, connectionOutputs, waitOf, wantsAddresses } from "./connection.ts";
import { deviceFields, outlineDevices, positionalCards, REPEATABLE } from "./devices.ts";
import { diskFields, flatDiskFault, isOldDisk, outlineDisks, positionalDisks } from "./disks.ts";
import { systemFields } from "./system.ts";
import { upgradeVm } from "./upgrade.ts";

const successor = (older: Field, name: string): Field => ({
  ...older,
  default: undefined,
  alias: true,
  deprecated: `Use ${name}.`,
});

const needless = (seconds: number): Field =>
  count("Accepted and unnecessary: Drover waits for the server's tasks, and never sleeps.", {
    api: false,
    default: seconds,
  });

/** Telmate 3 accepts these, which were for the provisioning that it no longer does. */
const unused = (extras = {}): Field => text("Accepted, and without effect as in Telmate 3.", { api: false, ...extras });

const before29 = (declare: (description: string) => Field, advice?: string): Field =>
  retired(declare("Accepted, and without effect as in 2.9."), advice);

const fields: Fields = {
  ...shared.common,
  vmid: shared.vmId,
  name: word("Its name, which cloud-init makes the host name.", { api: "name", echoed: true, check: nameFault }),
  description: shared.description,
  desc: { ...successor(shared.description, "description"), overridesDefault: true },
  tags: shared.tagText,
  protection: shared.protection,
  target_nodes: shared.targetNodes,
  current_node: shared.currentNode,
  ...shared.availability,

  clone: word("The name of the VM to clone. Changing it replaces this one.", { api: false, replace: true }),
  clone_id: count("Its VMID, in place of the name.", { api: false, replace: true }),
  full_clone: flag("False makes a linked clone.", { api: false, default: true, replace: true }),
  pxe: flag("Checks that `boot` names a network card.", { api: false }),
  force_create: flag("Takes over a VM that already has `vmid`, and reconfigures it.", { api: false, default: false }),
  force_recreate_on_change_of: word("Any text. Changing it replaces the VM.", {
    api: false,
    replace: true,
    remembered: true,
  }),
  linked_vmid: integer("The template that it is a linked clone of, or 0.", { output: true }),

  power_state: choice("`running` or `stopped`. By default a VM that Drover created is kept running.", [
    "running",
    "stopped",
  ]),
  vm_state: choice(
    "The same; or `started`, to start it at creation and then leave it alone.",
    ["running", "stopped", "started"],
    {
      deprecated: "Use power_state.",
    },
  ),
  oncreate: flag("False creates it stopped. A later apply starts it only if its state is set to `running`.", {
    api: false,
  }),
  start_at_node_boot: shared.startAtBoot,
  onboot: successor(shared.startAtBoot, "start_at_node_boot"),
  startup_shutdown: shared.startupShutdown,
  startup: successor(shared.startupText, "startup_shutdown"),
  ...shared.rebooting,

  ...systemFields,
  ...diskFields,
  unused_disk: field(
    types.list(types.object({ storage: text("Its storage."), slot: integer("Its number."), file: text("Its name.") })),
    "Its detached disks.",
    { output: true, syntax: "plain" },
  ),
  ...deviceFields,
  ...cloudInitFields,
  ...connectionFields,

  additional_wait: needless(5),
  clone_wait: needless(10),
  ci_wait: needless(30),
  os_type: unused(),
  os_network_config: unused(),
  ssh_forward_ip: unused(),
  ssh_user: unused(),
  ssh_private_key: unused({ sensitive: true }),
  preprovision: before29(flag),
  guest_agent_ready_timeout: before29(integer, "Use agent_timeout."),
  ...mapValues({ disk_gb: integer, storage: text, storage_type: text }, (each) => before29(each, "Use a disk block.")),
  ...mapValues({ nic: text, bridge: text, vlan: integer, mac: text }, (each) => before29(each, "Use a network block.")),
};

/** Telmate converts each declared disk to its format, which is `raw` by default. One clone call does that for all. */
function cloneFormat(values: Values): string | undefined {
  if (itemsAt(values, "disk").some(isOldDisk)) return undefined;
  const formats = survey(diskFields, values).members.filter(
    ({ field, key, path }) => field.option === "format" && key && path[0] !== "efidisk",
  );
  const [only, ...others] = new Set(formats.map(({ value }) => (typeof value === "string" && value) || "raw"));
  return others.length === 0 ? only : undefined;
}

function sourceOf(values: Values): SourceSpec | Unknown {
  if (!isKnown([valueAt(values, "clone"), valueAt(values, "clone_id"), valueAt(values, "full_clone")])) return UNKNOWN;
  const [name, vmId] = [
    textIfKnown(values, "clone")?.trim() || undefined,
    numberIfKnown(values, "clone_id") || undefined,
  ];
  if (!name && !vmId) return { type: "blank" };
  const linked = values.full_clone === false;
  return {
    type: "clone",
    orGuest: true,
    name,
    vmId,
    linked,
    format: cloneFormat(values),
    path: [name ? "clone" : "clone_id"],
  };
}

const isSet = (values: Values, name: string): boolean => isUnknown(values[name]) || !isZero(values[name]);

function powerOf(
  values: Values,
  { config = values, prior, data }: IntentContext,
): { power: Desired["power"]; start: boolean } {
  const name = ["power_state", "vm_state"].find((each) => isSet(config, each));
  const starts = config.oncreate !== false && !["stopped", "disabled"].includes(textIfKnown(values, "hastate") ?? "");
  const ours = starts && (!prior || data.created);
  const state = name ? values[name] : ours ? textIfKnown(values, "vm_state") || "running" : "unmanaged";
  if (!isKnown([state ?? null, ...(name ? [] : [config.oncreate ?? null, values.hastate ?? null])]))
    return { power: NOT_KNOWN, start: false };
  const power = (["running", "stopped"] satisfies Power[]).find((each) => each === String(state).trim());
  const left = config.vm_state === "started" || !power;
  return { power: known(left ? "unmanaged" : power), start: starts && power !== "stopped" };
}

/** The address that 2.9 made of `macaddr = "repeatable"`. */
function withRepeatableMac(wish: Wish, slot: string, vmId: number | undefined): Wish {
  if (!hasOptions(wish) || wish.options.macaddr?.value !== REPEATABLE) return wish;
  const digits = (((vmId ?? 0) * 32 + shared.numberOf(slot)) % 2 ** 24).toString(16).padStart(6, "0");
  const value = vmId ? `00:18:59${digits.replace(/../g, ":$&")}`.toUpperCase() : UNKNOWN;
  return { ...wish, options: { ...wish.options, macaddr: { ...wish.options.macaddr, value } } };
}

/** 2.9 sent the model as it was written, so people put options after it, as in `host,hidden=1`. */
function withCpuOptions({ cpu }: Wishes): Wishes {
  const text = wishedText(cpu, "cputype");
  if (!hasOptions(cpu) || !text?.includes(",")) return {};
  const { cputype } = cpu.options;
  const options = filledOptions(text).map(([name, value]) => [name || "cputype", { value, path: cputype?.path }]);
  return { cpu: { ...cpu, options: { ...cpu.options, ...Object.fromEntries(options) } } };
}

/** 2.9's users named the volume that a clone was going to get, which cannot be attached before it exists. */
function withoutOwnVolume(wish: Wish, slot: string, vmId: number | undefined): Wish {
  const volume = driveText(wish, "volume");
  const drive = volume === undefined ? undefined : parseDrive("qemu", slot, volume);
  if (!hasOptions(wish) || !drive?.storage || !vmId || drive.owner !== vmId) return wish;
  return withDrive(wish, { volume: undefined, storage: { value: drive.storage, path: wish.drive?.volume?.path } });
}

/** The HA manager starts what it is told to keep started, so a VM that is to be off is stopped there too. */
function agreeOnPower(intent: Intent, { config, prior }: IntentContext): Intent {
  const { parts, power } = intent.desired;
  const { ha } = parts;
  if (ha?.state?.value === "started" && (surely(power, "stopped") || (!prior && config?.oncreate === false))) {
    return amend(intent, { desired: { parts: { ...parts, ha: { ...ha, state: { ...ha.state, value: "stopped" } } } } });
  }
  return intent;
}

function refine(intent: Intent, values: Values, context: IntentContext & { plan: Survey }): Intent {
  const { vmId, source } = intent.creation;
  const cloning = !context.prior && !isUnknown(source) && source.type === "clone";
  const keys = mapValues(intent.desired.keys, (wish, slot) =>
    withRepeatableMac(cloning ? withoutOwnVolume(wish, slot, vmId) : wish, slot, vmId),
  );
  const { power, start } = powerOf(values, context);
  const refined = amend(intent, {
    desired: {
      keys: { ...keys, ...fittingBalloon(keys), ...withCpuOptions(keys) },
      power,
      ...cloudInitIntent(values, context),
    },
    creation: { start, recycle: values.force_create === true },
    policy: { wait: waitOf(values) },
  });
  return agreeOnPower(refined, context);
}

/** An inherited balloon stays unless it is more than the memory that is asked for, which the server would refuse. */
function fittingBalloon(keys: Wishes): Wishes {
  const { balloon = { value: "0", fallback: "0", tentative: true }, memory } = keys;
  const most = Number(wishedText(memory, "current"));
  if (hasOptions(balloon) || !balloon.tentative || !most) return {};
  return { balloon: { ...balloon, tolerates: (held) => Number(held) <= most } };
}

function outputs(observation: Observation, values: Values): Values {
  const { guest } = observation;
  const status = guest.running ? "running" : "stopped";
  const linked = drivesOf(guest).map(([, { volume }]) => /base-(\d+)-[^/]*\//.exec(volume)?.[1]);
  const both = isSet(values, "power_state") && isSet(values, "vm_state");
  const name = isSet(values, "power_state") ? "power_state" : "vm_state";
  return {
    ...connectionOutputs(observation, values),
    ...(values[name] !== "started" && { [name]: status }),
    ...(both && { vm_state: status }),
    reboot_required: Object.keys(guest.pending).length > 0,
    linked_vmid: Number(linked.find(Boolean) ?? 0),
    unused_disk: shared.slotsOf(guest, "unused").map((slot) => {
      const { storage = "", volume } = parseDrive("qemu", slot, guest.config[slot] ?? "");
      return { storage, slot: shared.numberOf(slot), file: volume.replace(/^[^:/]+:/, "") };
    }),
  };
}

function outline(guest: Guest): Values {
  return {
    ...outlineDisks(guest),
    ...outlineDevices(guest),
    cpu: [{ flags: /flags=/.test(guest.config.cpu ?? "") ? [{}] : [] }],
    smbios: "smbios1" in guest.config ? [{}] : [],
    startup_shutdown: "startup" in guest.config ? [{}] : [],
    power_state: guest.running ? "running" : "stopped",
  };
}

function validateDrives(config: Values, report: Reporter): void {
  const drives = survey(diskFields, config).devices;
  for (const { slot, media, path } of drives) {
    if (!slot?.startsWith("virtio") || (media !== "cdrom" && media !== "cloudinit")) continue;
    invalid(report, path, "VirtIO has no CD-ROM drives. Use an IDE, SATA or SCSI slot.");
  }
  const [, second] = drives.filter(({ media }) => media === "cloudinit");
  if (second) invalid(report, second.path, "A VM has only one cloud-init drive. Remove one of the two.");
  for (const [index, item] of itemsAt(config, "disk").entries()) {
    const [attribute, detail] = flatDiskFault(item) ?? [];
    if (attribute && detail) invalid(report, ["disk", index, attribute], detail);
  }
}

function validate(config: Values, report: Reporter): void {
  validateDrives(config, report);
  for (const [name, rival] of [
    ["clone_id", "clone"],
    ["vm_state", "power_state"],
  ] as const) {
    const [one, other] = [config[name], config[rival]];
    if (one && other && isKnown([one, other]) && one !== other) {
      invalid(report, [name], `It cannot be set together with ${rival}. Remove one of the two.`);
    }
  }
  const runs = ["power_state", "vm_state"].find((name) => config[name] === "running");
  if (runs && (config.hastate === "stopped" || config.hastate === "disabled")) {
    invalid(
      report,
      [runs],
      `With hastate "${config.hastate}", the HA manager stops the VM again. Change one of the two.`,
    );
  }
  for (const name of ["vga", "smbios"].filter((each) => itemsAt(config, each).length > 1)) {
    invalid(report, [name], "A VM has only one. Merge the blocks.");
  }
  if (config.pxe === true && isKnown(config.boot) && !/order=.*net/.test(textIfKnown(config, "boot") ?? "")) {
    invalid(report, ["boot"], 'With pxe, it must name a network card, as in "order=scsi0;net0".');
  }
  if ((numberIfKnown(config, "balloon") ?? 0) > (numberIfKnown(config, "memory") ?? Number.POSITIVE_INFINITY)) {
    invalid(report, ["balloon"], "It is more than memory. Lower it, or raise memory.");
  }
  const repeatable = itemsAt(config, "network").findIndex(
    (card) => textIfKnown(card, "macaddr")?.toUpperCase() === REPEATABLE,
  );
  if (repeatable >= 0 && isKnown(config.vmid) && (numberIfKnown(config, "vmid") ?? 0) <= 0) {
    invalid(
      report,
      ["network", repeatable, "macaddr"],
      "A repeatable address is made from vmid. Set vmid, or remove this.",
    );
  }
}

/** Telmate's state always has a power state, so an omitted one follows the server and is no change. */
function powerForecast({ prior, config, planned }: Change, { guest, running }: Forecast): Values {
  const status = running === undefined ? UNKNOWN : running ? "running" : "stopped";
  const follow = (name: string): Values => {
    const before = valueAt(prior, name);
    if (isSet(config, name)) return {};
    const spoken = isSet(config, "power_state") || isSet(config, "vm_state");
    if (before === "started") return { [name]: spoken ? null : status };
    return { [name]: isZero(before) || running === guest.running ? before : spoken ? valueAt(planned, name) : status };
  };
  return { ...follow("power_state"), ...follow("vm_state") };
}

function forecast(change: Change, expected: Forecast): Values {
  const { guest, difference, effects } = expected;
  const removed = difference.steps.flatMap((step) => (step.type === "remove" ? step.keys : []));
  const added = difference.keys.filter((key) => isDevice(key) && !(key in guest.config));
  const moves = hasEffect(effects, "migrate") || difference.steps.some(({ type }) => type === "move");
  const attaches = added.length > 0 && "unused0" in guest.config;
  const reorders = mayChangeBootOrder(expected) || hasUnknownBlocks(fields, change);
  return {
    ...powerForecast(change, expected),
    ...connectionForecast(change, expected),
    ...(reorders && !isSet(change.config, "boot") && { boot: UNKNOWN }),
    ...((removed.length > 0 || moves || attaches) && { unused_disk: UNKNOWN, linked_vmid: UNKNOWN }),
  };
}

export const vmDialect = telmateDialect({
  kind: "qemu",
  description:
    "A QEMU virtual machine, in Telmate's form, with the spellings of 2.9 and of 3.\n\nA clone keeps what its template has and the configuration does not mention.",
  fields,
  vmIdAttribute: "vmid",
  positional: [positionalDisks, positionalCards],
  ...{ outline, outputs, validate, forecast, wantsAddresses },
  upgrade: upgradeVm,
  source: sourceOf,
  // 2.9 numbered its disks by position and read them back by slot, so its state may not be of the blocks written.
  inherits: ({ path }, prior) =>
    path[0] !== "disk" ||
    itemsAt(prior, "disk").every((disk, index) => !isOldDisk(disk) || textIfKnown(disk, "slot") === String(index)),
  refine,
  prepare: (change) => {
    const { prior, config, planned } = change;
    const silent = (isUnknown(config.power_state) || !config.power_state) && !config.vm_state;
    if (!prior && silent) change.planned = { ...planned, vm_state: UNKNOWN };
  },
});
