import { type Attributes, declaredIn, nestedAttributes } from "../../schema/attributes.ts";
import { isList, isValues, type Value } from "../../schema/values.ts";

/** A shorter secret may be an everyday word or number. Hiding every "pve" or "1" would ruin the message, and give it away. */
const SHORTEST = 5;

/** A line that may repeat a secret names its kind, or speaks of a value. */
const OF_SECRETS = /pass|secret|token|key|header|\b(?:env|data|value)\b/i;

/** The texts that sensitive and write-only attributes hold. */
export function secretsOf(attributes: Attributes, values: Value | undefined): string[] {
  if (!isValues(values)) return [];
  return declaredIn(attributes).flatMap(([name, { type, sensitive, writeOnly }]) => {
    const value = values[name] ?? null;
    if (sensitive || writeOnly) return textsWithin(value);
    const nested = nestedAttributes(type);
    if (!nested || value === null) return [];
    return (type.kind === "object" ? [value] : children(value)).flatMap((item) => secretsOf(nested, item));
  });
}

export function redact(text: string, secrets: readonly string[]): string {
  return secrets
    .map((secret) => secret.trim())
    .filter(Boolean)
    .sort((a, b) => b.length - a.length)
    .reduce((clean, secret) => {
      const spellings = [secret, encodeURIComponent(secret.toWellFormed())];
      return spellings.reduce(secret.length < SHORTEST ? hideAsValue : hideAnywhere, clean);
    }, text);
}

function hideAnywhere(text: string, secret: string): string {
  return text.replaceAll(secret, "(sensitive)");
}

/** Hides it where it is a whole value: in quotes, after `=`, or after a colon at the end of a phrase. */
function hideAsValue(text: string, secret: string): string {
  if (!text.includes(secret)) return text;
  const word = secret.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const places = [
    `(?<=(['"]))${word}(?=\\1)`,
    `(?<=\\w=)${word}(?=\\.?(?:[\\s,;&'")]|$))`,
    `(?<=: )${word}(?=[,;)]|\\.?$)`,
  ];
  const value = new RegExp(places.join("|"), "g");
  return text.replace(/.+/g, (line) => (OF_SECRETS.test(line) ? line.replace(value, "(sensitive)") : line));
}

function children(value: Value): readonly Value[] {
  if (isList(value)) return value;
  return isValues(value) ? Object.values(value) : [];
}

function textsWithin(value: Value): string[] {
  return typeof value === "string" ? [value] : children(value).flatMap(textsWithin);
}
