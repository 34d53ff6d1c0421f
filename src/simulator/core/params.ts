import { errorText } from "./errors.ts";

export type Major = 8 | 9;

/** Throws, with `fail`, if `value` is malformed. `path` names the parameter in errors about its parts. */
export type Format = (value: string, path: string, pve: Major) => void;

/** Parameters as they arrive: text, or a list of texts where a key was repeated. */
export type RawParams = Record<string, string | string[]>;

interface Rules {
  readonly format?: Format;
  /** Must match the whole value. */
  readonly pattern?: RegExp;
  readonly minLength?: number;
  readonly maxLength?: number;
  readonly min?: number;
  readonly max?: number;
  /** Another parameter that must come with this one. */
  readonly requires?: string;
  /** A repeated key is joined with commas. */
  readonly list?: boolean;
}

/** One parameter, or one option of a property string. A handler receives it as a `T`. */
export interface Param<T = unknown> extends Rules {
  readonly type: "string" | "integer" | "number" | "boolean" | "array";
  readonly required?: boolean;
  /** The one major version that knows it. */
  readonly only?: Major;
  readonly values?: readonly string[] | ((pve: Major) => readonly string[]);
  readonly items?: Param;
  readonly read: (raw: string | string[]) => T;
}

export type Params = Readonly<Record<string, Param>>;

export type Values<P extends Params> = {
  readonly [K in keyof P]: P[K] extends Param<infer T> ? (P[K] extends { required: true } ? T : T | undefined) : never;
};

const whole = (rules: Rules): Rules =>
  rules.pattern ? { ...rules, pattern: new RegExp(`^(?:${rules.pattern.source})\n?$`, rules.pattern.flags) } : rules;

export const flag: Param<boolean> = { type: "boolean", read: (raw) => raw === "1" };

export function text(rules: Rules = {}): Param<string> {
  return { type: "string", ...whole(rules), read: String };
}

export function integer(min?: number, max?: number, rules: Rules = {}): Param<number> {
  return { type: "integer", min, max, ...whole(rules), read: Number };
}

export function decimal(min?: number, max?: number): Param<number> {
  return { type: "number", min, max, read: Number };
}

/** An enumeration, its values separated by spaces, in the order in which Proxmox's error lists them. */
export function oneOf(values: string, onPve8: string = values): Param<string> {
  const lists = { 8: onPve8.split(" "), 9: values.split(" ") };
  return { type: "string", values: (pve) => lists[pve], read: String };
}

export function arrayOf<T>(items: Param<T>): Param<T[]> {
  return { type: "array", items, read: (raw) => [raw].flat().map((item) => items.read(item)) };
}

export function required<P extends Param>(param: P): P & { required: true } {
  return { ...param, required: true };
}

export function only<P extends Param>(pve: Major, param: P): P {
  return { ...param, only: pve };
}

/** `numbered("net", 32, p)` declares `net0` to `net31`. */
export function numbered<P extends Param>(prefix: string, count: number, param: P): Record<string, P> {
  return Object.fromEntries(Array.from({ length: count }, (_, index) => [`${prefix}${index}`, param]));
}

/** The declaration of `key`, if this version has it. */
export function declared<P extends Param>(params: Readonly<Record<string, P>>, key: string, pve: Major): P | undefined {
  const param = Object.hasOwn(params, key) ? params[key] : undefined;
  return param && (param.only ?? pve) === pve ? param : undefined;
}

const NUMBER = /^[+-]?(\d+\.\d+|\d+\.|\.\d+|\d+)([eE][+-]?\d+)?$/;
const TYPES = { integer: /^[+-]?\d+$/, number: NUMBER, boolean: /^[01]$/ };

function rangeProblem(param: Param, value: string): string | undefined {
  const { maxLength = Infinity, minLength = 0, max = Infinity, min = -Infinity } = param;
  if (value.length > maxLength) return `value may only be ${maxLength} characters long`;
  if (value.length < minLength) return `value must be at least ${minLength} characters long`;
  if (!NUMBER.test(value)) return undefined;
  if (Number(value) > max) return `value must have a maximum value of ${max}`;
  return Number(value) < min ? `value must have a minimum value of ${min}` : undefined;
}

/** Proxmox's complaint about one value, if it has any. */
export function problemWith(param: Param, value: string | string[], path: string, pve: Major): string | undefined {
  if (Array.isArray(value)) return `type check ('${param.type}') failed - got ARRAY`;
  if (param.type !== "string" && param.type !== "array" && !TYPES[param.type].test(value)) {
    return `type check ('${param.type}') failed - got '${value}'`;
  }
  try {
    param.format?.(value, path, pve);
  } catch (error) {
    return `invalid format - ${errorText(error)}`;
  }
  if (param.pattern && !param.pattern.test(value)) return "value does not match the regex pattern";
  const values = typeof param.values === "function" ? param.values(pve) : param.values;
  if (values && !values.includes(value)) {
    return `value '${value}' does not have a value in the enumeration '${values.join(", ")}'`;
  }
  return rangeProblem(param, value);
}

const requiredKeys = new WeakMap<Params, string[]>();

function mandatory(params: Params): string[] {
  const keys = requiredKeys.get(params) ?? Object.keys(params).filter((key) => params[key]?.required);
  requiredKeys.set(params, keys);
  return keys;
}

/** Every complaint about `raw`, by parameter name after `prefix`. */
export function checkParams(params: Params, raw: RawParams, pve: Major, prefix = ""): Record<string, string> {
  const errors: Record<string, string> = Object.create(null);
  const note = (path: string, problem: string | undefined): void => {
    if (problem) errors[path] = problem;
  };
  for (const key of mandatory(params)) {
    if (raw[key] === undefined && declared(params, key, pve))
      note(prefix + key, "property is missing and it is not optional");
  }
  for (const [key, value] of Object.entries(raw)) {
    const param = declared(params, key, pve);
    const path = prefix + key;
    if (!param) {
      note(path, "property is not defined in schema and the schema does not allow additional properties");
    } else if (param.items) {
      for (const [index, item] of [value].flat().entries()) {
        note(`${path}[${index}]`, problemWith(param.items, item, `${path}[${index}]`, pve));
      }
    } else {
      note(path, problemWith(param, param.list ? String(value) : value, path, pve));
    }
    if (param?.requires && raw[param.requires] === undefined) {
      note(prefix + param.requires, `missing property required by '${path}'`);
    }
  }
  return errors;
}

/** Converts parameters that passed `checkParams`. */
export function readParams<P extends Params>(params: P, raw: RawParams): Values<P> {
  return Object.fromEntries(Object.entries(raw).map(([key, value]) => [key, params[key]?.read(value)])) as Values<P>;
}

/** A stored text with the JSON type that Proxmox gives it: integers and booleans are numbers, the rest is text. */
export function typed(param: Param | undefined, value: string): string | number {
  return param?.type === "integer" || param?.type === "boolean" ? Number(value) : value;
}
