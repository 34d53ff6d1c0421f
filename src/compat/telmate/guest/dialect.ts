import { type Guest, noun } from "../../../guest/guest.ts";
import type { Desired, Intent, SourceSpec } from "../../../guest/intent.ts";
import { DEFAULT_GRACE } from "../../../guest/ops/power.ts";
import { guestData, type Ownership, type PrivateData } from "../../../guest/private-data.ts";
import type { Observation } from "../../../guest/tracking.ts";
import { hasOptions, type Wishes } from "../../../guest/wishes.ts";
import type { GuestKind } from "../../../pve/formats/guest-config.ts";
import { isAlwaysLive } from "../../../pve/formats/keys.ts";
import { privateDataOf } from "../../../resources/guests/context.ts";
import type { Forecast, GuestDialect, IntentContext } from "../../../resources/guests/dialect.ts";
import { takeOver } from "../../../resources/guests/move.ts";
import type { Reporter } from "../../../schema/diagnostics.ts";
import { isZero } from "../../../schema/meaning.ts";
import { known, plannedFrom } from "../../../schema/planned.ts";
import type { Change } from "../../../schema/resource.ts";
import {
  equal,
  formatPath,
  isKnown,
  isUnknown,
  numberAt,
  textAt,
  textsAt,
  UNKNOWN,
  type Unknown,
  type Value,
  type Values,
  valueAt,
} from "../../../schema/values.ts";
import { timeoutOf } from "../timeouts.ts";
import type { Fields } from "./declare.ts";
import { parseGuestId } from "./id.ts";
import {
  hasNews,
  hasUnknownBlocks,
  keepBlocksOfDefaults,
  planBirth,
  planUpdate,
  restoreWritten,
  warnOfKept,
} from "./plan.ts";
import { isEchoedBlock, readAll, readTracked } from "./read.ts";
import { assignSlots, type Positional } from "./slots.ts";
import { type Device, itemsAt, type Survey, survey } from "./survey.ts";
import { validateGuest } from "./validate.ts";
import { ownedInState, wishesOf } from "./wishes.ts";

/** What each of Telmate's guest resources adds to what they share. */
export interface TelmateGuest extends Pick<GuestDialect, "description" | "upgrade" | "validate" | "wantsAddresses"> {
  readonly kind: GuestKind;
  readonly fields: Fields;
  readonly vmIdAttribute: string;
  readonly positional?: readonly Positional[];
  readonly needsVersion?: boolean;
  source(values: Values): SourceSpec | Unknown;
  /** Completes the intent with power, and whatever else no declaration can say. */
  refine(intent: Intent, values: Values, context: IntentContext & { plan: Survey; owned: Ownership }): Intent;
  /** A block for each of the guest's devices, and the values of an import that are bound to no key. */
  outline(guest: Guest): Values;
  /** The outputs, and the power state. */
  outputs(observation: Observation, values: Values): Values;
  /** Whether a device in the state of a guest that Telmate made from nothing is ours to remove. By default it is. */
  inherits?(device: Device, prior: Values): boolean;
  prepare?(change: Change, data: PrivateData, report: Reporter): void;
  /** The outputs that the update can change, each as it will be or as unknown. */
  forecast?(change: Change, forecast: Forecast): Values;
}

const FORESEEN = ["id", "target_node", "target_nodes", "power_state", "vm_state", "template", "cipassword"];

export function telmateDialect(spec: TelmateGuest): GuestDialect {
  const { kind, fields, description, upgrade, needsVersion, wantsAddresses = () => false } = spec;
  const describe = (guest: Guest): Values => ({
    ...readAll(fields, spec.outline(guest), guest),
    ...idsOf(spec, guest),
    target_node: guest.node,
  });
  return {
    ...{ kind, description, upgrade, describe, needsVersion, wantsAddresses },
    attributes: fields,
    foreseen: [spec.vmIdAttribute, ...FORESEEN],
    legacy: true,
    importExample: `pve/${kind}/100`,
    address: (state) => ({
      ...parseGuestId(kind, textAt(state, "id") ?? ""),
      pool: textAt(state, "pool"),
      withParts: "hastate" in fields && (!isZero(state.hastate) || state[spec.vmIdAttribute] === null) ? ["ha"] : [],
    }),
    parseId: (id) => ({ ...parseGuestId(kind, id), withParts: "hastate" in fields ? ["ha"] : [] }),
    move: (source, op) => {
      const at = takeOver(kind, source, op);
      guestData.write(op, { ...privateDataOf(op), imported: true });
      return at && { id: at.current_node ? `${at.current_node}/${kind}/${at.id}` : String(at.id) };
    },
    validate: (config, report) => {
      const numbered: Change = { prior: null, config, planned: config, replace: [] };
      numberBlocks(spec, numbered);
      validateGuest(fields, numbered.planned, report);
      spec.validate?.(config, report);
    },
    inherit: (prior, data) => inherited(spec, prior, data),
    intent: (values, context) => intentOf(spec, values, context),
    read: (observation, prior, data) => {
      const moved = data.imported && prior[spec.vmIdAttribute] === null;
      const values = moved ? describe(observation.guest) : read(spec, observation.guest, prior, data);
      return { ...values, ...spec.outputs(observation, values) };
    },
    prepare: (change, data, report) => prepare(spec, change, data, report),
    forecast: (change, forecast, report) => foresee(spec, change, forecast, report),
  };
}

function idsOf({ vmIdAttribute }: TelmateGuest, { node, kind, vmId }: Guest): Values {
  return { id: `${node}/${kind}/${vmId}`, [vmIdAttribute]: vmId, current_node: node };
}

const isClone = (spec: TelmateGuest, values: Values): boolean => {
  const source = spec.source(values);
  return isUnknown(source) || source.type === "clone";
};

function inherited(spec: TelmateGuest, prior: Values, data: PrivateData): Ownership {
  if (data.imported) return {};
  const isOurs = (device: Device): boolean =>
    !isClone(spec, prior) &&
    !isEchoedBlock(spec.fields[String(device.path[0])]) &&
    (spec.inherits?.(device, prior) ?? true);
  const state = survey(spec.fields, prior);
  const groups = state.groups.filter(
    ({ members }) => !members.some(({ path }) => isEchoedBlock(spec.fields[String(path[0])])),
  );
  return {
    ...ownedInState({ ...state, groups }, data, isOurs),
    ...(isZero(prior.cipassword) ? {} : { cipassword: [] }),
  };
}

function translate(spec: TelmateGuest, values: Values, { config = values, prior, data, version }: IntentContext) {
  const plan = survey(spec.fields, values);
  const owned = data.owned ?? (prior ? inherited(spec, prior, data) : {});
  const given = {
    config,
    owned,
    data,
    version,
    cloned: isClone(spec, values),
    prior: prior && survey(spec.fields, prior),
  };
  return { plan, owned, wishes: wishesOf(plan, given) };
}

function nodesOf(values: Values): Desired["nodes"] {
  if (!isKnown(values.target_node) || !isKnown(values.target_nodes)) return UNKNOWN;
  const nodes = [textAt(values, "target_node") || (textsAt(values, "target_nodes") ?? [])].flat();
  return nodes.length > 0 ? nodes.map((node) => node.trim()) : undefined;
}

const DEFAULT_TIMEOUT_MS = 30 * 60_000;

function intentOf(spec: TelmateGuest, values: Values, context: IntentContext): Intent {
  const { plan, owned, wishes } = translate(spec, values, context);
  const { pool, ha, ...keys } = wishes;
  const state = hasOptions(ha) ? ha.options.state : undefined;
  const operation = context.prior ? (context.config ? "update" : "delete") : "create";
  const vmId = numberAt(values, spec.vmIdAttribute) ?? 0;
  const refusal = values.automatic_reboot_severity === "warning" ? "never" : "fail";
  const intent: Intent = {
    kind: spec.kind,
    desired: {
      keys,
      released: plan.devices.flatMap(({ slot, media }) => (slot && media === "ignored" ? [slot] : [])),
      nodes: nodesOf(values),
      parts: {
        pool: hasOptions(pool) ? undefined : pool,
        ha: state && hasOptions(ha) ? { state, group: ha.options.group } : undefined,
      },
      power: known("unmanaged"),
      template: known(undefined),
      paths: { nodes: [isZero(values.target_nodes) ? "target_node" : "target_nodes"], template: ["template"] },
    },
    creation: {
      source: spec.source(values),
      vmId: vmId > 0 ? vmId : undefined,
      vmIdPath: [spec.vmIdAttribute],
      start: false,
    },
    policy: {
      restartPath: "automatic_reboot" in spec.fields ? ["automatic_reboot"] : undefined,
      restart: plannedFrom([values.automatic_reboot, values.automatic_reboot_severity], () =>
        values.automatic_reboot === false ? refusal : "if_needed",
      ),
      onDiskRemoval: known("detach"),
      destroy: { hardStop: true },
      timeoutMilliseconds: timeoutOf(valueAt(values, "timeouts"), operation) ?? DEFAULT_TIMEOUT_MS,
      shutdown: DEFAULT_GRACE,
    },
  };
  return spec.refine(intent, values, { ...context, plan, owned });
}

function read(spec: TelmateGuest, guest: Guest, prior: Values, { owned = {} }: PrivateData): Values {
  const { fields } = spec;
  const tracked = readTracked(fields, prior, guest, owned);
  const missing = Object.keys(fields).filter((name) => isEchoedBlock(fields[name]) && isZero(tracked[name]));
  const outline = missing.length > 0 ? spec.outline(guest) : {};
  const echoes = missing.map((name) => {
    const only = { [name]: itemsAt(outline, name) };
    return [name, valueAt(readAll(pick(fields, name), only, guest), name)];
  });
  const stays = (nodes: readonly (string | undefined)[]): boolean => nodes.some((node) => node?.trim() === guest.node);
  const [node, nodes] = [textAt(prior, "target_node"), textsAt(prior, "target_nodes") ?? []];
  return {
    ...tracked,
    ...Object.fromEntries(echoes),
    ...idsOf(spec, guest),
    ...(node && !stays([node]) && { target_node: guest.node }),
    ...(!node && nodes.length > 0 && !stays(nodes) && { target_nodes: [guest.node] }),
  };
}

function pick(fields: Fields, name: string): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([each]) => each === name));
}

function numberBlocks({ fields, positional = [] }: TelmateGuest, change: Change): void {
  for (const each of positional) {
    const field = fields[each.list];
    if (field) assignSlots(field, each, change);
  }
}

function prepare(spec: TelmateGuest, change: Change, data: PrivateData, report: Reporter): void {
  const { fields, vmIdAttribute } = spec;
  const { prior, config } = change;
  restoreWritten(fields, change);
  numberBlocks(spec, change);
  keepBlocksOfDefaults(fields, change);
  // Telmate takes 0, and once took -1, for "any".
  if ((numberAt(config, vmIdAttribute) ?? 1) <= 0) {
    change.planned = { ...change.planned, [vmIdAttribute]: prior ? valueAt(prior, vmIdAttribute) : UNKNOWN };
  }
  if (prior) judgeBirthOnly(spec, change, prior, data, report);
  else planBirth(fields, change, isClone(spec, change.planned));
  spec.prepare?.(change, data, report);
}

/** An input that Proxmox takes only at creation replaces the guest when it changes, and not when it comes or goes. */
function judgeBirthOnly(spec: TelmateGuest, change: Change, prior: Values, data: PrivateData, report: Reporter): void {
  const isSet = (value: Value): boolean => isUnknown(value) || !isZero(value);
  const changed = change.replace;
  change.replace = changed.filter((path) => {
    const [before, after] = [valueAt(prior, ...path), valueAt(change.planned, ...path)];
    if (typeof before !== "boolean") return isSet(before) && isSet(after) && !equal(before, after);
    return isClone(spec, prior) && isClone(spec, change.planned) && after !== null;
  });
  if (change.replace.length > 0 || data.owned === undefined || data.imported) return;
  for (const path of changed.filter((each) => !spec.fields[String(each[0])]?.remembered)) {
    if (typeof valueAt(change.planned, ...path) !== "string" || isSet(valueAt(prior, ...path))) continue;
    const detail = `Proxmox uses it only at creation, so the ${noun(spec.kind)} stays as it is. To rebuild it, use -replace.`;
    report.warn(`Setting ${formatPath(path)} has no effect`, detail, path);
  }
}

/** The outputs that all of Telmate's guests have, as far as the update can change them. */
function commonOutputs({ kind }: TelmateGuest, forecast: Forecast): Values {
  const { guest, difference, intent, boots, migrates, running } = forecast;
  const [only, ...others] = Array.isArray(intent.desired.nodes) ? intent.desired.nodes : [];
  const node = migrates && others.length === 0 && only ? only : UNKNOWN;
  const waits = (key: string): boolean => key in guest.pending || (guest.running && !isAlwaysLive(kind, key));
  return {
    ...((migrates || (boots && guest.ha)) && { current_node: node }),
    // An unknown ID would replace whatever refers to it, so one that cannot be foreseen follows at the next refresh.
    ...(!isUnknown(node) && { id: `${node}/${kind}/${guest.vmId}` }),
    ...(isUnknown(intent.desired.nodes) && { id: UNKNOWN }),
    ...((boots || running !== guest.running || difference.keys.some(waits)) && { reboot_required: UNKNOWN }),
  };
}

function foresee(spec: TelmateGuest, change: Change, forecast: Forecast, report: Reporter): void {
  const { fields } = spec;
  const { prior, config } = change;
  const { data, intent, acts } = forecast;
  if (!prior) return;
  const ha: Wishes = intent.desired.parts.ha
    ? { ha: { options: { ...intent.desired.parts.ha, group: intent.desired.parts.ha.group ?? { value: null } } } }
    : {};
  planUpdate(fields, change, forecast, {
    ...intent.desired.keys,
    ...ha,
    ...(intent.desired.parts.pool && { pool: intent.desired.parts.pool }),
  });
  warnOfKept(fields, change, forecast, report);
  // However an import or a release of Telmate spelled the state, a server that needs nothing is an empty plan.
  if (data.owned === undefined && !acts && isKnown(config) && !hasNews(fields, change, !!data.imported)) {
    change.planned = prior;
    return;
  }
  const doubtful = hasUnknownBlocks(fields, change) ? Object.keys(fields).filter((name) => fields[name]?.output) : [];
  const outputs = Object.entries({
    ...commonOutputs(spec, forecast),
    ...spec.forecast?.(change, forecast),
    ...Object.fromEntries(doubtful.map((name) => [name, UNKNOWN])),
  });
  change.planned = { ...change.planned, ...Object.fromEntries(outputs.filter(([name]) => name in fields)) };
  if (acts && equal(change.planned, prior)) {
    change.planned = { ...change.planned, ["reboot_required" in fields ? "reboot_required" : "unused"]: UNKNOWN };
  }
}
