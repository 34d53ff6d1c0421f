import { family } from "../../../pve/formats/guest-config.ts";
import { type Attributes, nestedAttributes } from "../../../schema/attributes.ts";
import { sameMeaning } from "../../../schema/meaning.ts";
import type { Change } from "../../../schema/resource.ts";
import { isKnown, isValues, UNKNOWN, type Value, valueAt } from "../../../schema/values.ts";
import type { Field } from "./declare.ts";
import { itemsAt, withValue } from "./survey.ts";

/** A list in which a block need not name its slot. */
export interface Positional {
  readonly list: string;
  /** The attribute that records the slot's number. */
  readonly attribute: string;
  /** The key family of a block's device. */
  bus(item: Value): string | undefined;
  /** An attribute that tells the blocks apart, if they have one. */
  readonly name?: string;
}

/**
 * Numbers the blocks that name no slot. Telmate goes by position alone, so that removing one block hands its disk or
 * MAC address to the next. Here a block first keeps the slot of the one that it is like.
 */
export function assignSlots(field: Field, { list, attribute, bus, name }: Positional, change: Change): void {
  const [written, before] = [itemsAt(change.config, list), itemsAt(change.prior, list)];
  const slotOf = (item: Value): string | undefined => field.device?.(item, [])?.slot;
  const open = written.flatMap((item, index) => ([null, ""].includes(valueAt(item, attribute) as null) ? [index] : []));
  const taken = new Set(written.map((item, index) => (open.includes(index) ? undefined : slotOf(item))));
  const slots = new Map<number, string>();
  const offer = (find: (item: Value, index: number) => readonly (string | undefined)[]): void => {
    for (const index of open.filter((each) => !slots.has(each))) {
      const item = written[index] ?? null;
      const slot = find(item, index).find((each) => each && !taken.has(each) && family(each) === bus(item));
      if (slot) slots.set(index, slot);
      taken.add(slot);
    }
  };
  const attributes = nestedAttributes(field.type) ?? {};
  const twins = (item: Value, among: readonly Value[]) => among.filter((old) => isLike(attributes, item, old, name));
  const resized = written.length !== before.length;
  offer((item, index) => twins(item, before.slice(index, index + 1)).map(slotOf));
  if (name || resized) offer((item) => twins(item, before).map(slotOf));
  offer((_, index) => before.slice(index, resized ? undefined : index + 1).map(slotOf));
  offer((item, index) => Array.from({ length: 256 }, (_, step) => `${bus(item)}${index + step}`));
  // What is learnt at apply could change which block is like which.
  const settled =
    before.length === 0 ||
    (name ? written.every((item) => isKnown(valueAt(item, name))) : !resized || isKnown(written));
  for (const index of open) {
    const number = slots.get(index)?.replace(/^\D+/, "");
    const value = attributes[attribute]?.type.kind === "number" ? Number(number) : number;
    change.planned = withValue(change.planned, [list, index, attribute], number && settled ? value : UNKNOWN);
  }
}

function isLike(attributes: Attributes, item: Value, old: Value, name: string | undefined): boolean {
  const given = Object.entries(isValues(item) ? item : {}).filter(([each, value]) => (name ? each === name : value));
  return given.every(([each, value]) => attributes[each] && sameMeaning(attributes[each], value, valueAt(old, each)));
}
