// Writes dist/drover and dist/sdk, unless they are up to date. Runs may overlap: each renames a whole file into place.
import { createHash } from "node:crypto";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { EXE, replaceFile } from "../src/cli/files.ts";
import { compile, embeddedExamples, filesIn, ROOT } from "./bundle.ts";
import { codeFor } from "./compile.ts";
import { writeSdk } from "./sdk.ts";

export const EXECUTABLE: string = join(ROOT, "dist", `drover${EXE}`);
const STAMP = join(ROOT, "dist", ".stamp");

function sourceDigest(): string {
  const hash = createHash("sha256").update(codeFor());
  const inputs = [...filesIn("src"), ...filesIn("scripts"), ...embeddedExamples(), "package.json", "package-lock.json"];
  for (const path of inputs) hash.update(`${path}\0`).update(readFileSync(join(ROOT, path)));
  return hash.digest("hex");
}

/** Ties the sources to one very file, so that a stamp never vouches for another run's executable. */
function stampOf(digest: string, executable: string): string {
  const { size, mtimeMs } = statSync(executable);
  return `${digest} ${size} ${mtimeMs}\n`;
}

const digest = sourceDigest();
const built = existsSync(STAMP) && existsSync(EXECUTABLE);
if (!built || readFileSync(STAMP, "utf8") !== stampOf(digest, EXECUTABLE)) {
  await replaceFile(EXECUTABLE, async (draft) => {
    await compile(draft);
    await writeSdk();
    await replaceFile(STAMP, (stamp) => writeFileSync(stamp, stampOf(digest, draft)));
  });
  console.error("Built dist/drover.");
}
