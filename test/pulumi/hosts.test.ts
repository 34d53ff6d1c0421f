// The TypeScript and Go examples under a plain `pulumi up`, which starts them through Pulumi's language hosts.
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { onPath } from "../../src/cli/files.ts";
import { GO_FLAGS } from "../../src/cli/pulumi/tools.ts";
import { expectRollOut, golden } from "../support/golden.ts";
import { allGuests } from "../support/guests.ts";
import { drover, ROOT, succeed, writeFiles } from "../support/programs.ts";
import { needPulumi, PATIENT, pulumiStack, vmConfig } from "../support/pulumi.ts";

const ADDRESS = /^\d+\.\d+\.\d+\.\d+$/;
const read = (path: string) => readFileSync(join(ROOT, path), "utf8");

/** As `npm install @pulumi/pulumi /path/to/drover` leaves a project: a link to the clone, and its own copy of Pulumi. */
function installFromClone(folder: string) {
  const [ours, theirs] = [join(ROOT, "node_modules"), join(folder, "node_modules")];
  mkdirSync(theirs);
  // Pulumi would take our TypeScript for the project's, and it cannot use version 7.
  const libraries = readdirSync(ours).filter((name) => !/^(\.|@pulumi$|typescript$)/.test(name));
  for (const name of libraries) symlinkSync(join(ours, name), join(theirs, name));
  cpSync(join(ours, "@pulumi"), join(theirs, "@pulumi"), { recursive: true });
  symlinkSync(ROOT, join(theirs, "drover"));
}

describe("under Pulumi's language hosts", PATIENT, () => {
  test("the TypeScript example goes up with no `drover install`, and a mistake in it does not compile", async (context) => {
    const { stack, sim } = await pulumiStack(context);
    stack.use(await needPulumi(context, "pulumi-language-nodejs"));
    const example = read("examples/pulumi-typescript/index.ts");
    writeFiles(stack.dir, { "index.ts": example, "package.json": read("examples/pulumi-typescript/package.json") });
    installFromClone(stack.dir);
    await stack.up();
    expect(stack.outputs().addresses).toEqual([expect.stringMatching(ADDRESS), expect.stringMatching(ADDRESS)]);
    expect((await vmConfig(sim, stack.resources()["web-1"].outputs.vmId)).scsi0).toContain("size=20G");
    await stack.expectEmptyPreview();

    writeFiles(stack.dir, { "index.ts": example.replace("cores: 2", "coers: 2") });
    expect((await stack.failing("up")).stdout).toMatch(/TS\d+.*'coers'/s);
    await stack.destroy();
    await sim.settle();
    expect(await allGuests(sim)).toEqual([]);
  });

  test("the golden example bakes, and rolls a changed bake out in one update", async (context) => {
    const { stack, sim } = await pulumiStack(context, { timeScale: 0.002 });
    stack.use(await needPulumi(context, "pulumi-language-nodejs"));
    writeFiles(stack.dir, { "index.ts": golden("index.ts"), "package.json": golden("package.json") });
    // The other example shows that the SDK's types hold.
    stack.env.PULUMI_NODEJS_TRANSPILE_ONLY = "true";
    installFromClone(stack.dir);
    await expectRollOut(sim, async (yaml) => {
      writeFiles(stack.dir, { "golden.yaml": yaml });
      await stack.up();
    });
    await stack.expectEmptyPreview();
  });

  test("a linked clone uses the program's copy of Pulumi, as an inline program needs", async (context) => {
    const { stack } = await pulumiStack(context);
    installFromClone(stack.dir);
    const main = `console.log(require("drover").Vm.prototype instanceof require("@pulumi/pulumi").CustomResource);`;
    writeFiles(stack.dir, { "main.cjs": main });
    expect(await succeed(process.execPath, [join(stack.dir, "main.cjs")])).toBe("true\n");
  });

  test("the Go example builds against the generated SDK, and goes up", async (context) => {
    const { stack, sim } = await pulumiStack(context);
    const go = onPath("go") ?? context.skip("Go is not installed");
    stack.use(await needPulumi(context, "pulumi-language-go"));
    await drover(["install"], { env: { HOME: stack.dir, PULUMI_HOME: stack.home } });
    // The YAML host's versions and flags, so that Go's cache already holds most of what these builds need.
    const module = read("tools/pulumi-yaml/go.mod").replace(/^tool .*/m, "");
    writeFiles(stack.dir, {
      "schema.json": await stack.command("package", "get-schema", "drover"),
      "go.mod": module,
      "go.sum": read("tools/pulumi-yaml/go.sum"),
      "main.go": read("examples/pulumi-go/main.go"),
      "Pulumi.yaml": "name: test\nruntime:\n  name: go\n  options:\n    binary: ./program\n",
    });
    const options = { cwd: stack.dir, env: { ...process.env, CGO_ENABLED: "0", GOGC: "400" } };
    const generator = join(ROOT, "test/pulumi/write-go-sdk.go");
    await succeed(go, ["run", "-mod=mod", ...GO_FLAGS, generator, "schema.json", "sdks/drover"], options);
    await succeed(go, ["mod", "edit", "-replace", "example.com/pulumi-drover/sdk/go=./sdks/drover"], options);
    await succeed(go, ["build", "-mod=mod", ...GO_FLAGS, "-o", "program", "."], options);
    await succeed(go, ["build", ...GO_FLAGS, "example.com/pulumi-drover/sdk/go/..."], options);

    await stack.up();
    expect(stack.outputs().address).toMatch(ADDRESS);
    const config = await vmConfig(sim, stack.resources().web.outputs.vmId);
    expect(config).toMatchObject({ name: "web-1", cores: 2, ciuser: "ops" });
    await stack.expectEmptyPreview();
  });
});
