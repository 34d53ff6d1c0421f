import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Connection } from "../../src/objects/connection.ts";
import type { Declaration } from "../../src/objects/family.ts";
import { entriesOf, sections } from "../../src/provider/catalog.ts";
import { provider } from "../../src/provider/provider.ts";
import { KINDS, type Kind, type Kinds, NOUNS } from "../../src/schema/resource.ts";

export const ROOT: string = fileURLToPath(new URL("../..", import.meta.url));

/** The registry's folder for a kind, under both `docs/` and `examples/`. */
export function folderOf(kind: Kind): string {
  return `${NOUNS[kind].replace(" ", "-")}s`;
}

export interface Entry extends Declaration {
  readonly kind: Kind;
  readonly section: string;
  readonly type: Kinds<Connection>[Kind];
  /** Where its example belongs, from the project's root. */
  readonly examplePath: string;
  readonly example?: string;
}

/** Every type once, by section and then by name. */
export function entries(): Promise<Entry[]> {
  const all = Object.entries(sections).flatMap(([section, families]) =>
    KINDS.flatMap((kind) =>
      entriesOf(families, kind)
        .sort((a, b) => (a.name < b.name ? -1 : 1))
        .map((declared) => entryOf(section, kind, declared)),
    ),
  );
  return Promise.all(all);
}

async function entryOf(section: string, kind: Kind, declared: Declaration): Promise<Entry> {
  const type = await provider[kind][declared.name]?.();
  if (!type) throw new TypeError(`The provider lacks ${declared.name}.`);
  const file = `${folderOf(kind).slice(0, -1)}.${kind === "listResources" ? "tfquery.hcl" : "tf"}`;
  const examplePath = `examples/${folderOf(kind)}/${declared.name}/${file}`;
  const example = existsSync(join(ROOT, examplePath)) ? readText(examplePath) : undefined;
  return { ...declared, kind, section, type, examplePath, example };
}

/** A file of the project, with the line ends that git stores whatever it checked out. */
export function readText(path: string): string {
  return readFileSync(join(ROOT, path), "utf8").replaceAll("\r\n", "\n");
}
