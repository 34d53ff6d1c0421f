import { CONTAINER_KEYS } from "./container-keys.ts";
import type { KeyFacts } from "./key-facts.ts";
import { VM_KEYS } from "./vm-keys.ts";

export type GuestKind = "qemu" | "lxc";

type Row = keyof typeof VM_KEYS | keyof typeof CONTAINER_KEYS;

type Numbered<R> = R extends `${infer Prefix}#` ? `${Prefix}${number}` : never;

/** A config key that has a row, or the row of a kind of slot. */
export type GuestKey = Row | Numbered<Row>;

export const KEYS: Readonly<Record<GuestKind, Readonly<Record<string, KeyFacts>>>> = {
  qemu: VM_KEYS,
  lxc: CONTAINER_KEYS,
};

/** A key without its slot number. */
export function keyPrefix(key: string): string {
  return key.replace(/\d+$/, "");
}

/** What is assumed of a key that is newer than the table. */
const UNLISTED: KeyFacts = { live: false, rootOnly: false };

/** A plan asks for the same few keys thousands of times. */
const found: Readonly<Record<GuestKind, Map<string, KeyFacts>>> = { qemu: new Map(), lxc: new Map() };

export function factsOf(kind: GuestKind, key: string): KeyFacts {
  let facts = found[kind].get(key);
  if (!facts) {
    const row = Object.hasOwn(KEYS[kind], key) ? key : key.replace(/\d+$/, "#");
    facts = Object.hasOwn(KEYS[kind], row) ? (KEYS[kind][row] ?? UNLISTED) : UNLISTED;
    found[kind].set(key, facts);
  }
  return facts;
}

export function isDrive(key: string): boolean {
  return Boolean(factsOf("qemu", key).drive ?? factsOf("lxc", key).drive);
}

/** Whether the key is a thing in its own right, which exists even with no option of ours. */
export function isDevice(key: string): boolean {
  return Boolean(factsOf("qemu", key).device ?? factsOf("lxc", key).device);
}

export function isCloudInitKey(key: string): boolean {
  return Boolean(factsOf("qemu", key).cloudInit);
}

/** Whether a change of the key can never be left pending. */
export function isAlwaysLive(kind: GuestKind, key: string): boolean {
  return factsOf(kind, key).live === true;
}

type Prefix<R> = R extends `${infer Name}#` ? Name : never;

/** Every slot of each prefix. */
export function slotNames(kind: GuestKind, ...prefixes: Prefix<Row>[]): GuestKey[] {
  return prefixes.flatMap((prefix) =>
    Array.from({ length: factsOf(kind, `${prefix}0`).slots ?? 0 }, (_, index): GuestKey => `${prefix}${index}`),
  );
}

const BUS_ROWS = Object.entries(KEYS.qemu).filter(([, { busOptions }]) => busOptions);

/** The buses whose disks have a sub-option. Undefined if all do. */
export function busesWith(option: string): string[] | undefined {
  const rows = BUS_ROWS.filter(([, { busOptions }]) => busOptions?.includes(option));
  return rows.length > 0 ? rows.map(([row]) => row.replace("#", "")) : undefined;
}

export function busHas(bus: string, option: string | undefined): boolean {
  return busesWith(option ?? "")?.includes(bus) ?? true;
}
