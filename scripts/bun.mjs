import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

/**
 * The Bun executable that the package in `folder` depends on, whether or not Bun's install script was allowed to run.
 */
export function findBun(folder) {
  const manifest = createRequire(join(folder, "package.json")).resolve("bun/package.json");
  const beside = createRequire(manifest);
  const platforms = Object.keys(JSON.parse(readFileSync(manifest, "utf8")).optionalDependencies);
  const unpacked = platforms.flatMap((name) => {
    try {
      const bin = join(dirname(beside.resolve(`${name}/package.json`)), "bin");
      return [join(bin, "bun"), join(bin, "bun.exe")];
    } catch {
      return [];
    }
  });
  // The install script moves the executable from the platform's package into Bun's own.
  return unpacked.find((path) => existsSync(path)) ?? join(dirname(manifest), "bin", "bun.exe");
}
