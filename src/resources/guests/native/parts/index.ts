import type { Guest } from "../../../../guest/guest.ts";
import type { Intent } from "../../../../guest/intent.ts";
import type { PartName } from "../../../../guest/parts/index.ts";
import type { PrivateData } from "../../../../guest/private-data.ts";
import type { GuestKind } from "../../../../pve/formats/guest-config.ts";
import type { Attributes } from "../../../../schema/attributes.ts";
import { mapValues, type Path, type Values, valueAt } from "../../../../schema/values.ts";
import { backup, backupAttribute } from "./backup.ts";
import { firewall, firewallAttribute } from "./firewall.ts";
import { ha, haAttribute } from "./ha.ts";
import { idmap } from "./idmap.ts";
import type { NativePart } from "./native-part.ts";

export const partAttributes = {
  firewall: firewallAttribute,
  ha: haAttribute,
  backup: backupAttribute,
} satisfies Attributes;

/** Each has the name of its attribute, and of the part in `guest/parts/` that it stands for. */
const PARTS: Readonly<Record<string, NativePart>> = { firewall, ha, backup, idmap };

function partsOf(kind: GuestKind): Record<string, NativePart> {
  return Object.fromEntries(Object.entries(PARTS).filter(([, { only = kind }]) => only === kind));
}

export function describedParts(kind: GuestKind): PartName[] {
  return Object.values(partsOf(kind)).flatMap(({ described }) => described);
}

export function validateParts(config: Values, invalid: (path: Path, detail: string) => void): void {
  for (const part of Object.values(PARTS)) part.validate?.(config, invalid);
}

export function withParts(intent: Intent, values: Values): Intent {
  const mentioned = Object.entries(PARTS).filter(([name]) => valueAt(values, name) !== null);
  return mentioned.reduce((refined, [, part]) => part.refine(refined, values), intent);
}

/** The parts that a state shows, and that a refresh must therefore read. */
export function partsShown(state: Values): PartName[] {
  return Object.entries(PARTS).flatMap(([name, { described }]) =>
    valueAt(state, name) === null ? [] : described.filter((part) => part === name),
  );
}

export function readPartAttributes(guest: Guest, prior: Values, data: PrivateData): Values {
  return mapValues(partsOf(guest.kind), (part, name) =>
    valueAt(prior, name) !== null || data.owned?.[name] ? part.read(guest, valueAt(prior, name), data) : null,
  );
}

export function describeParts(guest: Guest, described: Values): Values {
  const parts = Object.values(partsOf(guest.kind));
  return Object.assign({}, described, ...parts.map((part) => part.describe(guest, described)));
}
