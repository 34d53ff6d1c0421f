import { ARCHIVE } from "../support/guests.ts";

export const KUBECONFIG = "apiVersion: v1\nuser: Grüße-secret\n";

const vm = (vmid: number, name: string, more = {}) => ({
  vmid,
  running: true,
  config: { name, agent: 1, scsi0: "local-lvm:1", net0: "virtio,bridge=vmbr0", ...more },
});

/** A few running guests, of which two share a name. */
export const cluster = {
  extends: "lab",
  guests: [
    vm(100, "web-1", { tags: "web", cores: 2, scsi1: "local-lvm:1,backup=0" }),
    { ...vm(101, "twin", { tags: "web;old", description: 'A "note" with ${marks}' }), node: "pve2" },
    { ...vm(102, "twin"), running: false },
    vm(103, "plain", { agent: 0, scsi0: "shared1:1,format=raw" }),
    { vmid: 110, type: "lxc", running: true, config: { hostname: "box", ostemplate: ARCHIVE, rootfs: "local-lvm:1" } },
  ],
  behaviours: {
    "web-1": {
      commands: {
        "systemctl reload nginx": { output: "reloaded\n" },
        "check *": { output: "Grüße\n", errorOutput: "two faults\n", exitCode: 3 },
        slow: { ms: 100_000_000 },
      },
      files: { "/etc/rancher/k3s/k3s.yaml": KUBECONFIG },
    },
  },
};
