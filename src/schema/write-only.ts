/** The write-only twin of an attribute that may hold a secret. One declaration gives `name`, `name_wo` and `name_wo_version`. */
import { type Attribute, type Attributes, declaredIn, type Field, integer, nestedAttributes } from "./attributes.ts";
import type { Reporter } from "./diagnostics.ts";
import { equal, formatPath, isKnown, isList, isValues, type Path, type Value, type Values, valueAt } from "./values.ts";

type Twinned<N extends string, T> = Record<N | `${N}_wo`, Field<T | null>> &
  Record<`${N}_wo_version`, Field<number | null>>;

/**
 * Spread it among the attributes, at any depth: `...withTwin("password", text("…", { sensitive: true }))`.
 * The twin has the same type, checks and place on the server. If the attribute is required, one of the two is.
 * The resource's `validate` calls {@link validateTwins}, and its plan {@link requireTwins}. A plain object does both by itself.
 */
export function withTwin<N extends string, T>(
  name: N,
  declared: Field<T>,
  { versionOptional = false } = {},
): Twinned<N, T> {
  const { required = false, conflicts = [], ...attribute }: Attribute = declared;
  const [twin, version] = [`${name}_wo`, `${name}_wo_version`];
  const effect = attribute.replace ? "replace the resource with a new" : "send a new";
  return {
    [name]: {
      ...attribute,
      description: attribute.description + (required ? ` It or \`${twin}\` must be set.` : ""),
      conflicts: [...conflicts, twin],
    },
    [twin]: {
      ...attribute,
      description: `The same as \`${name}\`, kept out of the plan and the state.${versionOptional ? "" : ` It needs \`${version}\`.`}`,
      api: attribute.api ?? (attribute.option ? undefined : name),
      conflicts: conflicts.length > 0 ? conflicts : undefined,
      sensitive: true,
      writeOnly: true,
      twin: { of: name, required, versionOptional },
    },
    [version]: integer(`Change it to ${effect} \`${twin}\`, since Drover cannot see that one change.`, {
      api: false,
      replace: attribute.replace,
    }),
  } as Twinned<N, T>;
}

function twinPath(path: Path, suffix: string): Path {
  return [...path.slice(0, -1), `${path.at(-1)}${suffix}`];
}

/** The value that is given in either form. Only a configuration or an apply's `wanted` holds the write-only one. */
export function secretAt(values: Value | undefined, ...path: Path): Value {
  return valueAt(values, ...path) ?? valueAt(values, ...twinPath(path, "_wo"));
}

/** Whether a secret that the state held is now given, unchanged, as write-only. */
export function movedToTwin(prior: Values, config: Values, ...path: Path): boolean {
  const before = valueAt(prior, ...path);
  return before !== null && equal(before, valueAt(config, ...twinPath(path, "_wo")));
}

/** Whether the secret may differ from the last one that was applied, in either form. */
export function secretChanged(prior: Values, config: Values, ...path: Path): boolean {
  const differs = (at: Path): boolean => !equal(valueAt(prior, ...at), valueAt(config, ...at));
  return !movedToTwin(prior, config, ...path) && (differs(path) || differs(twinPath(path, "_wo_version")));
}

/** Holds each twin to its version, without which setting it would change nothing, and demands a required text. */
export function validateTwins(attributes: Attributes, config: Values, report: Reporter, base: Path = []): void {
  const refuse = (name: string, detail: string): void =>
    report.error(`Invalid ${formatPath([...base, name])}`, detail, [...base, name]);
  for (const [name, { twin, type }] of declaredIn(attributes)) {
    const value = config[name] ?? null;
    const nested = value !== null && nestedAttributes(type);
    if (nested) {
      for (const [path, item] of objectsIn(value, type.kind === "object", [...base, name]))
        validateTwins(nested, item, report, path);
    }
    if (!twin) continue;
    const version = config[`${name}_version`] ?? null;
    if (value === null && version !== null && isKnown(version)) {
      refuse(`${name}_version`, `It needs ${name}. Set both, or neither.`);
    } else if (value !== null && isKnown(value) && version === null && !twin.versionOptional) {
      refuse(name, `It needs ${name}_version. Set both, or neither.`);
    } else if (twin.required && !attributes[twin.of]?.sensitive && secretAt(config, twin.of) === null) {
      refuse(twin.of, `It is required. Set ${twin.of} or ${name}.`);
    }
  }
}

/**
 * Demands the secrets that are required. An object that was imported has its own, which the server does not give back,
 * so its configuration may do without until it is replaced. `kept` is the state of one that stays.
 */
export function requireTwins(attributes: Attributes, config: Values, kept: Values | null, report: Reporter): void {
  for (const [name, { twin }] of declaredIn(attributes)) {
    if (!twin?.required || !attributes[twin.of]?.sensitive || secretAt(config, twin.of)) continue;
    const wasNeverGiven = kept && (valueAt(kept, twin.of) ?? valueAt(kept, `${name}_version`)) === null;
    if (wasNeverGiven && secretAt(config, twin.of) === null) continue;
    report.error(`Invalid ${twin.of}`, `It is required. Set ${twin.of} or ${name}.`, [twin.of]);
  }
}

function objectsIn(value: Value, single: boolean, path: Path): [Path, Values][] {
  if (single) return isValues(value) ? [[path, value]] : [];
  const items = isList(value) ? [...value.entries()] : isValues(value) ? Object.entries(value) : [];
  return items.flatMap(([step, item]) => objectsIn(item, true, [...path, step]));
}
