import { mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { writeArchives, writeIndex, writeLinuxArchive } from "../../scripts/archives.ts";
import { onPath } from "../../src/cli/files.ts";
import { PLATFORM } from "../../src/cli/tools.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { cleanEnv, executable, ROOT, succeed, tool, writeFiles } from "../support/programs.ts";

const { version } = manifest;
const STEM = `terraform-provider-proxmox_${version}`;

describe("a release", () => {
  it("has the names, manifest and checksums that the registries and Pulumi expect", async () => {
    const out = scratchFolder();
    writeArchives(out, "windows_arm64", Buffer.from("program"), { LICENSE: "text" });
    writeIndex(out);
    const pulumi = `pulumi-resource-drover-v${version}-windows-arm64.tar.gz`;
    expect(readdirSync(out).sort()).toEqual([
      `drover_${version}_checksums.txt`,
      pulumi,
      `${STEM}_SHA256SUMS`,
      `${STEM}_manifest.json`,
      `${STEM}_windows_arm64.zip`,
    ]);
    expect(await succeed("tar", ["-tzf", pulumi], { cwd: out })).toBe("LICENSE\npulumi-resource-drover.exe\n");
    expect(await succeed("sha256sum", ["-c", `${STEM}_SHA256SUMS`], { cwd: out })).toBe(
      `${STEM}_manifest.json: OK\n${STEM}_windows_arm64.zip: OK\n`,
    );
    const { metadata } = JSON.parse(readFileSync(join(out, `${STEM}_manifest.json`), "utf8"));
    expect(metadata).toEqual({ protocol_versions: ["6.0"] });
  });

  it("has a zip that an engine unpacks and runs", async () => {
    const [out, cwd] = [scratchFolder(), scratchFolder()];
    // A script that starts the executable stands in for it, since compressing the real one takes many seconds.
    writeArchives(out, PLATFORM, Buffer.from(`#!/bin/sh\nexec "${await executable()}"\n`), { LICENSE: "text" });
    mkdirSync(join(cwd, "mirror/drover.local/drover/proxmox"), { recursive: true });
    const zip = `${STEM}_${PLATFORM}.zip`;
    symlinkSync(join(out, zip), join(cwd, "mirror/drover.local/drover/proxmox", zip));
    writeFiles(cwd, { "main.tf": readFileSync(join(ROOT, "examples/demo/main.tf")) });
    await succeed(await tool("tofu"), ["init", "-plugin-dir=mirror"], { cwd, env: cleanEnv() });
    expect(await succeed(await tool("tofu"), ["validate"], { cwd, env: cleanEnv() })).toContain("is valid");
  });

  it("has an archive for Linux whose `drover` starts the first build that runs", async () => {
    const cwd = scratchFolder();
    const builds = { glibc: "#!/lib/no-such-loader\n", musl: '#!/bin/sh\necho musl "$@"\n', node: "#!/bin/sh\n" };
    writeLinuxArchive(cwd, "linux_arm64", builds, { LICENSE: "text" });
    await succeed("tar", ["-xzf", `drover_${version}_linux_arm64.tar.gz`], { cwd });
    expect(await succeed("./drover", ["install", "--json"], { cwd })).toBe("musl install --json\n");
  });

  it.skipIf(!onPath("actionlint"))("has workflows that actionlint accepts", async () => {
    expect(await succeed("actionlint", [], { cwd: ROOT })).toBe("");
  });
});
