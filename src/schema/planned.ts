import { isKnown, isUnknown, type Unknown, type Value } from "./values.ts";

/**
 * A decision that may rest on an input which is known only at apply. It cannot be compared with a plain value, so
 * code must say whether it asks for the worst case ({@link mayBe}) or for certainty ({@link surely}).
 */
export type Planned<T> = { readonly known: true; readonly value: T } | { readonly known: false };

export const NOT_KNOWN: Planned<never> = { known: false };

export function known<const T>(value: T): Planned<T> {
  return { known: true, value };
}

/** Decides from the inputs, once all of them are known. */
export function plannedFrom<const T>(inputs: readonly (Value | undefined)[], decide: () => T): Planned<T> {
  return inputs.every(isKnown) ? known(decide()) : NOT_KNOWN;
}

export function mayBe<T>(planned: Planned<T>, value: NoInfer<T>): boolean {
  return !planned.known || planned.value === value;
}

export function surely<T>(planned: Planned<T>, value: NoInfer<T>): boolean {
  return planned.known && planned.value === value;
}

/** A value at apply, when the engine has left nothing unknown. */
export function atApply<T>(value: T | Unknown): T {
  if (isUnknown(value)) throw new TypeError("A value was still unknown at apply.");
  return value;
}
