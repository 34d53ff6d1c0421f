import { Problem } from "./diagnostics.ts";
import { isValues, type Value, type Values, valueAt } from "./values.ts";

/*
 * The engines keep private data beside a resource's state and never show it. It is a stored format: one object with a
 * member for each entry, and under `versions` the version of each entry that is past 0.
 */

/** One resource's private data for the length of a call. It is saved on failure too. */
export class PrivateStore {
  constructor(public values: Values = {}) {}
}

interface Holder {
  readonly private: PrivateStore;
}

interface Format<T> {
  /** 0 if omitted. */
  readonly version?: number;
  /** By version, how to bring a stored value to the next. */
  readonly upgrade?: Readonly<Record<number, (stored: Value) => Value>>;
  /** Whether a value of the present version is whole. */
  accepts(stored: Value): stored is T & Value;
}

/** One entry of the private data. It changes only its own member. */
export interface PrivateEntry<T> {
  read(op: Holder): T | undefined;
  /** Undefined removes it. */
  write(op: Holder, value: T | undefined): void;
  /** Reads and removes it. */
  take(op: Holder): T | undefined;
}

const WAY_OUT = "Restore the state from a backup, or remove the resource from the state and import it again.";

export function damagedPrivateData(): Problem {
  return new Problem("The private data in the state is damaged", `Drover cannot tell what it manages. ${WAY_OUT}`);
}

export function privateEntry<T>(name: string, { version = 0, upgrade = {}, accepts }: Format<T>): PrivateEntry<T> {
  // One call reads an entry many times, and the values are never changed in place.
  const checked = new WeakMap<Values, T | undefined>();
  const read = ({ private: { values } }: Holder): T | undefined => {
    if (!checked.has(values)) checked.set(values, check(values));
    return checked.get(values);
  };
  const check = (values: Values): T | undefined => {
    let value = valueAt(values, name);
    if (value === null) return undefined;
    const stored = valueAt(values, "versions", name) ?? 0;
    if (typeof stored !== "number") throw damagedPrivateData();
    if (stored > version) {
      const detail = `Its private data has version ${stored}, and this Drover knows ${version}. Upgrade Drover to open it.`;
      throw new Problem("The state was written by a newer Drover", detail);
    }
    for (let step = stored; step < version; step++) value = upgrade[step]?.(value) ?? value;
    if (!accepts(value)) throw damagedPrivateData();
    return value;
  };
  const write = ({ private: store }: Holder, value: T | undefined): void => {
    const held = store.values.versions;
    const versions = { ...(isValues(held) && held), [name]: value !== undefined && version > 0 ? version : undefined };
    const versioned = Object.values(versions).some((each) => each !== undefined);
    // Going through JSON drops what is undefined.
    const changed: Values = JSON.parse(JSON.stringify({ [name]: value, versions: versioned ? versions : undefined }));
    const { [name]: _old, versions: _versions, ...others } = store.values;
    store.values = { ...others, ...changed };
    checked.set(store.values, changed[name] as T | undefined);
  };
  const take = (op: Holder): T | undefined => {
    const value = read(op);
    if (value !== undefined) write(op, undefined);
    return value;
  };
  return { read, write, take };
}

export const isText = (value: Value): value is string => typeof value === "string";
export const isNumber = (value: Value): value is number => typeof value === "number";
export const isFlag = (value: Value): value is boolean => typeof value === "boolean";
export const isTexts = (value: Value): value is readonly string[] => Array.isArray(value) && value.every(isText);
