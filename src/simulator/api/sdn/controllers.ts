import { fail } from "../../core/errors.ts";
import { interfaceName, ip, listOf, nodeName } from "../../core/formats.ts";
import { flag, integer, oneOf, only, required, text } from "../../core/params.ts";
import { anyUser, type Call, del, get, needs, post, put, type Route } from "../../core/route.ts";
import type { Cluster } from "../../model/cluster.ts";
import { fabricId } from "./fabrics.ts";
import { locking, optionsOf, type Row, store, update, updating, viewOf, views } from "./sections.ts";
import { type Config, edit, type Section } from "./state.ts";

const settings = {
  asn: integer(0, 2 ** 32 - 1),
  peers: listOf(ip),
  fabric: only(9, fabricId),
  node: nodeName,
  loopback: text(),
  ebgp: flag,
  "ebgp-multihop": integer(),
  "bgp-multipath-as-path-relax": flag,
  "isis-domain": text(),
  "isis-ifaces": listOf(interfaceName),
  "isis-net": text(),
};

const controllerType = oneOf("bgp evpn faucet isis");

function optionsFor({ pve }: Cluster, type = ""): string {
  const options: Section = {
    evpn: `asn! ${pve === 8 ? "peers!" : "peers fabric"}`,
    bgp: "node! asn! peers! bgp-multipath-as-path-relax ebgp ebgp-multihop loopback",
    isis: "isis-domain! isis-net! isis-ifaces! node! loopback",
  };
  return options[type] ?? "";
}

function check({ controllers }: Config, { type, peers, fabric }: Section): void {
  if (type !== "evpn") return;
  if ([...controllers.values()].filter((each) => each.type === "evpn").length > 1)
    fail("only 1 global evpn controller can be defined");
  if (!peers === !fabric) fail("must have exactly one of peers / fabric defined");
}

const missing = (id: string): never => fail(`sdn '${id}' does not exist`);

const rows = (call: Call): Row[] =>
  [...viewOf(call, "controllers", settings)].map(([controller, row]) => ({ ...row, controller }));

const allow = needs("/sdn/controllers", "SDN.Allocate");
const controller = required(text({ pattern: /[a-zA-Z][a-zA-Z0-9_-]*[a-zA-Z0-9]/ }));
const ONE = "/cluster/sdn/controllers/{controller}";

export const controllerRoutes: Route[] = [
  get("/cluster/sdn/controllers", { allow: anyUser, params: { ...views, type: controllerType } }, (call, { type }) =>
    rows(call)
      .filter((row) => !type || row.type === type)
      .filter((row) => call.caller.canAny(`/sdn/controllers/${row.controller}`, "SDN.Audit", "SDN.Allocate")),
  ),
  get(
    ONE,
    { allow: needs("/sdn/controllers/{controller}", "SDN.Allocate"), params: { ...views, controller } },
    (call, { controller: id }) => rows(call).find((row) => row.controller === id) ?? missing(id),
  ),
  post(
    "/cluster/sdn/controllers",
    { allow, params: { ...settings, ...locking, controller, type: required(controllerType) } },
    ({ cluster, raw }, { controller: id, type }) => {
      const options = optionsOf(raw, "controller", optionsFor(cluster, type), true);
      return edit(cluster, "create sdn controller object failed", raw["lock-token"], (config) => {
        if (config.controllers.has(id)) fail(`sdn controller object ID '${id}' already defined`);
        check(config, store(config.controllers, id, { ...options, type }));
      });
    },
  ),
  put(ONE, { allow, params: { ...settings, ...updating, controller } }, ({ cluster, raw }, { controller: id }) =>
    edit(cluster, "update sdn controller object failed", raw["lock-token"], (config) => {
      const { type } = config.controllers.get(id) ?? missing(id);
      check(config, update(config.controllers, "controller", raw, optionsFor(cluster, type)));
    }),
  ),
  del(ONE, { allow, params: { ...locking, controller } }, ({ cluster, raw }, { controller: id }) =>
    edit(cluster, "delete sdn controller object failed", raw["lock-token"], ({ controllers, zones }) => {
      if (!controllers.delete(id)) missing(id);
      for (const [name, zone] of zones) if (zone.controller === id) fail(`controller ${id} is used by ${name}`);
    }),
  ),
];
