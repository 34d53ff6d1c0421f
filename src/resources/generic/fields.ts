import { hideCredentialsIn } from "../../pve/formats/url.ts";
import { type Codec, type Field, text } from "../../schema/attributes.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import { isKnown, type Values } from "../../schema/values.ts";

/** The `id` that a declaration's template fills. */
export const idOutput: Field<string | null> = text("The identifier in the state.", { output: true, api: false });

/** The same in a legacy type, whose SDK declares it as optional. */
export const legacyId: Field<string | null> = text("The identifier in the state.", { computed: true, api: false });

/** A one-line note, which the server stores without the space around it. */
export const trimmedCodec: Codec<string> = {
  encode: (value) => value.trim(),
  decode: (stored) => stored,
  normalize: (stored) => stored.trim(),
};

/** A `check` for texts of one form. `form` completes "It must be …". */
export function matching(pattern: RegExp, form: string): (value: string) => string | undefined {
  return (value) =>
    pattern.test(value) ? undefined : `${JSON.stringify(hideCredentialsIn(value))} is not valid. It must be ${form}.`;
}

/** A `validate` for attributes that are of use only beside another: `needs({ bind_password: "bind_dn" })`. */
export function needs(pairs: Readonly<Record<string, string>>): (config: Values, report: Reporter) => void {
  return (config, report) => {
    for (const [name, other] of Object.entries(pairs)) {
      if ((config[name] ?? null) === null || !isKnown(config[name]) || (config[other] ?? null) !== null) continue;
      report.error(`Invalid ${name}`, `It needs ${other}. Set both, or neither.`, [name]);
    }
  };
}
