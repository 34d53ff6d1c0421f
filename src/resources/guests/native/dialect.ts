import { collectWishes, type WishDraft } from "../../../guest/fields.ts";
import { type Guest, noun } from "../../../guest/guest.ts";
import type { Intent } from "../../../guest/intent.ts";
import type { GuestKind } from "../../../pve/formats/guest-config.ts";
import type { Attributes } from "../../../schema/attributes.ts";
import { Problem, type Reporter } from "../../../schema/diagnostics.ts";
import type { Change } from "../../../schema/resource.ts";
import {
  entriesAt,
  equal,
  formatPath,
  isKnown,
  isUnknown,
  numberAt,
  type Path,
  textAt,
  UNKNOWN,
  type Values,
  valueAt,
} from "../../../schema/values.ts";
import type { GuestDialect } from "../dialect.ts";
import { takeOver, whereabouts } from "../move.ts";
import { conduct } from "./attributes.ts";
import { forecastNative } from "./forecast.ts";
import { commonIntent } from "./intent.ts";
import { describeAll, readOutputs, readTracked } from "./read.ts";

/** What the native VM and the native container each add to what they share. */
export interface NativeGuest
  extends Pick<GuestDialect, "description" | "version" | "validate" | "prepare" | "foreseen"> {
  readonly kind: GuestKind;
  readonly attributes: Attributes;
  /** Completes the intent with what no declaration can say. */
  refine(intent: Intent, values: Values): Intent;
  /** Corrects the description of a guest that is being imported. */
  describe(values: Values, guest: Guest): Values;
  /** The inputs that Proxmox takes only when the guest is made. */
  birthOnly(values: Values): Path[];
}

const FORESEEN = [
  ...Object.keys(conduct).filter((name) => name !== "unlisted_devices"),
  ...["vm_id", "node", "allowed_nodes", "clone", "replace_on_source_change", "template", "wait_for"],
];

export function nativeDialect(native: NativeGuest): GuestDialect {
  const { kind, attributes, description, version } = native;
  const describe = (guest: Guest): Values => native.describe(describeAll(attributes, guest), guest);
  return {
    ...{ kind, attributes, description, version, describe },
    foreseen: [...FORESEEN, ...native.foreseen],
    identity: ["vm_id"],
    importExample: "100",
    id: (state) => String(state.vm_id),
    coexists: (config) => config.vm_id === null && config.name === null && !borrowsVolume(config),
    address: (state) => ({
      vmId: numberAt(state, "vm_id") ?? 0,
      node: textAt(state, "current_node"),
      pool: textAt(state, "pool"),
    }),
    parseId: (id) => {
      const [, node, vmId] = /^(?:([^/]+)\/(?:(?:qemu|lxc)\/)?)?(\d+)\/?$/.exec(id) ?? [];
      if (vmId) return { vmId: Number(vmId), node };
      throw new Problem(
        `${JSON.stringify(id)} is not a VMID`,
        `Import a ${noun(kind)} by its VMID alone, such as 100.`,
      );
    },
    upgrade: (state, stored) => (stored < (version ?? 0) ? (whereabouts(state) ?? state) : state),
    move: (source, op) => takeOver(kind, source, op),
    validate: (config, report) => {
      validateCommon(attributes, config, report);
      native.validate?.(config, report);
    },
    intent: (values, context) => native.refine(commonIntent(kind, attributes, values, context), values),
    read: (observation, prior, data) => {
      // A state that was moved or upgraded holds only the VMID until its first read.
      const unread = prior.status === null && data.owned === undefined;
      const values = unread ? describe(observation.guest) : readTracked(attributes, observation.guest, prior, data);
      return { ...values, ...readOutputs(observation, prior) };
    },
    prepare: async (change, data, report) => {
      await native.prepare?.(change, data, report);
      judgeBirthOnly(native, change, report);
      // Every plan works the removals out afresh.
      const sweeps = change.config.unlisted_devices !== null && change.config.unlisted_devices !== "keep";
      if (sweeps || !change.prior) change.planned = { ...change.planned, removed_devices: sweeps ? UNKNOWN : [] };
    },
    forecast: forecastNative,
  };
}

/** Two guests must never have one volume attached at once. */
function borrowsVolume(config: Values): boolean {
  return [...entriesAt(config, "disks"), ...entriesAt(config, "mounts")].some(
    ([, disk]) => valueAt(disk, "volume") !== null,
  );
}

/** An input that the state lacks, as after an import, is adopted in silence. */
function judgeBirthOnly(native: NativeGuest, change: Change, report: Reporter): void {
  const { prior, planned } = change;
  if (!prior) return;
  const changed = [["clone"], ...native.birthOnly(planned)].filter((path) => {
    const [before, after] = [valueAt(prior, ...path), valueAt(planned, ...path)];
    return before !== null && after !== null && !equal(before, after);
  });
  if (planned.replace_on_source_change === true) change.replace = [...change.replace, ...changed];
  if (change.replace.length > 0) return;
  for (const path of changed.filter((each) => isKnown(valueAt(planned, ...each)))) {
    const detail = `Proxmox uses it only at creation, so the ${noun(native.kind)} stays as it is. To rebuild it, set replace_on_source_change = true, or replace it by hand.`;
    report.warn(`Changing ${formatPath(path)} has no effect`, detail, path);
  }
}

function validateCommon(attributes: Attributes, config: Values, report: Reporter): void {
  const invalid = (path: Path, detail: string): void => report.error(`Invalid ${formatPath(path)}`, detail, path);
  const at = (...path: Path) => valueAt(config, ...path);
  if (at("clone") !== null && at("clone", "name") === null && at("clone", "vm_id") === null) {
    invalid(["clone"], "Name the source, with name or vm_id.");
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
  for (const [slot, card] of entriesAt(config, "networks")) {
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
  const declared: WishDraft = {};
  collectWishes(attributes, config, declared);
  for (const [key] of entriesAt(config, "extra_config")) {
    const path = declared[key]?.path;
    if (path) invalid(["extra_config", key], `${formatPath(path)} sets ${key} too. Remove one of the two.`);
  }
}
