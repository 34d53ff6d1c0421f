/** A configuration file of named sections, as Proxmox keeps mappings, metric servers and ACME plugins. */
import { fail } from "./errors.ts";
import { configId, digest, listOf } from "./formats.ts";
import { sha1, splitList } from "./text.ts";

export type Section = Record<string, string | number | string[]>;

export const editParams = { delete: { ...listOf(configId), maxLength: 4096 }, digest };

export class SectionFile extends Map<string, Section> {
  get digest(): string {
    return sha1(JSON.stringify([...this]));
  }
}

/** The options of one type of section. */
export interface SectionType {
  readonly required: readonly string[];
  readonly optional: readonly string[];
}

/** Parameters as a section holds them: booleans are numbers. */
export function asSection(params: Readonly<Record<string, unknown>>): Section {
  const stored = (value: unknown): Section[string] => {
    if (Array.isArray(value)) return value.map(String);
    return typeof value === "string" ? value : Number(value);
  };
  const given = Object.entries(params).filter(([, value]) => value !== undefined);
  return Object.fromEntries(given.map(([key, value]) => [key, stored(value)]));
}

/** Holds parameters to a type. A `whole` section must have all required options. */
export function checkSection(type: SectionType, params: Readonly<Record<string, unknown>>, whole: boolean): Section {
  const section = asSection(params);
  for (const [key, value] of Object.entries(section)) {
    if (!type.required.includes(key) && !type.optional.includes(key)) fail(`unexpected property '${key}'`);
    if (key !== "data" && /[\n\r]/.test(String(value))) fail("property contains a line feed");
  }
  const missing = whole && type.required.find((key) => !(key in section));
  return missing ? fail(`missing value for required option '${missing}'`) : section;
}

export function editSection(type: SectionType, held: Section, changes: Section, unset: string | undefined): Section {
  const edited = { ...held, ...changes };
  for (const key of splitList(unset)) {
    if (type.required.includes(key)) fail(`unable to delete required option '${key}'`);
    if (!type.optional.includes(key)) fail(`no such option '${key}'`);
    if (key in changes) fail(`cannot set and delete property '${key}' at the same time!`);
    delete edited[key];
  }
  return edited;
}
