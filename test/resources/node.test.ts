import { describe, expect, it } from "vitest";
import { metricServers } from "../../src/simulator/api/metrics/index.ts";
import { driver } from "../support/driver.ts";
import { describeLifeCycle, sample } from "../support/generated-life-cycle.ts";

const DNS = "proxmox_virtual_environment_dns";
const HOSTS = "proxmox_virtual_environment_hosts";
const TIME = "proxmox_virtual_environment_time";
const otherNode = (holds: object) => sample("pve2", { holds });

describeLifeCycle(DNS, {
  config: { node_name: "pve", domain: "lab.test", servers: ["192.0.2.53"] },
  samples: {
    node_name: otherNode({ search: "lab.test" }),
    domain: "other.test",
    servers: sample(["192.0.2.1", "2001:db8::1", "192.0.2.3"]).or([]),
  },
});

describeLifeCycle(TIME, {
  config: { node_name: "pve", time_zone: "Europe/Vienna" },
  samples: { node_name: otherNode({ timezone: "Europe/Vienna" }), time_zone: "UTC" },
  volatile: ["time", "localtime"],
});

const localhost = { address: "127.0.0.1", hostnames: ["localhost"] };

describeLifeCycle(HOSTS, {
  config: { node_name: "pve", entry: [localhost] },
  samples: {
    node_name: otherNode({ data: "127.0.0.1 localhost\n# IPv6\n" }),
    entry: [localhost, { address: "2001:db8::7", hostnames: ["nas.lab.test", "nas"] }],
  },
});

describeLifeCycle("proxmox_node_config", {
  config: { node_name: "pve" },
  samples: { node_name: otherNode({}), description: "# Rack 4\n\nÜber dem NAS" },
});

const debian = { 8: "/etc/apt/sources.list", 9: "/etc/apt/sources.list.d/debian.sources" };
const enterprise = (pve: 8 | 9) => `/etc/apt/sources.list.d/pve-enterprise.${pve === 8 ? "list" : "sources"}`;
const sourcesOf = (sim, node = "pve") => sim.call("GET", `/nodes/${node}/apt/repositories`);
const entryOf = async (sim, { node, file_path, index }) =>
  (await sourcesOf(sim, node)).files.find(({ path }) => path === file_path)?.repositories[index];

for (const pve of [8, 9] as const) {
  describeLifeCycle("proxmox_apt_repository", {
    title: `PVE ${pve}`,
    versions: [pve],
    config: { node: "pve", file_path: debian[pve], index: 0 },
    samples: {
      node: otherNode({ Enabled: 1 }),
      file_path: sample(enterprise(pve), { holds: { Components: ["pve-enterprise"] } }),
      index: sample(1, { holds: { Comment: " security updates\n" } }),
      enabled: sample(false, { holds: { Enabled: 0 } }),
    },
    view: entryOf,
  });
}

describeLifeCycle("proxmox_apt_standard_repository", {
  config: { node: "pve", handle: "no-subscription" },
  samples: {
    node: otherNode({ Components: ["pve-no-subscription"] }),
    handle: sample("ceph-squid-test", { holds: { Components: ["test"] } }).or("test", { holds: { Enabled: 1 } }),
  },
  view: entryOf,
  permanent: true,
});

const rebalancing = { crs_ha_auto_rebalance: true };

describeLifeCycle("proxmox_cluster_options", {
  config: {},
  samples: {
    description: "Lab\ncluster",
    keyboard: "de",
    language: "fr",
    console: sample("xtermjs").or("applet", { holds: { console: "html5" } }),
    email_from: "pve@lab.test",
    http_proxy: "http://proxy.lab.test:3128",
    mac_prefix: "02:AA",
    max_workers: 7,
    ha_shutdown_policy: "migrate",
    migration_type: sample("insecure").or("secure", { with: { migration_cidr: "192.0.2.0/24" } }),
    bandwidth_limit_default: sample(11, {
      with: { bandwidth_limit_clone: 12, bandwidth_limit_move: 13 },
      holds: { bwlimit: "default=11,clone=12,move=13" },
    }),
    bandwidth_limit_migration: 14,
    bandwidth_limit_restore: 15,
    crs_ha: sample("static").or("dynamic", { only: 9 }),
    crs_ha_rebalance_on_start: sample(true, { holds: { crs: { "ha-rebalance-on-start": "1" } } }),
    crs_ha_auto_rebalance_threshold: sample(41, { with: rebalancing }),
    crs_ha_auto_rebalance_hold_duration: sample(42, { with: rebalancing }),
    crs_ha_auto_rebalance_margin: sample(43, { with: rebalancing }),
    crs_ha_auto_rebalance_method: sample("topsis", { with: rebalancing }),
    next_id: { lower: 200, upper: 299 },
    notify: {
      ha_fencing_mode: "never",
      ha_fencing_target: "fence",
      package_updates: "auto",
      package_updates_target: "packages",
      replication: "always",
      replication_target: "copies",
    },
  },
});

const influx = (more = {}) => ({ with: { type: "influxdb", ...more } });
const otel = { with: { type: "opentelemetry" }, only: 9 } as const;
const metrics = { name: "stats", type: "graphite", server: "192.0.2.60", port: 2003 };

describeLifeCycle("proxmox_metrics_server", {
  config: metrics,
  samples: {
    name: "renamed",
    server: "stats.lab.test",
    port: 2004,
    disable: sample(true, { holds: { disable: 1 } }),
    mtu: 1400,
    timeout: 9,
    graphite_path: "lab.pve",
    graphite_proto: "tcp",
    influx_db_proto: sample("https", influx()),
    influx_api_path_prefix: sample("prefix", influx()),
    influx_organization: sample("lab", influx()),
    influx_bucket: sample("metrics", influx()),
    influx_max_body_size: sample(5000, influx()),
    influx_verify: sample(false, { ...influx(), holds: { "verify-certificate": 0 } }),
    influx_token: sample("first secret", influx()),
    influx_token_wo: sample("second secret", influx({ influx_token_wo_version: 1 })),
    opentelemetry_proto: sample("http", otel),
    opentelemetry_path: sample("/v2/metrics", otel),
    opentelemetry_timeout: sample(7, otel),
    opentelemetry_headers: sample("eyJhIjoiYiJ9", otel),
    opentelemetry_resource_attributes: sample("eyJjIjoiZCJ9", otel),
    opentelemetry_verify_ssl: sample(false, { ...otel, holds: { "otel-verify-ssl": 0 } }),
    opentelemetry_max_body_size: sample(4096, otel),
    opentelemetry_compression: sample("none", otel),
  },
});

describe("a node's files", () => {
  it("keep name servers that the configuration never mentions, and converge on what the server drops", async () => {
    const cluster = await driver();
    const dns = await cluster.create(DNS, { node_name: "pve", domain: "a.test b.test" });
    expect(await cluster.sim.call("GET", "/nodes/pve/dns")).toEqual({ search: "a.test", dns1: "127.0.0.1" });
    await dns.expectEmptyPlan();
    await dns.apply({ node_name: "pve", domain: "a.test c.test", servers: ["192.0.2.1", "192.0.2.1"] });
    expect(cluster.sim.requests.findLast(({ method }) => method === "PUT")?.params.search).toBe("a.test c.test");
    await dns.expectEmptyPlan();
    expect((await cluster.import(DNS, "pve_dns")).state).toMatchObject({ id: "pve_dns", servers: ["192.0.2.1"] });
  });

  it("keep the hosts file's comments, and tell at plan which entries go", async () => {
    const cluster = await driver();
    const config = { node_name: "pve", entry: [{ address: "::1", hostnames: ["six"] }, localhost] };
    const hosts = cluster.resource(HOSTS);
    expect((await hosts.plan(config)).text).toContain("pve.example.test pve");
    await hosts.apply(config);
    expect((await cluster.sim.call("GET", "/nodes/pve/hosts")).data).toBe("# IPv6\n::1 six\n127.0.0.1 localhost\n");
    expect(hosts.state).toMatchObject({ addresses: ["::1", "127.0.0.1"], hostnames: [["six"], ["localhost"]] });
  });

  it("tell local time with its offset, and blame an unknown zone", async () => {
    const cluster = await driver();
    const time = await cluster.create(TIME, { node_name: "pve", time_zone: "Pacific/Marquesas" });
    expect(time.state.local_time).toMatch(/-09:30$/);
    expect(Date.parse(time.state.local_time)).toBe(Date.parse(time.state.utc_time));
    const { text } = await time.applyFailing({ node_name: "pve", time_zone: "Europe/Atlantis" });
    expect(text).toContain("time_zone: No such timezone");
  });
});

describe("standard repositories", () => {
  it("are refused at plan where the version does not offer them", async () => {
    const repository = (await driver()).resource("proxmox_apt_standard_repository");
    const { text } = await repository.planFailing({ node: "pve", handle: "ceph-quincy-test" });
    expect(text).toMatch(/9\.2.* offers no repository.*ceph-squid-test/s);
  });

  it("are switched on at creation, and may then be switched off by their entry", async () => {
    const cluster = await driver();
    const place = { node: "pve", file_path: enterprise(9), index: 0 };
    const off = await cluster.create("proxmox_apt_repository", { ...place, enabled: false });
    expect(off.state.id).toBe("apt_repository_pve_etc_apt_sources_list_d_pve_enterprise_sources_0");
    const standard = await cluster.create("proxmox_apt_standard_repository", { node: "pve", handle: "enterprise" });
    expect(standard.state).toMatchObject({ ...place, status: 1 });
    await off.apply();
    expect(await entryOf(cluster.sim, place)).toMatchObject({ Enabled: 0 });
    await standard.expectEmptyPlan();
    const absent = await cluster.data("proxmox_apt_standard_repository", { node: "pve", handle: "test" });
    expect(absent).toMatchObject({ name: "Test", status: null, index: null });
  });
});

describe("cluster options", () => {
  it("leave other people's options and sub-options, and unset their own on destroy", async () => {
    const cluster = await driver();
    await cluster.sim.call("PUT", "/cluster/options", { keyboard: "de", bwlimit: "move=5" });
    const before = await cluster.sim.call("GET", "/cluster/options");
    const config = { bandwidth_limit_clone: 7, mac_prefix: "02:aa", crs_ha: "static" };
    const options = await cluster.create("proxmox_cluster_options", config);
    expect(await cluster.sim.call("GET", "/cluster/options")).toMatchObject({
      keyboard: "de",
      bwlimit: "move=5,clone=7",
    });
    await options.expectEmptyPlan();
    await options.destroy();
    expect(await cluster.sim.call("GET", "/cluster/options")).toEqual(before);
  });

  it("take a migration network without a type", async () => {
    const cluster = await driver();
    const options = await cluster.create("proxmox_cluster_options", { migration_cidr: "192.0.2.0/24" });
    const { migration } = await cluster.sim.call("GET", "/cluster/options");
    expect(migration).toEqual({ type: "secure", network: "192.0.2.0/24" });
    await options.expectEmptyPlan();
  });
});

describe("metrics servers", () => {
  it("keep a token through other changes, and swap it for a write-only one", async () => {
    const cluster = await driver();
    const config = { ...metrics, type: "influxdb" };
    const token = () => metricServers(cluster.sim.cluster).tokens.get("stats");
    const server = await cluster.create("proxmox_metrics_server", { ...config, influx_token: "one" });
    await server.apply({ ...config, influx_token: "one", influx_bucket: "b", mtu: 1400 });
    expect(token()).toBe("one");
    await server.apply({ ...config, influx_token_wo: "two", influx_token_wo_version: 1 });
    expect(token()).toBe("two");
    expect(JSON.stringify(server.state)).not.toContain("two");
    await server.apply(config);
    expect(token()).toBeUndefined();
  });

  it("refuse another type's setting at plan", async () => {
    const server = (await driver()).resource("proxmox_metrics_server");
    expect((await server.planFailing({ ...metrics, influx_bucket: "b" })).text).toContain("Invalid influx_bucket");
  });
});

it("refuses at plan the values that only version 9 has", async () => {
  const cluster = await driver({ pve: 8 });
  const refusal = async (type, config) => (await cluster.resource(type).planFailing(config)).text;
  expect(await refusal("proxmox_metrics_server", { ...metrics, type: "opentelemetry" })).toContain("Proxmox VE 9.0");
  expect(await refusal("proxmox_cluster_options", { crs_ha: "dynamic" })).toContain("Proxmox VE 9.1");
});

it("reads nodes and the version", async () => {
  const cluster = await driver();
  expect(await cluster.data("proxmox_virtual_environment_nodes")).toMatchObject({
    names: ["pve", "pve2", "pve3"],
    online: [true, true, true],
    cpu_count: [16, 16, 16],
    support_levels: ["", "", ""],
  });
  expect(await cluster.data("proxmox_virtual_environment_node", { node_name: "pve2" })).toMatchObject({
    id: "pve2",
    cpu_count: 16,
    cpu_model: "Simulated CPU",
    memory_total: 64 * 2 ** 30,
  });
  const { version, release, repoid } = await cluster.sim.call("GET", "/version");
  expect(await cluster.data("proxmox_version")).toEqual({ id: "version", version, release, repository_id: repoid });
});
