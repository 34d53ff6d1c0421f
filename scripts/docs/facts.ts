// What a declaration says of one attribute, in words.
import type { Attribute, Type } from "../../src/schema/attributes.ts";
import { code, prose, series } from "./markdown.ts";

const literal = (value: unknown): string => code(JSON.stringify(value));

function typeName(type: Type): string {
  if ("element" in type) return `${type.kind} of ${typeName(type.element)}`;
  if (type.kind === "number") return type.integer ? "integer" : "number";
  return type.kind === "boolean" ? "bool" : type.kind;
}

export function typeOf({ type, syntax, maxItems }: Attribute): string {
  if (syntax !== "block") return typeName(type);
  if (type.kind === "object" || maxItems === 1) return "block";
  return maxItems ? `up to ${maxItems} blocks` : "blocks";
}

function range({ min, max }: Attribute): string | false {
  if (min !== undefined && max !== undefined) return `From ${min} to ${max}.`;
  return (min !== undefined && `At least ${min}.`) || (max !== undefined && `At most ${max}.`);
}

function choices({ oneOf = [], description }: Attribute): string | false {
  const named = oneOf.filter((choice) => choice !== "").map((choice) => code(String(choice)));
  return !named.every((choice) => description.includes(choice)) && `Takes ${series(named, "or")}.`;
}

function defaults({ default: ours, serverDefault }: Attribute): string | false {
  const says = (value: unknown): boolean => value != null && !/^(""|\[\]|\{\})$/.test(JSON.stringify(value));
  if (says(ours)) return `Default: ${literal(ours)}.`;
  return says(serverDefault) && `Proxmox's default: ${literal(serverDefault)}.`;
}

/** The description, then whatever else the declaration holds that a user must know. */
export function meaningOf(attribute: Attribute, output: boolean): string {
  const { required, minItems, syntax, deprecated, conflicts = [], since, until } = attribute;
  const forInputs = [
    choices(attribute),
    range(attribute),
    defaults(attribute),
    conflicts.length > 0 && `Not with ${series(conflicts.map(code), "or")}.`,
    attribute.replace && !/\breplaces\b/.test(attribute.description) && "A change replaces the resource.",
  ];
  const sentences = [
    !output && (required || (syntax === "block" && minItems)) && "**Required.**",
    deprecated && `**Deprecated.** ${prose(deprecated)}`,
    prose(attribute.description),
    ...(output ? [] : forInputs),
    since && `Needs Proxmox VE ${since}.`,
    until && `Gone in Proxmox VE ${until}.`,
    attribute.writeOnly ? "Write-only." : attribute.sensitive && "Sensitive.",
  ];
  return sentences.filter(Boolean).join(" ");
}
