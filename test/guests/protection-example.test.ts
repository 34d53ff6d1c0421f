import { cpSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { runInThisContext } from "node:vm";
import { expect, it } from "vitest";
import type { ClusterDescription, Simulator } from "../../src/simulator/index.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { describeEngines, tofu } from "../support/engine.ts";
import { ARCHIVE, allGuests, onServer, writes } from "../support/guests.ts";
import { shown } from "../support/manual.ts";
import { drover as command, ROOT, succeed } from "../support/programs.ts";
import { PATIENT, pulumiStack } from "../support/pulumi.ts";

const PBS = { id: "pbs", type: "pbs", content: "backup", options: { server: "192.0.2.50", datastore: "main" } };
const cluster: ClusterDescription = {
  extends: "lab",
  storages: [PBS],
  setup: [{ method: "PUT", path: "/cluster/firewall/options", params: { enable: 1 } }],
};

async function expectProtected(sim: Simulator) {
  const server = onServer(sim, 100);
  expect(await server.call("GET", "/firewall/options")).toMatchObject({ enable: 1 });
  expect(await server.call("GET", "/firewall/rules")).toMatchObject([{ dport: "5432" }, { action: "admins" }]);
  expect(await sim.call("GET", "/cluster/ha/resources")).toMatchObject([{ sid: "vm:100", state: "started" }]);
  expect(await sim.call("GET", "/cluster/backup")).toMatchObject([{ vmid: "100", schedule: "02:00" }]);
  expect(await server.status()).toBe("running");
}

const backupsOn = (sim: Simulator) => sim.call("GET", "/nodes/pve/storage/pbs/content");

describeEngines("examples/protected-vm", (engine) => {
  it("protects a VM, which the guide then brings back after a destroy", async () => {
    const work = await engine.workspace({ cluster, timeScale: 0.001 });
    cpSync(join(ROOT, "examples/protected-vm"), work.dir, { recursive: true });
    await work.init();
    await work.apply();
    await expectProtected(work.sim);
    await work.expectEmptyPlan();
    const { net0 } = await onServer(work.sim, 100).config();
    await work.destroy("-target=proxmox_vm.db");
    expect([await allGuests(work.sim), (await backupsOn(work.sim)).length]).toEqual([[], 1]);

    const block = /^resource "proxmox_vm" "db" \{\n[\s\S]*?^\}$/gm;
    const restore = shown("protection", "restore =");
    work.write({ "main.tf": readFileSync(join(work.dir, "main.tf"), "utf8").replace(block, restore) });
    await work.apply();
    await expectProtected(work.sim);
    expect([(await onServer(work.sim, 100).config()).net0, work.outputs().backups.length]).toEqual([net0, 1]);
    await work.expectEmptyPlan();
  });
});

it("examples/pulumi-protected-vm type-checks, protects a VM, and backs it up at the end", PATIENT, async (context) => {
  const { stack, drover, sim } = await pulumiStack(context, { cluster, timeScale: 0.001 });
  await sim.call("POST", "/cluster/firewall/groups", { group: "admins" });
  const cwd = scratchFolder();
  cpSync(join(ROOT, "examples/pulumi-protected-vm/index.ts"), join(cwd, "index.ts"));
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(ROOT, join(cwd, "node_modules/drover"));
  const flags = ["--strict", "--skipLibCheck", "--module", "nodenext"];
  await succeed(join(ROOT, "node_modules/.bin/tsc"), [...flags, "index.ts"], { cwd });
  const program = runInThisContext(
    `(require, exports) => {${readFileSync(join(cwd, "index.js"), "utf8")}; return exports}`,
  );
  await stack.up(() => ({ ...program(() => drover, {}) }));
  await expectProtected(sim);
  expect(stack.outputs().backups).toEqual([]);
  await stack.expectEmptyPreview();
  await stack.destroy();
  expect([await allGuests(sim), (await backupsOn(sim)).length]).toEqual([[], 1]);
});

it("drover adopt writes the attributes, but for what the folder's resources manage", async () => {
  const guests = [
    {
      vmid: 100,
      running: true,
      config: { name: "db", net0: "virtio,bridge=vmbr0,firewall=1", net1: "virtio,bridge=vmbr0" },
    },
    { vmid: 101, type: "lxc" as const, config: { ostemplate: ARCHIVE, rootfs: "shared1:1" } },
  ];
  const work = await tofu.workspace({ cluster: { ...cluster, guests }, timeScale: 0.001 });
  const { sim } = work;
  for (const vmid of [100, 101]) {
    const server = onServer(sim, vmid);
    await server.call("PUT", "/firewall/options", { enable: 1, policy_in: "ACCEPT", dhcp: 0 });
    await server.call("POST", "/firewall/aliases", { name: "Office", cidr: "192.0.2.7" });
    await server.call("POST", "/firewall/ipset", { name: "peers" });
    await server.call("POST", "/firewall/ipset/peers", { cidr: "192.0.2.0/25", nomatch: 1, comment: "ours" });
    const rule = { type: "in", action: "DROP", proto: "tcp", dport: "80:90,ssh", source: "guest/office", log: "nolog" };
    await server.call("POST", "/firewall/rules", { ...rule, comment: 'a "b"' });
    await sim.call("POST", "/cluster/backup", {
      vmid,
      storage: "pbs",
      schedule: "sun 01:00",
      "prune-backups": "keep-last=3",
    });
  }
  await sim.call("POST", "/cluster/ha/resources", { sid: "vm:100", max_restart: 2 });
  await sim.call("POST", "/cluster/ha/rules", {
    rule: "rack",
    type: "node-affinity",
    resources: "vm:100",
    nodes: "pve,pve2",
  });
  await work.apply('resource "proxmox_haresource" "ct" { resource_id = "ct:101" }');
  await command(["adopt", "--vmid", "100-101"], { cwd: work.dir, env: work.env });
  const written = readFileSync(join(work.dir, "adopted.tf"), "utf8");
  expect(
    written
      .match(/^ {2}(firewall|ha|backup)\b/gm)
      .map((line) => line.trim())
      .sort()
      .join(),
  ).toBe("backup,backup,firewall,firewall,ha");
  expect(written).not.toContain("null");
  sim.requests.length = 0;
  await work.apply();
  expect(writes(sim)).toEqual([]);
  await work.expectEmptyPlan();
});
