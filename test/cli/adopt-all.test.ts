import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { tofu } from "../support/engine.ts";
import { writes } from "../support/guests.ts";
import { drover } from "../support/programs.ts";
import { auditorToken } from "../support/pveum.ts";
import { FURNISHED } from "./furnished-cluster.ts";

async function setUp() {
  const work = await tofu.workspace({ cluster: FURNISHED });
  work.sim.requests.length = 0;
  const adopt = (...args: string[]) => drover(["adopt", "--all", ...args], { cwd: work.dir, env: work.env });
  const files = () => readdirSync(work.dir).filter((name) => name.startsWith("adopted"));
  const code = () =>
    files()
      .filter((name) => name.endsWith(".tf"))
      .map((name) => work.read(name).replace(/ +/g, " "))
      .join("");
  return { work, adopt, files, code };
}

it("writes a file for each family, with references and variables, and goes on from there", async () => {
  const { work, adopt, files, code } = await setUp();
  const { stdout } = await adopt();
  expect(stdout).toMatch(/adopted-secrets.auto.tfvars out of version control/);
  expect(files().map((name) => name.replace(/^adopted-|\..*/g, ""))).toEqual([
    "access-and-pools",
    "backups-and-snapshots",
    "firewall",
    "guests",
    "node-networks",
    "provider",
    "secrets",
    "storage",
  ]);
  for (const line of [
    "groups = [proxmox_virtual_environment_group.ops.group_id]",
    'path = "/pool/${proxmox_virtual_environment_pool.blue.pool_id}"',
    "bridge = proxmox_network_linux_bridge.pve_vmbr7.name",
    'source = "+dc/${proxmox_virtual_environment_firewall_ipset.cluster_admins.name}"',
    "vmid = [proxmox_vm.db.vm_id, proxmox_container.app.vm_id]",
    "container_id = proxmox_container.app.vm_id",
    "storage = proxmox_storage_cifs.nas.id",
    "password = var.nas_password",
    "= var.app_environment",
    'comment = "$${not.a.reference}"',
  ])
    expect(code()).toContain(line);
  expect(code()).not.toMatch(/-secret|haresource|id = "(local|local-lvm|root@pam|pve:vmbr0|mail-to-root|PVEAdmin)"\n}/);
  expect(work.read("adopted-secrets.auto.tfvars")).toContain("env-secret");
  expect(files().map((name) => statSync(join(work.dir, name)).mode & 0o077)).toEqual(files().map(() => 0));

  work.env.TF_VAR_nas_password = "cifs-secret";
  expect(new Set(Object.values((await work.apply()).actions))).toEqual(new Set(["import"]));
  expect(writes(work.sim)).toEqual([]);

  // A second run replaces nothing unasked, and with --force keeps every address.
  await work.sim.call("POST", "/access/groups", { groupid: "dev" });
  expect(await adopt()).toMatchObject({ code: 1, stderr: expect.stringContaining("exists") });
  expect(await adopt("--force")).toMatchObject({ code: 0 });
  expect((await work.planActions()).actions).toEqual({ "proxmox_virtual_environment_group.dev": "import" });

  const elsewhere = JSON.parse((await adopt("--state", "terraform.tfstate", "--out", "other", "--json")).stdout);
  expect(elsewhere.resources.map(({ id }) => id)).toEqual(["dev"]);
});

it("needs only a read-only token, and says what an offline node hides", async () => {
  const { work, adopt, code } = await setUp();
  work.env.PROXMOX_VE_API_TOKEN = await auditorToken(work.sim);
  expect(await adopt()).toMatchObject({ code: 0, stderr: expect.stringContaining("plugins were not looked for") });
  expect(code()).toContain('resource "proxmox_storage_cifs" "nas"');

  work.sim.faults.setOnline("pve3", false);
  const { code: exit, stderr } = await adopt("--force");
  expect([exit, stderr]).toEqual([1, expect.stringContaining("Left out the network and firewall of pve3")]);
});

it("refuses a filter, a single file, and a backend whose state it is not given", async () => {
  const { work, adopt, files } = await setUp();
  expect([(await adopt("--tag", "web")).code, (await adopt("--out", "all.tf")).code]).toEqual([2, 2]);
  work.write({ "backend.tf": 'terraform {\n backend "s3" {}\n}' });
  expect(await adopt()).toMatchObject({ code: 1, stderr: expect.stringContaining("--state -") });
  expect(files()).toEqual([]);
});
