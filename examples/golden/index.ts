// The same as main.tf, for Pulumi, which makes a new template before it deletes the old one.
import { readFileSync } from "node:fs";
import * as drover from "drover";

const debian = new drover.Image("debian", {
  node: "pve",
  storage: "local",
  url: "https://cloud.debian.org/images/cloud/trixie/latest/debian-13-genericcloud-amd64.qcow2",
});

const golden = new drover.Vm("golden", {
  name: "golden",
  node: debian.node,
  template: true,
  memory: "2G",
  agent: { enabled: true },
  scsiController: "virtio-scsi-single",
  disks: { scsi0: { storage: "local-lvm", image: debian.id, size: "8G" } },
  networks: { net0: { bridge: "vmbr0", ipv4: "dhcp" } },
  serialPorts: { serial0: {} },
  bake: { userData: readFileSync("golden.yaml", "utf8") },
});

for (const name of ["web-1", "web-2", "web-3"]) {
  new drover.Vm(name, {
    name,
    clone: { vmId: golden.vmId },
    cloudInit: { user: "ops", upgrade: false },
    group: { name: "web" },
    waitFor: { command: ["systemctl", "is-active", "nginx"] },
    rebuildOnSourceChange: true,
  });
}
