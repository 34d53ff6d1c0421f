import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Type } from "../../schema/attributes.ts";
import { isZero } from "../../schema/meaning.ts";
import { equal, isList, isValues, type Path, type Value, type Values, valueAt } from "../../schema/values.ts";
import {
  DiffResponse_Changes as Changes,
  type DiffResponseSchema,
  PropertyDiff_Kind as Kind,
} from "../gen/pulumi/provider_pb.ts";
import { formatPropertyPath, startsWith } from "./paths.ts";
import type { Shape } from "./shape.ts";

export interface Difference {
  readonly path: Path;
  readonly kind: "add" | "delete" | "update";
  /** Whether a program can set the property. */
  readonly input: boolean;
}

/** The deepest places at which two bags of outputs differ. With `legacy`, null is the same as any zero value. */
export function differences(
  shape: Shape,
  before: Values,
  after: Values,
  legacy: boolean,
  base: Path = [],
): Difference[] {
  return shape.properties.flatMap(({ name, type, input, nested }) => {
    const visit = (of: Type, old: Value, next: Value, path: Path): Difference[] => {
      if (equal(old, next) || (legacy && isZero(old) && isZero(next))) return [];
      if (of.kind === "object" && nested && isValues(old) && isValues(next)) {
        return differences(nested, old, next, legacy, path).map((each) => ({ ...each, input: input && each.input }));
      }
      const within = "element" in of ? steps(of, old, next) : undefined;
      if (!within || !("element" in of)) return [{ path, input, kind: kindOf(old, next) }];
      return within.flatMap((step) => {
        const [from, to] = [valueAt(old, step), valueAt(next, step)];
        // Nothing else tells a slot that is set to null from one that is not mentioned.
        if (from === null && to === null && isValues(old) && isValues(next) && step in old !== step in next) {
          return [{ path: [...path, step], input, kind: step in next ? "add" : "delete" }];
        }
        return visit(of.element, from, to, [...path, step]);
      });
    };
    return visit(type, before[name] ?? null, after[name] ?? null, [...base, name]);
  });
}

function kindOf(old: Value, next: Value): Difference["kind"] {
  if (old === null) return "add";
  return next === null ? "delete" : "update";
}

/** The keys or indexes to compare one by one. A set has none. */
function steps(type: Type, a: Value, b: Value): (string | number)[] | undefined {
  if (type.kind === "list" && isList(a) && isList(b)) return [...(a.length > b.length ? a : b).keys()];
  return type.kind === "map" && isValues(a) && isValues(b) ? Object.keys({ ...a, ...b }) : undefined;
}

const KINDS = {
  add: [Kind.ADD, Kind.ADD_REPLACE],
  delete: [Kind.DELETE, Kind.DELETE_REPLACE],
  update: [Kind.UPDATE, Kind.UPDATE_REPLACE],
} as const;

export type DiffAnswer = MessageInitShape<typeof DiffResponseSchema>;

export const NO_CHANGES: DiffAnswer = { changes: Changes.NONE, hasDetailedDiff: true };

/** Announces a change. The engine replaces only for a marked entry, so each path in `replace` is sure to get one. */
export function changesAnswer(shown: readonly Difference[], replace: readonly Path[] = []): DiffAnswer {
  const related = (a: Path, b: Path): boolean => startsWith(a, b) || startsWith(b, a);
  const unlisted = replace.filter((path) => !shown.some((each) => related(each.path, path)));
  const entries = [...shown, ...unlisted.map((path) => ({ path, kind: "update" as const }))];
  const roots = (paths: readonly Path[]): string[] => [...new Set(paths.map(([root]) => String(root)))];
  return {
    changes: Changes.SOME,
    hasDetailedDiff: true,
    diffs: roots(entries.map(({ path }) => path)),
    replaces: roots(replace),
    detailedDiff: Object.fromEntries(
      entries.map(({ path, kind }) => [
        formatPropertyPath(path),
        { kind: KINDS[kind][replace.some((each) => related(each, path)) ? 1 : 0] },
      ]),
    ),
  };
}
