import type { Schemas } from "../engines/terraform/schema.ts";

// The build replaces these names with values. They are undefined when the source is run as it is.
declare const BUILT_SCHEMAS: Readonly<Record<keyof Schemas, string>> | undefined;
declare const BUILT_EXAMPLES: Readonly<Record<string, string>> | undefined;
declare const BUILT_FROM: string | undefined;

/** Names this build by its source, and so is the same on every machine. */
export const BUILD: string = typeof BUILT_FROM === "undefined" ? "source" : BUILT_FROM;

export function builtSchemas(): Schemas | undefined {
  if (typeof BUILT_SCHEMAS === "undefined") return undefined;
  const { provider, identities } = BUILT_SCHEMAS;
  return { provider: Buffer.from(provider, "base64"), identities: Buffer.from(identities, "base64") };
}

/** The files of `examples/<name>/`, by their path within it. The build embeds those that the demos run. */
export function builtExample(name: string): Record<string, string> {
  const all = typeof BUILT_EXAMPLES === "undefined" ? {} : BUILT_EXAMPLES;
  const files = Object.entries(all).filter(([path]) => path.startsWith(`${name}/`));
  if (files.length === 0) throw new Error(`This build lacks examples/${name}. Make one with \`npm run build\`.`);
  return Object.fromEntries(files.map(([path, text]) => [path.slice(name.length + 1), text]));
}
