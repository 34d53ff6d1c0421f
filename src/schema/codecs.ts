import type { Attribute, Codec, Type } from "./attributes.ts";
import { isList, type Value } from "./values.ts";

export const textCodec: Codec<string> = { encode: (value) => value, decode: (text) => text };

export const numberCodec: Codec<number> = {
  encode: String,
  decode: Number,
  normalize: (text) => (text.trim() === "" || Number.isNaN(Number(text)) ? text : String(Number(text))),
};

const isOn = (text: string): boolean => /^(1|on|yes|true)$/i.test(text.trim());

export const flagCodec: Codec<boolean> = {
  encode: (value) => (value ? "1" : "0"),
  decode: isOn,
  normalize: (text) => (isOn(text) ? "1" : "0"),
};

/** A flag that the server holds the other way round. */
export const invertedFlagCodec: Codec<boolean> = {
  ...flagCodec,
  encode: (value) => flagCodec.encode(!value),
  decode: (text) => !isOn(text),
};

/** A text without the space that a file or a heredoc leaves around it. */
export const trimmedCodec: Codec<string> = {
  encode: (value) => value.trim(),
  decode: (text) => text,
  normalize: (text) => text.trim(),
};

/** A text whose letter case and surrounding space do not matter. */
export const caselessCodec: Codec<string> = {
  encode: (value) => value.trim(),
  decode: (text) => text,
  normalize: (text) => text.trim().toLowerCase(),
};

/** The server splits its lists on commas, semicolons and white space alike. */
export function splitList(text: string): string[] {
  return text.split(/[,;\s]+/).filter(Boolean);
}

export function listCodec(separator: string, order: "ordered" | "unordered" = "ordered"): Codec<readonly string[]> {
  return {
    encode: (items) => items.map((item) => item.trim()).join(separator),
    decode: splitList,
    normalize: (text) => (order === "ordered" ? splitList(text) : [...new Set(splitList(text))].sort()).join(separator),
  };
}

/** A field's declared codec, or the plain one of its type. */
export function codecOf(attribute: Attribute): Codec {
  return attribute.codec ?? plainCodec(attribute.type);
}

function plainCodec(type: Type): Codec {
  if (type.kind === "number") return numberCodec;
  if (type.kind === "boolean") return flagCodec;
  if (type.kind !== "list" && type.kind !== "set") return textCodec;
  const [list, element] = [listCodec(",", type.kind === "set" ? "unordered" : "ordered"), plainCodec(type.element)];
  return {
    encode: (value: Value) => (isList(value) ? value.map((item) => element.encode(item)).join(",") : ""),
    decode: (text) => splitList(text).map((item) => element.decode(item)),
    normalize: list.normalize,
  };
}
