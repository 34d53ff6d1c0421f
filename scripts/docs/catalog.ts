import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { LONG_PREFIX } from "../../src/compat/pulumi/tokens.ts";
import type { DataSource, Resource } from "../../src/objects/connection.ts";
import { resourcesOf, sections } from "../../src/provider/provider.ts";
import type { Catalog } from "../../src/schema/resource.ts";

export const ROOT: string = fileURLToPath(new URL("../..", import.meta.url));

/** The registry's folders, under both `docs/` and `examples/`. */
export const KINDS = ["resources", "data-sources"] as const;
export type Kind = (typeof KINDS)[number];

export interface Entry {
  readonly kind: Kind;
  readonly name: string;
  /** The same type's name with bpg's long prefix, if it has both. */
  readonly twin?: string;
  readonly section: string;
  readonly type: Resource | DataSource;
  /** Where its example belongs, from the project's root. */
  readonly examplePath: string;
  readonly example?: string;
}

/** Every type once, by section and then by name. */
export async function entries(): Promise<Entry[]> {
  const all = Object.entries(sections).flatMap(([section, families]) => [
    entriesOf(section, "resources", Object.assign({}, ...families.map(resourcesOf))),
    entriesOf(section, "data-sources", Object.assign({}, ...families.map((family) => family.dataSources))),
  ]);
  return (await Promise.all(all)).flat();
}

const shapeOf = ({ description, attributes }: Entry["type"]): string => JSON.stringify([description, attributes]);

async function entriesOf(section: string, kind: Kind, catalog: Catalog<Entry["type"]>): Promise<Entry[]> {
  const loaded = await Promise.all(Object.entries(catalog).map(async ([name, load]) => ({ name, type: await load() })));
  const named = loaded.map(({ name, type }) => {
    const long = name.replace("proxmox_", LONG_PREFIX);
    // A shared stem is not enough: `proxmox_pool` is Telmate's, and differs from bpg's.
    const twin = loaded.find((other) => other.name === long && shapeOf(other.type) === shapeOf(type))?.name;
    return { name, type, twin };
  });
  return named
    .filter(({ name }) => !named.some(({ twin }) => twin === name))
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .map((each) => {
      const examplePath = `examples/${kind}/${each.name}/${kind.slice(0, -1)}.tf`;
      const example = existsSync(join(ROOT, examplePath)) ? readText(examplePath) : undefined;
      return { ...each, kind, section, examplePath, example };
    });
}

/** A file of the project, with the line ends that git stores whatever it checked out. */
export function readText(path: string): string {
  return readFileSync(join(ROOT, path), "utf8").replaceAll("\r\n", "\n");
}
