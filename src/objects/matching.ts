import { hideCredentialsIn } from "../pve/formats/url.ts";

/** A `check` for texts of one form. `form` completes "It must be …". */
export function matching(pattern: RegExp, form: string): (value: string) => string | undefined {
  return (value) =>
    pattern.test(value) ? undefined : `${JSON.stringify(hideCredentialsIn(value))} is not valid. It must be ${form}.`;
}
