import type { Type } from "../../schema/attributes.ts";
import { isList, isValues, type Path, type Value, type Values, valueAt } from "../../schema/values.ts";
import { redact } from "../core/secrets.ts";
import { startsWith } from "./paths.ts";
import { isSecret, type Shape } from "./shape.ts";
import type { Bag } from "./wire.ts";

function children(value: Value): [string | number, Value][] {
  if (isList(value)) return [...value.entries()];
  return isValues(value) ? Object.entries(value) : [];
}

/** Where a bag holds a value that the declarations call secret. */
export function declaredSecrets(shape: Shape, values: Values, base: Path = []): Path[] {
  return Object.entries(values).flatMap(([name, value]) => {
    const property = shape.byName.get(name);
    if (!property || value === null) return [];
    if (isSecret(property)) return [[...base, name]];
    const { nested } = property;
    if (!nested) return [];
    const visit = (type: Type, item: Value, path: Path): Path[] => {
      if ("element" in type)
        return children(item).flatMap(([step, each]) => visit(type.element, each, [...path, step]));
      return isValues(item) ? declaredSecrets(nested, item, path) : [];
    };
    return visit(property.type, value, [...base, name]);
  });
}

function texts(value: Value, path: Path): [Path, string][] {
  return typeof value === "string"
    ? [[path, value]]
    : children(value).flatMap(([step, item]) => texts(item, [...path, step]));
}

/** The texts that some bags hold as secrets. */
export function secretTexts(bags: readonly Bag[]): string[] {
  return bags.flatMap(({ values, secrets }) =>
    secrets.flatMap((path) => texts(valueAt(values, ...path), path).map(([, text]) => text)),
  );
}

/**
 * Marks a result: what the declarations call secret, what was secret in the bags that it came from, and any text that
 * repeats one of those. A list with a secret of the program's in it is marked whole, as its items may have moved.
 */
export function withSecrets(shape: Shape, values: Values, sources: readonly Bag[]): Bag {
  const declared = declaredSecrets(shape, values);
  const carried = sources
    .flatMap(({ secrets }) => secrets)
    .filter((path) => !declared.some((known) => startsWith(path, known)))
    .map((path) => {
      const index = path.findIndex((step) => typeof step === "number");
      return index < 0 ? path : path.slice(0, index);
    });
  const hidden = secretTexts(sources);
  const repeated = hidden.length === 0 ? [] : texts(values, []).filter(([, text]) => isRepeated(text, hidden));
  return { values, secrets: [...declared, ...carried, ...repeated.map(([path]) => path)] };
}

/** Whole texts only: a password of "debian" must not turn every name that holds that word into a secret. */
function isRepeated(text: string, hidden: readonly string[]): boolean {
  return hidden.includes(text) && redact(text, [text]) !== text;
}

/** The secrets among the inputs that the stored outputs hold in the clear. */
export function exposed(inputs: Bag, outputs: Bag): Path[] {
  const isClear = ([path]: [Path, string]): boolean => !outputs.secrets.some((known) => startsWith(path, known));
  return inputs.secrets.filter((path) => texts(valueAt(outputs.values, ...path), path).some(isClear));
}
