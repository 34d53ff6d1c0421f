import { type Attribute, declaredIn, type Type } from "./attributes.ts";
import { equal, isKnown, isList, isValues, type Value } from "./values.ts";

/** Terraform and OpenTofu compose every text (NFC), so theirs can differ from the server's with no visible change. */
export function sameText(a: string, b: string): boolean {
  return a === b || a.normalize() === b.normalize();
}

/** Whether two values of a field mean the same, however they are spelled. An unknown means the same as nothing. */
export function sameMeaning(attribute: Attribute, a: Value, b: Value): boolean {
  if (equal(a, b)) return true;
  if (a === null || b === null || !isKnown(a) || !isKnown(b)) return false;
  if (attribute.same) return attribute.same(a, b);
  const { codec } = attribute;
  if (codec?.normalize) return sameText(codec.normalize(codec.encode(a)), codec.normalize(codec.encode(b)));
  return sameOfType(attribute.type, a, b);
}

function sameOfType(type: Type, a: Value, b: Value): boolean {
  if (type.kind === "object" && isValues(a) && isValues(b)) {
    return declaredIn(type.attributes).every(([name, each]) => sameMeaning(each, a[name] ?? null, b[name] ?? null));
  }
  if (type.kind === "map" && isValues(a) && isValues(b)) {
    const keys = Object.keys(a);
    const matches = (key: string): boolean => key in b && sameOfType(type.element, a[key] ?? null, b[key] ?? null);
    return keys.length === Object.keys(b).length && keys.every(matches);
  }
  if (typeof a === "string" && typeof b === "string") return sameText(a, b);
  if (!("element" in type) || !isList(a) || !isList(b)) return equal(a, b);
  if (type.kind === "list") {
    return a.length === b.length && a.every((item, index) => sameOfType(type.element, item, b[index] ?? null));
  }
  const within = (all: readonly Value[]) => (item: Value) => all.some((other) => sameOfType(type.element, item, other));
  return a.every(within(b)) && b.every(within(a));
}

/** The peers' SDK does not tell null from these, so its states hold either. */
export function isZero(value: Value | undefined): boolean {
  if (isList(value)) return value.length === 0;
  return isValues(value) ? Object.keys(value).length === 0 : !value;
}
