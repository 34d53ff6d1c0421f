import { isIPv4 } from "node:net";
import { assertUnmodified, fail } from "../../core/errors.ts";
import { cidr, cidrv4, cidrv6, digest, interfaceName, ipv4, ipv6, nodeName } from "../../core/formats.ts";
import { arrayOf, decimal, integer, oneOf, required, text } from "../../core/params.ts";
import { properties } from "../../core/properties.ts";
import { allOf, anyUser, type Call, del, get, needs, needsAny, post, put, type Route } from "../../core/route.ts";
import { splitList } from "../../core/text.ts";
import { checkFabrics } from "./fabric-rules.ts";
import { locking, type Row, store, viewOf, views } from "./sections.ts";
import { type Config, digestOf, edit, type Section, type Sections, sdnOf } from "./state.ts";

export const fabricId = text({ pattern: /[a-zA-Z0-9][a-zA-Z0-9-]{0,6}[a-zA-Z0-9]/ });

const common = { ...locking, digest, protocol: required(oneOf("openfabric ospf")) };
const id = required(fabricId);
const fabricSettings = {
  ...common,
  id,
  ip_prefix: cidr,
  ip6_prefix: cidr,
  area: text(),
  hello_interval: decimal(1, 600),
  csnp_interval: decimal(1, 600),
};
const names = { fabric_id: id, node_id: required(nodeName) };
const link = properties({ name: required(interfaceName), hello_multiplier: integer(2, 100), ip: cidrv4, ip6: cidrv6 });
const nodeSettings = { ...common, ...names, ip: ipv4, ip6: ipv6, interfaces: arrayOf(link) };

const fabricOf = ({ fabrics }: Config, name: string): Section =>
  fabrics.get(name) ?? fail(`fabric '${name}' does not exist in configuration`);

function nodeOf(config: Config, fabric: string, node: string): Section {
  fabricOf(config, fabric);
  return config.fabricNodes.get(`${fabric}_${node}`) ?? fail(`node '${node}' does not exist in fabric '${fabric}'`);
}

function rows(call: Call, kind: "fabrics" | "fabricNodes"): [string, Row][] {
  const { fabrics, fabricNodes } = sdnOf(call.cluster).staged;
  const stamp = call.raw.running === "1" ? undefined : digestOf(fabrics, fabricNodes);
  const shape = { hello_interval: integer(), csnp_interval: integer(), interfaces: nodeSettings.interfaces };
  return [...viewOf(call, kind, shape)].map(([key, row]) => [
    key,
    { ...(kind === "fabricNodes" && row.state !== "new" && { interfaces: [] }), ...row, digest: stamp },
  ]);
}

function visible(call: Call, kind: "fabrics" | "fabricNodes", only?: string): Row[] {
  return rows(call, kind).flatMap(([key, row]) => {
    const [fabric, node] = key.split("_");
    const allowed =
      call.caller.canAny(`/sdn/fabrics/${fabric}`, "SDN.Audit", "SDN.Allocate") &&
      (!node || call.caller.canAny(`/nodes/${node}`, "Sys.Audit", "Sys.Modify"));
    return allowed && (only ?? fabric) === fabric ? [row] : [];
  });
}

function change({ cluster, raw }: Call, failure: string, work: (config: Config) => void): Promise<void> {
  return edit(cluster, failure, raw["lock-token"], (config) => {
    assertUnmodified(digestOf(config.fabrics, config.fabricNodes), raw.digest);
    work(config);
    checkFabrics(config);
  });
}

function merge(file: Sections, key: string, raw: Section, protocol: string | undefined): void {
  const { digest, "lock-token": token, delete: removed, ...given } = raw;
  if (given.protocol !== protocol) fail("node has a different protocol than the referenced fabric");
  if (given.area && !isIPv4(given.area) && !/^\d+$/.test(given.area)) fail("invalid area");
  const gone = Object.fromEntries(splitList(removed).map((name) => [name, ""]));
  store(file, key, { ...file.get(key), ...given, ...gone });
}

const withLinks = ({ raw }: Call, links?: string[]): Section => ({
  ...raw,
  ...(links && { interfaces: links.join("\n") }),
});

function removeFabric({ caller }: Call, config: Config, name: string): void {
  fabricOf(config, name);
  for (const [key, { node_id }] of [...config.fabricNodes].filter(([, node]) => node.fabric_id === name)) {
    if (!caller.can(`/nodes/${node_id}`, "Sys.Modify"))
      fail(`permission check failed: missing 'Sys.Modify' on node ${node_id}`);
    config.fabricNodes.delete(key);
  }
  for (const [what, users] of Object.entries({ "EVPN controller": config.controllers, "VXLAN zone": config.zones })) {
    for (const [user, { fabric }] of users)
      if (fabric === name) fail(`this fabric is still used in the ${what} "${user}"`);
  }
  config.fabrics.delete(name);
}

const [FABRICS, NODES] = ["/cluster/sdn/fabrics/fabric", "/cluster/sdn/fabrics/node"] as const;
const listing = { allow: anyUser, params: views };
const seeFabric = (key: string) => needsAny(`/sdn/fabrics/{${key}}`, "SDN.Audit", "SDN.Allocate");
const ownFabric = needs("/sdn/fabrics/{id}", "SDN.Allocate");
const ownNode = allOf(needs("/sdn/fabrics/{fabric_id}", "SDN.Allocate"), needs("/nodes/{node_id}", "Sys.Modify"));

const routes: Route[] = [
  get("/cluster/sdn/fabrics/all", listing, (call) => ({
    fabrics: visible(call, "fabrics"),
    nodes: visible(call, "fabricNodes"),
  })),
  get(FABRICS, listing, (call) => visible(call, "fabrics")),
  get(`${FABRICS}/{id}`, { allow: seeFabric("id"), params: { id } }, (call, input) => {
    fabricOf(sdnOf(call.cluster).staged, input.id);
    return new Map(rows({ ...call, raw: {} }, "fabrics")).get(input.id);
  }),
  post(FABRICS, { allow: needs("/sdn/fabrics", "SDN.Allocate"), params: fabricSettings }, (call, input) =>
    change(call, "adding fabric failed", ({ fabrics }) => {
      if (input.protocol === "ospf" && !input.area) fail("missing field `area`");
      if (fabrics.has(input.id)) fail(`fabric '${input.id}' already exists in config`);
      merge(fabrics, input.id, call.raw, input.protocol);
    }),
  ),
  put(
    `${FABRICS}/{id}`,
    { allow: ownFabric, params: { ...fabricSettings, delete: arrayOf(oneOf("hello_interval csnp_interval")) } },
    (call, input) =>
      change(call, "updating fabric failed", (config) =>
        merge(config.fabrics, input.id, call.raw, fabricOf(config, input.id).protocol),
      ),
  ),
  del(`${FABRICS}/{id}`, { allow: ownFabric, params: { id } }, (call, input) =>
    change(call, "deleting fabric failed", (config) => removeFabric(call, config, input.id)),
  ),
  get(NODES, listing, (call) => visible(call, "fabricNodes")),
  get(
    `${NODES}/{fabric_id}`,
    { allow: needs("/sdn/fabrics/{fabric_id}", "SDN.Audit"), params: { ...views, fabric_id: id } },
    (call, { fabric_id }) => {
      fabricOf(sdnOf(call.cluster).staged, fabric_id);
      return visible(call, "fabricNodes", fabric_id);
    },
  ),
  get(
    `${NODES}/{fabric_id}/{node_id}`,
    { allow: allOf(seeFabric("fabric_id"), needsAny("/nodes/{node_id}", "Sys.Audit", "Sys.Modify")), params: names },
    (call, { fabric_id, node_id }) => {
      nodeOf(sdnOf(call.cluster).staged, fabric_id, node_id);
      return new Map(rows({ ...call, raw: {} }, "fabricNodes")).get(`${fabric_id}_${node_id}`);
    },
  ),
  post(`${NODES}/{fabric_id}`, { allow: ownNode, params: nodeSettings }, (call, { fabric_id, node_id, interfaces }) =>
    change(call, "adding node failed", (config) => {
      const [key, { protocol }] = [`${fabric_id}_${node_id}`, fabricOf(config, fabric_id)];
      if (config.fabricNodes.has(key)) fail(`node '${node_id}' already exists in config for fabric ${fabric_id}`);
      merge(config.fabricNodes, key, withLinks(call, interfaces), protocol);
    }),
  ),
  put(
    `${NODES}/{fabric_id}/{node_id}`,
    { allow: ownNode, params: { ...nodeSettings, delete: arrayOf(oneOf("interfaces ip ip6")) } },
    (call, { fabric_id, node_id, interfaces }) =>
      change(call, "updating node failed", (config) => {
        const { protocol } = nodeOf(config, fabric_id, node_id);
        merge(config.fabricNodes, `${fabric_id}_${node_id}`, withLinks(call, interfaces), protocol);
      }),
  ),
  del(`${NODES}/{fabric_id}/{node_id}`, { allow: ownNode, params: names }, (call, { fabric_id, node_id }) =>
    change(call, "deleting node failed", (config) => {
      nodeOf(config, fabric_id, node_id);
      config.fabricNodes.delete(`${fabric_id}_${node_id}`);
    }),
  ),
];

export const fabricRoutes = routes.map((route): Route => ({ ...route, only: 9, open: true }));
