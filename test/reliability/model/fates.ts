// The guest is tainted, or it is deleted and a stranger takes its VMID. No run may touch the stranger.
import fc from "fast-check";
import { expect } from "vitest";
import { ARCHIVE, onServer } from "../../support/guests.ts";
import { feature } from "./feature.ts";
import { discard } from "./outside.ts";
import { maybe, reportOf, type World } from "./world.ts";

const VMID_ATTRIBUTES = { proxmox_vm_qemu: "vmid", proxmox_lxc: "vmid", proxmox_lxc_guest: "guest_id" };

export const fates = feature({
  step: fc.record({ fate: maybe(null, null, "taint", "stranger"), tainted: fc.boolean(), refresh: fc.boolean() }),
  join(world) {
    const strangers = new Map<number, unknown>();
    const look = (vmid: number) => {
      const server = onServer(world.sim, vmid);
      return Promise.all([server.config(), server.status(), server.call("GET", "/firewall/rules")]);
    };
    return {
      async before({ fate, tainted, refresh }) {
        const { guest, vmId } = world;
        if (!vmId) return;
        if (fate === "taint") guest.tainted = true;
        // With a fixed VMID there would be no way on.
        if (fate !== "stranger" || world.fixedVmId || !(await usurp(world, vmId))) return;
        strangers.set(vmId, await look(vmId));
        guest.tainted = tainted;
        for (const config of [{ ...guest.config, description: "ours" }, null])
          await guest.apply(config, { refresh }).catch(reportOf);
        Object.assign(guest, { state: null, private: {}, tainted: false });
      },
      configure: (_, config) =>
        world.fixedVmId ? { ...config, [VMID_ATTRIBUTES[world.form.type] ?? "vm_id"]: world.fixedVmId } : config,
      async expectAlways() {
        for (const [vmid, before] of strangers) expect(await look(vmid), "a stranger was touched").toEqual(before);
      },
    };
  },
});

/** The stranger has the same name, and as a container the same root volume. */
async function usurp(world: World, vmid: number) {
  const { sim, isVm, server } = world;
  const row = await server.row();
  if (!row) return false;
  const { name, hostname } = await server.config();
  if (
    !(await discard(world).then(
      () => true,
      () => false,
    ))
  )
    return false;
  const settings = isVm ? { name, scsi0: "local-lvm:1" } : { hostname, ostemplate: ARCHIVE, rootfs: "local-lvm:1" };
  await sim.call("POST", `/nodes/${row.node}/${row.type}`, { vmid, ...settings });
  await onServer(sim, vmid).call("POST", "/firewall/rules", { type: "in", action: "DROP" });
  await onServer(sim, vmid).call("POST", "/status/start");
  world.others.add(vmid);
  return true;
}
