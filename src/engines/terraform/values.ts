import { Decoder, Encoder, ExtData } from "@msgpack/msgpack";
import QuickLRU from "quick-lru";
import { type Attributes, emptyValue, mapAttributes, type Type } from "../../schema/attributes.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { damagedPrivateData } from "../../schema/private-data.ts";
import {
  equal,
  isList,
  isUnknown,
  isValues,
  type KnownValue,
  type KnownValues,
  mapValues,
  UNKNOWN,
  Unknown,
  type Value,
  type Values,
} from "../../schema/values.ts";

/** MessagePack extension types. Any extension is an unknown value, and this one says what is known of it. */
const REFINED = 12;
const PLAIN_UNKNOWN = new ExtData(0, Uint8Array.of(0));

const decoder = new Decoder({ useBigInt64: true });
/** The engines sort the keys, so a state comes back from them as the very bytes that were sent. */
const encoder = new Encoder({ sortKeys: true });

interface Decoded {
  readonly attributes: Attributes;
  readonly values: Values;
}

/** By their bytes. A plan sends each configuration twice and each state three times, in calls that follow each other. */
const recent = new QuickLRU<string, Decoded>({ maxSize: 32 });

const asKey = (msgpack: Uint8Array): string => Buffer.from(msgpack).toString("latin1");

/** Marks our private data, since a peer's state brings its own along. */
const PRIVATE_KEY = "drover";

/**
 * Translates the values of one call. The engine's numbers have 512 bits and must come back exactly as they were sent,
 * so the digits of those that a double rounds are remembered; the spelling that was decoded last wins.
 */
export class Wire {
  readonly #digits = new Map<number, string>();
  /** The state that came in. Most calls give it back as it was, which needs no encoding. */
  #received: { attributes: Attributes; state: Values | null; msgpack: Uint8Array } | undefined;
  #private: { values: Values; bytes: Uint8Array } | undefined;

  decode(attributes: Attributes, packed: { readonly msgpack: Uint8Array } | undefined): Values | null {
    if (!packed?.msgpack.length) return null;
    const key = asKey(packed.msgpack);
    const known = recent.get(key);
    if (known?.attributes === attributes) return known.values;
    const value = this.#decode({ kind: "object", attributes }, decoder.decode(packed.msgpack));
    if (isUnknown(value)) return mapValues(attributes, () => UNKNOWN);
    if (!isValues(value)) return null;
    this.#keep(key, { attributes, values: value });
    return value;
  }

  /** Encodes a state that `conform` has made. It holds just what its bytes say, so they need not be decoded again. */
  encodeConformed(attributes: Attributes, values: KnownValues | null): { msgpack: Uint8Array } {
    const packed = this.encode(attributes, values);
    if (values) this.#keep(asKey(packed.msgpack), { attributes, values });
    return packed;
  }

  /** Another call would lack the digits of a rounded number. */
  #keep(key: string, decoded: Decoded): void {
    if (this.#digits.size === 0) recent.set(key, decoded);
  }

  /** The engine never sends a state with an unknown in it. */
  decodeState(attributes: Attributes, packed: { readonly msgpack: Uint8Array } | undefined): KnownValues | null {
    const state = this.decode(attributes, packed);
    this.#received = state && packed ? { attributes, state, msgpack: packed.msgpack } : undefined;
    return state as KnownValues | null;
  }

  encode(attributes: Attributes, values: Values | null): { msgpack: Uint8Array } {
    const received = this.#received;
    // A number that a double rounds may have changed in digits that no comparison here can see.
    if (received?.attributes === attributes && this.#digits.size === 0 && equal(values, received.state)) {
      return { msgpack: received.msgpack };
    }
    return { msgpack: encoder.encode(this.#encode({ kind: "object", attributes }, values)) };
  }

  decodePrivate(bytes: Uint8Array): Values {
    const values = decodePrivate(bytes);
    this.#private = Object.keys(values).length > 0 ? { values, bytes } : undefined;
    return values;
  }

  /** Proxmox lists a config's keys in any order, and the engines take other bytes for a change of the state. */
  encodePrivate(values: Values): Uint8Array {
    return this.#private && equal(values, this.#private.values) ? this.#private.bytes : encodePrivate(values);
  }

  /** Reads a state or an identity as the state file holds it. */
  parse(stored: { readonly json: Uint8Array } | undefined): KnownValues {
    if (!stored?.json.length) {
      throw new Problem("The state is in the format of Terraform 0.11", "Apply once with the previous provider first.");
    }
    const text = Buffer.from(stored.json).toString();
    const keepDigits = (_key: string, value: Value, context?: { source?: string }): Value =>
      typeof value === "number" && context?.source ? this.#number(context.source) : value;
    const value: KnownValue = JSON.parse(text, /\d{16}/.test(text) ? keepDigits : undefined);
    return isValues(value) ? value : {};
  }

  #number(digits: string): number {
    const value = Number(digits);
    if (!Number.isSafeInteger(value)) this.#digits.set(value, digits);
    return value;
  }

  #decode(type: Type, raw: unknown): Value {
    if (raw === null || raw === undefined) return null;
    if (raw instanceof ExtData) {
      return raw.type === REFINED && raw.data instanceof Uint8Array ? new Unknown(raw.data) : UNKNOWN;
    }
    if (type.kind === "object" && isValues(raw)) {
      return mapValues(type.attributes, (each, name) => this.#decode(each.type, raw[name]) ?? emptyValue(each));
    }
    if (type.kind === "map" && isValues(raw)) return mapValues(raw, (item) => this.#decode(type.element, item));
    if ("element" in type && isList(raw)) return raw.map((item) => this.#decode(type.element, item));
    if (type.kind === "number") return typeof raw === "number" ? raw : this.#number(String(raw));
    if (typeof raw === "string" || typeof raw === "boolean") return raw;
    throw new TypeError(`The engine sent ${typeof raw} for a ${type.kind}.`);
  }

  #encode(type: Type, value: Value): unknown {
    if (value === null) return null;
    if (isUnknown(value)) return value.refinement ? new ExtData(REFINED, value.refinement) : PLAIN_UNKNOWN;
    if (type.kind === "object" && isValues(value)) {
      return mapAttributes(type.attributes, value, (each, name) =>
        this.#encode(each.type, value[name] ?? emptyValue(each)),
      );
    }
    if (type.kind === "map" && isValues(value)) return mapValues(value, (item) => this.#encode(type.element, item));
    if ("element" in type && isList(value)) return value.map((item) => this.#encode(type.element, item));
    if (typeof value === "string") return value.toWellFormed();
    if (typeof value !== "number" || Number.isSafeInteger(value)) return value;
    if (Number.isNaN(value)) return null;
    // As text, 0.1 is the engine's 0.1; as a double it would be the nearest binary fraction.
    return this.#digits.get(value) ?? (Number.isFinite(value) ? String(value) : value);
  }
}

export function decodePrivate(bytes: Uint8Array): Values {
  let values: unknown;
  try {
    const ours = JSON.parse(Buffer.from(bytes).toString() || "null")?.[PRIVATE_KEY];
    values = ours === undefined ? {} : JSON.parse(Buffer.from(ours, "base64").toString());
  } catch {
    throw damagedPrivateData();
  }
  if (!isValues(values)) throw damagedPrivateData();
  return values;
}

/** A JSON object of base64 texts, which both of the peers' SDKs can read: a user may want to go back. */
export function encodePrivate(values: Values): Uint8Array {
  if (Object.keys(values).length === 0) return new Uint8Array();
  return Buffer.from(JSON.stringify({ [PRIVATE_KEY]: Buffer.from(JSON.stringify(values)).toString("base64") }));
}
