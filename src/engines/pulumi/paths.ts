import type { Type } from "../../schema/attributes.ts";
import { isList, isValues, mapValues, type Path, type Value, type Values, valueAt } from "../../schema/values.ts";
import type { Shape } from "./shape.ts";

/** An attribute's path under Pulumi's names. */
export function toPropertyPath(shape: Shape | undefined, [key, ...rest]: Path): Path {
  if (key === undefined) return [];
  const property = shape?.byKey.get(String(key));
  if (!property) return [key, ...rest];
  const steps = property.single && typeof rest[0] === "number" ? rest.slice(1) : rest;
  const depth = collectionDepth(property.type);
  return [property.name, ...steps.slice(0, depth), ...toPropertyPath(property.nested, steps.slice(depth))];
}

function collectionDepth(type: Type): number {
  return "element" in type ? 1 + collectionDepth(type.element) : 0;
}

/** Pulumi's spelling of a path: `disks.scsi0.size`, `disks[1].size`, `extraConfig["a.b"]`. */
export function formatPropertyPath(path: Path): string {
  const spell = (step: string | number, index: number): string => {
    if (typeof step === "number") return `[${step}]`;
    if (!/^[A-Za-z_]\w*$/.test(step)) return `["${step.replaceAll('"', '\\"')}"]`;
    return index ? `.${step}` : step;
  };
  return path.map(spell).join("");
}

function parsePropertyPath(text: string): Path {
  return [...text.matchAll(/\["((?:\\"|[^"])*)"\]|\[(\d+)\]|\[(\*)\]|([^.[]+)/g)].map(
    ([, quoted, index, star, name]) => (index ? Number(index) : (quoted?.replaceAll('\\"', '"') ?? star ?? name ?? "")),
  );
}

export function startsWith(path: Path, prefix: Path): boolean {
  return prefix.length <= path.length && prefix.every((step, index) => step === path[index]);
}

/**
 * Inputs with each ignored path set to what the state holds. The engine has only put the old inputs there,
 * which would undo a change that was made outside and then refreshed.
 */
export function ignoring(paths: readonly string[], inputs: Values, held: Values): Values {
  const result = paths.reduce<Value>((value, path) => restore(value, held, parsePropertyPath(path)), inputs);
  return isValues(result) ? result : inputs;
}

function restore(value: Value, held: Value, [step, ...rest]: Path): Value {
  if (step === undefined) return held;
  const at = (item: Value, key: string | number): Value =>
    step === "*" || step === key ? restore(item, valueAt(held, key), rest) : item;
  if (isList(value)) return value.map((item, index) => (valueAt(held, index) === null ? item : at(item, index)));
  if (!isValues(held) || !(isValues(value) || value === null)) return value;
  const added = Object.keys(held).filter((key) => !(value && key in value) && at(null, key) !== null);
  if (value === null && added.length === 0) return null;
  const all: Values = { ...value, ...Object.fromEntries(added.map((key) => [key, null])) };
  // A null in a map asks for a removal, so a key that the state lacks is dropped, and not set to null.
  return Object.fromEntries(
    Object.entries(mapValues(all, at)).filter(([key, item]) => item !== null || all[key] === null),
  );
}
