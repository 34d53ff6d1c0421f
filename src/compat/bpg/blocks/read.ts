import { heldText, settingOf } from "../../../guest/fields.ts";
import { driveAt, type Guest } from "../../../guest/guest.ts";
import { satisfied } from "../../../guest/wishes.ts";
import { type Attributes, emptyValue } from "../../../schema/attributes.ts";
import { codecOf } from "../../../schema/codecs.ts";
import { equal, mapValues, type Value, type Values } from "../../../schema/values.ts";
import { fieldsOf, isFilled, isSection, isUnset, itemsOf, type Leaf, type Section, shownAs } from "./declare.ts";
import type { Stance } from "./translate.ts";

export interface Reading extends Omit<Stance, "stated"> {
  readonly guest: Guest;
  /** Whatever the guest has is described, as for an import. */
  readonly everything?: boolean;
}

/** Brings a state up to date. What the server satisfies keeps its spelling. */
export function readGuest(attributes: Attributes, prior: Values, reading: Reading): Values {
  return mapValues(readBlock(attributes, prior, reading, undefined), (value, name) =>
    attributes[name] && isUntold(attributes[name], prior[name] ?? null, reading)
      ? shownAs(attributes[name], prior[name] ?? null)
      : value,
  );
}

/** A clone's argument that stands at its default says nothing of the guest, and bpg must find it there again. */
function isUntold(field: Leaf | undefined, prior: Value, { origin, owned }: Reading): boolean {
  if (origin !== "cloned" || !field?.api || field.always || isFilled(field) || field.api in owned) return false;
  return isDefault(field, prior);
}

function isDefault(field: Leaf, value: Value): boolean {
  return equal(value, field.default) || (isUnset(value) && isUnset(field.default));
}

export function defaultsOf(attributes: Attributes): Values {
  return mapValues(attributes, (attribute) => attribute.default ?? emptyValue(attribute));
}

function readBlock(attributes: Attributes, prior: Values, reading: Reading, slot: string | undefined): Values {
  return mapValues(attributes, (attribute: Leaf, name) => {
    const before = prior[name] ?? null;
    if (isSection(attribute)) return readSection(attribute, before, reading, slot);
    const key = attribute.api || (attribute.option === undefined ? undefined : slot);
    const silent = attribute.sticky === "silent" && isUnset(before) && !reading.everything;
    if (key === undefined || silent || attribute.when?.(prior) === false) return shownAs(attribute, before);
    return shownAs(attribute, readLeaf(attribute, before, heldText(reading.guest, key, attribute.option)));
  });
}

const ZEROS: Readonly<Record<string, Value>> = { string: "", number: 0, boolean: false, list: [], map: {} };

function readLeaf(field: Leaf, before: Value, held: string | undefined): Value {
  const holds = (value: Value): boolean => satisfied(settingOf(field, value), held);
  if ((before !== null || !isFilled(field)) && holds(before)) return before;
  if (held !== undefined) return codecOf(field).decode(held);
  if (field.default !== undefined && holds(field.default)) return field.default;
  return field.nullWhenAbsent ? null : (field.serverDefault ?? ZEROS[field.type.kind] ?? null);
}

function readSection(section: Section, before: Value, reading: Reading, outer: string | undefined): Value {
  const { layout } = section;
  const { guest, origin, everything } = reading;
  const fields = fieldsOf(section);
  const prior = itemsOf(before);
  const slots =
    layout.slots?.(
      prior.map((item) => ({ item, before: item })),
      reading,
    ) ?? prior.map(() => outer);
  const exists = (slot = ""): boolean => slot in guest.config && driveAt(guest, slot)?.media === layout.device?.media;
  const read = (old: Values | undefined, slot: string | undefined): Values => {
    const base = old ?? { ...defaultsOf(fields), ...(layout.slotBy && { [layout.slotBy]: slot ?? null }) };
    const item = readBlock(fields, base, reading, slot);
    const whole = layout.reread && slot !== undefined ? layout.reread({ item, before: old, slot }, guest) : item;
    return layout.device?.enabled ? { ...whole, enabled: true } : whole;
  };
  const tracked = (old: Values | undefined, slot: string | undefined): Values | undefined => {
    if (layout.slots && slot === undefined) return old;
    if (!layout.device || exists(slot)) return read(old, slot);
    return old?.enabled === false && layout.device.enabled ? old : undefined;
  };
  const items = prior.map((old, index) => tracked(old, slots[index]));

  const implied = layout.implied === "always" || (layout.implied === "created" && origin === "created");
  if (section.maxItems === 1 || !layout.found) {
    if (prior.length > 0 || !(everything || implied || layout.shown)) return items.filter((item) => item !== undefined);
    const slot = layout.device ? layout.found?.(guest)[0] : (layout.slots?.([{ item: {} }], reading)[0] ?? outer);
    const item = layout.device && slot === undefined ? undefined : read(undefined, slot);
    return item && (layout.device || says(fields, item, everything)) ? [item] : [];
  }
  const further = everything || layout.shown ? layout.found(guest).filter((slot) => !slots.includes(slot)) : [];
  const all = [...items, ...further.map((slot) => tracked(undefined, slot))];
  while (!layout.device && all.length > prior.length && !says(fields, all.at(-1) ?? {})) all.pop();
  if (!layout.shown) return all.filter((item) => item !== undefined);
  // Positions are slots here, so a gap is a block that is switched off.
  const gap = { ...mapValues(fields, ({ type }) => ZEROS[type.kind] ?? null), enabled: false };
  return all.slice(0, all.findLastIndex(Boolean) + 1).map((item) => item ?? gap);
}

/** Whether a block that nobody declared holds anything but its defaults. */
function says(fields: Attributes, item: Values, everything = false): boolean {
  return Object.entries(fields).some(([name, field]: [string, Leaf]) => {
    const counts = !(isFilled(field) || field.sticky) || (everything && field.option !== "uuid");
    return counts && !isDefault(field, item[name] ?? null);
  });
}
