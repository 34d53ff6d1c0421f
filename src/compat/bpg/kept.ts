/** Lines that are missing from the configuration, of which a state of bpg's does not say whether they were ever there. */
import { label } from "../../guest/guest.ts";
import type { GuestKind } from "../../pve/formats/guest-config.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import { isUnknown, type Path, type Values, valueAt } from "../../schema/values.ts";
import { isUnset } from "./blocks/declare.ts";

export const CPU_UNITS = ["cpu", 0, "units"];
export const AN_OPERATOR = "an operator had";

export function isDeleted(prior: Values, config: Values, path: Path): boolean {
  const known = path.every((_, end) => !isUnknown(valueAt(config, ...path.slice(0, end))));
  return known && !isUnset(valueAt(prior, ...path)) && isUnset(valueAt(config, ...path));
}

/** Releases of bpg have given every guest one of Proxmox's two defaults. */
export function hasOwnWeight(prior: Values): boolean {
  return ![100, 1024].includes(Number(valueAt(prior, ...CPU_UNITS)));
}

/** Gives a function that warns of a line if the state has it and the configuration does not. */
export function keptWarner(kind: GuestKind, prior: Values, config: Values, report: Reporter) {
  return (path: Path, origin: string, remedy: string): void => {
    if (!isDeleted(prior, config, path)) return;
    const detail = `bpg's state does not say whether you had set it, or ${origin}. If you have just deleted it, ${remedy}.`;
    const guest = label({ kind, vmId: Number(prior.id) });
    report.warn(`${path.at(-1)} is not in the configuration, and stays in force`, `${guest} keeps it. ${detail}`);
  };
}
