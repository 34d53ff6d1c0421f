// Writes a release's fixtures with that release's own provider, SDK and simulator. README.md says how to run it.
import { cpSync, readFileSync, symlinkSync } from "node:fs";
import { createRequire } from "node:module";
import { join, resolve } from "node:path";
import { test } from "vitest";
import { cleanUp, scratchFolder } from "../support/cleanup.ts";
import { clusterFor } from "../support/cluster.ts";
import { ROOT, tool, writeFiles } from "../support/programs.ts";
import { needPulumi, PATIENT, Stack } from "../support/pulumi.ts";
import { Workspace } from "../support/workspace.ts";
import { clusterFile } from "./cluster-file.ts";
import { program } from "./program.ts";

const release = resolve(process.env.DROVER_RELEASE);
const require = createRequire(join(release, "package.json"));
const folder = join(ROOT, "test/released", require("./package.json").version);
const urls = [{ url: "https://images.example.com/tiny.qcow2", size: 196_616, diskSize: "64M" }];

async function releasedCluster(cluster: object) {
  const { startSimulator } = await import(join(release, "src/simulator/index.ts"));
  const sim = await startSimulator({ cluster, timeScale: 0.01 });
  cleanUp(() => sim.close());
  return clusterFor({ sim });
}

/** A copy beside our own `@pulumi/pulumi`, since one process cannot use two. */
function releasedSdk() {
  const copy = scratchFolder();
  for (const name of ["package.json", "dist"]) cpSync(join(release, name), join(copy, name), { recursive: true });
  symlinkSync(join(ROOT, "node_modules"), join(copy, "node_modules"));
  return require(copy);
}

/** A list of things, each on a line, keeps a fixture short and its changes readable. */
function linewise(value: object) {
  const show = (item: unknown) =>
    Array.isArray(item) ? `[\n${item.map((each) => JSON.stringify(each)).join(",\n")}\n]` : JSON.stringify(item);
  const members = Object.entries(value).map(([key, item]) => `"${key}": ${show(item)}`);
  return `{\n${members.join(",\n")}\n}\n`;
}

test("OpenTofu's state", PATIENT, async () => {
  const { sim, env } = await releasedCluster({ extends: "lab", urls });
  const work = new Workspace(await tool("tofu"), join(release, "dist/drover"), env);
  const final = readFileSync(join(folder, "main.tf.json"), "utf8");
  const first = JSON.parse(final);
  first.resource.proxmox_vm.detached.disks.scsi1 = { storage: "local-lvm", size: "2G" };
  for (const config of [JSON.stringify(first), final]) {
    work.write({ "main.tf.json": config });
    await work.apply();
  }
  const cluster = await clusterFile(sim, urls);
  Object.assign(work.env, (await releasedCluster(cluster)).env);
  await work.expectEmptyPlan();
  writeFiles(folder, { "terraform.tfstate": linewise(work.state()), "terraform-cluster.json": linewise(cluster) });
});

test("Pulumi's stack", PATIENT, async (context) => {
  const { sim, env } = await releasedCluster({ extends: "lab" });
  const stack = new Stack(await needPulumi(context), env);
  await stack.up(() => program(releasedSdk()));
  const stored = JSON.parse(stack.stored()).checkpoint.latest;
  // The engine notes where in the program each resource was declared, as a path on this machine.
  for (const resource of stored.resources) for (const key of ["sourcePosition", "stackTrace"]) delete resource[key];
  const cluster = await clusterFile(sim, []);
  Object.assign(stack.env, (await releasedCluster(cluster)).env);
  await stack.refresh();
  await stack.expectEmptyPreview();
  writeFiles(folder, { "pulumi-deployment.json": linewise(stored), "pulumi-cluster.json": linewise(cluster) });
});
