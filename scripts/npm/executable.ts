// The npm package is the same for every platform: it holds the program as one script, and compiles it on first use.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { accessSync, constants, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { cacheFolder, EXE, isProgram } from "../../src/cli/files.ts";
import { findBun } from "../bun.mjs";

const FLAGS = ["--compile", "--minify", "--bytecode", "--no-compile-autoload-dotenv", "--no-compile-autoload-bunfig"];

/** ssh2 uses its native add-on only if it finds one. */
export const EXTERNAL: readonly string[] = ["cpu-features", "*.node"];

/** The executable of the package whose `dist` folder this is. */
export function executableIn(dist: string): string {
  const own = join(dist, `drover${EXE}`);
  if (isProgram(own)) return own;
  const program = join(dist, "npm", "program.cjs");
  const path = isWritable(dist) ? own : cachedPath(program);
  if (!isProgram(path)) compile(findBun(dirname(dist)), program, path);
  return path;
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

function compile(bun: string, program: string, path: string): void {
  mkdirSync(dirname(path), { recursive: true });
  const cwd = mkdtempSync(join(dirname(path), ".draft-"));
  try {
    const external = EXTERNAL.map((name) => `--external=${name}`);
    const args = ["build", ...FLAGS, ...external, program, "--outfile", "drover"];
    const { status, stderr, error } = spawnSync(bun, args, { cwd, encoding: "utf8" });
    if (status !== 0) throw new Error(`Bun could not compile Drover for this machine: ${error?.message ?? stderr}`);
    renameSync(join(cwd, `drover${EXE}`), path);
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}
