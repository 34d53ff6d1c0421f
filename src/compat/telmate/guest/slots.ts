import { keyPrefix } from "../../../pve/formats/keys.ts";
import { type Attributes, nestedAttributes } from "../../../schema/attributes.ts";
import type { Reporter } from "../../../schema/diagnostics.ts";
import { isZero, sameMeaning } from "../../../schema/meaning.ts";
import type { Change } from "../../../schema/resource.ts";
import {
  equal,
  isKnown,
  isValues,
  type KnownValues,
  UNKNOWN,
  type Value,
  valueAt,
  withValue,
} from "../../../schema/values.ts";
import type { Field, Fields } from "./declare.ts";
import { itemsAt } from "./survey.ts";

/** A list in which a block need not name its slot. */
export interface Positional {
  readonly list: string;
  /** The attribute that records the slot's number. */
  readonly attribute: string;
  /** The key family of a block's device. */
  bus(item: Value): string | undefined;
  /** An attribute that tells the blocks apart, if they have one. */
  readonly name?: string;
  /** The attributes by which a block is still recognised when its others change too. */
  readonly marks?: readonly string[];
  /** The prefix of the arguments that go with a slot by its number. A block whose slot's one changes goes by position. */
  readonly companion?: string;
  /** Whether the device of one block can be changed into that of another. */
  canBecome?(old: Value, item: Value): boolean;
  /** The slots of such devices in a state that has them in another form, as after an import. */
  known?(prior: KnownValues, item: Value): readonly string[];
}

/**
 * Numbers the blocks that name no slot. Telmate goes by position alone, so that removing one block hands its disk or
 * MAC address to the next. Here a block first keeps the slot of the one that it is like.
 */
export function assignSlots(field: Field, positional: Positional, change: Change, report?: Reporter): void {
  const { list, attribute, bus, name, marks, companion, canBecome, known } = positional;
  const [written, before] = [itemsAt(change.config, list), itemsAt(change.prior, list)];
  const slotOf = (item: Value): string | undefined => field.device?.(item, [])?.slot;
  const open = written.flatMap((item, index) => ([null, ""].includes(valueAt(item, attribute) as null) ? [index] : []));
  const taken = new Set(written.map((item, index) => (open.includes(index) ? undefined : slotOf(item))));
  const slots = new Map<number, string>();
  const offer = (find: (item: Value, index: number) => readonly (string | undefined)[]): void => {
    for (const index of open.filter((each) => !slots.has(each))) {
      const item = written[index] ?? null;
      const slot = find(item, index).find((each) => each && !taken.has(each) && keyPrefix(each) === bus(item));
      if (slot) slots.set(index, slot);
      taken.add(slot);
    }
  };
  const attributes = nestedAttributes(field.type) ?? {};
  const companions = (slot = ""): Value[] =>
    [change.prior, change.config].map((each) => (companion && valueAt(each, slot.replace(/^\D+/, companion))) || null);
  const twins = (item: Value, among: readonly Value[], by?: readonly string[]) =>
    among.filter((old) => isLike(attributes, item, old, by)).map(slotOf);
  const strays = (item: Value, by?: readonly string[]) =>
    twins(item, before, by).filter((slot) => companions(slot).every((each, _, [first]) => equal(each, first)));
  const resized = written.length !== before.length;
  // Blocks that are only added at the end leave the others where they are, whatever else changes in those.
  const appended =
    canBecome &&
    before.every((old, index) => {
      const item = written[index];
      return item !== undefined && bus(item) === keyPrefix(slotOf(old) ?? "") && canBecome(old, item);
    });
  // Of the disks that a block fits, it is the one that has least besides.
  const nearest = (item: Value): (string | undefined)[] => {
    const fitting = before.filter((old) => isLike(attributes, item, old, undefined));
    const least = Math.min(...fitting.map((old) => surplus(attributes, item, old)));
    return fitting.filter((old) => surplus(attributes, item, old) === least).map(slotOf);
  };
  const byLikeness = canBecome && !name && resized && !appended;
  if (byLikeness) offer(nearest);
  offer((item, index) => twins(item, before.slice(index, index + 1), name ? [name] : undefined));
  if (name) offer((item) => strays(item, [name]));
  else if (resized && !appended) for (const by of [undefined, marks]) offer((item) => strays(item, by));
  if (known && before.length === 0) {
    const held = (item: Value) => known(change.prior ?? {}, item);
    // Blocks that Telmate numbered stand at their own index. Others follow the order of their bus.
    const numbered = open.every((index) =>
      held(written[index] ?? null).includes(`${bus(written[index] ?? null)}${index}`),
    );
    if (!numbered) offer(held);
  }
  offer((_, index) => before.slice(index, resized ? undefined : index + 1).map(slotOf));
  offer((item, index) => Array.from({ length: 256 }, (_, step) => `${bus(item)}${index + step}`));
  // What is learnt at apply could change which block is like which.
  const settled =
    before.length === 0 ||
    (name
      ? written.every((item) => isKnown(valueAt(item, name)))
      : !resized || isKnown([written, before.map((old) => companions(slotOf(old)))]));
  if (byLikeness && settled && report) {
    const tied = new Set(open.flatMap((index) => nearest(written[index] ?? null)));
    const leaving = [...tied].filter((slot) => !taken.has(slot));
    if (leaving.length > 0) {
      const detail = `No ${list} block names its ${attribute}, and those that are left fit ${leaving.join(" and ")} too. As in Telmate, the last goes. To remove another, write ${attribute} in the blocks that stay.`;
      report.warn(`The plan takes ${leaving.join(" and ")} to be what you removed`, detail, [list]);
    }
  }
  for (const index of open) {
    const number = slots.get(index)?.replace(/^\D+/, "");
    const value = attributes[attribute]?.type.kind === "number" ? Number(number) : number;
    change.planned = withValue(change.planned, [list, index, attribute], number && settled ? value : UNKNOWN);
  }
}

function isLike(attributes: Attributes, item: Value, old: Value, by: readonly string[] | undefined): boolean {
  const given = Object.entries(isValues(item) ? item : {}).filter(
    ([each, value]) => value && (by?.includes(each) ?? true),
  );
  return given.every(([each, value]) => attributes[each] && sameMeaning(attributes[each], value, valueAt(old, each)));
}

/** How many options a device has that a block does not ask for. */
function surplus(attributes: Fields, item: Value, old: Value): number {
  return Object.entries(attributes).filter(([each, field]) => {
    if (!field.option || field.computed || field.sticky || valueAt(item, each)) return false;
    const [wanted, held] = [valueAt(item, each) ?? field.default ?? field.implied ?? null, valueAt(old, each)];
    return !(isZero(wanted) && isZero(held)) && !sameMeaning(field, wanted, held);
  }).length;
}
