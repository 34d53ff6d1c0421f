// Machines on which the usual executable does not start: Alpine, and a CPU as old as Proxmox's default one.
import { chmodSync, cpSync, mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { findBun } from "../../scripts/bun.mjs";
import { nodeScript } from "../../scripts/npm/executable.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { clusterFor } from "../support/cluster.ts";
import { allGuests } from "../support/guests.ts";
import { muslSystem } from "../support/musl.ts";
import { cleanEnv, executable, ROOT, run, succeed, tool, writeFiles } from "../support/programs.ts";
import { needPulumi, PATIENT, Stack } from "../support/pulumi.ts";

const CONFIGURATION = readFileSync(join(ROOT, "examples/demo/main.tf"));
const CHOOSER = readFileSync(join(ROOT, "scripts/choose-build.sh"));
/** What Bun, and so the executable, does on a CPU with no SSE4.2. */
const DIES = "#!/bin/sh\nulimit -c 0\nkill -ILL $$\n";

/** What the npm package has in `dist/npm`. */
let packaged: Record<"program.cjs" | "drover.cjs", string>;

beforeAll(async () => {
  const script = `import { bundle, bundleProgram } from "./scripts/bundle.ts";
    const files = { "program.cjs": (await bundleProgram()).code, "drover.cjs": await bundle("cjs", "scripts/npm/launcher.ts") };
    await Bun.write(process.argv[1], JSON.stringify(files));`;
  const file = join(scratchFolder(), "packaged.json");
  await succeed(findBun(ROOT).path, ["-e", script, file], { cwd: ROOT });
  packaged = JSON.parse(readFileSync(file, "utf8"));
});

function writePrograms(folder: string, programs: Record<string, string | Uint8Array>) {
  writeFiles(folder, programs);
  for (const name of Object.keys(programs)) chmodSync(join(folder, name), 0o755);
}

/** Lays the package out as npm does, with Bun's packages for both C libraries. Their executables are left to the caller. */
function installPackage(folder: string) {
  writeFiles(join(folder, "node_modules"), {
    "drover/package.json": JSON.stringify(manifest),
    "drover/dist/npm/program.cjs": packaged["program.cjs"],
    "drover/dist/npm/drover.cjs": packaged["drover.cjs"],
    "bun/package.json": readFileSync(join(ROOT, "node_modules/bun/package.json")),
    "@oven/bun-linux-x64/package.json": "{}",
    "@oven/bun-linux-x64-musl/package.json": "{}",
  });
}

async function guestNames(sim: Simulator) {
  await sim.settle();
  return (await allGuests(sim)).map(({ name }) => name).sort();
}

describe("with musl and no glibc", () => {
  it("the npm package compiles a build that starts, and a release's archive installs that build", async (context) => {
    const { root, shell, bun } = await muslSystem(context);
    const { sim, env } = await clusterFor({});
    installPackage(root);
    cpSync(findBun(ROOT).path, join(root, "node_modules/@oven/bun-linux-x64/bin/bun"));
    mkdirSync(join(root, "node_modules/@oven/bun-linux-x64-musl/bin"));
    symlinkSync(bun, join(root, "node_modules/@oven/bun-linux-x64-musl/bin/bun"));
    // There is no Node for musl to be had, so Bun runs the package's launcher.
    const compiled = await shell(`${bun} /node_modules/drover/dist/npm/drover.cjs --version`);
    expect(compiled).toMatchObject({ code: 0, stdout: `${manifest.version}\n`, stderr: "" });

    writePrograms(root, { "archive/drover": CHOOSER, "archive/drover-node": nodeScript(packaged["program.cjs"]) });
    cpSync(await executable(), join(root, "archive/drover-glibc"));
    symlinkSync("/node_modules/drover/dist/drover", join(root, "archive/drover-musl"));
    cpSync(await tool("tofu"), join(root, "opt/tofu"), { dereference: true });
    // conda-forge's OpenTofu uses no C library, but names glibc's loader.
    writePrograms(root, { "bin/tofu": '#!/bin/sh\nexec /lib/ld-musl-x86_64.so.1 /opt/tofu "$@"\n' });
    writeFiles(root, { "tmp/main.tf": CONFIGURATION });
    expect((await shell("/archive/drover-glibc --version")).code).toBe(127);
    const steps = "cd /tmp; /archive/drover install; tofu init; tofu apply -auto-approve; tofu plan -detailed-exitcode";
    const { code, stderr } = await shell(steps, env);
    expect(code, stderr).toBe(0);
    expect(await guestNames(sim)).toEqual(["web-1", "web-2"]);

    rmSync(join(root, "usr/lib/libstdc++.so.6"));
    const lacking = await shell("/archive/drover install");
    expect(lacking).toMatchObject({ code: 1, stderr: expect.stringContaining("apk add libstdc++") });
  });
});

describe("on a CPU with no SSE4.2", () => {
  it("the npm package runs under Node, for OpenTofu and for Pulumi", PATIENT, async (context) => {
    const [cwd, tofu, { sim, env: login }] = [scratchFolder(), await tool("tofu"), await clusterFor({})];
    installPackage(cwd);
    writePrograms(cwd, { "node_modules/@oven/bun-linux-x64/bin/bun": DIES });
    writeFiles(cwd, { "main.tf": CONFIGURATION });
    const stack = new Stack(await needPulumi(context), login);
    const options = { cwd, env: { ...cleanEnv(), ...login, HOME: cwd, PULUMI_HOME: stack.home } };
    const drover = (...args: string[]) =>
      run(process.execPath, ["node_modules/drover/dist/npm/drover.cjs", ...args], options);

    const first = await drover("install");
    expect(first).toMatchObject({ code: 0, stderr: expect.stringMatching(/x86-64-v2-AES.*under Node/s) });
    expect(await drover("--version")).toMatchObject({ stdout: `${manifest.version}\n`, stderr: "" });
    for (const args of [["init"], ["apply", "-auto-approve"], ["plan", "-detailed-exitcode"]])
      await succeed(tofu, args, options);
    expect(await guestNames(sim)).toEqual(["web-1", "web-2"]);

    writeFiles(stack.dir, { "Pulumi.yaml": "name: test\nruntime: yaml\n" });
    stack.use(await needPulumi(context, "pulumi-language-yaml"));
    await stack.command(
      "import",
      "drover:index:Vm",
      "debian",
      "9000",
      "--yes",
      "--skip-preview",
      "--generate-code=false",
    );
    expect(stack.resources().debian.outputs.name).toBe("debian");
  });

  it("an executable that another machine left in the package is kept, and not used", async () => {
    const cwd = scratchFolder();
    installPackage(cwd);
    writePrograms(join(cwd, "node_modules"), { "@oven/bun-linux-x64/bin/bun": DIES, "drover/dist/drover": DIES });
    const options = { cwd, env: { ...cleanEnv(), DROVER_CACHE_DIR: join(cwd, "cache") } };
    const printed = await succeed(process.execPath, ["node_modules/drover/dist/npm/drover.cjs", "--version"], options);
    expect(printed).toBe(`${manifest.version}\n`);
    expect(readFileSync(join(cwd, "node_modules/drover/dist/drover"), "utf8")).toBe(DIES);
  });

  it("a release's archive runs under Node, or else says what to change", async () => {
    const folder = join(scratchFolder(), "a folder");
    const builds = { "drover-glibc": DIES, "drover-node": nodeScript(packaged["program.cjs"]) };
    writePrograms(folder, { drover: CHOOSER, ...builds });
    const link = join(scratchFolder(), "drover");
    symlinkSync(join(folder, "drover"), link);
    expect(await run(link, ["--version"])).toEqual({ code: 0, stdout: `${manifest.version}\n`, stderr: "" });

    writePrograms(dirname(link), { node: "#!/bin/sh\nexit 127\n" });
    const refused = await run(link, ["install"], { env: { PATH: `${dirname(link)}:${process.env.PATH}` } });
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/^Error: .*x86-64-v2-AES.*Node 20/s) });
  });

  it("a clone says why it cannot build", async () => {
    const cwd = scratchFolder();
    installPackage(cwd);
    writePrograms(cwd, { "node_modules/@oven/bun-linux-x64/bin/bun": DIES, "package.json": "{}" });
    for (const name of ["scripts/run.mjs", "scripts/bun.mjs"]) cpSync(join(ROOT, name), join(cwd, name));
    const refused = await run(process.execPath, ["scripts/run.mjs", "scripts/build.ts"], { cwd });
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringMatching(/x86-64-v2-AES.*npm pack/s) });
  });
});
