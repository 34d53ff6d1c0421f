import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { runInThisContext } from "node:vm";
import { expect, test } from "vitest";
import { HOSTILE, VARIED_FLEET } from "../cli/varied-fleet.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { drover as command, ROOT, succeed } from "../support/programs.ts";
import { PATIENT, pulumiStack, writesTo } from "../support/pulumi.ts";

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

  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(ROOT, join(cwd, "node_modules/drover"));
  const flags = ["--strict", "--skipLibCheck", "--noUnusedLocals", "--module", "nodenext"];
  await succeed(join(ROOT, "node_modules/.bin/tsc"), [...flags, "index.ts"], { cwd });
  const program = runInThisContext(`(require, exports) => {${readFileSync(join(cwd, "index.js"), "utf8")}}`);

  const { steps } = await stack.up(() => program(() => drover, {}));
  expect(steps.map((step) => step.split(" ")[0])).toEqual(resources.map(() => "import"));
  await stack.expectEmptyPreview();
  expect(writesTo(sim)).toEqual([]);
  const descriptions = Object.values(stack.resources()).flatMap(({ inputs }) => inputs.description ?? []);
  expect(HOSTILE).toEqual(expect.arrayContaining(descriptions));
  expect(new Set(descriptions).size).toBeGreaterThan(3);
});
