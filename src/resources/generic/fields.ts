import { type Codec, type Field, text } from "../../schema/attributes.ts";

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
  return (value) => (pattern.test(value) ? undefined : `${JSON.stringify(value)} is not valid. It must be ${form}.`);
}
