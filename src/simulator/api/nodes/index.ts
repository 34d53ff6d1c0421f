import { type Area, anyUser, type Call, get, needs } from "../../core/route.ts";
import { VERSIONS } from "../cluster/index.ts";
import { nodeRow, nodeUsage } from "../cluster/rows.ts";
import { configRoutes } from "./config.ts";
import { systemRoutes } from "./system.ts";
import { taskRoutes } from "./tasks.ts";

const KERNELS = { 8: "6.8.12-9-pve", 9: "7.0.2-6-pve" };

function nodeStatus(call: Call): Record<string, unknown> {
  const { cpu, maxcpu, mem, maxmem, disk, maxdisk, uptime } = nodeUsage(call, call.node);
  const { version, repoid } = VERSIONS[call.cluster.pve];
  const release = KERNELS[call.cluster.pve];
  return {
    cpu,
    uptime,
    wait: 0,
    idle: 0,
    loadavg: ["0.00", "0.00", "0.00"],
    cpuinfo: {
      cpus: maxcpu,
      cores: maxcpu,
      sockets: 1,
      model: "Simulated CPU",
      mhz: "3000.000",
      hvm: "1",
      flags: "",
      user_hz: 100,
    },
    memory: {
      total: maxmem,
      used: mem,
      free: maxmem - mem,
      available: call.cluster.pve === 9 ? maxmem - mem : undefined,
    },
    swap: { total: 0, used: 0, free: 0 },
    rootfs: { total: maxdisk, used: disk, free: maxdisk - disk, avail: maxdisk - disk },
    ksm: { shared: 0 },
    kversion: `Linux ${release}`,
    "current-kernel": { sysname: "Linux", release, version: "#1 SMP PREEMPT_DYNAMIC", machine: "x86_64" },
    "boot-info": { mode: "efi", secureboot: 0 },
    pveversion: `pve-manager/${version}/${repoid}`,
  };
}

export const nodesArea: Area = {
  routes: [
    get("/nodes", { allow: anyUser }, (call) =>
      [...call.cluster.nodes.values()].map((node) => ({
        ...nodeRow(call, node),
        ssl_fingerprint: (node.certificate ?? call.cluster).fingerprint,
      })),
    ),
    get("/nodes/{node}/version", { allow: anyUser }, ({ cluster }) => VERSIONS[cluster.pve]),
    get("/nodes/{node}/status", { allow: needs("/nodes/{node}", "Sys.Audit") }, nodeStatus),
    ...taskRoutes,
    ...systemRoutes,
    ...configRoutes,
  ],
};
