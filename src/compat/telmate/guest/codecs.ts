import { decodeSshKeys } from "../../../guest/seed/seed.ts";
import { parseProperties } from "../../../pve/formats/property-string.ts";
import { macCodec, sshKeysCodec, tagsCodec } from "../../../resources/guests/codecs.ts";
import type { Codec } from "../../../schema/attributes.ts";
import { flagCodec, listCodec, splitList } from "../../../schema/codecs.ts";

/** A list that Telmate writes as one text. */
function joined(codec: Codec<readonly string[]>, separator: string): Codec<string> {
  return {
    encode: (text) => codec.encode(splitList(text)),
    decode: (text) => splitList(text).join(separator),
    normalize: codec.normalize,
  };
}

export const tagTextCodec = joined(tagsCodec, ";");
export const spacedCodec = joined(listCodec(" "), " ");
export const semicolonCodec = joined(listCodec(";", "unordered"), ";");

export const keyTextCodec: Codec<string> = {
  encode: (text) => sshKeysCodec.encode([text]).replace(/.$/, "$&%0A"),
  decode: (text) => decodeSshKeys(text).join("\n").replace(/.$/, "$&\n"),
  normalize: sshKeysCodec.normalize,
};

/** The sub-options that have a value. Templates leave empty ones, as in `ip=dhcp,gw=`. */
export function filledOptions(text: string): [string, string][] {
  const options = Object.entries(parseProperties(text));
  return options.map(([name, value]): [string, string] => [name.trim(), value.trim()]).filter(([, value]) => value);
}

const spell = (options: [string, string][]): string =>
  options.map(([name, value]) => (name ? `${name}=${value}` : value)).join(",");

/** A property string as the user writes it. */
export const optionsCodec: Codec<string> = {
  encode: (text) => spell(filledOptions(text)),
  decode: (text) => text,
  normalize: (text) => spell(filledOptions(text).sort()),
};

export const lowerMacCodec: Codec<string> = { ...macCodec, decode: (text) => text.toLowerCase() };

/** A flag as a text, since Telmate's releases have had it as a number, a boolean and a word. */
export function switchCodec([on, off]: readonly [string, string], held = ["1", "0"]): Codec<string> {
  const encode = (value: string): string => (value.trim() && held[flagCodec.decode(value) ? 0 : 1]) ?? "";
  return { encode, decode: (text) => (flagCodec.decode(text) ? on : off), normalize: flagCodec.normalize };
}

export function switchFault(value: string): string | undefined {
  if (/^(?:[01]|true|false|on|off|ignore)$/i.test(value.trim())) return undefined;
  return `${JSON.stringify(value)} is neither on nor off. Write true or false, or 1 or 0.`;
}

/** A flag that stands for one word in a value. */
export function wordCodec(word: string): Codec<boolean> {
  return { encode: (on) => (on ? word : ""), decode: (text) => splitList(text).includes(word) };
}
