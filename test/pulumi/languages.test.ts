import { existsSync, mkdirSync, readFileSync, renameSync, symlinkSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join } from "node:path";
import { describe, expect, type TestContext, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { cacheFolder, onPath } from "../../src/cli/files.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { drover, executable, ROOT, succeed, writeFiles } from "../support/programs.ts";
import { needPulumi, PATIENT, pulumiStack, vmConfig } from "../support/pulumi.ts";

const ADDRESS = /^\d+\.\d+\.\d+\.\d+$/;
const PYTHON_SDK = "3.272.0";

/** A folder that has our package and Pulumi's installed. */
async function nodeProject() {
  await executable();
  const folder = scratchFolder();
  mkdirSync(join(folder, "node_modules"));
  symlinkSync(ROOT, join(folder, "node_modules/drover"));
  for (const scope of ["@pulumi", "@types"])
    symlinkSync(join(ROOT, "node_modules", scope), join(folder, "node_modules", scope));
  return folder;
}

/** Pulumi's Python library, which is installed in the cache once. */
async function needPython(context: TestContext) {
  const folder = join(cacheFolder(), "tools", `pulumi-python-${PYTHON_SDK}`);
  const python = onPath("python3") ?? "python3";
  try {
    const install = ["-m", "pip", "install", "-q", "--no-compile", "--target", folder];
    if (!existsSync(join(folder, "pulumi"))) await succeed(python, [...install, `pulumi==${PYTHON_SDK}`, "parver"]);
  } catch (error) {
    if (process.env.CI) throw error;
    context.skip("Pulumi's Python library could not be installed");
  }
  return folder;
}

describe("programs in each language", PATIENT, () => {
  test("TypeScript: the SDK's declarations are sound, hold programs to the types, and run the example", async (context) => {
    const { stack, sim } = await pulumiStack(context);
    const folder = await nodeProject();
    writeFiles(folder, {
      "index.ts": readFileSync(join(ROOT, "examples/pulumi-typescript/index.ts")),
      // As a source file, it is checked though libraries are not.
      "sdk.ts": readFileSync(join(ROOT, "dist/sdk/index.d.ts"), "utf8").replace(
        /^export (class|const|function|namespace)/gm,
        "export declare $1",
      ),
      "types.ts": readFileSync(join(ROOT, "test/pulumi/typed-program.ts.txt")),
    });
    const options = ["--ignoreConfig", "--strict", "--skipLibCheck", "--module", "node16", "--types", "node"];
    await succeed(join(ROOT, "node_modules/.bin/tsc"), [...options, "index.ts", "sdk.ts", "types.ts"], { cwd: folder });
    await stack.up(() => ({ ...createRequire(import.meta.url)(join(folder, "index.js")) }));
    expect(stack.outputs().addresses).toEqual([expect.stringMatching(ADDRESS), expect.stringMatching(ADDRESS)]);
    expect((await vmConfig(sim, stack.resources()["web-1"].outputs.vmId)).scsi0).toContain("size=20G");
  });

  test("the SDK leaves stack traces as it found them, also when a constructor throws", async () => {
    const code = `const { Vm } = require("drover");
      try { new Vm("web", {}, { parent: { getProvider() {} } }); } catch ({ stack }) { console.log(stack); }
      console.log(Error.stackTraceLimit);`;
    const cwd = await nodeProject();
    const printed = await succeed(process.execPath, ["-e", code], { cwd, env: { PULUMI_HOME: cwd } });
    expect(printed).toMatch(/not a valid Resource.*\[eval\]:2.*\n10\n$/s);
  });

  test("an ES module finds the SDK's names", async () => {
    const code = 'import { Vm, vm, VmLegacy } from "drover"; console.log(Vm.name, vm.VirtualMachine === VmLegacy);';
    expect(await succeed(process.execPath, ["--input-type=module", "-e", code], { cwd: await nodeProject() })).toBe(
      "Vm true\n",
    );
  });

  test("Python: Pulumi binds the schema and makes an SDK from it, which runs the example", async (context) => {
    const { stack, sim } = await pulumiStack(context);
    await needPulumi(context, "pulumi-language-python-exec");
    stack.use(await needPulumi(context, "pulumi-language-python"));
    const library = await needPython(context);
    await drover(["install"], { env: { HOME: stack.dir, PULUMI_HOME: stack.home } });
    // What `pulumi package add` does, less installing the result, for which the metadata below stands.
    await stack.command("package", "gen-sdk", "drover", "--language", "python", "--out", "sdk");
    writeFiles(stack.dir, {
      [`sdk/python/pulumi_drover-${manifest.version}.dist-info/METADATA`]: `Name: pulumi_drover\nVersion: ${manifest.version}\n`,
      "Pulumi.yaml": "name: test\nruntime: python\n",
      "__main__.py": readFileSync(join(ROOT, "examples/pulumi-python/__main__.py")),
    });
    stack.env.PYTHONPATH = [library, join(stack.dir, "sdk/python")].join(delimiter);
    await stack.up();
    expect(stack.outputs().address).toMatch(ADDRESS);
    expect(await vmConfig(sim, stack.resources().web.outputs.vmId)).toMatchObject({
      name: "web-1",
      cores: 2,
      ciuser: "ops",
    });
    await stack.expectEmptyPreview();
  });

  test("YAML: the demo runs its example", async (context) => {
    await needPulumi(context);
    await needPulumi(context, "pulumi-language-yaml");
    const { code, stdout, stderr } = await drover(["demo", "--pulumi"], { env: { DROVER_CACHE_DIR: cacheFolder() } });
    expect(code, stderr).toBe(0);
    expect(stdout).toMatch(/web-1 +\d+ +pve\d? +running +\d+\.\d+.*2 updated.*3 unchanged.*3 deleted/s);
    expect(stdout).not.toMatch(/warning(?!: The disks of VM \d+ \S+ will be deleted)|created.*Waiting/);
  });

  test("YAML: `pulumi import` writes code that previews no change", async (context) => {
    const config = { name: "old", memory: 1024, scsi0: "local-lvm:4", net0: "virtio,bridge=vmbr0" };
    const { stack } = await pulumiStack(context, { cluster: { extends: "lab", guests: [{ vmid: 200, config }] } });
    stack.use(await needPulumi(context, "pulumi-language-yaml"));
    await drover(["install"], { env: { HOME: stack.dir, PULUMI_HOME: stack.home } });
    writeFiles(stack.dir, { "Pulumi.yaml": "name: test\nruntime: yaml\n" });
    await stack.command("import", "drover:index:Vm", "old", "200", "--yes", "--skip-preview", "--out", "code");
    renameSync(join(stack.dir, "code"), join(stack.dir, "Main.yaml"));
    expect(readFileSync(join(stack.dir, "Main.yaml"), "utf8")).toMatch(/vmId: 200/);
    expect((await stack.expectEmptyPreview()).steps).toEqual(["same old"]);
  });
});
