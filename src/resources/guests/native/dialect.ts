import { collectWishes, type WishDraft } from "../../../guest/fields.ts";
import type { Guest } from "../../../guest/guest.ts";
import type { Intent } from "../../../guest/intent.ts";
import { withoutAddedTags } from "../../../guest/tags.ts";
import type { GuestKind } from "../../../pve/formats/guest-config.ts";
import type { Attributes } from "../../../schema/attributes.ts";
import type { Reporter } from "../../../schema/diagnostics.ts";
import type { Change } from "../../../schema/resource.ts";
import {
  entriesIfKnown,
  formatPath,
  isKnown,
  isUnknown,
  isValues,
  numberAt,
  type Path,
  textAt,
  textIfKnown,
  UNKNOWN,
  type Value,
  type Values,
  valueAt,
} from "../../../schema/values.ts";
import { validateTwins } from "../../../schema/write-only.ts";
import type { CreationInput, GuestDialect, IntentContext } from "../dialect.ts";
import { whereabouts } from "../move.ts";
import { conduct } from "./attributes.ts";
import { forecastNative, keptDevices, NATIVE_OUTPUTS, removalHint } from "./forecast.ts";
import { readGroup, validateGroup, withGroup } from "./group.ts";
import { cloneTags, commonIntent } from "./intent.ts";
import {
  describedParts,
  describeParts,
  partAttributes,
  partsShown,
  readPartAttributes,
  validateParts,
  withParts,
} from "./parts/index.ts";
import { describeAll, readOutputs, readTracked } from "./read.ts";
import { restoreInput, validateRestore } from "./restore.ts";

/** What the native VM and the native container each add to what they share. */
export interface NativeGuest
  extends Pick<GuestDialect, "description" | "version" | "validate" | "prepare" | "foreseen"> {
  readonly kind: GuestKind;
  readonly attributes: Attributes;
  /** Completes the intent with what no declaration can say. */
  refine(intent: Intent, values: Values, context: IntentContext): Intent;
  /** Corrects the description of a guest that is being imported. */
  describe(values: Values, guest: Guest): Values;
  /** Those beside `clone`. */
  readonly creationInputs: NonNullable<GuestDialect["creationInputs"]>;
}

const FORESEEN = [
  ...Object.keys(partAttributes),
  ...Object.keys(conduct).filter((name) => name !== "unlisted_devices"),
  ...["vm_id", "node", "allowed_nodes", "clone", "restore", "template", "wait_for", "group"],
];

export function nativeDialect(native: NativeGuest): GuestDialect {
  const { kind, attributes, description, version } = native;
  const describe = (guest: Guest): Values =>
    native.describe(
      describeParts(guest, { ...describeAll(attributes, withoutAddedTags(guest)), group: readGroup(guest, null) }),
      guest,
    );
  return {
    ...{ kind, attributes, description, version, describe },
    foreseen: [...FORESEEN, ...native.foreseen],
    identity: ["vm_id"],
    importExample: "100",
    onlyAttachesVolumes: true,
    id: (state) => String(state.vm_id),
    // A baked template must outlast the bake of its successor, and as it never runs, its name clashes with nothing.
    coexists: (config) =>
      config.vm_id === null && (config.name === null || valueAt(config, "bake") !== null) && !borrowsVolume(config),
    address: (state) => ({
      vmId: numberAt(state, "vm_id") ?? 0,
      node: textAt(state, "current_node"),
      pool: textAt(state, "pool"),
      withParts: partsShown(state),
    }),
    describedParts: describedParts(kind),
    upgrade: (state, stored) => (stored < (version ?? 0) ? (whereabouts(state) ?? state) : state),
    moved: ({ vmId, node = null }) => ({ id: String(vmId), vm_id: vmId, current_node: node }),
    filledByRead: "status",
    outputs: NATIVE_OUTPUTS,
    creationInputs: (change, data) => [
      cloneInput(change),
      restoreInput(change),
      ...native.creationInputs(change, data),
    ],
    keptDevices,
    removalHint,
    validate: (config, report) => {
      validateCommon(kind, attributes, config, report);
      validateTwins(attributes, config, report);
      native.validate?.(config, report);
    },
    intent: (values, context) =>
      withGroup(
        withParts(native.refine(commonIntent(kind, attributes, values, context), values, context), values),
        values,
      ),
    read: (observation, prior, data) => ({
      ...readTracked(attributes, observation.guest, prior, data),
      ...readPartAttributes(observation.guest, prior, data),
      group: readGroup(observation.guest, valueAt(prior, "group")),
      ...readOutputs(observation, prior, data),
    }),
    prepare: async (change, data, report) => {
      await native.prepare?.(change, data, report);
      // Every plan works the removals out afresh.
      const sweeps = change.config.unlisted_devices !== null && change.config.unlisted_devices !== "keep";
      if (sweeps || !change.prior) change.planned = { ...change.planned, removed_devices: sweeps ? UNKNOWN : [] };
    },
    forecast: forecastNative,
  };
}

/** Two guests must never have one volume attached at once. */
function borrowsVolume(config: Values): boolean {
  return [...entriesIfKnown(config, "disks"), ...entriesIfKnown(config, "mounts")].some(
    ([, disk]) => valueAt(disk, "volume") !== null,
  );
}

/** Spelling out a default, or the name in another letter case, is no edit. */
function cloneInput({ prior, planned }: Change): CreationInput {
  const meaning = (clone: Value): Value => {
    if (!isValues(clone) || !isKnown(clone)) return clone;
    const [name = null, storage = null, snapshot = null] = ["name", "storage", "snapshot"].map((each) =>
      textIfKnown(clone, each)?.trim(),
    );
    return [
      name?.toLowerCase() ?? cloneTags(clone) ?? null,
      valueAt(clone, "vm_id"),
      clone.linked ?? false,
      storage,
      snapshot,
    ];
  };
  return {
    path: ["clone"],
    before: meaning(valueAt(prior, "clone")),
    after: meaning(valueAt(planned, "clone")),
    onChange: "refuse",
    renews: "source",
  };
}

function validateCommon(kind: GuestKind, attributes: Attributes, config: Values, report: Reporter): void {
  const invalid = (path: Path, detail: string): void => report.error(`Invalid ${formatPath(path)}`, detail, path);
  const at = (...path: Path) => valueAt(config, ...path);
  if (at("clone") !== null && ["name", "vm_id", "tags"].every((name) => at("clone", name) === null)) {
    invalid(["clone"], "Name the source, with name, vm_id or tags.");
  }
  if (at("clone", "linked") === true && at("clone", "storage") !== null) {
    invalid(
      ["clone", "storage"],
      "A linked clone stays on its template's storage. Remove storage, or make a full clone.",
    );
  }
  if (at("template") === true && (at("power") === "running" || at("start_on_create") === true)) {
    invalid(
      [at("power") === "running" ? "power" : "start_on_create"],
      "A template cannot run. Remove this, or template.",
    );
  }
  if (at("power") === "stopped" && at("start_on_create") === true) {
    invalid(["start_on_create"], 'With power = "stopped" the next apply would stop it again. Use power = "unmanaged".');
  }
  for (const [slot, card] of entriesIfKnown(config, "networks")) {
    for (const [address, gateway] of [
      ["ipv4", "gateway4"],
      ["ipv6", "gateway6"],
    ] as const) {
      const given = valueAt(card, address);
      if (valueAt(card, gateway) === null || isUnknown(given) || String(given).includes("/")) continue;
      invalid(
        ["networks", slot, gateway],
        `A gateway goes only with a static ${address}. Give one, or remove the gateway.`,
      );
    }
  }
  validateParts(config, invalid);
  validateRestore(kind, config, invalid);
  validateGroup(config, invalid);
  if (at("rebuild_on_source_change") === true && at("replace_on_source_change") === true)
    invalid(["rebuild_on_source_change"], "replace_on_source_change is true too. Remove one of the two.");
  const extra = entriesIfKnown(config, "extra_config");
  const declared: WishDraft = {};
  if (extra.length > 0) collectWishes(attributes, config, declared);
  for (const [key] of extra) {
    const path = declared[key]?.path;
    if (path) invalid(["extra_config", key], `${formatPath(path)} sets ${key} too. Remove one of the two.`);
  }
}
