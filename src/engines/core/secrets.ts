import { type Attributes, declaredIn, nestedAttributes } from "../../schema/attributes.ts";
import { isList, isValues, type Value } from "../../schema/values.ts";

/** Shorter secrets are not searched for, since hiding every "pve" or "1" would ruin the message. */
const SHORTEST = 5;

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
    .filter((secret) => secret.length >= SHORTEST)
    .flatMap((secret) => [secret, encodeURIComponent(secret.toWellFormed())])
    .reduce((clean, secret) => clean.replaceAll(secret, "(sensitive)"), text);
}

function children(value: Value): readonly Value[] {
  if (isList(value)) return value;
  return isValues(value) ? Object.values(value) : [];
}

function textsWithin(value: Value): string[] {
  return typeof value === "string" ? [value] : children(value).flatMap(textsWithin);
}
