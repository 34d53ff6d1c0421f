import { badParams, fail } from "../../core/errors.ts";
import { checked, dnsName, ip, listOf, macAddress, nodeName } from "../../core/formats.ts";
import { flag, integer, oneOf, only, required, text } from "../../core/params.ts";
import { anyUser, type Call, del, get, needs, post, put, type Route } from "../../core/route.ts";
import { randomMac } from "../../guests/guest.ts";
import type { Cluster } from "../../model/cluster.ts";
import { dnsPlugins } from "./dns.ts";
import { fabricId } from "./fabrics.ts";
import { locking, optionsOf, type Row, shortId, store, update, updating, viewOf, views } from "./sections.ts";
import { type Config, die, edit, type Section } from "./state.ts";

const settings = {
  nodes: listOf(nodeName),
  mtu: integer(),
  ipam: text(),
  dns: text(),
  reversedns: text(),
  dnszone: dnsName,
  dhcp: oneOf("dnsmasq"),
  bridge: text(),
  "bridge-disable-mac-learning": flag,
  tag: integer(0),
  "vlan-protocol": oneOf("802.1q 802.1ad"),
  peers: listOf(ip),
  fabric: only(9, fabricId),
  "vxlan-port": integer(1, 65536),
  controller: text(),
  "vrf-vxlan": integer(1, 16777215),
  mac: macAddress,
  exitnodes: listOf(nodeName),
  "exitnodes-primary": nodeName,
  "exitnodes-local-routing": flag,
  "advertise-subnets": flag,
  "disable-arp-nd-suppression": flag,
  "rt-import": listOf(checked(/^\d+:\d+$/, "value does not look like a valid bgp route-target")),
  "dp-id": integer(),
};

const zoneType = oneOf("evpn faucet qinq simple vlan vxlan");

function optionsFor({ pve }: Cluster, type = ""): string {
  const own: Section = {
    simple: "mtu dhcp",
    vlan: "mtu bridge! bridge-disable-mac-learning",
    qinq: "mtu tag! bridge! bridge-disable-mac-learning vlan-protocol",
    vxlan: `mtu vxlan-port ${pve === 8 ? "peers!" : "peers fabric"}`,
    evpn: `mtu vrf-vxlan! controller! exitnodes exitnodes-local-routing exitnodes-primary advertise-subnets
      disable-arp-nd-suppression bridge-disable-mac-learning rt-import vxlan-port mac`,
    faucet: "dp-id! controller!",
  };
  return `nodes dns reversedns dnszone ipam ${own[type]}`;
}

/** Of the IPAMs, only the built-in one is simulated. */
function checkServices(cluster: Cluster, { dns, reversedns, dnszone, ipam }: Section): void {
  if (dns && !dnsPlugins(cluster).has(dns)) badParams({ dns: `${dns} don't exist` });
  if (reversedns && !dnsPlugins(cluster).has(reversedns)) badParams({ reversedns: `${reversedns} don't exist` });
  if (dnszone && !dns) badParams({ dnszone: "missing dns server" });
  if (ipam && ipam !== "pve") badParams({ ipam: `${ipam} not existing` });
}

function complete(cluster: Cluster, { zones, controllers }: Config, id: string, zone: Section): void {
  const either = "must have exactly one of peers / fabric defined";
  if (zone.type === "vxlan" && !zone.peers === !zone.fabric) badParams({ peers: either, fabric: either });
  if (zone.type !== "evpn") return;
  const { controller = "", "vrf-vxlan": vrf } = zone;
  const { type } = controllers.get(controller) ?? fail(`controller ${controller} don't exist`);
  if (type !== "evpn") fail(`${controller} is not a evpn controller type`);
  for (const [other, each] of zones) {
    if (other !== id && each["vrf-vxlan"] === vrf) fail(`vrf-vxlan ${vrf} is already declared in ${other}`);
  }
  zone.mac ??= randomMac(cluster);
}

const missing = (id: string): never => fail(`sdn '${id}' does not exist`);

const rows = (call: Call): Row[] => [...viewOf(call, "zones", settings)].map(([zone, row]) => ({ ...row, zone }));

const allow = needs("/sdn/zones/{zone}", "SDN.Allocate");
const zone = required(shortId);

export const zoneRoutes: Route[] = [
  get("/cluster/sdn/zones", { allow: anyUser, params: { ...views, type: zoneType } }, (call, { type }) =>
    rows(call).filter(
      (row) =>
        (!type || row.type === type) && call.caller.canAny(`/sdn/zones/${row.zone}`, "SDN.Audit", "SDN.Allocate"),
    ),
  ),
  get(
    "/cluster/sdn/zones/{zone}",
    { allow, params: { ...views, zone } },
    (call, input) => rows(call).find((row) => row.zone === input.zone) ?? missing(input.zone),
  ),
  post(
    "/cluster/sdn/zones",
    { allow: needs("/sdn/zones", "SDN.Allocate"), params: { ...settings, ...locking, zone, type: required(zoneType) } },
    ({ cluster, raw }, { zone: id, type }) => {
      const options = optionsOf(raw, "zone", optionsFor(cluster, type), true);
      return edit(cluster, "create sdn zone object failed", raw["lock-token"], (config) => {
        if (config.zones.has(id)) fail(`sdn zone object ID '${id}' already defined`);
        checkServices(cluster, options);
        complete(cluster, config, id, store(config.zones, id, { ...options, type }));
      });
    },
  ),
  put(
    "/cluster/sdn/zones/{zone}",
    { allow, params: { ...settings, ...updating, zone } },
    ({ cluster, raw }, { zone: id }) =>
      edit(cluster, "update sdn zone object failed", raw["lock-token"], (config) => {
        const old = config.zones.get(id) ?? missing(id);
        const changed = update(config.zones, "zone", raw, optionsFor(cluster, old.type));
        if (changed.ipam !== old.ipam && [...config.subnets.keys()].some((subnet) => subnet.startsWith(`${id}-`)))
          badParams({ ipam: "can't change ipam if a subnet is already defined in this zone" });
        checkServices(cluster, raw);
        complete(cluster, config, id, changed);
      }),
  ),
  del("/cluster/sdn/zones/{zone}", { allow, params: { ...locking, zone } }, ({ cluster, raw }, { zone: id }) =>
    edit(cluster, "delete sdn zone object failed", raw["lock-token"], ({ zones, vnets }) => {
      if (!zones.delete(id)) missing(id);
      for (const [name, vnet] of vnets) {
        if (vnet.zone === id) die(`zone ${id} is used by vnet ${name}`, "Network/SDN/Zones/Plugin", 149);
      }
    }),
  ),
];
