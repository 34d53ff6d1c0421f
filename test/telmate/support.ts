import { type DriverOptions, driver } from "../support/driver.ts";
import { ARCHIVE, onServer } from "../support/guests.ts";

export const VM = "proxmox_vm_qemu";
export const LXC = "proxmox_lxc";
export const GUEST = "proxmox_lxc_guest";

export const stopped = { target_node: "pve", vmid: 100, power_state: "stopped" };
export const clone = { target_node: "pve", vmid: 100, name: "web", clone: "debian" };
export const container = { target_node: "pve", vmid: 100, ostemplate: ARCHIVE, unprivileged: true };
export const newer = {
  target_node: "pve",
  guest_id: 100,
  unprivileged: true,
  template: [{ storage: "local", file: "tiny.tar.gz" }],
  root_mount: [{ storage: "local-lvm", size: "2G" }],
};

export const disk = (slot: string, size = "1G", more = {}) => ({ slot, storage: "local-lvm", size, ...more });
export const card = (id: number | null, more = {}) => ({ id, model: "virtio", bridge: "vmbr0", ...more });

/** The lab cluster, and guest 100 on it. */
export async function lab(options: DriverOptions = {}) {
  const cluster = await driver({ timeScale: 0.0001, ...options });
  const forget = () => void cluster.sim.requests.splice(0);
  return Object.assign(cluster, { server: onServer(cluster.sim, 100), forget });
}
