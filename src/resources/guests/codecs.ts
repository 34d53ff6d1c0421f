import { holdsSize } from "../../guest/diff/drives.ts";
import { decodeSshKeys } from "../../guest/seed/seed.ts";
import { formatSize, parseSize, UNITS } from "../../pve/formats/size.ts";
import { hotplugFeatures } from "../../pve/formats/vm-keys.ts";
import type { Codec } from "../../schema/attributes.ts";
import { flagCodec, listCodec, splitList } from "../../schema/codecs.ts";

/** The server sorts tags and, unless the datacenter says otherwise, puts them in lower case. */
export const tagsCodec: Codec<readonly string[]> = {
  encode: (tags) => tags.flatMap(splitList).join(";"),
  decode: splitList,
  normalize: (text) => [...new Set(splitList(text.toLowerCase()))].sort().join(";"),
};

/** The server trims the end of each line, and ends a container's description with a line break. */
export const descriptionCodec: Codec<string> = {
  encode: (text) => text.replace(/\r\n/g, "\n").trimEnd(),
  decode: (text) => text.trimEnd(),
  normalize: (text) => text.replace(/[^\S\n]+$/gm, "").trim(),
};

/** A disk's size, held in bytes. A bare number means GiB. */
export const diskSizeCodec: Codec<string> = {
  encode: (size) => String(parseSize(size, "G") ?? size),
  decode: (bytes) => (Number(bytes) % UNITS.K ? `${Number(bytes) / UNITS.K}K` : formatSize(Number(bytes))),
  normalize: (bytes) => bytes,
  accepts: (written, held) => holdsSize(Number(written), Number(held)),
};

/** An amount of memory, held in MiB, which is also what a bare number means. */
export const memoryCodec: Codec<string> = {
  encode: (size) => String(Math.round((parseSize(size, "M") ?? Number.NaN) / UNITS.M)),
  decode: (mebibytes) => formatSize(Number(mebibytes) * UNITS.M),
  normalize: (mebibytes) => String(Number(mebibytes)),
};

/** The keys in a text as people paste or save it: one a line, with any line ends, blank lines and comments. */
export function sshKeyLines(texts: readonly (string | null)[]): string[] {
  const lines = texts.flatMap((text) => text?.split(/[\r\n]+/) ?? []).map((line) => line.trim());
  return lines.filter((line) => line !== "" && !line.startsWith("#"));
}

/** `sshkeys` is percent-encoded inside the parameter, where a space must never be `+`. */
export const sshKeysCodec: Codec<readonly string[]> = {
  encode: (keys) => encodeURIComponent(sshKeyLines(keys).join("\n").toWellFormed()),
  decode: decodeSshKeys,
  normalize: (text) => sshKeyLines(decodeSshKeys(text)).join("\n"),
};

/** Free text in a sub-option that the server wants percent-encoded, such as a disk's serial number. */
export const urlEncodedCodec: Codec<string> = {
  encode: (text) => encodeURIComponent(text.toWellFormed()),
  decode: (text) => new URLSearchParams(`v=${text.replaceAll("+", "%2B")}`).get("v") ?? text,
  normalize: (text) => urlEncodedCodec.decode(text),
};

export const macCodec: Codec<string> = {
  encode: (mac) => mac.trim().replaceAll("-", ":").toUpperCase(),
  decode: (text) => text,
  normalize: (text) => text.toUpperCase(),
};

/** An address, or a word such as `dhcp`, in any letter case. */
export const addressCodec: Codec<string> = {
  encode: (address) => address.trim().toLowerCase(),
  decode: (text) => text,
  normalize: (text) => text.toLowerCase(),
};

export const discardCodec: Codec<boolean> = { encode: (on) => (on ? "on" : "ignore"), decode: (text) => text === "on" };

/** A flag that is off by being absent, where even writing 0 takes a privilege. */
export const presenceCodec: Codec<boolean> = { ...flagCodec, encode: (on) => (on ? "1" : "") };

/** A number of which 0 means "none", and is written by leaving the key out. */
export const zeroAbsentCodec: Codec<number> = { encode: (amount) => (amount ? String(amount) : ""), decode: Number };

export const bootOrderCodec: Codec<readonly string[]> = {
  encode: (devices) => (devices.length > 0 ? `order=${devices.flatMap(splitList).join(";").toLowerCase()}` : ""),
  decode: (text) => /order=([^,]+)/.exec(text)?.[1]?.split(";") ?? [],
  normalize: (text) => /order=([^,]+)/.exec(text)?.[1] ?? text,
};

export const hotplugCodec: Codec<readonly string[]> = {
  encode: (features) => features.join(",") || "0",
  decode: hotplugFeatures,
  normalize: (text) => hotplugFeatures(text).sort().join(","),
};

/** The server pins a Windows guest's machine type to a version, so `q35` is met by `pc-q35-9.2+pve1`. */
export const machineCodec: Codec<string> = {
  encode: (type) => type.trim(),
  decode: (text) => text,
  accepts: (written, held) => {
    const line = { q35: "pc-q35-", pc: "pc-i440fx-" }[written];
    return line !== undefined && held.startsWith(line);
  },
};

/** A container's environment: `NAME=value` pairs with a NUL between them. */
export const environmentCodec: Codec<Readonly<Record<string, string>>> = {
  encode: (variables) =>
    Object.entries(variables)
      .map(([name, value]) => `${name}=${value}`)
      .join("\0"),
  decode: (text) =>
    Object.fromEntries(text.split("\0").map((pair) => [pair.split("=", 1)[0], pair.slice(pair.indexOf("=") + 1)])),
  normalize: (text) => text.split("\0").sort().join("\0"),
};

/** Names with a space between them. An item that holds several, as in `"a, b"`, counts as each of them. */
export const wordsCodec: Codec<readonly string[]> = {
  ...listCodec(" "),
  encode: (items) => items.flatMap(splitList).join(" "),
};
