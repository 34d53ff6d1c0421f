// Every block of the README and the guides is run by some test. Those that belong with no other test are run here.
import { symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, it } from "vitest";
import { readText } from "../../scripts/docs/catalog.ts";
import { clusterFor } from "../support/cluster.ts";
import { tofu } from "../support/engine.ts";
import { allGuests, onServer, writes } from "../support/guests.ts";
import { blocksIn, exampleFiles, excerptOf, filesIn, machine, shown } from "../support/manual.ts";
import { executable, succeed, writeFiles } from "../support/programs.ts";

const guides = filesIn("docs/guides", /\.md$/);

it("has no block that no test runs", () => {
  const tests = filesIn("test", /\.ts$/).map(readText).join("\n");
  const calls = [...tests.matchAll(/\bshown\(\s*(".+?"),\s*(".+?"),?\s*\)/g)];
  const run = calls.map(([, guide, words]) => shown(JSON.parse(guide), JSON.parse(words)));
  // `examples.test.ts` applies all of the reference's examples. Any other is applied by a test that names its folder.
  const isApplied = (path: string) =>
    path.startsWith("examples/resources/") ||
    new RegExp(`(examples/|applied\\(")${path.split("/")[1]}["/]`).test(tests);
  const isExcerpt = excerptOf(exampleFiles().filter(isApplied));

  const blocks = ["README.md", ...guides].flatMap(blocksIn);

  expect(blocks.filter(({ code }) => !run.includes(code) && !isExcerpt(code)).map(({ place }) => place)).toEqual([]);
});

it("links to every guide from the README", () => {
  const readme = readText("README.md");
  expect([...guides, ...filesIn("docs", /^[\w-]+\.md$/)].filter((path) => !readme.includes(`](${path})`))).toEqual([]);
});

it("gets the README's reader a running VM", async () => {
  const { sim } = await clusterFor({});
  const { cwd, run } = await machine(tofu);
  symlinkSync(dirname(await executable()), join(cwd, "dist"));
  // `test/cli/demo.test.ts` runs the first of these, and the second is what runs this test.
  const install = shown("README", "drover install").replace(/^npm (run demo|test) .*\n/gm, "");
  expect(install).not.toContain("npm");
  writeFiles(cwd, { "main.tf": shown("README", "proxmox_vm") });
  const apply = shown("README", "tofu apply")
    .replace("pve.example.com", sim.endpoint)
    .replace("user@pve!name=secret", sim.token);

  await run(`${install}${apply}tofu plan -detailed-exitcode`, {
    PROXMOX_VE_FINGERPRINT: sim.fingerprint,
    TF_CLI_ARGS_apply: "-auto-approve",
  });

  const server = onServer(sim, 100);
  expect([await server.status(), (await server.config()).name]).toEqual(["running", "web-1"]);
});

it("places a VM, keeps a secret out of the state, and follows a restored guest and a rebuilt cluster", async () => {
  const work = await tofu.workspace();
  const { sim } = work;
  const paste = (script: string) =>
    succeed("sh", ["-ec", `tofu() { "$0" "$@" -auto-approve; }\n${script}`, work.program], {
      cwd: work.dir,
      env: work.env,
    });
  await work.apply(`${shown("clusters", "allowed_nodes")}${shown("secrets", "password_wo")}
    variable "share_password" { default = "open-sesame" }
    resource "proxmox_vm" "web" {
      vm_id = 101
      power = "stopped"
      node  = "pve"
    }`);
  expect((await allGuests(sim)).find(({ vmid }) => vmid !== 101).node).toMatch(/^pve[23]$/);
  expect(sim.cluster.storages.get("office").secrets.password).toBe("open-sesame");
  expect(work.read("terraform.tfstate")).not.toContain("open-sesame");

  await sim.call("POST", "/nodes/pve/vzdump", { vmid: "101", storage: "local" });
  await sim.settle();
  const [{ volid }] = await sim.call("GET", "/nodes/pve/storage/local/content", { content: "backup" });
  await sim.call("POST", "/nodes/pve/qemu", { vmid: 101, archive: volid, force: 1, unique: 1 });
  await sim.settle();
  expect((await work.planFailing()).text).toContain("PROXMOX_VE_RESTORED_VM_IDS");
  await paste(shown("state", "RESTORED_VM_IDS"));
  await work.expectEmptyPlan();

  const rebuilt = await clusterFor({});
  Object.assign(work.env, rebuilt.env);
  await paste(shown("state", "FORMER_CLUSTER_ID").replace(/=\S+/, `=${sim.cluster.authorityId}`));
  expect([work.instances(), writes(rebuilt.sim)]).toEqual([{}, []]);
});
