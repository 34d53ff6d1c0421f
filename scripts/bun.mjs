import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";

function tryToStart(program) {
  // With an engine's cookie, Drover would serve it and not print its version.
  const env = { ...process.env, TF_PLUGIN_MAGIC_COOKIE: "" };
  return spawnSync(program, ["--version"], { env, encoding: "utf8" });
}

/** Only running a program shows whether it suits this machine's CPU and C library. */
export function starts(program) {
  return tryToStart(program).status === 0;
}

/** Each Bun that npm has unpacked, whether or not Bun's install script was allowed to run. */
function candidates(folder) {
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
  return [...unpacked, join(dirname(manifest), "bin", "bun.exe")].filter((path) => existsSync(path));
}

function explain(attempts) {
  if (attempts.some(({ signal }) => signal === "SIGILL"))
    return "This CPU lacks instructions that it needs, such as SSE4.2. In a Proxmox VM, set the CPU type to x86-64-v2-AES or host.";
  if (attempts.some(({ stderr }) => stderr?.includes("libstdc++")))
    return "It needs the C++ library. On Alpine, run `apk add libstdc++`.";
  return "No build of it in node_modules suits this system. Delete node_modules and install again on this machine.";
}

/**
 * The `path` of the Bun that the package in `folder` depends on, or else the `trouble` with it, in sentences.
 * npm may have unpacked the builds for both glibc and musl, so the one that starts is taken.
 */
export function findBun(folder) {
  const attempts = [];
  for (const path of candidates(folder)) {
    const attempt = tryToStart(path);
    if (attempt.status === 0) return { path };
    attempts.push(attempt);
  }
  return { trouble: explain(attempts) };
}
