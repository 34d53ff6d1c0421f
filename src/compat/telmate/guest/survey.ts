import { heldText } from "../../../guest/fields.ts";
import type { Guest } from "../../../guest/guest.ts";
import type { Ownership } from "../../../guest/private-data.ts";
import { nestedAttributes } from "../../../schema/attributes.ts";
import { codecOf } from "../../../schema/codecs.ts";
import { isZero } from "../../../schema/meaning.ts";
import {
  equal,
  isKnown,
  isList,
  isUnknown,
  type Path,
  type Value,
  type Values,
  valueAt,
} from "../../../schema/values.ts";
import type { DeviceSpec, Field, Fields } from "./declare.ts";

export interface Device extends DeviceSpec {
  readonly path: Path;
}

/** One field of a configuration or state that is bound to the server, or belongs to a device. */
export interface Member {
  readonly field: Field;
  readonly path: Path;
  readonly value: Value;
  /** The same in another state, wherever in a list its device then stands. */
  readonly id: string;
  readonly key?: string;
  readonly device?: Device;
  /** The engine reorders the blocks around it. */
  readonly inSet: boolean;
}

/** The members that are bound to one key, or one sub-option. */
export interface Group {
  readonly key: string;
  readonly option?: string;
  readonly device?: Device;
  readonly members: Member[];
}

export interface Survey {
  readonly members: Member[];
  readonly groups: Group[];
  readonly devices: Device[];
  /** The blocks, and the devices, that are not known yet. */
  readonly vague: Path[];
}

interface Place {
  readonly path: Path;
  readonly key?: string;
  readonly device?: Device;
  readonly inSet: boolean;
}

/** One plan asks many times, and values never change. */
const surveys = new WeakMap<Values, Map<Fields, Survey>>();

/** Flattens values, so that no other code need know how deeply Telmate nests a setting. Do not alter the result. */
export function survey(fields: Fields, values: Values): Survey {
  const known = surveys.get(values) ?? new Map<Fields, Survey>();
  const found = known.get(fields) ?? flatten(fields, values);
  surveys.set(values, known.set(fields, found));
  return found;
}

function flatten(fields: Fields, values: Values): Survey {
  const found: Survey = { members: [], groups: [], devices: [], vague: [] };
  const enter = (field: Field, item: Value, place: Place): Place | undefined => {
    const spec = field.device?.(item, place.path);
    if (!spec) return field.device ? undefined : { ...place, key: field.api || place.key };
    if (spec.slot === undefined) found.vague.push(place.path);
    const device = { ...spec, path: place.path };
    found.devices.push(device);
    return { ...place, device, key: spec.slot };
  };
  const walk = (inner: Fields, object: Value, outer: Place): void => {
    for (const [name, field] of Object.entries(inner)) {
      const [value, path] = [valueAt(object, name), [...outer.path, name]];
      if (field.syntax !== "block") {
        const place = enter(field, value, { ...outer, path });
        if (place) found.members.push(...memberOf(field, value, place));
      } else if (field.api !== false && isUnknown(value)) found.vague.push(path);
      else if (field.api !== false && isList(value)) {
        const inSet = outer.inSet || field.type.kind === "set";
        for (const [index, item] of value.entries()) {
          const place = enter(field, item, { ...outer, inSet, path: [...path, index] });
          if (place) walk(nestedAttributes(field.type) ?? {}, item, place);
        }
      }
    }
  };
  walk(fields, values, { path: [], inSet: false });
  return { ...found, groups: groupsOf(found.members) };
}

function memberOf(field: Field, value: Value, { path, key, device, inSet }: Place): Member[] {
  const idle = field.api === false || device?.idle?.includes(String(path.at(-1)));
  const bound = !idle && (field.api !== undefined || field.option !== undefined || field.token);
  if (!bound && !device) return [];
  const id = (device ? [device.slot, ...path.slice(device.path.length)] : path).join(".");
  return [{ field, path, value, id, key: bound ? key : undefined, device, inSet }];
}

function groupsOf(members: readonly Member[]): Group[] {
  const groups = new Map<string, Group>();
  for (const member of members) {
    const { key, device, field } = member;
    if (key === undefined) continue;
    const name = `${key} ${field.option}`;
    const group = groups.get(name) ?? { key, option: field.option, device, members: [] };
    group.members.push(member);
    groups.set(name, group);
  }
  return [...groups.values()];
}

/** The server's text for a value; `""` for none. */
export function textOf(field: Field, value: Value | undefined): string {
  return value === undefined || value === null || !isKnown(value) ? "" : codecOf(field).encode(value);
}

/** Whether the value says more than leaving it out would. Telmate's states fill every other field with zeros. */
export function isInUse({ field, value }: Pick<Member, "field" | "value">): boolean {
  if (value === null || !isKnown(value)) return false;
  return field.default === undefined ? !isZero(value) : !equal(value, field.default);
}

/** Whether the configuration gives the member a value. As in Telmate, `""` is none unless it overrides a default. */
export function isWritten({ field, path, value, inSet }: Member, config: Values): boolean {
  const given = inSet ? value : valueAt(config, ...path);
  if (given === null || value === null) return false;
  const hasDefault = field.default !== undefined || !!field.overridesDefault;
  return !isKnown(given) || typeof given === "boolean" || hasDefault || textOf(field, given) !== "";
}

export function owns(owned: Ownership, { key, option }: Pick<Group, "key" | "option">): boolean {
  return option === undefined ? key in owned : (owned[key]?.includes(option) ?? false);
}

/** What the server holds for a group. The pool and the HA resource count as keys. */
export function heldBy(guest: Guest, { key, option }: Pick<Group, "key" | "option">): string | undefined {
  if (key === "pool") return guest.parts.pool ?? undefined;
  if (key !== "ha") return heldText(guest, key, option);
  const { state, group } = guest.parts.ha ?? {};
  return option === "group" ? group : state;
}

/** The blocks of a list; none while it is unknown. */
export function itemsAt(values: Value, ...path: Path): readonly Value[] {
  const items = valueAt(values, ...path);
  return isList(items) ? items : [];
}
