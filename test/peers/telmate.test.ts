import { expect } from "vitest";
import { describePeerCase } from "../support/peer-cases.ts";

const bothEngines = "throughout";

describePeerCase("telmate-clone-cloudinit", {
  bothEngines,
  applied: (work) => expect(work.outputs().address).toBe("192.0.2.31"),
  tookOver: (work) => expect(work.resource("proxmox_vm_qemu.api").id).toBe("pve/qemu/2102"),
});

for (const name of ["disk-list", "disks-nested", "lxc", "lxc-guest"]) {
  describePeerCase(`telmate-${name}`, { bothEngines });
}
