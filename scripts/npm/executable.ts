// The npm package is the same for every platform: it holds the program as one script, and compiles it on first use.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import {
  accessSync,
  constants,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { cacheFolder, EXE } from "../../src/cli/files.ts";
import { findBun, starts } from "../bun.mjs";

const FLAGS = ["--compile", "--no-compile-autoload-dotenv", "--no-compile-autoload-bunfig"];

/** ssh2 uses its native add-on only if it finds one. */
export const EXTERNAL: readonly string[] = ["cpu-features", "*.node"];

/**
 * The executable of the package whose `dist` folder this is. One that another machine left there may not start on
 * this one, as when two jobs of a pipeline share `node_modules`. This machine's then goes to the cache.
 */
export function executableIn(dist: string): string {
  const own = join(dist, `drover${EXE}`);
  if (starts(own)) return own;
  const program = join(dist, "npm", "program.cjs");
  const path = isWritable(dist) && !existsSync(own) ? own : cachedPath(program);
  if (!starts(path)) make(dirname(dist), program, path);
  return path;
}

/**
 * A command to the shell and a comment to Node. It resolves the folder first, since Node would drop a `..` that
 * follows a symbolic link. The file's name stays, since Pulumi tells its plugins apart by it.
 */
const START_NODE = `#!/bin/sh
":" //; exec node "$(CDPATH= cd -P "$(dirname "$0")" && pwd)/\${0##*/}" "$@"`;

/** The bundled program as one file that Node runs, whatever its name and whether Node takes it for an ES module. */
export function nodeScript(code: string): string {
  const require = 'process.getBuiltinModule("node:module").createRequire(process.argv[1])';
  return `${START_NODE}\n;(function (require, module, exports) {\n${code}\n})(${require}, {}, {});\n`;
}

function isWritable(folder: string): boolean {
  try {
    accessSync(folder, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

function cachedPath(program: string): string {
  const digest = createHash("sha256").update(readFileSync(program)).digest("hex");
  return join(cacheFolder(), "builds", digest.slice(0, 16), `drover${EXE}`);
}

function make(folder: string, program: string, path: string): void {
  const bun = findBun(folder);
  const trouble = `Drover's executable needs Bun, which does not start here. ${bun.trouble}`;
  // Windows cannot start a script as a plugin.
  if (!bun.path && process.platform === "win32") throw new Error(trouble);
  mkdirSync(dirname(path), { recursive: true });
  const cwd = mkdtempSync(join(dirname(path), ".draft-"));
  try {
    // Machine code would take ten seconds more to compile, which each job of a pipeline would wait for.
    if (bun.path) compileScript(bun.path, program, cwd, ["--minify", "--bytecode"]);
    else {
      console.error(`${trouble}\nDrover will run under Node, which is slower. To try again, delete ${path}.`);
      writeFileSync(join(cwd, "drover"), nodeScript(readFileSync(program, "utf8")), { mode: 0o755 });
    }
    renameSync(join(cwd, `drover${EXE}`), path);
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}

/** Compiles a bundled script into `drover` in the folder `cwd`. The executable holds the script's path from there. */
export function compileScript(bun: string, script: string, cwd: string, flags: readonly string[]): void {
  const external = EXTERNAL.map((name) => `--external=${name}`);
  const args = ["build", ...FLAGS, ...flags, ...external, script, "--outfile", "drover"];
  const { status, stderr, error } = spawnSync(bun, args, { cwd, encoding: "utf8" });
  if (status !== 0) throw new Error(`Bun could not compile Drover for this machine: ${error?.message ?? stderr}`);
}
