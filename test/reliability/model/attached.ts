// A volume that is not the guest's own comes and goes. It is never deleted or renamed.
import fc from "fast-check";
import { expect } from "vitest";
import { feature } from "./feature.ts";

const NAME = "9998/vm-9998-disk-0.raw";
const volume = `shared1:${NAME}`;
const CONTENT = "/nodes/pve/storage/shared1/content";

/** Telmate's `proxmox_lxc_guest` cannot name a volume. */
const ATTACH = {
  proxmox_vm: (config) => ({ disks: { ...config.disks, scsi7: { volume } } }),
  proxmox_container: (config) => ({ mounts: { ...config.mounts, mp7: { volume, path: "/data" } } }),
  proxmox_virtual_environment_vm: ({ disk }) => ({
    disk: [...disk, { datastore_id: "shared1", path_in_datastore: NAME, interface: "scsi7", size: 1 }],
  }),
  proxmox_vm_qemu: ({ disks: [{ scsi }] }) => ({
    disks: [{ scsi: [{ ...scsi[0], scsi7: [{ passthrough: [{ file: volume }] }] }] }],
  }),
  proxmox_virtual_environment_container: () => ({ mount_point: [{ volume, path: "/data" }] }),
  proxmox_lxc: () => ({ mountpoint: [{ key: "7", slot: 7, storage: "shared1", mp: "/data", volume, size: "1G" }] }),
};

export const attached = feature({
  step: fc.boolean(),
  join(world) {
    const attach = ATTACH[world.form.type];
    return (
      attach && {
        setUp: () => world.sim.call("POST", CONTENT, { vmid: 9998, filename: "vm-9998-disk-0.raw", size: "1G" }),
        configure: (wanted, config) => (wanted ? { ...config, ...attach(config) } : config),
        async expect(wanted) {
          // A container keeps even another's volume as an unused one.
          const held = Object.entries(await world.server.config()).filter(([key]) => !key.startsWith("unused"));
          expect(held.join().includes(volume), "it is attached").toBe(wanted);
        },
        expectAlways: async () =>
          expect(await world.sim.call("GET", CONTENT, { vmid: 9998 })).toMatchObject([{ volid: volume }]),
      }
    );
  },
});
