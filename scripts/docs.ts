// Writes the reference pages, and removes those of types that are gone.
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { KINDS } from "../src/schema/resource.ts";
import { folderOf, ROOT } from "./docs/catalog.ts";
import { referencePages } from "./docs/pages.ts";

const pages = await referencePages();
for (const kind of KINDS) rmSync(join(ROOT, "docs", folderOf(kind)), { recursive: true, force: true });
for (const [path, text] of pages) {
  mkdirSync(dirname(join(ROOT, path)), { recursive: true });
  writeFileSync(join(ROOT, path), text);
}
console.error(`Wrote ${pages.size} pages under docs/.`);
