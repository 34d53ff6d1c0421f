import { type Attributes, declaredIn, nestedAttributes } from "../../schema/attributes.ts";
import type { Diagnostic } from "../../schema/diagnostics.ts";
import {
  formatPath,
  isList,
  isUnknown,
  isValues,
  type Path,
  type Value,
  type Values,
  valueAt,
} from "../../schema/values.ts";

/** A diagnostic may quote a value that the user never wrote. This adds where it came from. */
export function explainDefault(diagnostic: Diagnostic, attributes: Attributes, config: Values): Diagnostic {
  const { summary, detail, path } = diagnostic;
  if (!path) return diagnostic;
  const names = (steps: Path): string => `${steps.filter((step) => typeof step === "string").join(".")}.`;
  const source = omittedTexts(attributes, config, []).find(
    (each) =>
      summary.includes(JSON.stringify(each.value)) &&
      names(each.path).startsWith(names(path)) &&
      path.every((step, index) => typeof step === "string" || step === each.path[index]),
  );
  if (!source) return diagnostic;
  const origin = `${JSON.stringify(source.value)} is the default of ${formatPath(source.path)}, which the configuration does not set.`;
  return { ...diagnostic, detail: `${origin}\n${detail}`.trim() };
}

/** The omitted attributes whose default is a text, also in a single block that is itself omitted. */
function omittedTexts(attributes: Attributes, values: Value, base: Path): { path: Path; value: string }[] {
  if (isUnknown(values)) return [];
  return declaredIn(attributes).flatMap(([name, attribute]) => {
    const [value, path, nested] = [valueAt(values, name), [...base, name], nestedAttributes(attribute.type)];
    if (!nested)
      return value === null && typeof attribute.default === "string" ? [{ path, value: attribute.default }] : [];
    if (attribute.type.kind === "object") return omittedTexts(nested, value, path);
    if (isValues(value))
      return Object.entries(value).flatMap(([key, item]) => omittedTexts(nested, item, [...path, key]));
    const items = isList(value) ? value : [];
    const implied = items.length === 0 && attribute.maxItems === 1 && base.length === 0;
    return (implied ? [null] : items).flatMap((item, index) => omittedTexts(nested, item, [...path, index]));
  });
}
