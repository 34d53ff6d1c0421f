/** Proxmox's published API schema, read in place from beside the project. It is a witness that we did not write. */
import { existsSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

export interface Property {
  type?: string;
  optional?: number | string;
  enum?: (string | number)[];
  minimum?: number | string;
  maximum?: number | string;
  minLength?: number;
  maxLength?: number;
  format?: string | Record<string, Property>;
  items?: Property;
  oneOf?: Property[];
  default_key?: number;
  alias?: string;
  keyAlias?: string;
}

export interface Endpoint {
  parameters?: { properties?: Record<string, Property> };
  permissions?: { check?: unknown[]; user?: string };
}

const FILES = { 8: "8.4.json", 9: "9.1.json" };
const fileOf = (pve: 8 | 9) => fileURLToPath(new URL(`../../../shared/pve-api/${FILES[pve]}`, import.meta.url));

export const hasApiSchema = existsSync(fileOf(8)) && existsSync(fileOf(9));

const loaded = new Map<number, Record<string, Endpoint>>();

/** Endpoints by `"METHOD /path/{parameter}"`. */
export function apiSchema(pve: 8 | 9): Record<string, Endpoint> {
  const schema = loaded.get(pve) ?? JSON.parse(readFileSync(fileOf(pve), "utf8"));
  loaded.set(pve, schema);
  return schema;
}

/** Looks a parameter up, where `scsi3` may be declared as `scsi[n]`. */
export function propertyOf(properties: Record<string, Property>, name: string): Property | undefined {
  return properties[name] ?? properties[name.replace(/\d+$/, "[n]")];
}

/** A parameter with variants says it in each of them. */
export function isOptional({ optional, oneOf }: Property): boolean {
  return oneOf ? oneOf.every(isOptional) : Boolean(Number(optional ?? 0));
}
