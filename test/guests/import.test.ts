import { describe, expect, it } from "vitest";
import { driver } from "../support/driver.ts";
import { describeEngines, recentTerraform } from "../support/engine.ts";
import { ARCHIVE, KEY, keysLike, onServer, writes } from "../support/guests.ts";

async function furnish(sim) {
  await sim.call("POST", "/pools", { poolid: "web" });
  const common = { pool: "web", tags: "blue;prod", description: "Two\nlines", onboot: 1, start: 1 };
  await sim.call("POST", "/nodes/pve2/qemu", {
    ...{ vmid: 200, name: "web", ...common, memory: 3072, cpu: "host,flags=+aes", cores: 2, agent: 1, bios: "ovmf" },
    ...{ scsi0: "local-lvm:3,discard=on", efidisk0: "local-lvm:1,efitype=4m", ide0: "local-lvm:cloudinit" },
    ...{ ide2: "local:iso/tiny.iso,media=cdrom", net0: "virtio,bridge=vmbr1,tag=7", serial0: "socket" },
    ...{ ipconfig0: "ip=192.0.2.7/24,gw=192.0.2.1", sshkeys: encodeURIComponent(`${KEY}\n`), cipassword: "hunter22" },
  });
  await sim.call("POST", "/nodes/pve3/lxc", {
    ...{ vmid: 201, hostname: "db", ...common, ostemplate: ARCHIVE, rootfs: "local-lvm:2", unprivileged: 1 },
    ...{ mp0: "local-lvm:1,mp=/data", net0: "name=eth0,bridge=vmbr0,ip=dhcp", features: "nesting=1" },
  });
  await sim.settle();
}

const block = (to: string, how: string) => `import {\n  to = ${to}\n  ${how}\n}\n`;

describeEngines("import", (engine) => {
  it("generates a configuration that plans clean", async () => {
    const work = await engine.workspace();
    await furnish(work.sim);
    const imports = block("proxmox_vm.a", 'id = "200"') + block("proxmox_container.b", 'id = "201"');
    const plan = await work.planActions(imports, "-generate-config-out=generated.tf");
    expect(plan.actions).toEqual({ "proxmox_vm.a": "import", "proxmox_container.b": "import" });
    expect(work.read("generated.tf")).toMatch(/memory\s+= "3G"/);
    await work.apply();
    await work.expectEmptyPlan();
    expect(writes(work.sim)).toEqual([]);
  });
});

it("imports by identity", async (context) => {
  const work = await recentTerraform(context);
  await furnish(work.sim);
  await work.apply(`${block("proxmox_vm.a", "identity = { vm_id = 200 }")}resource "proxmox_vm" "a" {}`);
  expect([work.resource("proxmox_vm.a").current_node, writes(work.sim)]).toEqual(["pve2", []]);
});

describe("ownership after an import", () => {
  it("keeps what the configuration omits, and starts with the first change", async () => {
    const cluster = await driver();
    await furnish(cluster.sim);
    const server = onServer(cluster.sim, 200);
    const vm = await cluster.import("proxmox_vm", "200");
    expect((await vm.apply({ networks: { net0: {} } })).text).toMatch(/scsi0 stays[\s\S]*disks = \{ scsi0 = null \}/);
    expect(writes(cluster.sim)).toEqual([]);
    await vm.apply({});
    expect(keysLike(await server.config({ current: 1 }), /^(?:net|scsi|ide)\d/)).toEqual(["ide0", "ide2", "scsi0"]);
    await server.call("POST", "/status/stop");
    await vm.expectEmptyPlan();
  });

  it("says what is wrong with an ID", async () => {
    const cluster = await driver();
    await furnish(cluster.sim);
    const failing = async (id: string) => (await cluster.resource("proxmox_vm").importFailing(id)).text;
    expect(await failing("web")).toMatch(/"web" is not the ID of a VM/);
    expect(await failing("201")).toMatch(/no VM 201/);
  });

  it("opens a state of bpg's experimental proxmox_vm with nothing owned", async () => {
    const cluster = await driver();
    await furnish(cluster.sim);
    const vm = cluster.seed("proxmox_vm", { id: 200, node_name: "pve2", name: "web", cpu: { cores: 2 } }, 0);
    expect((await vm.apply({ name: "web" })).action).toBe("update");
    expect([vm.state.vm_id, writes(cluster.sim)]).toEqual([200, []]);
    await vm.expectEmptyPlan();
  });
});

it("finds guests through the data sources", async () => {
  const cluster = await driver();
  await furnish(cluster.sim);
  const ids = async (filter: object) => (await cluster.data("proxmox_vms", { ...filter })).vms.map((vm) => vm.vm_id);
  expect(await ids({})).toEqual([200, 9000]);
  for (const filter of [{ name: "WEB" }, { tags: ["prod"] }, { node: "pve2" }, { pool: "web" }, { template: false }])
    expect(await ids(filter)).toEqual([200]);
  expect(await cluster.data("proxmox_vm", { name: "web" })).toMatchObject({
    ...{ vm_id: 200, node: "pve2", memory: "3G", ipv4_address: "192.0.2.7", template: false },
    disks: { scsi0: { size: "3G", storage: "local-lvm" } },
  });
  expect(await cluster.data("proxmox_container", { vm_id: 201 })).toMatchObject({ name: "db", status: "running" });
  expect((await cluster.data("proxmox_containers", { tags: ["blue"] })).containers).toMatchObject([{ vm_id: 201 }]);
  expect((await cluster.dataFailing("proxmox_vm", { name: "nope" })).text).toMatch(/No VM matches/);
  expect((await cluster.dataFailing("proxmox_vm", { node_name: "pve", vm_id: 200 })).text).toMatch(
    /Invalid node_name\n.*Rename it to node/,
  );
});
