import { parseDrive } from "../pve/formats/guest-config.ts";
import { type GuestKey, keyPrefix } from "../pve/formats/keys.ts";
import type { Properties } from "../pve/formats/property-string.ts";
import { type Attribute, type Attributes, declaredIn, mapAttributes, nestedAttributes } from "../schema/attributes.ts";
import { codecOf } from "../schema/codecs.ts";
import { sameText } from "../schema/meaning.ts";
import {
  entriesIfKnown,
  isKnown,
  isUnknown,
  isValues,
  mapValues,
  type Path,
  UNKNOWN,
  type Value,
  type Values,
  valueAt,
} from "../schema/values.ts";
import { driveAt, type Guest, isForeign, optionsOf } from "./guest.ts";
import type { Ownership } from "./private-data.ts";
import { isSeed } from "./seed/seed.ts";
import { hasOptions, isDriveField, type OptionsWish, type Setting, satisfied, type Wish, withDrive } from "./wishes.ts";

/*
 * Turns declared fields into wishes, and a guest back into values.
 *
 * A field with `api` is that config key, and with `option` too, one sub-option of it. A field with only `option`
 * belongs to the key of the object around it; in a device, `api: "ipconfig#"` names the sibling key with the same
 * slot number. In a drive, `option` may also name a field of `DriveWish`. An object with no `api` merely groups fields. A field with neither is left to the dialect.
 */

/** What makes an object, or a map of objects by slot, a device. */
export interface DeviceSpec {
  /** The keys that it may have: one for an object. */
  readonly slots: readonly GuestKey[];
  readonly media?: "disk" | "cdrom";
  /** Sub-options that a new one needs. */
  readonly initial?: (slot: string) => Properties;
}

export interface DeviceAttribute extends Attribute {
  readonly device: DeviceSpec;
}

export function deviceOf(attribute: Attribute): DeviceSpec | undefined {
  return (attribute as Partial<DeviceAttribute>).device;
}

/** Wishes that are being collected. */
export type WishDraft = Record<string, Wish>;

/** The setting that a value stands for. What encodes to nothing, such as `""` or `[]`, means absent. */
export function settingOf(attribute: Attribute, value: Value, path?: Path): Setting {
  const codec = codecOf(attribute);
  const { normalize } = codec;
  const text = value === null ? "" : isKnown(value) ? codec.encode(value) : UNKNOWN;
  return {
    value: text === "" ? null : text,
    path,
    fallback: attribute.serverDefault === undefined ? undefined : codec.encode(attribute.serverDefault),
    same: codec.accepts ?? (normalize && ((wanted, actual) => sameText(normalize(wanted), normalize(actual)))),
    since: attribute.since,
    until: attribute.until,
  };
}

/** The key that a field is bound to, inside an object bound to `outer`. */
function keyOf({ api, option }: Attribute, outer: string | undefined): string | undefined {
  if (api) return api.includes("#") ? api.replace("#", outer?.slice(keyPrefix(outer).length) ?? "") : api;
  return api === undefined && option !== undefined ? outer : undefined;
}

/** Each field of an unknown object is unknown. */
function fieldsIn(object: Value, attributes: Attributes): Values {
  if (isUnknown(object)) return mapValues(attributes, () => UNKNOWN);
  return isValues(object) ? object : {};
}

/** Adds the wishes of every bound field that is not null. `outer` is the key of the object that holds them. */
export function collectWishes(
  attributes: Attributes,
  values: Value,
  wishes: WishDraft,
  base: Path = [],
  outer?: string,
): void {
  const fields = fieldsIn(values, attributes);
  for (const [name, attribute] of declaredIn(attributes)) {
    const value = fields[name] ?? null;
    if (value === null || attribute.api === false || attribute.output) continue;
    const path = [...base, name];
    const [device, key] = [deviceOf(attribute), keyOf(attribute, outer)];
    if (device) collectDevices(attribute, device, value, wishes, path);
    else if (attribute.type.kind === "object")
      collectWishes(attribute.type.attributes, value, wishes, path, key ?? outer);
    else if (key && attribute.option === undefined) wishes[key] = settingOf(attribute, value, path);
    else if (key && attribute.option !== undefined)
      addOption(wishes, key, attribute.option, settingOf(attribute, value, path));
  }
}

export function addOption(wishes: WishDraft, key: string, option: string, setting: Setting): void {
  const wish = wishes[key];
  const base: OptionsWish = hasOptions(wish) ? wish : { options: {}, path: setting.path };
  wishes[key] = isDriveField(key, option)
    ? withDrive(base, { [option]: setting })
    : { ...base, options: { ...base.options, [option]: setting } };
}

function collectDevices(attribute: Attribute, device: DeviceSpec, value: Value, wishes: WishDraft, path: Path): void {
  const attributes = nestedAttributes(attribute.type) ?? {};
  const single = attribute.type.kind === "object";
  const entries = single ? device.slots.map((slot): [string, Value] => [slot, value]) : entriesIfKnown(value);
  for (const [slot, item] of entries) {
    const at = single ? path : [...path, slot];
    if (item === null || valueAt(item, "absent") === true) wishes[slot] ??= { value: null, path: at };
    else if (isUnknown(valueAt(item, "absent"))) wishes[slot] = { value: UNKNOWN, path: at };
    else
      addDevice(attributes, item, wishes, slot, {
        path: at,
        media: device.media,
        initial: device.initial?.(slot),
        since: attribute.since,
      });
  }
}

/** Adds one device from an object's fields. It is for dialects that keep their devices in lists, too. */
export function addDevice(
  attributes: Attributes,
  values: Value,
  wishes: WishDraft,
  slot: string,
  wish: Omit<OptionsWish, "options">,
): void {
  wishes[slot] = { ...wish, options: {} };
  collectWishes(attributes, values, wishes, wish.path, slot);
}

/** What a reading is of, and for. */
export interface Reading {
  readonly guest: Guest;
  /** Fields that we own are read even if the state has lost them. */
  readonly owned: Ownership;
  /** `tracked` reads what the prior values name; `all` reads whatever is not a default, for an import. */
  readonly scope: "tracked" | "all";
}

/** The server's text for a key or sub-option. A drive's fields are derived from its volume. */
export function heldText(guest: Guest, key: string, option: string | undefined): string | undefined {
  const text = guest.config[key];
  if (option === undefined || text === undefined) return text;
  if (!isDriveField(key, option)) return optionsOf(guest, key)[option];
  const { storage, bytes, format, volume } = parseDrive(guest.kind, key, text);
  return { storage, size: bytes?.toString(), format, volume, image: undefined }[option];
}

/** One field's value. The prior spelling stands while the server's text satisfies it. */
export function readField(attribute: Attribute, prior: Value, held: string | undefined): Value {
  if (prior !== null && satisfied(settingOf(attribute, prior), held)) return prior;
  return held === undefined
    ? prior === null
      ? null
      : (attribute.serverDefault ?? null)
    : codecOf(attribute).decode(held);
}

/** Reads every bound field. The others keep their prior values. */
export function readFields(attributes: Attributes, prior: Value, reading: Reading, outer?: string): Values {
  const read = (attribute: Attribute, before: Value): Value => {
    if (attribute.api === false || attribute.output) return before;
    if (before === null && reading.scope === "tracked" && !mayOwn(attribute, reading.owned, outer)) return null;
    const device = deviceOf(attribute);
    if (device) return readDevices(attribute, device, before, reading);
    const key = keyOf(attribute, outer);
    if (attribute.type.kind !== "object") return key ? readBound(attribute, key, before, reading) : before;
    const values = readFields(attribute.type.attributes, before, reading, key ?? outer);
    return before === null && Object.values(values).every((value) => value === null) ? null : values;
  };
  const fields = fieldsIn(prior, attributes);
  return mapAttributes(attributes, fields, (attribute, name) => read(attribute, fields[name] ?? null));
}

const keysByField = new WeakMap<Attribute, ReadonlySet<string>>();

/** False only if nothing that the field stands for is owned, as holds for most of a guest's fields. */
function mayOwn(attribute: Attribute, owned: Ownership, outer: string | undefined): boolean {
  if (outer !== undefined) return true;
  let keys = keysByField.get(attribute);
  if (!keys) {
    keys = new Set(boundKeys({ attribute }));
    keysByField.set(attribute, keys);
  }
  for (const key in owned) if (keys.has(key)) return true;
  return false;
}

function readBound(attribute: Attribute, key: string, prior: Value, { guest, owned, scope }: Reading): Value {
  const { option } = attribute;
  if (option === "image") return prior;
  const tracked = prior !== null || (option === undefined ? key in owned : owned[key]?.includes(option));
  if (!tracked && scope === "tracked") return null;
  const held = heldText(guest, key, option);
  if (tracked) return readField(attribute, prior, held);
  if (satisfied(settingOf(attribute, null), held) || !describes(guest, key, option)) return null;
  const value = readField(attribute, null, held);
  return attribute.sensitive || attribute.check?.(value) ? null : value;
}

/** An import names a borrowed volume by its ID and a guest's own by storage and size, and omits the random UUID. */
function describes(guest: Guest, key: string, option: string | undefined): boolean {
  const drive = isDriveField(key, option) ? driveAt(guest, key) : undefined;
  if (!drive) return option !== "uuid";
  const borrowed = drive.storage === undefined || isForeign(guest, drive);
  return option === "volume" ? borrowed : !borrowed && (option !== "format" || drive.format !== "raw");
}

function readDevices(attribute: Attribute, device: DeviceSpec, prior: Value, reading: Reading): Value {
  const attributes = nestedAttributes(attribute.type) ?? {};
  const { guest, owned, scope } = reading;
  const holds = (slot: string): boolean => {
    const drive = driveAt(guest, slot);
    return slot in guest.config && (!drive || (drive.media === device.media && !isSeed(drive)));
  };
  /** Undefined if there is nothing to say of the slot. */
  const read = (slot: string, before: Value | undefined): Value | undefined => {
    const unwanted = before === null || valueAt(before, "absent") === true;
    if (unwanted)
      return slot in guest.config ? readFields(attributes, null, { ...reading, scope: "all" }, slot) : before;
    const tracked = before !== undefined || slot in owned || scope === "all";
    return tracked && holds(slot) ? readFields(attributes, before ?? null, reading, slot) : undefined;
  };
  if (attribute.type.kind === "object") return read(device.slots[0] ?? "", prior ?? undefined) ?? null;
  const before = isValues(prior) ? prior : {};
  const slots = new Set([
    ...Object.keys(before),
    ...Object.keys(guest.config).filter((key) => device.slots.includes(key as GuestKey)),
  ]);
  const entries = [...slots].flatMap((slot) => {
    const value = read(slot, before[slot]);
    return value === undefined ? [] : [[slot, value]];
  });
  return prior === null && entries.length === 0 ? null : Object.fromEntries(entries);
}

/** Every key family that the fields are bound to. */
export function boundKeys(attributes: Attributes): string[] {
  return Object.values(attributes).flatMap((attribute) => {
    if (attribute.api === false) return [];
    const own = deviceOf(attribute)?.slots ?? (attribute.api ? [attribute.api] : []);
    return [...own, ...boundKeys(nestedAttributes(attribute.type) ?? {})];
  });
}
