/** The Pulumi program whose stack is kept. It takes the SDK, so that a release's and today's can both run it. */
export function program(drover, description = "As released") {
  const pool = new drover.PoolLegacy("pool", { poolId: "stack" });
  new drover.Vm("web", {
    vmId: 201,
    node: "pve",
    description,
    pool: pool.poolId,
    clone: { name: "debian" },
    networks: { net0: { ipv4: "192.0.2.201/24" } },
    cloudInit: { user: "ops", password: "only a fixture" },
  });
  new drover.Container("cache", {
    vmId: 202,
    node: "pve",
    description,
    image: "local:vztmpl/tiny.tar.gz",
    networks: { net0: { ipv4: "192.0.2.202/24" } },
  });
  new drover.VmLegacy("bridged", {
    vmId: 203,
    nodeName: "pve",
    description,
    disks: [{ interface: "scsi0", datastoreId: "local-lvm", size: 1 }],
  });
}
