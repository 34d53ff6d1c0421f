import { type Field, text } from "../schema/attributes.ts";
import type { Reporter } from "../schema/diagnostics.ts";
import { isKnown, type Values } from "../schema/values.ts";

/** The `id` that a declaration's template fills. */
export const idOutput: Field<string | null> = text("The identifier in the state.", { output: true, api: false });

/** The same in a legacy type, whose SDK declares it as optional. */
export const legacyId: Field<string | null> = text("The identifier in the state.", { computed: true, api: false });

/** A `validate` for attributes that are of use only beside another: `needs({ bind_password: "bind_dn" })`. */
export function needs(pairs: Readonly<Record<string, string>>): (config: Values, report: Reporter) => void {
  return (config, report) => {
    for (const [name, other] of Object.entries(pairs)) {
      if ((config[name] ?? null) === null || !isKnown(config[name]) || (config[other] ?? null) !== null) continue;
      report.error(`Invalid ${name}`, `It needs ${other}. Set both, or neither.`, [name]);
    }
  };
}
