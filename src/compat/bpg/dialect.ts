import { type Guest, isTemplate, label, noun } from "../../guest/guest.ts";
import type { Intent, SourceSpec } from "../../guest/intent.ts";
import { DEFAULT_GRACE } from "../../guest/ops/power.ts";
import { type Ownership, ownershipOf, type PrivateData } from "../../guest/private-data.ts";
import type { Observation } from "../../guest/tracking.ts";
import { type Wishes, wishedText } from "../../guest/wishes.ts";
import type { GuestKind } from "../../pve/formats/guest-config.ts";
import type { CreationInput, Forecast, GuestDialect, IntentContext } from "../../resources/guests/dialect.ts";
import type { Attributes } from "../../schema/attributes.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import { known, plannedFrom } from "../../schema/planned.ts";
import type { Change } from "../../schema/resource.ts";
import {
  flagIfKnown,
  isKnown,
  isUnknown,
  type KnownValues,
  mapValues,
  numberIfKnown,
  textAt,
  textIfKnown,
  UNKNOWN,
  type Unknown,
  unknownAsNull,
  type Values,
} from "../../schema/values.ts";
import { blockOf, fieldsOf, isSection, isUnset, itemsOf } from "./blocks/declare.ts";
import { defaultsOf, readGuest } from "./blocks/read.ts";
import { type Stance, type Translation, translate } from "./blocks/translate.ts";
import { creationInput, settleTakeover } from "./plan.ts";
import { validateCommon } from "./validate.ts";

/** What an intent is made from. */
export interface Translated extends Translation {
  readonly prior: KnownValues | null;
  readonly stance: Stance;
}

/** What bpg's VM and container each add to what they share. */
export interface BpgGuest
  extends Pick<GuestDialect, "description" | "attributes" | "wantsAddresses" | "foreseen" | "outputs"> {
  readonly kind: GuestKind;
  validate(config: Values, report: Reporter): void;
  /** Completes the intent with what no declaration can say. */
  refine(intent: Intent, translated: Translated): Intent;
  /** Keys that stand for what is no key on the server, so that fields can be bound to them. */
  standIns?(guest: Guest): Record<string, string>;
  /** The outputs, and whatever else no declaration reads. */
  finish(values: Values, observation: Observation, reading: Stance & { readonly everything: boolean }): Values;
  /** Corrects what a state of bpg's is taken to own. */
  inherit(owned: Ownership, prior: KnownValues, config: Values): Ownership;
  /** Until the first apply, says what a state of bpg's leaves in doubt. */
  warnOfKept?(prior: Values, config: Values, owned: Ownership, report: Reporter): void;
  /** The inputs that Proxmox takes only when the guest is made. */
  creationInputs(planned: Values, prior: KnownValues, data: PrivateData): CreationInput[];
  prepare?(change: Change, translated: Translated, report: Reporter): void;
  /** Makes unknown what the update changes on its own account. */
  forecast(planned: Values, config: Values, forecast: Forecast): Values;
}

/** Seconds as a deadline that a timer can hold. */
export function deadline(values: Values, ...names: string[]): number {
  const total = names.reduce((sum, name) => sum + (numberIfKnown(values, name) || 1800), 0);
  return Math.min(total * 1000, 2 ** 31 - 1);
}

export function bpgDialect(bpg: BpgGuest): GuestDialect {
  const { kind, attributes, description, wantsAddresses } = bpg;
  const inherit = (prior: KnownValues, data: PrivateData, config: Values): Ownership => {
    // A state with no clone block, under a configuration with one, comes from bpg's import.
    if (data.imported || (isClone(config) && !isClone(prior))) return {};
    return bpg.inherit(ownershipOf(intentOf(bpg, translated(prior, { prior, data })).desired), prior, config);
  };
  /** By configuration. A plan asks for the same translation twice: for its values, and for its intent. */
  const latest = new WeakMap<Values, { readonly context: IntentContext; readonly result: Translated }>();
  const translated = (values: Values, context: IntentContext): Translated => {
    const { config, prior, data } = context;
    const known = config && latest.get(config);
    if (known && known.context.prior === prior && known.context.data === data) return known.result;
    const result = translatedAnew(values, context);
    if (config) latest.set(config, { context, result });
    return result;
  };
  const translatedAnew = (values: Values, { config, prior, data }: IntentContext): Translated => {
    const root = { ...(config ?? values), id: prior?.id ?? null };
    const owned = prior && config ? (data.owned ?? inherit(prior, data, config)) : {};
    const stance = { root, guest: data.seen, owned, origin: originOf(data, root, prior), stated: !config };
    const translation = translate(attributes, root, config ? prior : null, stance);
    const planned = config ? { ...translation.planned, ...placement(config, prior, data) } : values;
    return { ...translation, planned, prior, stance };
  };
  const read = (observation: Observation, prior: KnownValues, data: PrivateData, everything: boolean): Values => {
    const { guest } = observation;
    const config = { ...guest.config, ...(guest.parts.pool && { pool: guest.parts.pool }), ...bpg.standIns?.(guest) };
    const reading = {
      root: prior,
      guest: { ...guest, config },
      owned: data.owned ?? {},
      origin: originOf(data, prior, null),
      everything,
    };
    const values = readGuest(attributes, prior, reading);
    const node_name = textAt(prior, "node_name")?.trim() === guest.node ? (prior.node_name ?? null) : guest.node;
    const started = isTemplate(guest) ? (prior.started ?? false) : guest.running;
    return bpg.finish(
      { ...values, id: String(guest.vmId), vm_id: guest.vmId, node_name, started },
      observation,
      reading,
    );
  };
  const describe = (guest: Guest): Values =>
    read({ guest }, unknownAsNull(defaultsOf(attributes)), { imported: true }, true);
  return {
    ...{ kind, attributes, description, wantsAddresses, inherit, describe },
    foreseen: ["id", "vm_id", "node_name", "started", "template", "clone", ...bpg.foreseen],
    outputs: bpg.outputs,
    filledByRead: "vm_id",
    describedParts: kind === "lxc" ? ["idmap"] : [],
    legacy: true,
    importExample: "pve/100",
    coexists: (config) => config.vm_id === null && !itemsOf(config.disk).some((disk) => disk.path_in_datastore),
    address: (state) => ({
      vmId: Number(state.id ?? state.vm_id),
      node: textAt(state, "node_name"),
      pool: textAt(state, "pool_id"),
      // They cost a request, so a refresh reads them only if the state has some.
      withParts: kind === "lxc" && itemsOf(state.idmap).length > 0 ? ["idmap"] : [],
    }),
    upgrade: (state) => withDefaults(attributes, state),
    moved: ({ vmId, node = null }) => ({ id: String(vmId), node_name: node }),
    validate: (config, report) => {
      validateCommon(attributes, config, report);
      bpg.validate(config, report);
    },
    intent: (values, context) => intentOf(bpg, translated(values, context)),
    read: (observation, prior, data) => read(observation, prior, data, false),
    creationInputs: ({ planned, prior }, data) => [
      ...cloneInputs(planned, prior),
      ...bpg.creationInputs(planned, prior, data),
    ],
    keptDevices: ({ planned, config, prior }, { data }) =>
      data.owned === undefined ? [...translated(planned, { config, prior, data }).kept] : [],
    removalHint: (slot) =>
      "It may have been inherited or added by hand. Drover removes a device only once an apply has seen it declared." +
      (kind === "qemu" && slot.startsWith("net") ? " To remove every card, write: network_device = []" : ""),
    prepare: (change, data, report) => {
      const { prior, config } = change;
      const translation = translated(change.planned, { config, prior, data });
      const { planned } = translation;
      change.planned = { ...planned, ...identity(config, prior), ...(prior && lasting(planned, prior)) };
      change.replace = prior && isAnotherId(config, prior) ? [["vm_id"]] : [];
      bpg.prepare?.(change, translation, report);
    },
    forecast: (change, forecast, report) => {
      change.planned = bpg.forecast(change.planned, change.config, forecast);
      if (forecast.data.owned === undefined) settleTakeover(attributes, change, forecast);
      if (change.prior && forecast.data.owned === undefined && !forecast.data.imported)
        bpg.warnOfKept?.(change.prior, change.config, forecast.owned, report);
      warnOfMove(change, forecast.guest, report);
    },
  };
}

function isClone(values: Values | null): boolean {
  return !isUnset(values?.clone);
}

function originOf(data: PrivateData, values: Values, prior: KnownValues | null): Stance["origin"] {
  if (data.imported) return "imported";
  return isClone(values) || isClone(prior) ? "cloned" : "created";
}

/** Older releases lack some attributes, or hold null where today's has a default. */
function withDefaults(attributes: Attributes, state: Values): Values {
  return mapValues(attributes, (attribute, name) => {
    const value = state[name] ?? null;
    if (isSection(attribute)) return itemsOf(value).map((item) => withDefaults(fieldsOf(attribute), item));
    return value ?? (name in state && isUnset(attribute.default) ? null : (attribute.default ?? null));
  });
}

/** Old configurations ask for a free VMID with -1. */
function vmIdOf(config: Values): number | undefined {
  const vmId = numberIfKnown(config, "vm_id");
  return vmId === -1 ? undefined : vmId;
}

function identity(config: Values, prior: KnownValues | null): Values {
  const vm_id = isUnknown(config.vm_id) ? UNKNOWN : (vmIdOf(config) ?? prior?.vm_id ?? UNKNOWN);
  return { id: prior?.id ?? UNKNOWN, vm_id };
}

function isAnotherId(config: Values, prior: KnownValues): boolean {
  return isUnknown(config.vm_id) || (vmIdOf(config) ?? Number(prior.id)) !== Number(prior.id);
}

/** A clone stays one when its block is deleted, and a template has no power state to change. */
function lasting(planned: Values, prior: KnownValues): Values {
  return {
    ...(!isClone(planned) && { clone: prior.clone ?? [] }),
    ...(planned.template === true && prior.template === true && { started: prior.started ?? null }),
  };
}

/** A guest that someone else moved stays where it is, unless `migrate` is set or `node_name` is edited. */
function placement(config: Values, prior: KnownValues | null, { home }: PrivateData): Values {
  const stays =
    prior && config.migrate !== true && !isUnknown(config.migrate) && textIfKnown(config, "node_name")?.trim() === home;
  return stays ? { node_name: prior.node_name ?? null } : {};
}

function cloneInputs(planned: Values, prior: KnownValues): CreationInput[] {
  const [before, after] = [blockOf(prior, "clone"), blockOf(planned, "clone")];
  if (isUnknown(planned.clone)) return before ? [creationInput(["clone"], prior.clone, UNKNOWN, "replace")] : [];
  const input = (name: string, onChange?: "replace"): CreationInput =>
    creationInput(["clone", 0, name], before?.[name], after?.[name], onChange);
  return [input("vm_id", "replace"), ...(before ? [input("datastore_id"), input("full")] : [])];
}

function sourceOf(values: Values, vague: boolean): SourceSpec | Unknown {
  const clone = blockOf(values, "clone");
  if (vague || !isKnown(values.clone)) return UNKNOWN;
  if (!clone) return { type: "blank" };
  const linked = clone.full === false;
  const storage = (!linked && textIfKnown(clone, "datastore_id")?.trim()) || undefined;
  return { type: "clone", vmId: numberIfKnown(clone, "vm_id"), linked, storage, path: ["clone"] };
}

function intentOf(bpg: BpgGuest, translated: Translated): Intent {
  const { planned, stance, vague } = translated;
  const { pool, template, ...keys }: Wishes = translated.keys;
  const [node, named] = [planned, stance.root].map((values) => textIfKnown(values, "node_name")?.trim());
  const started = flagIfKnown(planned, "started");
  const intent: Intent = {
    kind: bpg.kind,
    desired: {
      keys,
      released: keys.boot || !("boot" in stance.owned) ? [] : ["boot"],
      nodes: node === undefined ? UNKNOWN : [node],
      parts: { pool: pool && "value" in pool ? pool : undefined },
      power: plannedFrom([planned.started], () => (started && planned.template !== true ? "running" : "stopped")),
      template: plannedFrom([planned.template], () =>
        wishedText(template) === undefined ? undefined : wishedText(template) === "1",
      ),
      paths: { nodes: ["node_name"], template: ["template"] },
    },
    creation: {
      source: sourceOf(planned, vague),
      vmId: vmIdOf(stance.root),
      vmIdPath: ["vm_id"],
      nodes: named === undefined ? undefined : [named],
      start: started === true,
    },
    policy: {
      restart: known("if_needed"),
      onDiskRemoval: known("detach"),
      timeoutMilliseconds: deadline(planned, isClone(planned) ? "timeout_clone" : "timeout_create"),
      shutdown: DEFAULT_GRACE,
    },
  };
  return bpg.refine(intent, translated);
}

function warnOfMove({ config, planned }: Change, guest: Guest, report: Reporter): void {
  const named = textIfKnown(config, "node_name")?.trim();
  if (named === undefined || named === guest.node || planned.node_name !== guest.node) return;
  const detail = `${label(guest)} was moved from ${named} to ${guest.node}, and stays there. To move it back, set migrate = true.`;
  report.warn(`A ${noun(guest.kind)} is not on its node_name`, detail, ["node_name"]);
}
