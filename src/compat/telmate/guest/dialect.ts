import type { Guest } from "../../../guest/guest.ts";
import type { Desired, Intent, SourceSpec } from "../../../guest/intent.ts";
import { DEFAULT_GRACE } from "../../../guest/ops/power.ts";
import type { Ownership, PrivateData } from "../../../guest/private-data.ts";
import type { Observation } from "../../../guest/tracking.ts";
import { hasOptions, type Wishes } from "../../../guest/wishes.ts";
import type { GuestKind } from "../../../pve/formats/guest-config.ts";
import type { CreationInput, Forecast, GuestDialect, IntentContext } from "../../../resources/guests/dialect.ts";
import { parseGuestId } from "../../../resources/guests/id.ts";
import { nestedAttributes } from "../../../schema/attributes.ts";
import type { Reporter } from "../../../schema/diagnostics.ts";
import { isZero } from "../../../schema/meaning.ts";
import { known, plannedFrom } from "../../../schema/planned.ts";
import type { Change } from "../../../schema/resource.ts";
import {
  equal,
  isKnown,
  isUnknown,
  type KnownValues,
  numberIfKnown,
  type Path,
  textAt,
  textIfKnown,
  textsAt,
  textsIfKnown,
  UNKNOWN,
  type Unknown,
  type Value,
  type Values,
  valueAt,
} from "../../../schema/values.ts";
import { timeoutOf } from "../timeouts.ts";
import type { Fields } from "./declare.ts";
import {
  hasNews,
  hasUnknownBlocks,
  keepBlocksOfDefaults,
  keptDevices,
  planCreation,
  planUpdate,
  restoreWritten,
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
  /** What its own outputs show. */
  readonly shows?: GuestDialect["outputs"];
  /** Its inputs that are used only at creation and that do not replace it. */
  creationInputs?(change: Change): CreationInput[];
  /** The outputs, and the power state. */
  outputs(observation: Observation, values: Values): Values;
  /** Whether a device in the state of a guest that Telmate made from nothing is ours to remove. By default it is. */
  inherits?(device: Device, prior: KnownValues): boolean;
  prepare?(change: Change, data: PrivateData, report: Reporter): void;
  /** The outputs that the update can change, each as it will be or as unknown. */
  forecast?(change: Change, forecast: Forecast): Values;
}

const FORESEEN = ["id", "target_node", "target_nodes", "power_state", "vm_state", "template", "cipassword"];

const OUTPUTS: GuestDialect["outputs"] = { current_node: ["node"], reboot_required: ["pending"] };

const CREDENTIALS = ["password", "ssh_public_keys"];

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
      withParts: "hastate" in fields && !isZero(state.hastate) ? ["ha"] : [],
    }),
    moved: ({ vmId, node }) => ({ id: node ? `${node}/${kind}/${vmId}` : String(vmId) }),
    filledByRead: spec.vmIdAttribute,
    describedParts: "hastate" in fields ? ["ha"] : [],
    outputs: Object.fromEntries(Object.entries({ ...OUTPUTS, ...spec.shows }).filter(([name]) => name in fields)),
    creationInputs: (change) => [...creationInputs(spec, fields, change), ...(spec.creationInputs?.(change) ?? [])],
    keptDevices: (change, forecast) => keptDevices(fields, change, forecast),
    removalHint: () =>
      "To manage it, declare it. To remove it, do that in Proxmox, or declare it beside any other change and then take it out again.",
    validate: (config, report) => {
      const numbered: Change = { prior: null, config, planned: config, replace: [] };
      numberBlocks(spec, numbered);
      validateGuest(fields, numbered.planned, report);
      spec.validate?.(config, report);
    },
    inherit: (prior, data) => inherited(spec, prior, data),
    intent: (values, context) => intentOf(spec, values, context),
    read: (observation, prior, data) => {
      const values = read(spec, observation.guest, prior, data);
      return { ...values, ...spec.outputs(observation, values) };
    },
    prepare: (change, data, report) => prepare(spec, change, data, report),
    forecast: (change, forecast) => foresee(spec, change, forecast),
  };
}

function idsOf({ vmIdAttribute }: TelmateGuest, { node, kind, vmId }: Guest): Values {
  return { id: `${node}/${kind}/${vmId}`, [vmIdAttribute]: vmId, current_node: node };
}

const isClone = (spec: TelmateGuest, values: Values): boolean => {
  const source = spec.source(values);
  return isUnknown(source) || source.type === "clone";
};

function inherited(spec: TelmateGuest, prior: KnownValues, data: PrivateData): Ownership {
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
  const nodes = [textIfKnown(values, "target_node") || (textsIfKnown(values, "target_nodes") ?? [])].flat();
  return nodes.length > 0 ? nodes.map((node) => node.trim()) : undefined;
}

const DEFAULT_TIMEOUT_MS = 30 * 60_000;

function intentOf(spec: TelmateGuest, values: Values, context: IntentContext): Intent {
  const { plan, owned, wishes } = translate(spec, values, context);
  const { pool, ha, ...keys } = wishes;
  const state = hasOptions(ha) ? ha.options.state : undefined;
  const operation = context.prior ? (context.config ? "update" : "delete") : "create";
  const vmId = numberIfKnown(values, spec.vmIdAttribute) ?? 0;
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

function read(spec: TelmateGuest, guest: Guest, prior: KnownValues, { owned = {} }: PrivateData): Values {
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

function numberBlocks({ fields, positional = [] }: TelmateGuest, change: Change, report?: Reporter): void {
  for (const each of positional) {
    const field = fields[each.list];
    if (field) assignSlots(field, each, change, report);
  }
}

function prepare(spec: TelmateGuest, change: Change, data: PrivateData, report: Reporter): void {
  const { fields, vmIdAttribute } = spec;
  const { prior, config } = change;
  restoreWritten(fields, change);
  numberBlocks(spec, change, report);
  keepBlocksOfDefaults(fields, change);
  // Telmate takes 0, and once took -1, for "any".
  if ((numberIfKnown(config, vmIdAttribute) ?? 1) <= 0) {
    change.planned = { ...change.planned, [vmIdAttribute]: prior ? valueAt(prior, vmIdAttribute) : UNKNOWN };
  }
  // The guest resource judges the others, as creation inputs.
  change.replace = change.replace.filter((path) => {
    const [before, after] = [meaningAt(prior, path), meaningAt(change.planned, path)];
    return isAlwaysReplaced(spec, path) && before !== null && after !== null && !equal(before, after);
  });
  if (!prior) planCreation(fields, change, isClone(spec, change.planned));
  spec.prepare?.(change, data, report);
}

function isAlwaysReplaced({ fields, vmIdAttribute }: TelmateGuest, [name]: Path): boolean {
  return name === vmIdAttribute || fields[String(name)]?.remembered === true;
}

/** Telmate's SDK cannot tell an empty value from none. */
function meaningAt(values: Value, path: Path): Value {
  const value = valueAt(values, ...path);
  return isUnknown(value) || typeof value === "boolean" || !isZero(value) ? value : null;
}

/** The fields that are declared to replace the guest. A flag among them says how it is cloned. */
function creationInputs(
  spec: TelmateGuest,
  fields: Fields,
  change: Change & { prior: KnownValues },
  base: Path = [],
): CreationInput[] {
  const { prior, planned } = change;
  return Object.entries(fields).flatMap(([name, field]): CreationInput[] => {
    const path = [...base, name];
    if (field.api === false && field.type.kind === "list")
      return creationInputs(spec, nestedAttributes(field.type) ?? {}, change, [...path, 0]);
    if (!field.replace || isAlwaysReplaced(spec, path)) return [];
    if (field.type.kind === "boolean" && !(isClone(spec, prior) && isClone(spec, planned))) return [];
    const credential = CREDENTIALS.includes(name) && !isClone(spec, prior);
    return [{ path, before: meaningAt(prior, path), after: meaningAt(planned, path), onChange: "replace", credential }];
  });
}

function foresee(spec: TelmateGuest, change: Change, forecast: Forecast): void {
  const { fields, kind } = spec;
  const { prior, config } = change;
  const { data, intent, guest, changes, acts } = forecast;
  if (!prior) return;
  const { keys, parts, nodes } = intent.desired;
  const ha: Wishes = parts.ha ? { ha: { options: { ...parts.ha, group: parts.ha.group ?? { value: null } } } } : {};
  planUpdate(fields, change, forecast, { ...keys, ...ha, ...(parts.pool && { pool: parts.pool }) });
  // However an import or a release of Telmate spelled the state, a server that needs nothing is an empty plan.
  if (data.owned === undefined && !acts && isKnown(config) && !hasNews(fields, change, !!data.imported)) {
    change.planned = prior;
    return;
  }
  const doubtful = hasUnknownBlocks(fields, change) ? Object.keys(fields).filter((name) => fields[name]?.output) : [];
  change.planned = {
    ...change.planned,
    // An unknown ID would replace whatever refers to it, so one that cannot be foreseen follows at the next refresh.
    ...(typeof changes.node === "string" && { id: `${changes.node}/${kind}/${guest.vmId}` }),
    ...(isUnknown(nodes) && { id: UNKNOWN }),
    ...spec.forecast?.(change, forecast),
    ...Object.fromEntries(doubtful.map((name) => [name, UNKNOWN])),
  };
}
