import { randomUUID } from "node:crypto";
import { accessSync, constants, mkdirSync, realpathSync, renameSync, rmSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";

export type Env = Readonly<Record<string, string | undefined>>;

export const EXE: string = process.platform === "win32" ? ".exe" : "";

/** The file that is running: the compiled executable, or the script that stands in for it where that cannot run. */
export function ownExecutable(): string {
  return process.versions.bun ? process.execPath : realpathSync(process.argv[1] ?? "");
}

export function homeOf(env: Env): string {
  return (process.platform === "win32" ? env.USERPROFILE : env.HOME) || homedir();
}

/** Where downloaded and compiled programs are kept. */
export function cacheFolder(env: Env = process.env): string {
  if (env.DROVER_CACHE_DIR) return resolve(env.DROVER_CACHE_DIR);
  return join(env.XDG_CACHE_HOME || env.LOCALAPPDATA || join(homeOf(env), ".cache"), "drover");
}

export function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function onPath(name: string, env: Env = process.env): string | undefined {
  const folders = (env.PATH ?? env.Path ?? "").split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, name + EXE)).find(isProgram);
}

/** Lets `write` make a file beside `path`, then renames it, so that nobody ever sees half of it. */
export async function replaceFile(path: string, write: (draft: string) => Promise<unknown> | unknown): Promise<void> {
  mkdirSync(dirname(path), { recursive: true });
  const draft = join(dirname(path), `.draft-${randomUUID()}${EXE}`);
  try {
    await write(draft);
    renameSync(draft, path);
  } finally {
    rmSync(draft, { force: true });
  }
}
