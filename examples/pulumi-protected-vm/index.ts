// A database VM with its firewall, HA entry and backups. It needs a template named debian, a security group named
// admins, a storage named pbs that takes backups, and the datacenter's firewall switched on.
// Set PROXMOX_VE_ENDPOINT and PROXMOX_VE_API_TOKEN, then: npm install && pulumi up
import * as drover from "drover";

const db = new drover.Vm("db", {
  name: "db",
  clone: { name: "debian" },
  firewall: {
    inbound: "drop",
    rules: [{ protocol: "tcp", ports: 5432, source: "192.0.2.0/24" }, { securityGroup: "admins" }],
  },
  ha: {},
  backup: { storage: "pbs", schedule: "02:00", keep: { daily: 7 }, beforeDestroy: true },
});

export const backups = drover.getBackupsOutput({ storage: "pbs", vmId: db.vmId }).backups;
