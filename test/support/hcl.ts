import { type Attributes, nestedAttributes } from "../../src/schema/attributes.ts";

type Json = ReturnType<typeof JSON.parse>;

/** The body of a resource, with lists of objects written as blocks. */
export function hclOf(attributes: Attributes, values: Json): string {
  const lines = Object.entries<Json>(values).flatMap(([name, value]) => {
    const attribute = attributes[name];
    const nested = attribute?.syntax && nestedAttributes(attribute.type);
    if (value === null) return [];
    if (!nested || (attribute.syntax === "plain" && value.length === 0)) return [`${name} = ${JSON.stringify(value)}`];
    return value.map((block: Json) => `${name} {\n${hclOf(nested, block)}\n}`);
  });
  return lines.join("\n");
}
