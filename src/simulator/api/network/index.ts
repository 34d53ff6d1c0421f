/** A node's network interfaces. Open vSwitch is not installed. */
import { createTwoFilesPatch } from "diff";
import { badParams, fail } from "../../core/errors.ts";
import { checked, cidrv4, cidrv6, configId, interfaceName, ipv4, ipv6, listOf } from "../../core/formats.ts";
import { flag, integer, oneOf, only, required, text } from "../../core/params.ts";
import { type Area, anyUser, type Call, del, get, needs, post, put } from "../../core/route.ts";
import { bit, splitList, truthy } from "../../core/text.ts";
import { localVnets } from "../sdn/state.ts";
import { fileLines, type Interfaces, networkOf, portsOf, type Stanza, vlanOf, written } from "./interfaces.ts";
import { reloadNetwork } from "./reload.ts";

type Row = Record<string, unknown>;

const TYPES = "bridge bond eth alias vlan fabric OVSBridge OVSBond OVSPort OVSIntPort vnet";
const TYPES_8 = TYPES.replace(" fabric", "");
const FIRST_PRIORITY = 3;

const maskBits = (mask: string): string =>
  mask
    .split(".")
    .map((part) => Number(part).toString(2).padStart(8, "0"))
    .join("");

const iface = required({ ...interfaceName, minLength: 2, maxLength: 20 });
const settings = {
  iface,
  type: required(oneOf(`${TYPES} unknown`, `${TYPES_8} unknown`)),
  comments: text(),
  comments6: text(),
  autostart: flag,
  mtu: integer(1280, 65520),
  cidr: cidrv4,
  cidr6: cidrv6,
  gateway: ipv4,
  gateway6: ipv6,
  address: { ...ipv4, requires: "netmask" },
  address6: { ...ipv6, requires: "netmask6" },
  netmask: {
    ...checked((mask) => /^(?=.{32}$)1*0*$/.test(maskBits(mask)), "value does not look like a valid IP netmask"),
    requires: "address",
  },
  netmask6: integer(0, 128, { requires: "address6" }),
  bridge_vlan_aware: flag,
  bridge_vids: listOf(checked(/^\d+(-\d+)?$/, "invalid VLAN configuration '%s'")),
  bridge_ports: listOf(interfaceName),
  slaves: listOf(interfaceName),
  bond_mode: oneOf(
    "balance-rr active-backup balance-xor broadcast 802.3ad balance-tlb balance-alb balance-slb lacp-balance-slb lacp-balance-tcp",
  ),
  "bond-primary": interfaceName,
  bond_xmit_hash_policy: oneOf("layer2 layer2+3 layer3+4"),
  "vlan-raw-device": interfaceName,
  "vlan-id": integer(1, 4094),
  ovs_ports: listOf(interfaceName),
  ovs_bonds: listOf(interfaceName),
  ovs_bridge: interfaceName,
  ovs_tag: integer(1, 4094),
  ovs_options: text({ maxLength: 1024 }),
};

function editable({ node }: Call): Interfaces {
  const { staged, current } = networkOf(node);
  return structuredClone(staged ?? current);
}

function rowOf({ node }: Call, all: Interfaces, name: string): Row {
  const stanza = all.get(name) ?? badParams({ iface: "interface does not exist" });
  const [address, netmask] = stanza.cidr?.split("/") ?? [];
  const [address6, netmask6] = stanza.cidr6?.split("/") ?? [];
  const { parent, id } = vlanOf(name, stanza);
  return {
    ...stanza,
    ...{ address, netmask, address6, netmask6 },
    ...(stanza.type === "bridge" && { bridge_fd: "0", bridge_stp: "off" }),
    ...(stanza.type === "vlan" && { exists: null, "vlan-id": id, "vlan-raw-device": parent }),
    active: networkOf(node).active.has(name) ? 1 : undefined,
    autostart: stanza.autostart && 1,
    bridge_vlan_aware: stanza.bridge_vlan_aware && 1,
    families: splitList(stanza.families),
    priority: FIRST_PRIORITY + [...all.keys()].indexOf(name),
  };
}

/** A right on one of its VLANs is enough to see a bridge. */
function maySee({ caller, cluster }: Call, zone: string, bridge: string): boolean {
  const path = `/sdn/zones/${zone}/${bridge}`;
  const vlans = cluster.access.acl.map((entry) => entry.path).filter((each) => each.startsWith(`${path}/`));
  return [path, ...vlans].some((each) => caller.canAny(each, "SDN.Audit", "SDN.Use"));
}

function changesOf({ cluster, node }: Call): string | undefined {
  const { current, staged = current } = networkOf(node);
  const [before = "", after = ""] = [current, staged].map((each) => `${fileLines(each).join("\n")}\n`);
  if (before === after) return undefined;
  const [file, time] = ["/etc/network/interfaces", new Date(cluster.clock.epoch() * 1000).toISOString()];
  const stamp = time.replace("T", " ").replace("Z", "000000 +0000");
  return createTwoFilesPatch(file, `${file}.new`, before, after, stamp, stamp, { context: 3 }).replace(/^=+\n/, "");
}

function list(call: Call, filter = ""): Row[] {
  const all = editable(call);
  call.extra.changes = changesOf(call);
  const wanted = /^any(_local)?_bridge$/.test(filter) ? "bridge" : filter.replace("include_sdn", "");
  const own = [...all]
    .filter(
      ([name, { type }]) => (!wanted || type === wanted) && (type !== "bridge" || maySee(call, "localnetwork", name)),
    )
    .map(([name]) => ({ ...rowOf(call, all, name), iface: name }));
  const vnets = /^(any_bridge|include_sdn|vnet)$/.test(filter) ? localVnets(call.cluster, call.node) : [];
  const rows = vnets
    .filter(({ name, vnet }) => maySee(call, vnet.zone ?? "", name))
    .map(({ name, vnet, zone }) => ({
      ...{ iface: name, type: "vnet", active: "1", comments: vnet.alias ?? null },
      ...{ ipam: bit(zone.ipam), vlanaware: bit(truthy(vnet.vlanaware)) },
    }));
  return [...own, ...rows];
}

function checkDuplicates(all: Interfaces, name: string, given: Stanza): void {
  for (const [other, stanza] of [...all].filter(([each]) => each !== name)) {
    if (given.gateway && stanza.gateway)
      badParams({ gateway: `Default gateway already exists on interface '${other}'.` });
    if (given.gateway6 && stanza.gateway6)
      badParams({ gateway6: `Default ipv6 gateway already exists on interface '${other}'.` });
    const port = portsOf(stanza).find((each) => portsOf(given).includes(each));
    if (port)
      badParams({
        [given.bridge_ports ? "bridge_ports" : "slaves"]: `${port} is already used on interface '${other}'.`,
      });
  }
}

/** The methods and families follow from the addresses of this request alone, whatever the interface had. */
function store(call: Call, all: Interfaces, name: string, creating: boolean): void {
  const { node, iface, delete: removed, address, netmask = "", address6, netmask6, ...rest } = call.raw;
  const given: Stanza = rest;
  if (address && given.cidr) badParams({ address: "address conflicts with cidr" });
  if (address6 && given.cidr6) badParams({ address6: "address6 conflicts with cidr6" });
  if (address) given.cidr = `${address}/${maskBits(netmask).lastIndexOf("1") + 1}`;
  if (address6) given.cidr6 = `${address6}/${netmask6}`;
  checkDuplicates(all, name, given);
  if (given.type?.startsWith("OVS")) fail("Open VSwitch is not installed (need package 'openvswitch-switch')");
  if (creating && given.bridge_vids) given.bridge_vids = splitList(given.bridge_vids).join(" ");
  const gone = splitList(removed);
  all.set(name, {
    ...Object.fromEntries(Object.entries(all.get(name) ?? {}).filter(([key]) => !gone.includes(key))),
    ...given,
    method: given.cidr ? "static" : "manual",
    method6: given.cidr6 ? "static" : "manual",
    families: [given.cidr && "inet", given.cidr6 && "inet6"].filter(Boolean).join(" ") || "inet",
  });
  stage(call, all);
}

function stage({ node }: Call, all: Interfaces): void {
  networkOf(node).staged = written(all, node.nics);
}

function holding(call: Call, name: string): Interfaces {
  const all = editable(call);
  return all.has(name) ? all : badParams({ iface: "interface does not exist" });
}

const allow = needs("/nodes/{node}", "Sys.Modify");
const filter = oneOf(`${TYPES} any_bridge any_local_bridge include_sdn`, `${TYPES_8} any_bridge any_local_bridge`);

export const networkArea: Area = {
  routes: [
    get("/nodes/{node}/network", { allow: anyUser, params: { type: filter } }, (call, { type }) => list(call, type)),
    post("/nodes/{node}/network", { allow, params: settings }, (call, input) => {
      const all = editable(call);
      if (all.has(input.iface)) badParams({ iface: "interface already exists" });
      store(call, all, input.iface, true);
    }),
    put("/nodes/{node}/network", { allow, params: { "regenerate-frr": only(9, flag) } }, (call) =>
      call.task("srvreload", "networking", reloadNetwork),
    ),
    del("/nodes/{node}/network", { allow }, ({ node }) => {
      networkOf(node).staged = undefined;
    }),
    get(
      "/nodes/{node}/network/{iface}",
      { allow: needs("/nodes/{node}", "Sys.Audit"), params: { iface } },
      (call, input) => rowOf(call, editable(call), input.iface),
    ),
    put("/nodes/{node}/network/{iface}", { allow, params: { ...settings, delete: listOf(configId) } }, (call, input) =>
      store(call, holding(call, input.iface), input.iface, false),
    ),
    del("/nodes/{node}/network/{iface}", { allow, params: { iface } }, (call, input) => {
      const all = holding(call, input.iface);
      all.delete(input.iface);
      stage(call, all);
    }),
  ],
};
