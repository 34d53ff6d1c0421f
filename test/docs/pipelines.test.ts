// The commands of the guide to pipelines, as they are printed. Each job has a home and a checkout of its own.
import { cpSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { writeArchives } from "../../scripts/archives.ts";
import { PLATFORM } from "../../src/cli/tools.ts";
import { clusterFor } from "../support/cluster.ts";
import { describeEngines, type Engine } from "../support/engine.ts";
import { onServer, writes } from "../support/guests.ts";
import { machine, shown } from "../support/manual.ts";
import { drover, ROOT } from "../support/programs.ts";
import { pveum } from "../support/pveum.ts";

const START = shown("pipelines", "-input=false -lockfile=readonly");
const TEST = shown("pipelines", "tofu test");
const MAKE_TOKEN = shown("pipelines", "pveum user add");
const PLAN = shown("pipelines", "tofu plan");
const APPLY = shown("pipelines", "tofu apply");
const LOCK = shown("pipelines", "tofu init\n");
const LOCK_FROM_RELEASE = shown("pipelines", "tofu providers lock");
const LOCK_FILE = ".terraform.lock.hcl";

/** A fresh machine with the example checked out, and with some files of an earlier job. */
async function job(engine: Engine, earlier?: string, ...files: string[]) {
  const { cwd, run } = await machine(engine);
  cpSync(join(ROOT, "examples/pipeline"), cwd, { recursive: true });
  for (const name of files) cpSync(join(earlier, name), join(cwd, name));
  return { cwd, run };
}

describeEngines("the guide to pipelines", (engine) => {
  it("tests the module, plans with a token that can only read, and applies that plan", async () => {
    const author = await job(engine);
    await author.run(LOCK);
    const tester = await job(engine, author.cwd, LOCK_FILE);
    expect(await tester.run(START + TEST)).toContain("2 passed, 0 failed");

    const { sim, env: login } = await clusterFor({});
    const env = { ...login, PROXMOX_VE_API_TOKEN: undefined };
    const PLAN_TOKEN = await pveum(sim, MAKE_TOKEN);
    const APPLY_TOKEN = await pveum(sim, (await drover(["doctor", "--pve", "9"])).stdout);
    const planner = await job(engine, author.cwd, LOCK_FILE);
    expect(await planner.run(START + PLAN, { ...env, PLAN_TOKEN })).toContain("1 to add");
    expect(writes(sim)).toEqual([]);

    const applier = await job(engine, planner.cwd, LOCK_FILE, "tfplan");
    await applier.run(START + APPLY, { ...env, APPLY_TOKEN });
    expect(await onServer(sim, 100).status()).toBe("running");
    expect(await applier.run(PLAN, { ...env, PLAN_TOKEN })).toContain("No changes");

    await applier.run(PLAN, { ...env, PLAN_TOKEN, TF_VAR_memory: "3G" });
    await applier.run(APPLY, { ...env, APPLY_TOKEN });
    expect(String((await onServer(sim, 100).config({ current: 1 })).memory)).toBe("3072");
  });

  it("locks several platforms from a release's files", async () => {
    const author = await job(engine);
    const release = join(author.cwd, "release");
    mkdirSync(release);
    // Scripts stand in for the executables, which take long to build and to compress.
    for (const platform of new Set([PLATFORM, "linux_amd64", "darwin_arm64", "windows_amd64"]))
      writeArchives(release, platform, Buffer.from(`#!/bin/sh\n# ${platform}\nexec drover\n`), {});
    expect(await author.run(`${LOCK_FROM_RELEASE}tofu validate`)).toContain("is valid");
    expect(readFileSync(join(author.cwd, LOCK_FILE), "utf8").match(/"h1:/g)).toHaveLength(3);
  });
});
