import { type Attribute, type Attributes, nestedAttributes } from "../../schema/attributes.ts";
import { isZero, sameMeaning } from "../../schema/meaning.ts";
import { isList, isValues, type KnownValue, type KnownValues, mapValues } from "../../schema/values.ts";

/** Changes each object that an attribute holds, alone or in a collection. */
export function mapObjects(
  { type }: Attribute,
  value: KnownValue,
  change: (attributes: Attributes, object: KnownValues) => KnownValues,
): KnownValue {
  const nested = nestedAttributes(type);
  const one = (item: KnownValue): KnownValue => (nested && isValues(item) ? change(nested, item) : item);
  if (isList(value)) return value.map(one);
  return type.kind === "map" && isValues(value) ? mapValues(value, one) : one(value);
}

function goesWithoutSaying(name: string, attribute: Attribute, value: KnownValue, legacy: boolean): boolean {
  if (value === null || attribute.output) return true;
  if (attribute.required) return false;
  if (name === "id" && attribute.computed) return true;
  if (attribute.default !== undefined) return sameMeaning(attribute, attribute.default, value);
  if (attribute.syntax === "block") return isList(value) && value.length === 0;
  return (legacy && isZero(value)) || Boolean(attribute.deprecated && attribute.computed);
}

/** What a user would write of a state: what may be set, less what goes without saying. */
export function inputsOf(attributes: Attributes, state: KnownValues, legacy: boolean): KnownValues {
  const inputs: Record<string, KnownValue> = {};
  for (const [name, attribute] of Object.entries(attributes)) {
    const value = state[name] ?? null;
    if (goesWithoutSaying(name, attribute, value, legacy)) continue;
    if (attribute.conflicts?.some((other) => other in inputs)) continue;
    inputs[name] = mapObjects(attribute, value, (nested, object) => inputsOf(nested, object, legacy));
  }
  return inputs;
}
