import { flag, textList } from "../../guest/declare.ts";
import { driveAt, drivesOf, type Guest } from "../../guest/guest.ts";
import { amend, type Intent } from "../../guest/intent.ts";
import { isAdopting, type PrivateData } from "../../guest/private-data.ts";
import { isSeed } from "../../guest/seed/seed.ts";
import { hasOptions, satisfied, type Wish } from "../../guest/wishes.ts";
import { busesWith, busHas, isDrive, keyPrefix } from "../../pve/formats/keys.ts";
import { parseSize } from "../../pve/formats/size.ts";
import { type Attributes, nestedAttributes } from "../../schema/attributes.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import type { Change } from "../../schema/resource.ts";
import {
  entriesIfKnown,
  isUnknown,
  isValues,
  mapValues,
  textIfKnown,
  type Value,
  type Values,
  valueAt,
} from "../../schema/values.ts";
import { nameFault } from "../guests/checks.ts";
import type { CreationInput, IntentContext } from "../guests/dialect.ts";
import { common, conduct, outputs, waitFor } from "../guests/native/attributes.ts";
import { word } from "../guests/native/declare.ts";
import { nativeDialect } from "../guests/native/dialect.ts";
import { bakeAttribute, prepareBake, validateBake, withBake } from "./bake.ts";
import { cloudInitAttribute, cloudInitIntent, prepareCloudInit, validateCloudInit } from "./cloud-init.ts";
import { deviceAttributes } from "./devices.ts";
import { storageAttributes } from "./disks.ts";
import { processorAttributes, systemAttributes } from "./system.ts";

const attributes: Attributes = {
  name: word("Its name, which cloud-init makes the host name.", { api: "name", check: nameFault }),
  ...common,
  ...processorAttributes,
  ...storageAttributes,
  ...deviceAttributes,
  ...systemAttributes,
  cloud_init: cloudInitAttribute,
  bake: bakeAttribute,
  ...conduct,
  wait_for: waitFor({
    cloud_init: flag("The end of cloud-init, whose errors are shown. It needs the guest agent."),
    command: textList(
      "A program and its arguments, run through the guest agent until it exits 0. No shell reads them.",
      {
        minItems: 1,
        check: ([program]) =>
          program?.trim() ? undefined : 'Begin with the program, as in ["systemctl", "is-active", "nginx"].',
      },
    ),
  }),
  ...outputs,
};

function isOnBus(slot: string, option: string | undefined): boolean {
  return busHas(keyPrefix(slot), option);
}

/** A module may say `ssd = false` of every disk, but the server refuses even that on a bus without the option. */
function withinBus(wish: Wish, slot: string): Wish {
  if (!hasOptions(wish) || !isDrive(slot)) return wish;
  const kept = Object.entries(wish.options).filter(
    ([option, setting]) => isOnBus(slot, option) || !satisfied(setting, undefined),
  );
  return { ...wish, options: Object.fromEntries(kept) };
}

function refine(intent: Intent, values: Values, context: IntentContext): Intent {
  const desired = { keys: mapValues(intent.desired.keys, withinBus), ...cloudInitIntent(values, context) };
  return withBake(amend(intent, { desired }), values);
}

const isWanted = (item: Value): boolean => isValues(item) && item.absent !== true;

function validate(config: Values, report: Reporter): void {
  validateCloudInit(config, report);
  validateBake(config, report);
  for (const [slot, disk] of entriesIfKnown(config, "disks")) {
    for (const [name, { option = "" }] of Object.entries(nestedAttributes(storageAttributes.disks.type) ?? {})) {
      const value = valueAt(disk, name);
      if (!value || isUnknown(value) || isOnBus(slot, option)) continue;
      report.error(
        `Invalid disks.${slot}.${name}`,
        `Only disks on ${busesWith(option)?.join(", ")} have it. Remove it, or use such a slot.`,
        ["disks", slot, name],
      );
    }
    if (isWanted(disk) && isWanted(valueAt(config, "cdroms", slot))) {
      report.error(`Invalid cdroms.${slot}`, `disks.${slot} has that slot too. Give one of them another.`, [
        "cdroms",
        slot,
      ]);
    }
  }
  const [minimum, memory] = [textIfKnown(config, "balloon", "minimum"), textIfKnown(config, "memory")].map((size) =>
    parseSize(size ?? "", "M"),
  );
  if (minimum && memory && minimum > memory) {
    report.error("Invalid balloon.minimum", "It is more than memory. Lower it, or raise memory.", [
      "balloon",
      "minimum",
    ]);
  }
}

/** Cloud-init settings with no drive do nothing, and naming them would add one. */
function describe(values: Values, guest: Guest): Values {
  if (drivesOf(guest).some(([, drive]) => drive.media === "cloudinit" || isSeed(drive))) return values;
  const unaddressed = { ipv4: null, gateway4: null, ipv6: null, gateway6: null };
  const networks = isValues(values.networks)
    ? mapValues(values.networks, (card) => (isValues(card) ? { ...card, ...unaddressed } : card))
    : null;
  return { ...values, networks, cloud_init: null };
}

/** The image of a disk that the VM has. One in a new slot is used. */
function creationInputs({ prior, planned }: Change, { seen }: PrivateData): CreationInput[] {
  const held = entriesIfKnown(planned, "disks").filter(([slot]) =>
    seen ? driveAt(seen, slot)?.media === "disk" : true,
  );
  return held.flatMap(([slot, disk]) => {
    const path = ["disks", slot, "image"];
    // A disk that gives way to a new one, or that may not stay at all, makes no claim about what is there.
    if (!isValues(disk) || disk.absent || valueAt(prior, "disks", slot, "volume") !== null) return [];
    const [before, after] = [valueAt(prior, ...path), valueAt(planned, ...path)];
    return [{ path, before, after, onChange: "refuse" as const, renews: { image: slot } }];
  });
}

export const vmDialect = nativeDialect({
  kind: "qemu",
  version: 1,
  description:
    "A QEMU virtual machine: blank, from a disk image, cloned, or restored from a backup.\n\nWhat the configuration does not mention is left alone. What it stops mentioning is removed.",
  attributes,
  foreseen: ["cloud_init.on_change"],
  refine,
  describe,
  validate,
  prepare: async (change, data, report) => {
    await prepareCloudInit(change, isAdopting(data), report);
    await prepareBake(change, data, report);
  },
  creationInputs,
});
