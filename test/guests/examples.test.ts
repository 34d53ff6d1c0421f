import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { tofu } from "../support/engine.ts";
import { allGuests, keysLike, onServer, parts, powerCalls, volumes } from "../support/guests.ts";
import { ROOT } from "../support/programs.ts";

async function applied(name: string) {
  const work = await tofu.workspace();
  cpSync(join(ROOT, "examples", name), work.dir, { recursive: true });
  await work.init();
  await work.apply();
  await work.expectEmptyPlan();
  return work;
}

it("goes from a cloud image to a running VM, and back to nothing", async () => {
  const work = await applied("cloud-image");
  expect([await onServer(work.sim, 100).status(), work.outputs().address]).toEqual([
    "running",
    expect.stringMatching(/^\d+\./),
  ]);
  await work.destroy();
  const left = ["local", "local-lvm", "shared1"].map((storage) => volumes(work.sim, storage));
  expect((await Promise.all(left)).flat()).toEqual([]);
});

it("spreads a fleet from a module over three nodes", async () => {
  const work = await applied("kubernetes");
  expect(Object.values(work.outputs().addresses)).toEqual(["192.0.2.10", "192.0.2.11", "192.0.2.12"]);
  expect((await allGuests(work.sim)).map(({ node }) => node).sort()).toEqual(["pve", "pve2", "pve3"]);
  const { vm_id } = work.resource('module.node["worker-2"].proxmox_vm.this');
  expect(keysLike(await onServer(work.sim, vm_id).config(), /^scsi\d/)).toEqual(["scsi0", "scsi1", "scsi2"]);
  expect((await onServer(work.sim, vm_id).config()).tags).toMatch(/^drover\.group\.k8s\+.*;k8s$/);
});

it("leaves a VM off for its network installer", async () => {
  const work = await applied("network-install");
  const { boot, net0 } = await onServer(work.sim, 100).config();
  expect([boot, parts(net0).virtio, powerCalls(work.sim)]).toEqual(["order=net0;virtio0", work.outputs().mac, []]);
});

it("rebuilds a VM around its data volume", async () => {
  const work = await applied("data-volume");
  const before = await onServer(work.sim, 100).config();
  work.sim.requests.length = 0;
  await work.apply(undefined, "-replace=proxmox_vm.database");
  const after = await onServer(work.sim, work.resource("proxmox_vm.database").vm_id).config();
  expect([after.scsi1, after.smbios1 === before.smbios1]).toEqual([before.scsi1, false]);
  await work.destroy("-target=proxmox_vm.database");
  expect(await volumes(work.sim)).toEqual(["pve local-lvm:vm-999999999-database"]);
});

it("runs a container", async () => {
  const work = await applied("container");
  const server = onServer(work.sim, 100);
  expect(await server.config()).toMatchObject({ hostname: "cache", unprivileged: 1, features: "nesting=1" });
  expect(JSON.stringify(await server.call("GET", "/interfaces"))).toContain(work.outputs().address);
});

it("makes a template and a linked clone in one run", async () => {
  const work = await applied("template");
  const config = await onServer(work.sim, work.resource("proxmox_vm.app").vm_id).config();
  expect([keysLike(config, /^net/), config.ciuser, parts(config.scsi0).size]).toEqual([["net0"], "ops", "20G"]);
  await work.destroy();
  expect(await volumes(work.sim)).toEqual([]);
});
