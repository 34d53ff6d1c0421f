import { type Api, atLeast, type Version } from "../pve/api.ts";
import { type Attributes, nestedAttributes } from "../schema/attributes.ts";
import { Problem } from "../schema/diagnostics.ts";
import { formatPath, isList, isUnknown, isValues, type Path, type Values } from "../schema/values.ts";
import { isImplied } from "./decode.ts";
import type { Leaf } from "./leaves.ts";

/** The versions of Proxmox VE that have a feature. */
export interface Gate {
  readonly since?: string;
  readonly until?: string;
  readonly instead?: string;
}

function isOpen({ since, until }: Gate, version: Version): boolean {
  return (!since || atLeast(version, since)) && !(until && atLeast(version, until));
}

/** Throws unless the server has the feature. The server is asked only if there is a gate. */
export async function requireVersion(api: Api, gate: Gate, what: string, path?: Path): Promise<void> {
  if (!gate.since && !gate.until) return;
  const version = await api.version();
  if (isOpen(gate, version)) return;
  const tooOld = gate.since && !atLeast(version, gate.since);
  throw new Problem(
    tooOld ? `${what} needs Proxmox VE ${gate.since} or later` : `${what} exists only before Proxmox VE ${gate.until}`,
    `The server runs ${version.text}. ${gate.instead ?? (tooOld ? "Upgrade the server, or remove it." : "Remove it.")}`,
    path,
  );
}

/** Refuses attributes that the server's version lacks. One that only repeats its default passes, and is not sent. */
export async function requireVersions(
  api: Api,
  attributes: Attributes,
  config: Values,
  base: Path = [],
): Promise<void> {
  for (const [name, attribute] of Object.entries(attributes)) {
    const value = config[name] ?? null;
    if (value === null || isUnknown(value) || (isList(value) && value.length === 0)) continue;
    const path = [...base, name];
    if (!isImplied(attribute, value)) await requireVersion(api, attribute, formatPath(path), path);
    const nested = attribute.type.kind === "map" ? undefined : nestedAttributes(attribute.type);
    if (!nested) continue;
    for (const [index, item] of (isList(value) ? value : [value]).entries()) {
      if (isValues(item)) await requireVersions(api, nested, item, isList(value) ? [...path, index] : path);
    }
  }
}

/** The leaves that the server's version has. */
export async function supported(api: Api, leaves: readonly Leaf[]): Promise<readonly Leaf[]> {
  if (!leaves.some(({ attribute }) => attribute.since || attribute.until)) return leaves;
  const version = await api.version();
  return leaves.filter(({ attribute }) => isOpen(attribute, version));
}
