// A guest that has taken the VMID is neither changed nor destroyed, whatever the state has lost.
import { describe, expect, it } from "vitest";
import { driver } from "../support/driver.ts";
import { ARCHIVE, onServer, tokenWith } from "../support/guests.ts";
import { CONTAINERS, VMS } from "./dialects.ts";

const STRANGER = /is not the one that this resource manages/;
const CARDLESS = { name: "db", node: "pve", vm_id: 100, power: "stopped", image: ARCHIVE };
const CARD = { networks: { net0: { bridge: "vmbr0" } } };
const GUEST_ADMIN = { "/vms": "PVEVMAdmin", "/storage": "PVEDatastoreUser", "/sdn": "PVESDNUser" };

/** Deletes guest 100, and gives its VMID to another. The result says whether that one is as it was made. */
async function usurp(sim, settings: object) {
  const { type } = await onServer(sim, 100).row();
  await onServer(sim, 100).call("DELETE", "");
  const source = type === "lxc" ? { ostemplate: ARCHIVE, rootfs: "local-lvm:1", unprivileged: 1 } : {};
  await sim.call("POST", `/nodes/pve/${type}`, { vmid: 100, ...source, ...settings });
  const made = await onServer(sim, 100).config();
  return async () => expect(await onServer(sim, 100).config()).toEqual(made);
}

describe.each([...VMS, ...CONTAINERS])("a stranger under the VMID of a $type", (dialect) => {
  it("outlasts a taint with no refresh, and a state with neither identity nor private data", async () => {
    const cluster = await driver();
    const guest = await cluster.create(dialect.type, dialect.blank({ name: "ours", node: "pve", running: false }));
    const card = VMS.includes(dialect) ? { net0: "virtio,bridge=vmbr0" } : { net0: "name=eth0,bridge=vmbr0" };
    const untouched = await usurp(cluster.sim, card);
    guest.tainted = true;
    expect((await guest.applyFailing(guest.config, { refresh: false })).text).toMatch(STRANGER);
    Object.assign(guest, { tainted: false, private: {}, state: { ...guest.state, guest_identity: null } });
    for (const refresh of [true, false]) expect((await guest.destroyFailing({ refresh })).text).toMatch(STRANGER);
    await untouched();
  });
});

describe("a container", () => {
  it("with no card is told from a successor of the same name, and from its own predecessor", async () => {
    const cluster = await driver();
    const guest = await cluster.create("proxmox_container", CARDLESS);
    guest.tainted = true;
    await guest.apply();
    await guest.expectEmptyPlan();
    const untouched = await usurp(cluster.sim, { hostname: "db" });
    expect((await guest.destroyFailing()).text).toMatch(STRANGER);
    await untouched();
  });

  it("with other cards is a stranger to a token that cannot read others' tasks", async () => {
    const cluster = await driver();
    Object.assign(cluster.env, await tokenWith(cluster.sim, GUEST_ADMIN));
    const guest = await cluster.create("proxmox_container", { ...CARDLESS, ...CARD });
    const untouched = await usurp(cluster.sim, { hostname: "db", net0: "name=eth0,bridge=vmbr0" });
    expect((await guest.destroyFailing()).text).toMatch(STRANGER);
    await untouched();
  });
});

describe("a VM that is restored from its backup", () => {
  async function restored(unique: number) {
    const cluster = await driver();
    const { sim } = cluster;
    const vm = await cluster.create("proxmox_vm", { node: "pve", power: "stopped", cpu: { cores: 2 }, ...CARD });
    await sim.call("POST", "/nodes/pve/vzdump", { vmid: 100, storage: "local" });
    const [{ volid }] = await sim.call("GET", "/nodes/pve/storage/local/content", { content: "backup" });
    await sim.call("POST", "/nodes/pve/qemu", { vmid: 100, archive: volid, force: 1, unique });
    return { cluster, vm };
  }

  it("is the same guest", async () => {
    await (await restored(0)).vm.expectEmptyPlan();
  });

  it("with new addresses is accepted by one refresh that names it, and stays owned", async () => {
    const { cluster, vm } = await restored(1);
    expect((await vm.planFailing()).text).toMatch(/refresh once with PROXMOX_VE_RESTORED_VM_IDS=100/);
    cluster.env.PROXMOX_VE_RESTORED_VM_IDS = "99, 100";
    await vm.refresh();
    cluster.env.PROXMOX_VE_RESTORED_VM_IDS = undefined;
    await vm.apply({ ...vm.config, cpu: null });
    expect((await onServer(cluster.sim, 100).config()).cores).toBeUndefined();
  });
});

it("keeps a VM in its pool for a token that may not audit the pool", async () => {
  const cluster = await driver();
  await cluster.sim.call("POST", "/pools", { poolid: "blue" });
  await cluster.sim.call("POST", "/access/roles", { roleid: "Joiner", privs: "Pool.Allocate" });
  Object.assign(cluster.env, await tokenWith(cluster.sim, { ...GUEST_ADMIN, "/pool": "Joiner" }));
  await (await cluster.create("proxmox_vm", { node: "pve", power: "stopped", pool: "blue" })).expectEmptyPlan();
});
