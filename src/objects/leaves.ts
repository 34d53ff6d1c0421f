import { parseProperties } from "../pve/formats/property-string.ts";
import { type Attribute, type Attributes, nestedAttributes } from "../schema/attributes.ts";
import { isList, isValues, mapValues, type Path, type Value } from "../schema/values.ts";

/** An attribute that the server holds in one place. */
export interface Leaf {
  readonly path: Path;
  /** The top-level attribute that it is, or is part of. */
  readonly name: string;
  readonly attribute: Attribute;
  readonly key: string;
  readonly option?: string;
}

/** The children of a nested object or single block that is spelled child by child. */
export function childrenOf(attribute: Attribute): Attributes | undefined {
  const single = attribute.type.kind === "object" || attribute.maxItems === 1;
  return single && !attribute.codec ? nestedAttributes(attribute.type) : undefined;
}

export function leavesOf(attributes: Attributes): Leaf[] {
  return Object.entries(attributes).flatMap(([name, attribute]): Leaf[] => {
    if (attribute.api === false) return [];
    const key = attribute.api ?? name;
    const children = childrenOf(attribute);
    if (!children) return [{ path: [name], name, attribute, key, option: attribute.option }];
    const base = attribute.type.kind === "object" ? [name] : [name, 0];
    return Object.entries(children)
      .filter(([, child]) => child.api !== false)
      .map(([childName, child]) => ({
        path: [...base, childName],
        name,
        attribute: child,
        key: child.api || key,
        option: child.api ? child.option : (child.option ?? childName),
      }));
  });
}

/** Whatever the server gave, as the text that it would take back. */
export function textOf(raw: Value | undefined): string {
  if (raw === undefined || raw === null) return "";
  if (isList(raw)) return raw.map(textOf).join(",");
  if (typeof raw === "boolean") return raw ? "1" : "0";
  if (!isValues(raw)) return String(raw);
  return Object.entries(raw)
    .map(([key, value]) => `${key}=${textOf(value)}`)
    .join(",");
}

/** Sub-options, which some endpoints give as a property string and others as an object. */
export function optionsOf(raw: Value | undefined, defaultOption?: string): Record<string, string> {
  if (!isValues(raw)) return parseProperties(textOf(raw), defaultOption);
  return mapValues(raw, (value) => (isList(value) ? value.map(textOf).join(";") : textOf(value)));
}
