import { flag, integer, type KeyOptions, text } from "../../../guest/declare.ts";
import type { Guest } from "../../../guest/guest.ts";
import type { OptionsWish } from "../../../guest/wishes.ts";
import type { Properties } from "../../../pve/formats/property-string.ts";
import { parseSize, sizeFault, UNITS } from "../../../pve/formats/size.ts";
import { diskSizeCodec, zeroAbsentCodec } from "../../../resources/guests/codecs.ts";
import { type Attribute, blocks } from "../../../schema/attributes.ts";
import { trimmedCodec } from "../../../schema/codecs.ts";
import type { Path, Value, Values } from "../../../schema/values.ts";

/** What a block stands for on the server. */
export interface DeviceSpec {
  /** Undefined while it is not known. */
  readonly slot: string | undefined;
  /** `ignored` leaves the slot to someone else. The reconciler places a `cloudinit` drive itself. */
  readonly media?: "disk" | "cdrom" | "cloudinit" | "ignored";
  /** The attributes that mean nothing for this kind of device. */
  readonly idle?: readonly string[];
  /** Telmate demanded those all the same, so writing them gives no warning. */
  readonly demanded?: boolean;
  readonly initial?: Properties;
  readonly whenNew?: Properties;
  /** The last word on what is asked of the server. */
  refine?(wish: OptionsWish): OptionsWish;
}

/**
 * What Telmate's forms need beyond `api` and `option`. Several fields may be bound to one key or sub-option: they are
 * then rival spellings of it, or its tokens.
 */
export interface Traits<T = Value> {
  /** What an omitted field asks for, where that is not its default. Null is nothing. */
  readonly implied?: T | null;
  /** Omitting it leaves the server's value as it is. */
  readonly sticky?: boolean;
  /** Telmate's state holds it whether or not it was written, so that state does not make it ours. */
  readonly echoed?: boolean;
  /** An older spelling, which an import does not use. */
  readonly alias?: boolean;
  /** It had the default that its successor has now, so an empty value counts as written. */
  readonly overridesDefault?: boolean;
  /** One item of a list that the server holds as one value. Its codec picks it out of the whole. */
  readonly token?: boolean;
  /** Matters to a later run, so it must reach the state even though the server needs no change. */
  readonly remembered?: boolean;
  /** Its value, where the configuration gives none, from the device's volume. */
  derive?(guest: Guest, slot: string): T;
  /** Makes each block, or the value, a device. Undefined if this one is none. */
  device?(item: Value, path: Path): DeviceSpec | undefined;
}

export type Field = Attribute & Traits;
export type Fields = Readonly<Record<string, Field>>;

type Extras<T> = KeyOptions<T> & Traits<T>;

/** A text, of which `""` is as good as none. */
export function word(description: string, { check, ...extras }: Extras<string> = {}): Field {
  const unlessBlank = check && ((value: string) => (value.trim() === "" ? undefined : check(value)));
  return text(description, { codec: trimmedCodec, ...extras, check: unlessBlank });
}

export function choice(description: string, choices: readonly string[], extras: Extras<string> = {}): Field {
  const quoted = choices.map((each) => JSON.stringify(each)).join(", ");
  const check = (value: string): string | undefined =>
    choices.includes(value.trim()) ? undefined : `${JSON.stringify(value)} is not one of ${quoted}.`;
  return word(description, { check, ...extras });
}

export function toggle(description: string, extras: Extras<boolean> = {}): Field {
  return flag(description, { serverDefault: false, ...extras });
}

export function count(description: string, extras: Extras<number> = {}): Field {
  return integer(description, { min: 0, ...extras });
}

/** A number of which 0 is as good as none. */
export function amount(description: string, extras: Extras<number> = {}): Field {
  return count(description, { codec: zeroAbsentCodec, ...extras });
}

/** The same, where the server takes fractions. */
export function fraction(description: string, extras: Extras<number> = {}): Field {
  return { ...amount(description, extras), type: { kind: "number", integer: false } };
}

export function volumeSizeFault(value: string): string | undefined {
  return sizeFault(value, "G") ?? ((parseSize(value, "G") ?? 0) < UNITS.K ? "It must be at least 1K." : undefined);
}

export function size(extras: Extras<string> = {}): Field {
  return word("Its size, which can grow but not shrink. A bare number means GiB.", {
    option: "size",
    codec: {
      ...diskSizeCodec,
      encode: (value) => value.trim() && diskSizeCodec.encode(value),
      decode: (bytes) => bytes && diskSizeCodec.decode(bytes),
    },
    check: volumeSizeFault,
    ...extras,
  });
}

export function list(description: string, fields: Fields, extras: Extras<readonly Values[]> = {}): Field {
  return blocks(description, fields, extras);
}

export function block(description: string, fields: Fields, extras: Extras<readonly Values[]> = {}): Field {
  return list(description, fields, { maxItems: 1, ...extras });
}

/** The same blocks, with no order. */
export function unordered(field: Field): Field {
  return "element" in field.type ? { ...field, type: { kind: "set", element: field.type.element } } : field;
}

/** One block for each slot, all from one declaration. */
export function slotBlocks(prefix: string, slots: number, each: Field): Fields {
  const names = Array.from({ length: slots }, (_, index) => `${prefix}${index}`);
  return Object.fromEntries(names.map((name, index) => [name, index === 0 ? each : { ...each, like: names[0] }]));
}

/** The innermost of {@link slotBlocks} on a path. */
export function slotOn(path: Path): string {
  return String(path.findLast((step) => /^[a-z]+\d+$/.test(String(step))));
}

/** An argument that Telmate accepts and does nothing with. */
export function retired(field: Field, advice = "Remove it."): Field {
  return { ...field, api: false, deprecated: `It has no effect. ${advice}` };
}
