import { apiOf, defineDataSource } from "../../objects/connection.ts";
import { column, decodeRow, idOutput, legacyId, listDataSource, type Row } from "../../objects/index.ts";
import { apiPath } from "../../pve/api.ts";
import { decimal, field, flag, integer, text, textList, types } from "../../schema/attributes.ts";
import { nodeName } from "./fields.ts";

const output = { output: true } as const;
const hundredths = (load: unknown): number => Math.round(Number(load) * 100) / 100;

const nodeStatus = {
  cpu_cores: integer("The CPU cores.", { ...output, api: "cpuinfo", option: "cores", serverDefault: 1 }),
  cpu_count: integer("The logical CPUs.", { ...output, api: "cpuinfo", option: "cpus", serverDefault: 1 }),
  cpu_sockets: integer("The CPU sockets.", { ...output, api: "cpuinfo", option: "sockets", serverDefault: 1 }),
  cpu_model: text("The CPU's model name.", { ...output, api: "cpuinfo", option: "model", serverDefault: "" }),
  cpu_utilization: decimal("The CPU load, from 0 to 1.", { ...output, api: "cpu", serverDefault: 0 }),
  memory_available: integer("The free memory in bytes.", {
    ...output,
    api: "memory",
    option: "free",
    serverDefault: 0,
  }),
  memory_used: integer("The memory in use, in bytes.", { ...output, api: "memory", option: "used", serverDefault: 0 }),
  memory_total: integer("All memory, in bytes.", { ...output, api: "memory", option: "total", serverDefault: 0 }),
  uptime: integer("The seconds since it booted.", { ...output, serverDefault: 0 }),
};

export const nodeDataSource = defineDataSource({
  description: "Reads a node's processors, memory and uptime.",
  legacy: true,
  attributes: { id: legacyId, node_name: nodeName, ...nodeStatus },
  async read({ node_name }, op) {
    const status = decodeRow({ attributes: nodeStatus }, await apiOf(op).get<Row>(apiPath`/nodes/${node_name}/status`));
    return { ...status, id: node_name, cpu_utilization: hundredths(status.cpu_utilization) };
  },
});

const listedNode = {
  node: text("The node's name."),
  online: flag("Whether it is online."),
  maxcpu: integer("Its logical CPUs.", { serverDefault: 1 }),
  cpu: decimal("Its CPU load.", { serverDefault: 0 }),
  maxmem: integer("Its memory.", { serverDefault: 0 }),
  mem: integer("The memory in use.", { serverDefault: 0 }),
  uptime: integer("Its uptime.", { serverDefault: 0 }),
  ssl_fingerprint: text("Its certificate's fingerprint.", { serverDefault: "" }),
  level: text("Its subscription level.", { serverDefault: "" }),
};

const integers = types.list(types.integer);

export const nodesDataSource = listDataSource({
  description: "Lists the nodes, in parallel lists sorted by name.",
  legacy: true,
  path: "/nodes",
  item: { attributes: listedNode, reshape: (row) => ({ ...row, online: row.status === "online" }) },
  sortBy: "node",
  attributes: {
    id: legacyId,
    names: textList("The nodes' names.", output),
    online: field(types.list(types.boolean), "Whether each is online.", output),
    cpu_count: field(integers, "Their logical CPUs.", output),
    cpu_utilization: field(types.list(types.number), "Their CPU load, from 0 to 1.", output),
    memory_available: field(integers, "Their whole memory in bytes, used or not.", output),
    memory_used: field(integers, "The memory in use, in bytes.", output),
    uptime: field(integers, "The seconds since each booted.", output),
    ssl_fingerprints: textList("The SHA-256 fingerprints of their certificates.", output),
    support_levels: textList("Their subscription levels.", output),
  },
  result: (nodes) => ({
    id: "nodes",
    names: column(nodes, "node"),
    online: column(nodes, "online"),
    cpu_count: column(nodes, "maxcpu"),
    cpu_utilization: column(nodes, "cpu").map(hundredths),
    memory_available: column(nodes, "maxmem"),
    memory_used: column(nodes, "mem"),
    uptime: column(nodes, "uptime"),
    ssl_fingerprints: column(nodes, "ssl_fingerprint"),
    support_levels: column(nodes, "level"),
  }),
});

const version = {
  id: idOutput,
  version: text("The whole version, such as `9.2.11`.", output),
  release: text("The release, such as `9.2`.", output),
  repository_id: text("The revision that it was built from.", { ...output, api: "repoid" }),
};

export const versionDataSource = defineDataSource({
  description: "Reads the version of Proxmox VE.",
  attributes: version,
  read: async (_, op) => ({
    ...decodeRow({ attributes: version }, await apiOf(op).get<Row>("/version")),
    id: "version",
  }),
});
