import { badParams, fail } from "../../core/errors.ts";
import { flag, integer, oneOf, required, text } from "../../core/params.ts";
import { anyUser, type Call, del, get, needs, post, put, type Route } from "../../core/route.ts";
import { truthy } from "../../core/text.ts";
import { locking, optionsOf, type Row, shortId, store, update, updating, viewOf, views } from "./sections.ts";
import { type Config, die, edit, type Section, sdnOf } from "./state.ts";

const OPTIONS = "zone! tag alias vlanaware isolate-ports";

const settings = {
  zone: text(),
  tag: integer(1, 16777215),
  alias: text({ pattern: /[()-_.\w\s]{0,256}/i, maxLength: 256 }),
  vlanaware: flag,
  "isolate-ports": flag,
};

const missing = (id: string): never => fail(`sdn vnet '${id}' does not exist`);

/** The staged VNet, if the caller may change it or, when only `reading`, see it. */
export function reachVnet({ cluster, caller }: Call, id: string, reading = false): Section {
  const vnet = sdnOf(cluster).staged.vnets.get(id) ?? missing(id);
  caller.requireAny(`/sdn/zones/${vnet.zone}/${id}`, ...(reading ? ["SDN.Audit"] : []), "SDN.Allocate");
  return vnet;
}

const hasSubnets = ({ subnets }: Config, id: string): boolean => [...subnets.values()].some(({ vnet }) => vnet === id);

function tagProblem({ zones, vnets }: Config, id: string, { zone = "", tag }: Section, type = ""): string | undefined {
  const isTunnel = (each?: string): boolean => each === "vxlan" || each === "evpn";
  const rivals = (other: Section): boolean =>
    isTunnel(type) ? isTunnel(zones.get(other.zone ?? "")?.type) : other.zone === zone;
  const [twin, other] = [...vnets].find(([name, each]) => name !== id && rivals(each) && each.tag === tag) ?? [];
  if (type === "simple") return tag && "vlan tag is not allowed on simple zone";
  if (type === "qinq") {
    if (Number(tag) > 4096) return "VLAN tag maximal value is 4096";
    return twin && `${tag ? `tag ${tag} already exist` : "tag-less vnet already exists"} in zone ${zone} vnet ${twin}`;
  }
  if (!tag) return `missing ${isTunnel(type) ? "vxlan" : "vlan"} tag`;
  if (isTunnel(type)) return twin && `vxlan tag ${tag} already exist in vnet ${twin} in zone ${other?.zone} `;
  return Number(tag) > 4096 ? "vlan tag max value is 4096" : twin && `tag ${tag} already exist in vnet ${twin}`;
}

function check(config: Config, id: string, vnet: Section): void {
  const { type } =
    config.zones.get(vnet.zone ?? "") ?? die("cannot lookup undefined type!", "API2/Network/SDN/Vnets", 326);
  const tag = tagProblem(config, id, vnet, type);
  if (tag) badParams({ tag });
  if (!truthy(vnet.vlanaware)) return;
  if (type === "evpn") badParams({ "vlan-aware": "vlan-aware option can't be enabled with evpn" });
  if (hasSubnets(config, id)) badParams({ vlanaware: "vlanaware vnet is not compatible with subnets" });
}

const rows = (call: Call): Row[] => [...viewOf(call, "vnets", settings)].map(([vnet, row]) => ({ ...row, vnet }));

const vnet = required(shortId);

export const vnetRoutes: Route[] = [
  get("/cluster/sdn/vnets", { allow: anyUser, params: views }, (call) =>
    rows(call).filter((row) => {
      const zone = row.zone ?? sdnOf(call.cluster).staged.vnets.get(String(row.vnet))?.zone;
      return call.caller.canAny(`/sdn/zones/${zone}/${row.vnet}`, "SDN.Audit", "SDN.Allocate");
    }),
  ),
  get("/cluster/sdn/vnets/{vnet}", { allow: anyUser, params: { ...views, vnet } }, (call, { vnet: id }) => {
    reachVnet(call, id, true);
    return rows(call).find((row) => row.vnet === id) ?? missing(id);
  }),
  post(
    "/cluster/sdn/vnets",
    {
      allow: needs("/sdn/zones/{zone}", "SDN.Allocate"),
      params: { ...settings, ...locking, vnet, zone: required(text()), type: oneOf("vnet") },
    },
    ({ cluster, raw }, { vnet: id }) =>
      edit(cluster, "create sdn vnet object failed", raw["lock-token"], (config) => {
        if (config.vnets.has(id)) fail(`sdn vnet object ID '${id}' already defined`);
        check(config, id, store(config.vnets, id, { ...optionsOf(raw, "vnet", OPTIONS, true), type: "vnet" }));
      }),
  ),
  put(
    "/cluster/sdn/vnets/{vnet}",
    { allow: anyUser, params: { ...settings, ...updating, vnet } },
    (call, { vnet: id }) => {
      const old = reachVnet(call, id);
      return edit(call.cluster, "update sdn vnet object failed", call.raw["lock-token"], (config) => {
        const changed = update(config.vnets, "vnet", call.raw, OPTIONS);
        if (changed.zone !== old.zone && hasSubnets(config, id))
          badParams({ zone: "can't change zone if subnets exist" });
        check(config, id, changed);
      });
    },
  ),
  del("/cluster/sdn/vnets/{vnet}", { allow: anyUser, params: { ...locking, vnet } }, (call, { vnet: id }) => {
    reachVnet(call, id);
    return edit(call.cluster, "delete sdn vnet object failed", call.raw["lock-token"], (config) => {
      if (hasSubnets(config, id)) badParams({ vnet: "Can't delete vnet if subnets exists" });
      config.vnets.delete(id);
    });
  }),
];
