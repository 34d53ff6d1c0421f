// A system with musl and no glibc, as Alpine is. Its commands run in a folder as their root, with this machine's network.
import { cpSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import type { Env } from "../../src/cli/files.ts";
import { scratchFolder } from "./cleanup.ts";
import { ROOT, run } from "./programs.ts";

const ENTER = `mount --rbind /dev "$0/dev" && mount --rbind /proc "$0/proc" && exec chroot "$0" /bin/sh -ec "$1"`;

export async function muslSystem(context: TestContext) {
  const got = await run(join(ROOT, ".ci/get-musl"), []).catch(() => undefined);
  if (got?.code !== 0) context.skip("No musl: .ci/get-musl needs Debian or Ubuntu on x64, micromamba and cc");
  const root = scratchFolder();
  cpSync(got.stdout.trim(), root, { recursive: true, verbatimSymlinks: true });
  const shell = (script: string, env: Env = {}) =>
    run("unshare", ["--map-root-user", "--mount", "sh", "-c", ENTER, root, script], {
      env: { PATH: "/usr/sbin:/usr/bin:/sbin:/bin", HOME: "/tmp", ...env },
    });
  if ((await shell("true")).code !== 0) context.skip("No musl: this machine allows no user namespaces");
  return { root, shell, bun: `/opt/bun-${manifest.dependencies.bun}` };
}
