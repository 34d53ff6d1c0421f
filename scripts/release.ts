// Writes a release's files to release/, for every platform or for those that are named: `npm run release -- linux_amd64`.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { writeArchives, writeIndex, writeLinuxArchive } from "./archives.ts";
import { bundleProgram, compile, ROOT } from "./bundle.ts";
import { nodeScript } from "./npm/executable.ts";

/** Bun's name for each of the engines' platforms. */
const PLATFORMS: Readonly<Record<string, string>> = {
  linux_amd64: "linux-x64",
  linux_arm64: "linux-aarch64",
  darwin_amd64: "darwin-x64",
  darwin_arm64: "darwin-aarch64",
  windows_amd64: "windows-x64",
  windows_arm64: "windows-aarch64",
};

const OUT = join(ROOT, "release");

function npmPack(cwd: string, ...args: string[]): string {
  const printed = execFileSync("npm", ["pack", "--silent", ...args], { cwd, encoding: "utf8" });
  return printed.trim().split("\n").at(-1) ?? "";
}

/** Unpacks a platform's Bun, in the version and with the checksum that the lock file has. */
function fetchBun(folder: string, target: string): string {
  const name = `@oven/bun-${target}`;
  const { packages } = JSON.parse(readFileSync(join(ROOT, "package-lock.json"), "utf8"));
  const { version, integrity } = packages[`node_modules/${name}`];
  const tarball = npmPack(folder, `${name}@${version}`);
  const digest = createHash("sha512")
    .update(readFileSync(join(folder, tarball)))
    .digest("base64");
  if (`sha512-${digest}` !== integrity) throw new Error(`${name} does not match its checksum in the lock file.`);
  execFileSync("tar", ["-xzf", tarball], { cwd: folder });
  return join(folder, "package", "bin", target.startsWith("windows") ? "bun.exe" : "bun");
}

async function executableFor(platform: string, target: string): Promise<Uint8Array> {
  const folder = mkdtempSync(join(tmpdir(), "drover-release-"));
  try {
    const outfile = join(folder, platform.startsWith("windows") ? "drover.exe" : "drover");
    await compile(outfile, { target: `bun-${target}`, executablePath: fetchBun(folder, target) });
    return readFileSync(outfile);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

const named = process.argv.slice(2);
const strange = named.find((platform) => !(platform in PLATFORMS));
if (strange) {
  console.error(`There is no platform ${strange}. There are ${Object.keys(PLATFORMS).join(", ")}.`);
  process.exit(2);
}

rmSync(OUT, { recursive: true, force: true });
mkdirSync(OUT);
const { code, notices } = await bundleProgram();
const texts = { LICENSE: readFileSync(join(ROOT, "LICENSE"), "utf8"), "NOTICES.md": notices };
for (const [platform, target] of Object.entries(PLATFORMS)) {
  if (named.length > 0 && !named.includes(platform)) continue;
  console.log(`Building ${platform}.`);
  const executable = await executableFor(platform, target);
  writeArchives(OUT, platform, executable, texts);
  if (!platform.startsWith("linux")) continue;
  const musl = await executableFor(platform, `${target}-musl`);
  writeLinuxArchive(OUT, platform, { glibc: executable, musl, node: nodeScript(code) }, texts);
}
npmPack(ROOT, "--pack-destination", OUT);
writeIndex(OUT, process.env.GPG_FINGERPRINT);
console.log(`Wrote release/${process.env.GPG_FINGERPRINT ? "" : ", unsigned: set GPG_FINGERPRINT to sign it"}.`);
