// Set PROXMOX_VE_ENDPOINT and PROXMOX_VE_API_TOKEN, then: npm install && pulumi up
import * as pulumi from "@pulumi/pulumi";
import * as drover from "drover";

const config = new pulumi.Config();

const servers = ["web-1", "web-2"].map(
  (name) =>
    new drover.Vm(name, {
      name,
      clone: { name: config.get("template") ?? "debian" },
      cpu: { cores: 2 },
      memory: "2G",
      agent: { enabled: true },
      disks: { scsi0: { size: 20 } },
      networks: { net0: { bridge: config.get("bridge") ?? "vmbr0", ipv4: "dhcp" } },
      cloudInit: { user: "ops", password: config.getSecret("password") },
    }),
);

export const addresses = servers.map((vm) => vm.ipv4Address);
