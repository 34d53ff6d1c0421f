import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Zippable, zipSync } from "fflate";
import manifest from "../package.json" with { type: "json" };

const { version } = manifest;
const STEM = `terraform-provider-proxmox_${version}`;
const UNIX = 3;

/** Packs one platform's executable, and the texts that go with it, under the names that the registries and Pulumi ask for. */
export function writeArchives(
  out: string,
  platform: string,
  executable: Uint8Array,
  texts: Readonly<Record<string, string>>,
): void {
  const exe = platform.startsWith("windows") ? ".exe" : "";
  const entries: Zippable = {
    [`terraform-provider-proxmox_v${version}${exe}`]: [executable, { os: UNIX, attrs: 0o100755 * 0x10000 }],
  };
  for (const [name, text] of Object.entries(texts)) entries[name] = Buffer.from(text);
  writeFileSync(join(out, `${STEM}_${platform}.zip`), zipSync(entries));
  const plugin = `pulumi-resource-drover-v${version}-${platform.replace("_", "-")}.tar.gz`;
  writeTar(out, plugin, { [`pulumi-resource-drover${exe}`]: executable }, texts);
}

/**
 * Packs every build for one Linux platform, with a `drover` that starts the first of them that runs.
 * The engines have one platform name for both C libraries, so their archives cannot offer this choice.
 */
export function writeLinuxArchive(
  out: string,
  platform: string,
  { glibc, musl, node }: Readonly<Record<"glibc" | "musl" | "node", Uint8Array | string>>,
  texts: Readonly<Record<string, string>>,
): void {
  const drover = readFileSync(new URL("choose-build.sh", import.meta.url));
  const programs = { drover, "drover-glibc": glibc, "drover-musl": musl, "drover-node": node };
  writeTar(out, `drover_${version}_${platform}.tar.gz`, programs, texts);
}

function writeTar(
  out: string,
  archive: string,
  programs: Readonly<Record<string, Uint8Array | string>>,
  texts: Readonly<Record<string, string>>,
): void {
  const folder = mkdtempSync(join(tmpdir(), "drover-archive-"));
  try {
    for (const [name, bytes] of Object.entries(programs)) writeFileSync(join(folder, name), bytes, { mode: 0o755 });
    for (const [name, text] of Object.entries(texts)) writeFileSync(join(folder, name), text);
    execFileSync("tar", ["-czf", archive, "-C", folder, ...readdirSync(folder).sort()], { cwd: out });
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Writes the manifest and the checksums. With a GPG key's fingerprint it signs the list that the registries read. */
export function writeIndex(out: string, signingKey?: string): void {
  const described = { version: 1, metadata: { protocol_versions: ["6.0"] } };
  writeFileSync(join(out, `${STEM}_manifest.json`), `${JSON.stringify(described, null, 2)}\n`);
  const lines = readdirSync(out)
    .sort()
    .map(
      (name) =>
        `${createHash("sha256")
          .update(readFileSync(join(out, name)))
          .digest("hex")}  ${name}\n`,
    );
  const sums = join(out, `${STEM}_SHA256SUMS`);
  writeFileSync(sums, lines.filter((line) => line.includes(STEM)).join(""));
  writeFileSync(join(out, `drover_${version}_checksums.txt`), lines.join(""));
  if (signingKey) execFileSync("gpg", ["--batch", "--local-user", signingKey, "--detach-sign", sums]);
}
