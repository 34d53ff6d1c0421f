import { ApiError, fail } from "./errors.ts";
import { checkParams, type Format, type Major, type Param, type Params, text } from "./params.ts";

export type Options = Record<string, string>;

interface Layout {
  /** The option that may be written without its name. */
  readonly defaultKey?: string;
  /** Other names of options. */
  readonly aliases?: Readonly<Options>;
  /** Options written as `<value of key>=<value of value>`, such as a card's `virtio=<MAC>`. */
  readonly pair?: { readonly key: string; readonly value: string; readonly names: readonly string[] };
  /** A further check of the parsed whole. */
  readonly verify?: (options: Options, pve: Major) => void;
}

/** A parameter of the form `a=1,b=2`. */
export interface PropertyString extends Param<string> {
  readonly options: Params;
  /** Splits a value, with aliases resolved and booleans as 0 or 1. It does not check the options. */
  parse(value: string | undefined): Options;
  /** The canonical spelling: the default key, then required keys, then the rest in alphabetical order. */
  print(options: Readonly<Record<string, string | undefined>>): string;
}

function asBit(value: string): string {
  if (/^(1|on|yes|true)$/i.test(value)) return "1";
  return /^(0|off|no|false)$/i.test(value) ? "0" : value;
}

function parse(params: Params, { defaultKey, aliases, pair }: Layout, value: string): Options {
  const options: Options = Object.create(null);
  for (const part of value.split(",")) {
    if (part.trim() === "") continue;
    const [, name, setting = part] = /^([^=]+)=(.+)$/.exec(part) ?? [];
    if (name === undefined && part.includes("=")) fail("missing key in comma-separated list property");
    const written = name ?? defaultKey ?? fail("value without key, but schema does not define a default key");
    if (written in options) fail(`duplicate key in comma-separated list property: ${written}`);
    let key = aliases && Object.hasOwn(aliases, written) ? String(aliases[written]) : written;
    if (pair?.names.includes(written)) {
      if (pair.key in options) fail(`key alias '${pair.key}' is already defined`);
      options[pair.key] = written;
      key = pair.value;
    }
    if (key in options) fail(`key '${key}' is already defined (via alias)`);
    options[key] = params[key]?.type === "boolean" ? asBit(setting) : setting;
  }
  return options;
}

function print(
  params: Params,
  { defaultKey, pair }: Layout,
  options: Readonly<Record<string, string | undefined>>,
): string {
  const rank = (key: string): number => (key === defaultKey ? 0 : params[key]?.required ? 1 : 2);
  return Object.keys(options)
    .filter((key) => options[key] !== undefined && key !== pair?.value)
    .sort((a, b) => rank(a) - rank(b) || (a < b ? -1 : 1))
    .map((key) => {
      if (key === pair?.key && options[pair.value]) return `${options[key]}=${options[pair.value]}`;
      return key === defaultKey ? options[key] : `${key}=${options[key]}`;
    })
    .join(",");
}

export function properties(params: Params, layout: Layout = {}): PropertyString {
  const format: Format = (value, path, pve) => {
    const options = parse(params, layout, value);
    const errors = checkParams(params, options, pve, path ? `${path}.` : "");
    if (Object.keys(errors).length > 0) throw new ApiError(500, "format error\n", errors);
    layout.verify?.(options, pve);
  };
  return {
    ...text({ format }),
    options: params,
    parse: (value) => parse(params, layout, value ?? ""),
    print: (options) => print(params, layout, options),
  };
}
