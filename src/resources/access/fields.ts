import { matching } from "../../objects/matching.ts";
import { type Codec, text } from "../../schema/attributes.ts";

export const checkName = matching(/^[\w.-]+$/, "made of letters, digits, dots, hyphens and underscores");

export const checkUserId = matching(/^[^\s:/]+@[A-Za-z][\w.-]+$/, 'a name and a realm, such as "alice@pve"');

export const realmName = text("The realm's name, which ends its users' IDs.", {
  required: true,
  replace: true,
  check: matching(/^[A-Za-z][\w.-]{1,31}$/, "a letter and then 1 to 31 letters, digits, dots, hyphens or underscores"),
});

/** The expiry that the server holds as 0. */
export const NEVER = "1970-01-01T00:00:00Z";

/** An RFC 3339 time, which the server holds in seconds since 1970. */
export const expiryCodec: Codec<string> = {
  encode: (time) => (time === "" ? "0" : String(Math.floor(Date.parse(time) / 1000))),
  decode: (seconds) => new Date(Number(seconds) * 1000).toISOString().replace(".000Z", "Z"),
  normalize: (seconds) => seconds,
};

export function checkExpiry(time: string): string | undefined {
  const [, day] = /^(\d{4}-\d\d-\d\d)T\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)$/i.exec(time) ?? [];
  // Date.parse reads the 30th of February as a day in March.
  if (day && Date.parse(time) >= 0 && new Date(day).toISOString().startsWith(day)) return undefined;
  return `${JSON.stringify(time)} is not an RFC 3339 time since 1970. Write it like "2040-01-01T00:00:00Z".`;
}
