/** The package that the engines load: its files, and the checksum that a lock file records for them. */
import { createHash } from "node:crypto";
import { copyFileSync, existsSync, readdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { BUILD } from "../built.ts";
import { EXE, replaceFile } from "../files.ts";

const PROVIDER = `terraform-provider-proxmox${EXE}`;

/**
 * Every command checks the package's checksum, which would take long for the executable and differ between machines.
 * This script names its build, so a lock file still pins that. Its own path says what the engine asked for.
 * A run of bytecode is too short to repay the runtime's costliest compiling, so the two settings leave that to loops that run for long.
 */
const LAUNCHER = `#!/bin/sh
drover="\${0%/*}/../drover"
[ -x "$drover" ] || drover="$HOME/.terraform.d/drover/builds/${BUILD}/drover"
export BUN_JSC_thresholdForFTLOptimizeAfterWarmUp=50000000 BUN_JSC_maximumInliningDepth=1
DROVER_STARTED_AS="$0" exec "$drover" "$@"
`;

/** Writes the package into `folder`, and the executable beside it. On Windows the package is the executable. */
export async function writePackage(folder: string, executable: string): Promise<void> {
  const provider = join(folder, PROVIDER);
  const copy = process.platform === "win32" ? provider : join(folder, "..", "drover");
  await replaceFile(copy, (draft) => copyFileSync(executable, draft));
  if (copy !== provider) await replaceFile(provider, (draft) => writeFileSync(draft, LAUNCHER, { mode: 0o755 }));
}

/** The build of Drover in a package, "" for one that does not say, and undefined for another provider. */
export function buildIn(folder: string): string | undefined {
  const path = join(folder, PROVIDER);
  if (!existsSync(path)) return undefined;
  if (process.platform === "win32") return /\\drover\\builds\\(\w+)\\/.exec(realpathSync(path))?.[1];
  const found = /^#!\/bin\/sh\n.*\n.*\/drover\/(?:builds\/(\w+)\/)?drover"/.exec(readFileSync(path, "latin1"));
  return found ? (found[1] ?? "") : undefined;
}

/** Go's `h1` hash of a folder, as in a lock file. */
export function checksumOf(folder: string): string {
  const root = realpathSync(folder);
  const sha256 = (data: string | Buffer) => createHash("sha256").update(data);
  const lines = readdirSync(root, { recursive: true, withFileTypes: true })
    .filter((entry) => !entry.isDirectory())
    .map((entry) => relative(root, join(entry.parentPath, entry.name)).replaceAll(sep, "/"))
    .sort()
    .map((name) => `${sha256(readFileSync(join(root, name))).digest("hex")}  ${name}\n`);
  return `h1:${sha256(lines.join("")).digest("base64")}`;
}
