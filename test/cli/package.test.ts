import { cpSync, existsSync, readdirSync, symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, it } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { scratchFolder } from "../support/cleanup.ts";
import { clusterFor } from "../support/cluster.ts";
import { cleanEnv, ROOT, succeed, tool, writeFiles } from "../support/programs.ts";

const SOURCES = ["src", "scripts", "examples", "LICENSE", ".gitignore", ".npmrc", "tsconfig.json"];

/** What a fresh clone has, as far as the package is made from it. */
function freshCopy() {
  const folder = scratchFolder();
  for (const name of [...SOURCES, "package.json", "package-lock.json"]) {
    cpSync(join(ROOT, name), join(folder, name), {
      recursive: true,
      filter: (path) => basename(path) !== ".terraform",
    });
  }
  return folder;
}

async function tarball() {
  const cwd = freshCopy();
  symlinkSync(join(ROOT, "node_modules"), join(cwd, "node_modules"));
  return join(cwd, (await succeed("npm", ["pack", "--silent"], { cwd })).trim());
}

/** npm installs a git dependency's development tools to pack it. These are most of that time, and packing uses none. */
const NOT_FOR_PACKING = /^(@biomejs\/|@bufbuild\/(buf|protoc)|@muhlba91\/|@pulumi\/|fast-check|vitest)/;

async function gitUrl() {
  const cwd = freshCopy();
  const needed = Object.entries(manifest.devDependencies).filter(([name]) => !NOT_FOR_PACKING.test(name));
  writeFiles(cwd, { "package.json": JSON.stringify({ ...manifest, devDependencies: Object.fromEntries(needed) }) });
  const author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"];
  for (const args of [["init"], ["add", "."], [...author, "commit", "-m", "All"]]) await succeed("git", args, { cwd });
  return `git+${pathToFileURL(cwd)}`;
}

/** Installs the package in an empty folder, and runs the demo, the install and a first apply as a newcomer would. */
async function tryOut(spec: string) {
  const [cwd, tofu] = [scratchFolder(), await tool("tofu")];
  writeFiles(cwd, { "package.json": "{}" });
  await succeed("npm", ["install", spec], {
    cwd,
    env: { ...process.env, npm_config_prefer_offline: "true", npm_config_audit: "false" },
  });
  const installed = join(cwd, "node_modules/drover");
  expect(readdirSync(installed).filter((name) => name !== "README.md")).toEqual(["LICENSE", "dist", "package.json"]);
  expect(existsSync(join(installed, "dist/drover"))).toBe(false);

  const { sim, env: login } = await clusterFor({});
  const bin = join(cwd, "node_modules/.bin");
  symlinkSync(tofu, join(bin, "tofu"));
  const options = { cwd, env: { ...cleanEnv(), ...login, HOME: cwd, PATH: `${bin}:${process.env.PATH}` } };
  expect(await succeed("drover", ["demo"], options)).toMatch(/web-2 .* running +\d+\.\d+.*No changes.*2 destroyed/s);
  expect(sim.requests, "the demo keeps to its own simulator").toEqual([]);

  await succeed("drover", ["install"], options);
  writeFiles(cwd, { "main.tf": await succeed("drover", ["demo", "--print"], options) });
  await succeed("tofu", ["init"], options);
  await succeed("tofu", ["apply", "-auto-approve"], options);
  await sim.settle();
  const guests = await sim.call<{ name: string }[]>("GET", "/cluster/resources?type=vm");
  expect(guests.map(({ name }) => name).sort()).toEqual(["debian", "web-1", "web-2"]);
  return cwd;
}

const PROGRAM = `
import { Vm, type VmArgs } from "drover";
import { type Simulator, startSimulator } from "drover/simulator";

const args: VmArgs = { name: "web" };
startSimulator({ cluster: "bare" }).then(async (sim: Simulator) => {
  const { release } = await sim.call<{ release: string }>("GET", "/version");
  console.log(typeof Vm, args.name, release[0]);
  await sim.close();
});
`;

describe("the npm package", { timeout: 600_000 }, () => {
  it("works from a tarball, and gives Node the simulator and the Pulumi SDK with their types", async () => {
    const cwd = await tryOut(await tarball());
    for (const scope of ["@pulumi", "@types"]) {
      symlinkSync(join(ROOT, "node_modules", scope), join(cwd, "node_modules", scope));
    }
    writeFiles(cwd, { "import.mts": PROGRAM, "require.cts": PROGRAM });
    const flags = ["--strict", "--skipLibCheck", "--module", "nodenext", "--types", "node"];
    await succeed(join(ROOT, "node_modules/.bin/tsc"), [...flags, "import.mts", "require.cts"], { cwd });
    for (const file of ["import.mjs", "require.cjs"]) {
      expect(await succeed(process.execPath, [file], { cwd })).toBe("function web 9\n");
    }
  });

  it("works from a git URL", async () => {
    await tryOut(await gitUrl());
  });
});
