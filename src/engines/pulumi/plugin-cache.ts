import { randomUUID } from "node:crypto";
import { copyFileSync, linkSync, mkdirSync, realpathSync, renameSync, rmSync, statSync, utimesSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";

/** The folder in which Pulumi looks for plugins before it downloads any. */
export function pluginsFolder(pulumiHome: string | undefined): string {
  return resolve(pulumiHome || join(homedir(), ".pulumi"), "plugins");
}

export function pluginPath(plugins: string, name: string, version: string): string {
  const extension = process.platform === "win32" ? ".exe" : "";
  return join(plugins, `resource-${name}-v${version}`, `pulumi-resource-${name}${extension}`);
}

/**
 * Puts an executable at a plugin's path, unless it is there. A hard link costs no space and, unlike a symbolic one,
 * outlives the folder that it came from. Programs may do this at the same time: each renames a whole file into place.
 */
export function placePlugin(executable: string, path: string): void {
  const source = statSync(executable);
  const placed = statSync(path, { throwIfNoEntry: false });
  if (placed?.size !== source.size || Math.abs(placed.mtimeMs - source.mtimeMs) > 1) {
    mkdirSync(dirname(path), { recursive: true });
    const draft = `${path}.${randomUUID()}`;
    try {
      linkOrCopy(realpathSync(executable), draft);
      renameSync(draft, path);
    } finally {
      rmSync(draft, { force: true });
    }
  }
  // Pulumi leaves this after a failed download, and ignores the plugin while it is there.
  rmSync(`${dirname(path)}.partial`, { force: true });
}

function linkOrCopy(source: string, target: string): void {
  try {
    linkSync(source, target);
  } catch {
    const { atimeMs, mtimeMs } = statSync(source);
    copyFileSync(source, target);
    utimesSync(target, atimeMs / 1000, mtimeMs / 1000);
  }
}
