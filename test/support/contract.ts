/** Holds requests against Proxmox's API schema: path, method, parameter names, types, ranges and enums. */
import { apiSchema, hasApiSchema, isOptional, type Property, propertyOf } from "./api-schema.ts";

export interface SentRequest {
  method: string;
  /** Below `/api2/json`. */
  path: string;
  params: Record<string, unknown>;
  status?: number;
}

interface Template {
  key: string;
  pattern: RegExp;
}

/** These path parameters take the rest of the path, slashes included. */
const GREEDY = new Set(["{volume}", "{cidr}"]);
/** Parameters and sub-options that Proxmox's source gained in 9.2, after the schema was published. */
const NEWER = new Set(["audiences", "idmap"]);
const templates = new Map<number, Template[]>();

function templatesOf(pve: 8 | 9): Template[] {
  const variables = (key: string) => key.split("{").length;
  const list =
    templates.get(pve) ??
    Object.keys(apiSchema(pve))
      .sort((a, b) => variables(a) - variables(b))
      .map((key) => ({
        key,
        pattern: new RegExp(`^${key.replace(/\{[^}]+\}/g, (name) => (GREEDY.has(name) ? ".+" : "[^/]+"))}/?$`),
      }));
  templates.set(pve, list);
  return list;
}

const SHAPES: Record<string, RegExp> = {
  boolean: /^[01]$/,
  integer: /^[+-]?\d+$/,
  number: /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i,
};

function scalarFaults(name: string, value: string, property: Property): string[] {
  const { type = "string", minimum, maximum, minLength = 0, maxLength = Infinity } = property;
  if (SHAPES[type]?.test(value) === false) return [`${name}: '${value}' is no ${type}`];
  if (property.enum?.map(String).includes(value) === false) return [`${name}: '${value}' is not in the enumeration`];
  if (Number(value) < Number(minimum) || Number(value) > Number(maximum)) return [`${name}: ${value} is out of range`];
  if (value.length < minLength || value.length > maxLength) return [`${name}: wrong length`];
  return typeof property.format === "object" ? propertyStringFaults(name, value, property.format) : [];
}

function propertyStringFaults(name: string, text: string, format: Record<string, Property>): string[] {
  const defaultKey = Object.keys(format).find((key) => format[key]?.default_key);
  return text
    .split(",")
    .filter((part) => part.trim() !== "")
    .flatMap((part) => {
      const at = part.indexOf("=");
      const [key, value] = at < 0 ? [defaultKey ?? part, part] : [part.slice(0, at), part.slice(at + 1)];
      const declared = format[key];
      const property = declared?.alias ? format[declared.alias] : declared;
      if (!property) return [`${name}: unknown option '${key}'`];
      if (property.type === "boolean" && /^(on|off|yes|no|true|false)$/i.test(value)) return [];
      return scalarFaults(`${name}.${key}`, value, property);
    });
}

function valueFaults(name: string, value: unknown, property: Property): string[] {
  if (property.type === "array") return [value].flat().flatMap((item) => valueFaults(name, item, property.items ?? {}));
  if (Array.isArray(value) && !String(property.format).endsWith("list")) return [`${name}: a list for a single value`];
  return scalarFaults(name, typeof value === "boolean" ? String(Number(value)) : String(value), property);
}

const endpoints = { 8: new Map<string, string | undefined>(), 9: new Map<string, string | undefined>() };

/** The schema's key for `METHOD path`. Most calls recur, and each would be held against hundreds of patterns. */
function endpointOf(call: string, pve: 8 | 9): string | undefined {
  if (!endpoints[pve].has(call))
    endpoints[pve].set(call, templatesOf(pve).find(({ pattern }) => pattern.test(call))?.key);
  return endpoints[pve].get(call);
}

function requestFaults({ method, path, params }: SentRequest, pve: 8 | 9): string[] {
  const key = endpointOf(`${method} ${path}`, pve);
  if (!key) return ["no such endpoint"];
  const properties = apiSchema(pve)[key]?.parameters?.properties ?? {};
  const missing = Object.entries(properties)
    .filter(([name, property]) => !isOptional(property) && !name.endsWith("[n]") && !key.includes(`{${name}}`))
    .filter(([name]) => params[name] === undefined)
    .map(([name]) => `${name}: missing`);
  const wrong = Object.entries(params).flatMap(([name, value]) => {
    const property = propertyOf(properties, name);
    return property ? valueFaults(name, value, property) : [`${name}: unknown parameter`];
  });
  return [...missing, ...wrong];
}

function isNewer(fault: string): boolean {
  const [, parameter, option] = /^([\w-]+): unknown parameter$|unknown option '(.+)'$/.exec(fault) ?? [];
  return NEWER.has(parameter ?? option ?? "");
}

/**
 * One line for each way in which a request that the simulator accepted breaks the schema of that version.
 * A request that it refused as malformed, or never read, has already failed in plain sight.
 */
export function contractViolations(requests: readonly SentRequest[], pve: 8 | 9): string[] {
  const brokenOff = ({ path, params, status }: SentRequest) =>
    status === 500 && path.endsWith("/upload") && Object.keys(params).length === 0;
  const accepted = requests.filter((each) => [200, 500].includes(each.status ?? 200) && !brokenOff(each));
  const lines = accepted.flatMap((request) =>
    requestFaults(request, pve)
      .filter((fault) => !(pve === 9 && isNewer(fault)))
      .map((fault) => `${request.method} ${request.path}: ${fault}`),
  );
  return [...new Set(lines)];
}

/** Throws on any violation. Without the schema it does nothing, and `contract.test.ts` shows as skipped. */
export function assertContract(requests: readonly SentRequest[], pve: 8 | 9): void {
  const violations = hasApiSchema ? contractViolations(requests, pve) : [];
  if (violations.length > 0) throw new Error(`Requests break the API schema of PVE ${pve}:\n${violations.join("\n")}`);
}
