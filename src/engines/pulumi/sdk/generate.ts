import type { PulumiPackage } from "../../../schema/pulumi.ts";
import type { ProviderType } from "../../../schema/resource.ts";
import { type Entry, inputsOf, type Model, modelOf, outputsOf } from "../model.ts";
import { isSecret, type Property } from "../shape.ts";
import type { SdkTable } from "./table.ts";
import { pathOf, placesOf, typings } from "./typings.ts";

const namesOf = (properties: readonly Property[]): string[] =>
  properties.flatMap(({ name, synonyms }) => [name, ...synonyms]);
const pathsOf = (entry: Entry): string[] => [...new Set(placesOf(entry).map(pathOf))];

export function tableOf({ pkg, provider, resources, functions }: Model): SdkTable {
  const settings = inputsOf(provider.shape);
  return {
    name: pkg.name,
    version: pkg.version,
    replaces: pkg.replaces,
    provider: {
      inputs: namesOf(settings),
      secrets: namesOf(settings.filter(isSecret)),
      json: namesOf(settings.filter(({ type }) => type.kind !== "string")),
    },
    resources: resources.map((entry) => ({
      token: entry.member.token,
      paths: pathsOf(entry),
      properties: namesOf(outputsOf(entry)),
      secrets: namesOf(outputsOf(entry).filter(isSecret)),
      aliases: entry.member.aliases,
      lenient: entry.member.bridged,
    })),
    functions: functions.map((entry) => ({
      token: entry.member.token,
      paths: pathsOf(entry),
      bare: inputsOf(entry.shape).length === 0,
    })),
  };
}

/**
 * The TypeScript SDK's files, but for `runtime.cjs`, which is `runtime.ts` bundled. It is CommonJS because Pulumi runs
 * TypeScript so, and names each export in a line of its own so that `import` finds them too.
 * It asks `executable.cjs` for the plugin, which the npm package compiles on first use.
 */
export async function generateSdk<P>(provider: ProviderType<P>, pkg: PulumiPackage): Promise<Record<string, string>> {
  const model = await modelOf(provider, pkg);
  const table = tableOf(model);
  const paths = [
    ...["Provider", "installPlugin", "types"],
    ...table.resources.flatMap((row) => row.paths),
    ...table.functions.flatMap((row) => row.paths.flatMap((path) => [path, `${path}Output`])),
  ];
  const code = [
    '"use strict";',
    'const plugin = () => require("./executable.cjs").executableIn(require("node:path").dirname(__dirname));',
    `const sdk = require("./runtime.cjs").createSdk(JSON.parse(${JSON.stringify(JSON.stringify(table))}), plugin);`,
    ...[...new Set(paths.map((path) => path.split(".")[0]))].map((name) => `exports.${name} = sdk.${name};`),
    "",
  ];
  return { "package.json": '{ "type": "commonjs" }\n', "index.js": code.join("\n"), "index.d.ts": typings(model) };
}
