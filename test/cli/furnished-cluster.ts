import { ARCHIVE } from "../support/guests.ts";

const call = (method: string, path: string, params: object) => ({ method, path, params });

/** Objects that name each other, and some that hold secrets. */
export const FURNISHED = {
  extends: "lab",
  setup: [
    call("POST", "/storage", {
      storage: "nas",
      type: "cifs",
      server: "nas.example.com",
      share: "pve",
      username: "ops",
      password: "cifs-secret",
      content: "backup",
    }),
    call("POST", "/pools", { poolid: "blue" }),
    call("POST", "/access/groups", { groupid: "ops", comment: "${not.a.reference}" }),
    call("POST", "/access/users", { userid: "alice@pve", groups: "ops" }),
    call("PUT", "/access/acl", { path: "/pool/blue", roles: "PVEVMUser", groups: "ops" }),
    ...["pve", "pve2"].flatMap((node) => [
      call("POST", `/nodes/${node}/network`, { iface: "vmbr7", type: "bridge", autostart: 1 }),
      call("PUT", `/nodes/${node}/network`, {}),
    ]),
    call("POST", "/cluster/firewall/ipset", { name: "admins" }),
    call("POST", "/cluster/firewall/rules", { type: "in", action: "ACCEPT", source: "+dc/admins", enable: 1 }),
  ],
  guests: [
    { vmid: 100, node: "pve2", config: { name: "db", pool: "blue", scsi0: "shared1:1", net0: "virtio,bridge=vmbr7" } },
    {
      vmid: 101,
      type: "lxc",
      config: {
        hostname: "app",
        ostemplate: ARCHIVE,
        rootfs: "local-lvm:1",
        env: "TOKEN=env-secret",
        net0: "name=eth0,bridge=vmbr7",
      },
    },
  ],
  finish: [
    call("POST", "/cluster/backup", { id: "nightly", schedule: "02:00", storage: "nas", vmid: "100,101" }),
    call("POST", "/cluster/ha/resources", { sid: "vm:100", state: "stopped" }),
    call("POST", "/nodes/pve/lxc/101/firewall/rules", { type: "in", action: "DROP", enable: 1 }),
  ],
};
