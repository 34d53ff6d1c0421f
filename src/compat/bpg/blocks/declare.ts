import type { KeyOptions } from "../../../guest/declare.ts";
import type { Guest } from "../../../guest/guest.ts";
import type { Ownership } from "../../../guest/private-data.ts";
import type { OptionsWish } from "../../../guest/wishes.ts";
import { bySlot } from "../../../pve/formats/guest-config.ts";
import { keyPrefix } from "../../../pve/formats/keys.ts";
import type { Properties } from "../../../pve/formats/property-string.ts";
import { type Attribute, type Attributes, blocks, nestedAttributes } from "../../../schema/attributes.ts";
import { isZero } from "../../../schema/meaning.ts";
import { isList, isUnknown, isValues, type Value, type Values } from "../../../schema/values.ts";

/*
 * bpg's guests are lists of blocks with defaults. A field is bound to Proxmox with `api` and `option`, as the native
 * ones are, and a block's layout says which key each of its items is. `translate` and `read` need nothing else.
 */

export interface Traits {
  /**
   * Omitting it keeps what the guest has, as with a computed field, and its default serves a new guest only.
   * A `shown` one is read even so; a `silent` one only once it has been set.
   */
  readonly sticky?: "shown" | "silent";
  /** Omitting it on a clone keeps the template's, although its block is declared. */
  readonly inherited?: boolean;
  /** Its default holds for clones too. */
  readonly always?: boolean;
  /** The state holds null for an absent key, and not the server's default. */
  readonly nullWhenAbsent?: boolean;
  /** Whether it is bound at all, given the block around it. */
  when?(block: Values): boolean;
}

export type Leaf = Attribute & Traits;

export function leaf(attribute: Attribute, traits: Traits): Leaf {
  return { ...attribute, ...traits };
}

export function inherited(attribute: Attribute): Leaf {
  return leaf(attribute, { inherited: true });
}

/** Whether the server supplies the value when the configuration does not. */
export function isFilled({ computed, output, sticky }: Leaf): boolean {
  return Boolean(computed || output || sticky === "shown");
}

const EMPTY: Readonly<Record<string, Value>> = { boolean: false, list: [], set: [], map: {} };

/** What bpg shows for an omitted list, map or flag, so that `length()` and conditions work on it. */
export function shownAs(field: Leaf, value: Value): Value {
  return value === null && !isFilled(field) && !field.nullWhenAbsent ? (EMPTY[field.type.kind] ?? null) : value;
}

/** What the slots of a list can be worked out from. */
export interface Surroundings {
  readonly root: Values;
  /** Undefined for a guest that is yet to be made. */
  readonly guest?: Guest;
  readonly owned: Ownership;
  /** The values are a state, in which a computed value does not show that anyone asked for it. */
  readonly stated?: boolean;
}

/** A block of the configuration, with the one in the state that it continues. */
export interface Pair {
  readonly item: Values;
  readonly before?: Values;
}

export interface Layout {
  /** The key of each block. Undefined for one that has none, or none that is known yet. */
  slots?(pairs: readonly Pair[], around: Surroundings): (string | undefined)[];
  /** The keys that a guest has for this list, which an import describes. */
  found?(guest: Guest): string[];
  /** Each block is a thing in its own right. With `enabled` it has a switch of that name, and is absent when off. */
  readonly device?: { readonly media?: "disk" | "cdrom"; readonly whenNew?: Properties; readonly enabled?: boolean };
  /** The attribute that names a block's slot, so that the order of blocks means nothing. */
  readonly slotBy?: string;
  /** Finds each block's predecessor, where that is neither its position nor its slot. Undefined if that is not known yet. */
  pair?(items: readonly Values[], prior: readonly Values[], attributes: Attributes): (Values | undefined)[] | undefined;
  /** With no block, the defaults hold: `created` unless the guest is a clone or was imported, or `always`. */
  readonly implied?: "created" | "always";
  /** The state shows what the guest has, declared or not. */
  readonly shown?: boolean;
  /** A clone that declares any keeps none of its template's. These are all the slots that there are. */
  readonly exclusive?: readonly string[];
  /** Adds what no declaration can say. `item` is the block as planned, and `written` as configured. */
  refine?(
    wish: OptionsWish,
    block: Pair & { readonly written: Values; readonly slot: string },
    around: Surroundings,
  ): OptionsWish;
  reread?(block: Pair & { readonly slot: string }, guest: Guest): Values;
}

export type Section = Attribute & { readonly layout: Layout };

export function isSection(attribute: Attribute): attribute is Section {
  return "layout" in attribute;
}

export function fieldsOf({ type }: Attribute): Attributes {
  return nestedAttributes(type) ?? {};
}

export function section(description: string, layout: Layout, attributes: Attributes, options?: KeyOptions): Section {
  return { ...blocks(description, attributes), ...options, layout };
}

export function single(description: string, layout: Layout, attributes: Attributes, options?: KeyOptions): Section {
  return section(description, layout, attributes, { maxItems: 1, ...options });
}

/** The blocks of a list. The peer's SDK stores one with nothing in it as null. */
export function itemsOf(value: Value | undefined): Values[] {
  return isList(value) ? value.map((item) => (isValues(item) ? item : {})) : [];
}

export function blockOf(values: Values | null | undefined, name: string): Values | undefined {
  return itemsOf(values?.[name])[0];
}

/** Whether a value is what the peer's SDK cannot tell from none. */
export function isUnset(value: Value | undefined): boolean {
  return !isUnknown(value) && isZero(value);
}

export function keysOf(guest: Guest | undefined, prefix: string): string[] {
  return slotsAmong(guest?.config ?? {}, prefix);
}

function slotsAmong(keyed: object, prefix: string): string[] {
  return Object.keys(keyed)
    .filter((key) => key !== prefix && keyPrefix(key) === prefix)
    .sort(bySlot);
}

/** One block, for one key. */
export function fixed(key: string): Layout {
  return { slots: (pairs) => pairs.map(() => key), found: ({ config }) => (key in config ? [key] : []) };
}

/** Blocks that name their slots. */
export function named(attribute: string, found: (guest: Guest) => string[], fallback?: string): Layout {
  const slotOf = ({ item }: Pair): string | undefined => {
    const value = item[attribute] ?? fallback;
    return typeof value === "string" ? value.trim().toLowerCase() : undefined;
  };
  return { slotBy: attribute, slots: (pairs) => pairs.map(slotOf), found };
}

/** Blocks whose positions are their slots' numbers, so that a gap takes a block too. */
export function indexed(prefix: string): Layout {
  const found = (guest: Guest): string[] => {
    const last = Number(keysOf(guest, prefix).at(-1)?.slice(prefix.length) ?? -1);
    return Array.from({ length: last + 1 }, (_, index) => prefix + index);
  };
  return { slots: (pairs) => pairs.map((_, index) => prefix + index), found };
}

/** The first `count` slots that are in use, gaps and all; or those from 0, if fewer are. */
export function packedSlots(prefix: string, count: number, { guest, owned }: Surroundings): string[] {
  const ours = slotsAmong(owned, prefix);
  const used = ours.length >= count ? ours : keysOf(guest, prefix);
  return Array.from({ length: count }, (_, index) => (used.length >= count && used[index]) || prefix + index);
}

/** Blocks in slot order, with no block for a gap. */
export function packed(prefix: string): Layout {
  return {
    slots: (pairs, around) => packedSlots(prefix, pairs.length, around),
    found: (guest) => keysOf(guest, prefix),
  };
}
