import { settingOf } from "../../../guest/fields.ts";
import { driveAt, type Guest } from "../../../guest/guest.ts";
import type { Ownership } from "../../../guest/private-data.ts";
import { satisfied } from "../../../guest/wishes.ts";
import { nestedAttributes } from "../../../schema/attributes.ts";
import { codecOf } from "../../../schema/codecs.ts";
import { isZero } from "../../../schema/meaning.ts";
import { type KnownValues, type Value, type Values, withValue } from "../../../schema/values.ts";
import type { Field, Fields } from "./declare.ts";
import { type Device, type Group, heldBy, isInUse, type Member, owns, survey, textOf } from "./survey.ts";

/** The value of a field for the server's text. */
export function decoded(field: Field, held: string | undefined): Value {
  return held === undefined && field.serverDefault !== undefined
    ? field.serverDefault
    : codecOf(field).decode(held ?? "");
}

function holds(guest: Guest, { slot = "", media }: Device): boolean {
  return media === "ignored" || (slot in guest.config && driveAt(guest, slot)?.media === media);
}

/** The spellings that the state uses for a group. */
function spellings({ members }: Group): Member[] {
  const older = members.filter((each) => each.field.alias && isInUse(each));
  const current = members.filter(({ field }) => !field.alias);
  if (older.length > 0) return [...older, ...current.filter(isInUse)];
  const present = current.filter(({ field, value }) => value !== null || field.computed || field.default !== undefined);
  return present.length > 0 ? present : members.filter(({ value }) => value !== null);
}

function withDerived(members: readonly Member[], values: Values, guest: Guest): Values {
  return members.reduce(
    (all, { field, path, device }) =>
      field.derive && device?.slot ? withValue(all, path, field.derive(guest, device.slot)) : all,
    values,
  );
}

/** What a state tracks, as the server now has it. Devices that have gone leave it, and others' do not enter it. */
export function readTracked(fields: Fields, prior: KnownValues, guest: Guest, owned: Ownership): Values {
  const { members, groups, devices } = survey(fields, prior);
  let values: Values = prior;
  for (const group of groups) {
    const held = heldBy(guest, group);
    const ours = owns(owned, group);
    const tracked = spellings(group);
    // A setting of ours that was left to its default has no value in the state until it drifts.
    const silent = tracked.length === 0 && ours ? group.members.filter(({ field }) => field.implied !== undefined) : [];
    for (const { field, value, path } of [...tracked, ...silent]) {
      const meant = value ?? (tracked.length === 0 ? (field.implied ?? null) : null);
      const unsent = held === undefined && !ours && value !== null && textOf(field, value) === "0";
      if (unsent || (meant !== null && satisfied(settingOf(field, meant), held))) continue;
      values = withValue(values, path, decoded(field, held));
    }
  }
  const gone = devices.filter((device) => !holds(guest, device));
  return gone.reduceRight((all, { path }) => withValue(all, path, undefined), withDerived(members, values, guest));
}

/** Fills an outline, which has a block for each device, with all that the server holds but secrets. */
export function readAll(fields: Fields, outline: Values, guest: Guest): Values {
  const { members, groups } = survey(fields, outline);
  let values = outline;
  for (const group of groups) {
    const held = heldBy(guest, group);
    for (const { field, path } of group.members.filter(({ field }) => !field.alias)) {
      const value = decoded(field, held);
      const unsaid = field.default === undefined && !field.computed && !field.required && isZero(value);
      if (!unsaid || (held !== undefined && textOf(field, value) === "0" && field.serverDefault !== value)) {
        values = withValue(values, path, value);
      }
    }
  }
  return withDerived(members, values, guest);
}

/** Whether Telmate fills the block in when the configuration has none. */
export function isEchoedBlock(field: Field | undefined): boolean {
  return !!field?.echoed && nestedAttributes(field.type) !== undefined;
}
