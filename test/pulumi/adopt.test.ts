import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { runInThisContext } from "node:vm";
import * as pulumi from "@pulumi/pulumi";
import { expect, test } from "vitest";
import { FURNISHED } from "../cli/furnished-cluster.ts";
import { HOSTILE, VARIED_FLEET } from "../cli/varied-fleet.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { drover as command, ROOT, succeed } from "../support/programs.ts";
import { PATIENT, pulumiStack, writesTo } from "../support/pulumi.ts";

async function compiled(cwd: string) {
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(ROOT, join(cwd, "node_modules/drover"));
  symlinkSync(join(ROOT, "node_modules/@pulumi"), join(cwd, "node_modules/@pulumi"));
  const flags = ["--strict", "--skipLibCheck", "--noUnusedLocals", "--module", "nodenext"];
  await succeed(join(ROOT, "node_modules/.bin/tsc"), [...flags, "index.ts"], { cwd });
  return runInThisContext(`(require, exports) => {${readFileSync(join(cwd, "index.js"), "utf8")}}`);
}

test("drover adopt --pulumi writes a program that type-checks and only imports", PATIENT, async (context) => {
  const { stack, drover, sim } = await pulumiStack(context, { cluster: VARIED_FLEET });
  const cwd = scratchFolder();
  const { stdout } = await command(["adopt", "--pulumi", "--pool", "blue", "--vmid", "100-140,500-520", "--json"], {
    cwd,
    env: stack.env,
  });
  const { files, resources } = JSON.parse(stdout);
  expect(files).toEqual(["index.ts", "Pulumi.yaml", "package.json"]);
  expect(resources.length).toBeGreaterThan(10);

  const program = await compiled(cwd);

  const { steps } = await stack.up(() => program(() => drover, {}));
  expect(steps.map((step) => step.split(" ")[0])).toEqual(resources.map(() => "import"));
  await stack.expectEmptyPreview();
  expect(writesTo(sim)).toEqual([]);
  const descriptions = Object.values(stack.resources()).flatMap(({ inputs }) => inputs.description ?? []);
  expect(HOSTILE).toEqual(expect.arrayContaining(descriptions));
  expect(new Set(descriptions).size).toBeGreaterThan(3);
});

test("it does the same for a whole cluster, with secrets from the stack's configuration", PATIENT, async (context) => {
  const { stack, drover, sim } = await pulumiStack(context, { cluster: FURNISHED });
  const cwd = scratchFolder();
  const { resources } = JSON.parse(
    (await command(["adopt", "--all", "--pulumi", "--json"], { cwd, env: stack.env })).stdout,
  );
  expect(readFileSync(join(cwd, "index.ts"), "utf8")).not.toContain("-secret");
  const program = await compiled(cwd);
  class Config {
    getSecret = () => pulumi.secret("cifs-secret");
    requireSecretObject = () => pulumi.secret({ TOKEN: "env-secret" });
  }
  const modules = { drover, "@pulumi/pulumi": { interpolate: pulumi.interpolate, Config } };
  const { steps } = await stack.up(() => program((name: string) => modules[name], {}));
  expect(steps.map((step) => step.split(" ")[0])).toEqual(resources.map(() => "import"));
  expect(writesTo(sim)).toEqual([]);
});
