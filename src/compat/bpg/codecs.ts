import type { KeyOptions } from "../../guest/declare.ts";
import { holdsSize } from "../../guest/diff/drives.ts";
import { parseProperties } from "../../pve/formats/property-string.ts";
import { UNITS } from "../../pve/formats/size.ts";
import { hotplugFeatures } from "../../pve/formats/vm-keys.ts";
import { machineCodec, presenceCodec } from "../../resources/guests/codecs.ts";
import type { Codec } from "../../schema/attributes.ts";

/** A number of which 0 means "not set". */
export const zeroIsNone: KeyOptions<number> = {
  serverDefault: 0,
  codec: {
    encode: (amount) => (amount ? String(amount) : ""),
    decode: Number,
    normalize: (text) => String(Number(text)),
  },
};

/** A number of which -1 means "not set". */
export const negativeIsNone: Codec<number> = { encode: (amount) => (amount < 0 ? "" : String(amount)), decode: Number };

/** A flag that is written only when it is on. */
export const offIsNone: KeyOptions<boolean> = { serverDefault: false, codec: presenceCodec };

/** A default of bpg's that is also what it takes an absent key to mean. */
export function usually<T>(value: T): { default: T; serverDefault: T } {
  return { default: value, serverDefault: value };
}

/** Whole GiB. bpg rounds down what it reads, so 2 also stands for a cloud image's 2.2 GiB. */
export const gibibytesCodec: Codec<number> = {
  encode: (size) => (size ? String(size * UNITS.G) : ""),
  decode: (bytes) => Math.floor(Number(bytes) / UNITS.G),
  accepts: (written, held) =>
    holdsSize(Number(written), Number(held)) || Math.floor(Number(held) / UNITS.G) * UNITS.G === Number(written),
};

export const hotplugTextCodec: Codec<string> = {
  encode: (features) => features.replace(/\s/g, "").toLowerCase(),
  decode: (text) => text,
  normalize: (text) => hotplugFeatures(text).sort().join(","),
};

/** A machine type with its options, as in `q35,viommu=intel`. */
export const machineTextCodec: Codec<string> = {
  ...machineCodec,
  accepts: (written, held) => {
    const [wanted, actual] = [parseProperties(written, "type"), parseProperties(held, "type")];
    const typed = wanted.type === actual.type || machineCodec.accepts?.(wanted.type ?? "", actual.type ?? "");
    return (
      !!typed && Object.keys({ ...wanted, ...actual }).every((name) => name === "type" || wanted[name] === actual[name])
    );
  },
};

export const sharedMemoryCodec: Codec<number> = {
  encode: (size) => (size ? `size=${size}` : ""),
  decode: (text) => Number(parseProperties(text).size),
  normalize: (text) => parseProperties(text).size ?? "",
};

export const lowerCaseCodec: Codec<string> = {
  encode: (value) => value.trim().toLowerCase(),
  decode: (text) => text,
  normalize: (text) => text.toLowerCase(),
};

/** Applies a check to all but the empty text, which in this dialect means "not set". */
export function unlessEmpty(check: (text: string) => string | undefined): (text: string) => string | undefined {
  return (text) => (text === "" ? undefined : check(text));
}
