import { describe, expect, it } from "vitest";
import { driver } from "../support/driver.ts";
import { ARCHIVE, allGuests, makeTemplate, onServer, parts, powerCalls, volumes, writes } from "../support/guests.ts";

describe("placement", () => {
  it("spreads a batch by free memory, counting its own choices", async () => {
    const cluster = await driver();
    await cluster.sim.call("POST", "/nodes/pve/qemu", { vmid: 500, memory: 16_384, start: 1 });
    await cluster.sim.settle();
    cluster.warm = true;
    const batch = Array.from({ length: 7 }, () => cluster.create("proxmox_vm", { memory: "8G" }));
    const nodes = (await Promise.all(batch)).map(({ state }) => state.current_node).sort();
    expect(nodes).toEqual(["pve", "pve2", "pve2", "pve2", "pve3", "pve3", "pve3"]);
  });

  it("passes over nodes that are offline or lack the storage", async () => {
    const fast = { id: "fast", type: "zfspool", content: "images", nodes: ["pve2", "pve3"], options: { pool: "tank" } };
    const cluster = await driver({ cluster: { extends: "lab", storages: [fast] } });
    cluster.sim.faults.setOnline("pve2", false);
    const vm = await cluster.create("proxmox_vm", { disks: { scsi0: { storage: "fast", size: "1.3G" } } });
    expect((await onServer(cluster.sim, 100).row()).node).toBe("pve3");
    await vm.expectEmptyPlan();
  });

  it("clones the nearest copy of a template, with no migration", async () => {
    const cluster = await driver();
    await makeTemplate(cluster.sim, 9001, { name: "debian", scsi0: "local-lvm:1" }, "pve2");
    const vm = await cluster.create("proxmox_vm", { node: "pve2", clone: { name: "debian", linked: true } });
    expect(writes(cluster.sim)).toEqual([
      "POST /nodes/pve2/qemu/9001/clone",
      "POST /nodes/pve2/qemu/100/status/start",
      "PUT /nodes/pve2/qemu/100/config",
    ]);
    await vm.expectEmptyPlan();
  });

  it("migrates live, and copies a disk once when its storage changes too", async () => {
    const cluster = await driver();
    const config = (node: string, storage: string) => ({ node, disks: { scsi0: { storage, size: "1G" } } });
    const vm = await cluster.create("proxmox_vm", config("pve", "local-lvm"));
    cluster.sim.requests.length = 0;
    expect((await vm.apply(config("pve3", "shared1"))).text).toMatch(/migrated live/);
    expect(writes(cluster.sim)).toEqual(["POST /nodes/pve/qemu/100/migrate"]);
    expect([vm.state.current_node, await onServer(cluster.sim, 100).status()]).toEqual(["pve3", "running"]);
    expect(await volumes(cluster.sim, "local-lvm")).toEqual([]);
    await vm.expectEmptyPlan();
  });

  it("leaves a disk on its storage when another changes storage on the way", async () => {
    const cluster = await driver();
    const config = (node: string, storage: string) => ({
      node,
      disks: { scsi0: { size: "1G" }, scsi1: { storage, size: "2G" } },
    });
    const vm = await cluster.create("proxmox_vm", config("pve", "local-lvm"));
    await vm.apply(config("pve2", "shared1"));
    expect(await volumes(cluster.sim)).toEqual(["pve2 local-lvm:vm-100-disk-0", "pve shared1:100/vm-100-disk-0.raw"]);
    await vm.expectEmptyPlan();
  });

  it("says at plan that a local volume pins its VM, and refuses the move", async () => {
    const cluster = await driver();
    const { state } = await cluster.create("proxmox_volume", { node: "pve2", storage: "local-lvm", size: "1G" });
    const disks = { scsi1: { volume: state.id } };
    const vm = cluster.resource("proxmox_vm");
    expect((await vm.apply({ disks })).text).toMatch(/scsi1 pins the VM/);
    expect(vm.state.current_node).toBe("pve2");
    expect((await vm.planFailing({ disks, node: "pve" })).text).toMatch(/cannot leave pve2/);
  });
});

describe.each([
  ["proxmox_vm", "vm", { disks: { scsi0: { storage: "shared1", size: "1G" } } }],
  ["proxmox_container", "ct", { image: ARCHIVE, root_disk: { storage: "shared1" } }],
])("%s under HA", (type, prefix, own) => {
  it("is stopped, started, moved and destroyed through the manager", async () => {
    const cluster = await driver({ timeScale: 0.002 });
    const { sim } = cluster;
    const config = (more: object) => ({ ...own, node: "pve", ...more });
    const guest = await cluster.create(type, config({}));
    await sim.call("POST", "/cluster/ha/resources", { sid: `${prefix}:100` });
    const server = onServer(sim, 100);
    const state = async () => [
      (await server.row()).node,
      await server.status(),
      (await sim.call("GET", `/cluster/ha/resources/${prefix}:100`)).state,
    ];
    await guest.apply(config({ power: "stopped" }));
    expect(await state()).toEqual(["pve", "stopped", "stopped"]);
    await guest.apply(config({}));
    expect(await state()).toEqual(["pve", "running", "started"]);
    await guest.apply(config({ node: "pve2" }));
    expect(await state()).toEqual(["pve2", "running", "started"]);
    await guest.expectEmptyPlan();
    await guest.destroy();
    expect([await allGuests(sim), await sim.call("GET", "/cluster/ha/resources")]).toEqual([[], []]);
  });
});

describe("containers", () => {
  it("queues parallel clones of one template", async () => {
    const cluster = await driver();
    await makeTemplate(cluster.sim, 9001, { ostemplate: ARCHIVE, rootfs: "local-lvm:1" }, "pve", "lxc");
    cluster.warm = true;
    const config = { clone: { vm_id: 9001 }, networks: { net0: { ipv4: "dhcp" } } };
    const made = await Promise.all(Array.from({ length: 5 }, () => cluster.create("proxmox_container", config)));
    expect(new Set(made.map(({ state }) => state.ipv4_address)).size).toBe(5);
    const clones = cluster.sim.requests.filter(({ path }) => path.endsWith("/clone"));
    expect(clones.map(({ status }) => status)).toEqual([200, 200, 200, 200, 200]);
  });

  it("migrates with a restart, as far as the policy allows", async () => {
    const cluster = await driver();
    const ct = await cluster.create("proxmox_container", { image: ARCHIVE, node: "pve" });
    const moved = { image: ARCHIVE, node: "pve2" };
    expect((await ct.planFailing({ ...moved, restart: "never" })).text).toMatch(/would have to restart/);
    cluster.sim.requests.length = 0;
    expect((await ct.apply(moved)).text).toMatch(/will be restarted/);
    expect([powerCalls(cluster.sim), await volumes(cluster.sim)]).toEqual([
      ["shutdown", "start"],
      ["pve2 local-lvm:vm-100-disk-0"],
    ]);
    await ct.expectEmptyPlan();
  });

  it("adds, moves, detaches and deletes mount points in place", async () => {
    const cluster = await driver();
    const config = (mounts: object, more = {}) => ({ image: ARCHIVE, node: "pve", mounts, ...more });
    const [a, b] = [
      { path: "/a", size: "512M" },
      { path: "/b", size: "1G" },
    ];
    const ct = await cluster.create("proxmox_container", config({ mp0: a }));
    const server = onServer(cluster.sim, 100);
    await ct.apply(config({ mp0: { ...a, storage: "shared1" }, mp1: b, mp2: { ...b, path: "/c" } }));
    expect(parts((await server.config({ current: 1 })).mp0)[""]).toMatch(/^shared1:/);
    const { mp1, rootfs } = ct.state.volumes;
    await ct.apply(config({ mp0: a, mp2: { ...b, path: "/c" } }));
    await ct.apply(config({ mp0: a }, { on_disk_removal: "delete" }));
    expect((await server.config({ current: 1 })).unused0).toBe(mp1);
    expect(await volumes(cluster.sim, "local-lvm")).toEqual([`pve ${rootfs}`, `pve ${mp1}`]);
    expect((await ct.planFailing(config({ mp0: { ...a, size: "256M" } }))).text).toMatch(/cannot shrink/);
    await ct.expectEmptyPlan();
  });

  it("records an edit of what Proxmox takes only at creation, if it is told to", async () => {
    const cluster = await driver();
    const ct = await cluster.create("proxmox_container", { image: ARCHIVE, password: "first-one", unprivileged: true });
    cluster.sim.requests.length = 0;
    const edited = { image: "local:vztmpl/new.tar.zst", password: "second-one", unprivileged: false };
    expect((await ct.planFailing(edited)).errors.map(({ summary }) => summary)).toEqual(
      ["image", "password", "unprivileged"].map((name) => `${name} cannot be changed`),
    );
    const plan = await ct.apply({ ...edited, replace_on_source_change: false });
    expect([plan.action, writes(cluster.sim)]).toEqual(["update", []]);
    await ct.expectEmptyPlan();
  });

  it("is created from an OCI image", async () => {
    const cluster = await driver();
    const pull = { reference: "docker.io/library/nginx:1.29", filename: "nginx" };
    await cluster.sim.call("POST", "/nodes/pve/storage/local/oci-registry-pull", pull);
    const config = { image: "local:vztmpl/nginx.tar", node: "pve", networks: { net0: { ipv4: "dhcp" } } };
    const ct = await cluster.create("proxmox_container", { ...config, environment: { MODE: "test" } });
    expect((await onServer(cluster.sim, 100).config()).env).toContain("MODE=test");
    expect(ct.state.status).toBe("running");
    await ct.expectEmptyPlan();
  });
});
