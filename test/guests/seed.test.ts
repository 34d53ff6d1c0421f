// Inline cloud-init data, and the ISO that carries it.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it, vi } from "vitest";
import { parse } from "yaml";
import { onPath } from "../../src/cli/files.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { driver } from "../support/driver.ts";
import { tofu } from "../support/engine.ts";
import { cloudInitSlots, KEY, onServer, parts, powerCalls, volumes, writes } from "../support/guests.ts";
import { succeed, writeFiles } from "../support/programs.ts";

const USER_DATA = "#cloud-config\npackages: [nginx]\n";
const CLONE = { vm_id: 200, node: "pve", clone: { name: "debian" } };

async function cidata(sim, vmid = 200) {
  const server = onServer(sim, vmid);
  const config = await server.config({ current: 1 });
  expect(cloudInitSlots(config)).toHaveLength(1);
  const volume = parts(config[cloudInitSlots(config)[0]])[""];
  return { volume, bytes: sim.file(volume, (await server.row()).node) };
}

const seeds = async (sim, storage = "shared1") => (await volumes(sim, storage)).filter((name) => /cidata/.test(name));

it("gives the design's example an ISO that outside readers accept", async ({ skip }) => {
  const [xorriso, cloudInit] = ["xorriso", "cloud-init"].map((name) => onPath(name, process.env));
  const work = await tofu.workspace();
  work.write({ "id.pub": `${KEY} ops\r\n`, "web.yaml": `\uFEFF${USER_DATA.replaceAll("\n", "\r\n")}` });
  await work.apply(`
    resource "proxmox_volume" "data" {
      node    = "pve"
      storage = "local-lvm"
      size    = "10G"
    }
    resource "proxmox_vm" "web" {
      name   = "web-1"
      node   = "pve"
      clone  = { name = "debian" }
      cpu    = { cores = 2 }
      memory = "4G"
      agent  = { enabled = true }
      tags   = ["web"]
      disks = {
        scsi0 = { size = "20G" }
        scsi1 = { storage = "local-lvm", size = "100G" }
        scsi2 = { volume = proxmox_volume.data.id }
      }
      cdroms = { ide2 = { file = "local:iso/tiny.iso" } }
      networks = {
        net0 = { bridge = "vmbr0", vlan = 20, ipv4 = "192.0.2.10/24", gateway4 = "192.0.2.1" }
        net1 = null
      }
      cloud_init      = { user = "ops", ssh_keys = [file("id.pub")], user_data = file("web.yaml") }
      power           = "running"
      start_on_create = true
      restart         = "if_needed"
      wait_for        = { ipv4 = true, cloud_init = true, timeout = "5m" }
    }`);
  const { ipv4_address, interfaces } = work.resource("proxmox_vm.web");
  expect(ipv4_address).toBe("192.0.2.10");
  expect((await onServer(work.sim, 100).config()).ide2).toContain("local:iso/tiny.iso");
  await work.expectEmptyPlan();

  if (!xorriso || !cloudInit) return skip("xorriso and cloud-init are not both installed");
  const folder = scratchFolder();
  const [iso, out] = [join(folder, "seed.iso"), join(folder, "out")];
  writeFiles(folder, { "seed.iso": (await cidata(work.sim, 100)).bytes });
  expect(await succeed(xorriso, ["-indev", iso, "-pvd_info"])).toMatch(/Volume Id\s*: cidata/i);
  await succeed(xorriso, ["-osirrox", "on", "-indev", iso, "-extract", "/", out]);
  const read = (name: string) => readFileSync(join(out, name), "utf8");
  expect(read("user-data")).toBe(USER_DATA);
  expect(parse(read("meta-data"))).toMatchObject({ "local-hostname": "web-1" });
  expect(parse(read("vendor-data"))).toMatchObject({ user: { name: "ops" }, ssh_authorized_keys: [`${KEY} ops`] });
  expect(parse(read("network-config")).config[0]).toMatchObject({
    mac_address: interfaces.net0.mac.toLowerCase(),
    subnets: [{ type: "static", address: "192.0.2.10/24", gateway: "192.0.2.1" }],
  });
  // Debian's cloud-init needs Debian's Python, whatever else is first on PATH.
  const python = existsSync("/usr/bin/python3") ? ["/usr/bin/python3", cloudInit] : [cloudInit];
  for (const name of ["user-data", "vendor-data"]) {
    expect(await succeed(python[0], [...python.slice(1), "schema", "-c", join(out, name)])).toMatch(/^Valid/m);
  }
});

describe("inline data", () => {
  it("replaces Proxmox's drive, which returns when the data goes", async () => {
    const cluster = await driver();
    const { sim } = cluster;
    const vm = await cluster.create("proxmox_vm", { ...CLONE, cloud_init: { user: "ops" } });
    await vm.apply({ ...CLONE, cloud_init: { user: "ops", user_data: USER_DATA, password: "hunter22" } });
    expect((await cidata(sim)).bytes.toString()).toMatch(/nginx[\s\S]*\$6\$/);
    expect((await cidata(sim)).bytes.toString()).not.toContain("hunter22");
    expect((await volumes(sim)).filter((name) => name.includes("cloudinit"))).toEqual([]);
    await vm.expectEmptyPlan();
    await vm.apply(CLONE);
    expect([(await cidata(sim)).volume, await seeds(sim), powerCalls(sim)]).toEqual([
      expect.stringMatching(/^shared1:200\/vm-200-cloudinit/),
      [],
      ["start"],
    ]);
    await vm.expectEmptyPlan();
  });

  it.each([
    ["next_boot", "update", []],
    ["restart", "update", ["reboot"]],
    ["replace", "replace", ["shutdown", "start"]],
  ])("on_change = %s decides what an edit does", async (on_change, action, power) => {
    const cluster = await driver();
    const config = (more: string) => ({ ...CLONE, cloud_init: { user_data: USER_DATA + more, on_change } });
    const vm = await cluster.create("proxmox_vm", config(""));
    cluster.sim.requests.length = 0;
    expect([(await vm.apply(config("timezone: UTC\n"))).action, powerCalls(cluster.sim)]).toEqual([action, power]);
    expect((await cidata(cluster.sim)).bytes.toString()).toContain("timezone: UTC");
    expect(await seeds(cluster.sim)).toHaveLength(1);
    await vm.expectEmptyPlan();
  });

  it("is taken as people type it", async () => {
    const cluster = await driver();
    const vm = cluster.resource("proxmox_vm");
    for (const [user_data, onIso] of [
      ["\n  #Cloud-Config\n  timezone: UTC\n", "  #Cloud-Config\n  timezone: UTC\n"],
      ["\r\n#!/bin/sh\r\necho one\r\n", "#!/bin/sh\necho one\n"],
      ["#cloud-config\rlocale: C\r", "#cloud-config\nlocale: C\n"],
    ]) {
      expect((await vm.apply({ ...CLONE, power: "stopped", cloud_init: { user_data } })).text).not.toMatch(
        /ignore|Invalid/,
      );
      expect((await cidata(cluster.sim)).bytes.toString()).toContain(`\0${onIso}\0`);
    }
  });

  it("follows its VM to another node, and comes back if it is taken out", async () => {
    const cluster = await driver();
    const { sim } = cluster;
    const config = { ...CLONE, cloud_init: { user_data: USER_DATA, iso_storage: "local" } };
    const vm = await cluster.create("proxmox_vm", config);
    await vm.apply({ ...config, node: "pve2" });
    expect(await seeds(sim, "local")).toEqual([`pve2 ${(await cidata(sim)).volume}`]);
    await onServer(sim, 200).set({ [cloudInitSlots(await onServer(sim, 200).config())[0]]: "none,media=cdrom" });
    expect((await vm.apply()).action).toBe("update");
    expect((await cidata(sim)).bytes.toString()).toContain("nginx");
    await vm.expectEmptyPlan();
    await vm.destroy();
    expect(await seeds(sim, "local")).toEqual([]);
  });

  it.each([
    ["a CD-ROM", { cdroms: { ide2: { file: "local:iso/tiny.iso" } } }],
    ["an empty CD-ROM", { cdroms: { ide2: {} } }],
    ["a disk", { disks: { ide2: { size: "1G" } } }],
  ])("may take the slot of %s that goes in the same apply", async (_, drive) => {
    for (const power of ["stopped", "running"]) {
      const cluster = await driver();
      const blank = { vm_id: 200, node: "pve", power, wait_for: {} };
      const vm = await cluster.create("proxmox_vm", { ...blank, ...drive });
      await vm.apply({ ...blank, cloud_init: { user_data: USER_DATA } });
      expect((await cidata(cluster.sim)).bytes.toString()).toContain("nginx");
      expect(await onServer(cluster.sim, 200).pending()).toEqual([]);
      await vm.expectEmptyPlan();
    }
  });

  it("stays while its drive waits for a restart", async () => {
    const cluster = await driver();
    const blank = { vm_id: 200, node: "pve", power: "running", wait_for: {} };
    const config = { ...blank, cloud_init: { user_data: USER_DATA } };
    const server = onServer(cluster.sim, 200);
    const vm = await cluster.create("proxmox_vm", blank);
    await vm.apply({ ...config, restart: "never" });
    expect(await server.pending()).toEqual(["ide2"]);
    await vm.apply(config);
    expect([await server.pending(), powerCalls(cluster.sim)]).toEqual([[], ["start", "reboot"]]);
    expect((await cidata(cluster.sim)).bytes.toString()).toContain("nginx");
    await vm.expectEmptyPlan();
  });

  it("warns an HA guest of a local ISO", async () => {
    const cluster = await driver();
    const vm = await cluster.create("proxmox_vm", CLONE);
    await cluster.sim.call("POST", "/cluster/ha/resources", { sid: "vm:200" });
    await vi.waitUntil(async () => (await onServer(cluster.sim, 200).row()).hastate, { timeout: 60_000 });
    const { text } = await vm.plan({ ...CLONE, cloud_init: { user_data: USER_DATA, iso_storage: "local" } });
    expect(text).toMatch(/HA manager cannot move/);
  });

  it("sends a password only when it changes", async () => {
    const cluster = await driver();
    const config = (user: string, password: string) => ({ ...CLONE, cloud_init: { user, password } });
    const sent = () => cluster.sim.requests.flatMap(({ params }) => params.cipassword ?? []);
    const vm = await cluster.create("proxmox_vm", config("a", "first-secret"));
    await vm.apply(config("b", "first-secret"));
    await vm.apply(config("b", "second-secret"));
    expect(sent()).toEqual(["first-secret", "second-secret"]);
    await vm.apply({ ...CLONE, cloud_init: { user: "b" } });
    expect((await onServer(cluster.sim, 200).config()).cipassword).toBeUndefined();
    cluster.sim.requests.length = 0;
    await vm.expectEmptyPlan();
    expect(writes(cluster.sim)).toEqual([]);
  });
});
