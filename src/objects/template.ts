import { apiPath } from "../pve/api.ts";
import type { Attributes } from "../schema/attributes.ts";
import { codecOf } from "../schema/codecs.ts";
import { type KnownValues, unknownAsNull } from "../schema/values.ts";
import type { Template } from "./declaration.ts";

const PLACEHOLDER = /\{(\w+)\}/g;

export function namesIn(template: Template | undefined): string[] {
  return typeof template === "string" ? [...template.matchAll(PLACEHOLDER)].map(([, name = ""]) => name) : [];
}

export function fill(template: Template, state: KnownValues): string {
  if (typeof template !== "string") return template(state);
  return template.replace(PLACEHOLDER, (_, name: string) => String(state[name] ?? ""));
}

/** Fills an API path, in which no value can add a segment. A function must see to that itself, with `apiPath`. */
export function fillPath(template: Template, state: KnownValues): string {
  if (typeof template !== "string") return template(state);
  return template.replace(PLACEHOLDER, (_, name: string) => apiPath`${String(state[name] ?? "")}`);
}

/** The attributes from which a template would have made this text. Earlier ones take as little as they can. */
export function unfill(template: string, text: string, attributes: Attributes): KnownValues | undefined {
  const parts = template.split(PLACEHOLDER).map((part, index) => {
    if (index % 2 === 0) return part.replace(/[^\w]/g, "\\$&");
    return attributes[part]?.type.kind === "number" ? `(?<${part}>\\d+)` : `(?<${part}>.+?)`;
  });
  const match = new RegExp(`^${parts.join("")}$`).exec(text);
  if (!match) return undefined;
  const values = Object.fromEntries(
    Object.entries(match.groups ?? {}).map(([name, found]) => {
      const attribute = attributes[name];
      return [name, attribute?.type.kind === "number" ? codecOf(attribute).decode(found) : found];
    }),
  );
  return unknownAsNull(values);
}
