import { readOrList } from "../../objects/audited.ts";
import type { DataSource } from "../../objects/connection.ts";
import {
  asOutputs,
  listDataSource,
  needs,
  type ObjectResource,
  objectDataSource,
  type Row,
} from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { apiPath } from "../../pve/api.ts";
import { type Attributes, field, flag, integer, text, textSet, types } from "../../schema/attributes.ts";
import { ipAddresses } from "../network/addresses.ts";
import { defineSdnObject, sdnId, withZeros } from "./object.ts";
import { overlaid, PENDING } from "./pending.ts";

const common = {
  id: { ...sdnId("zone"), names: "zone" as const },
  nodes: textSet("The nodes that have the zone. All of them, if it is empty.", { computed: true, serverDefault: [] }),
  mtu: integer("The largest packet on its VNets, in bytes.", { computed: true }),
  ipam: text("The plugin that keeps track of its addresses. The built-in one is `pve`."),
  dns: text("The DNS plugin that registers its guests' names."),
  reverse_dns: text("The DNS plugin that registers their reverse records.", { api: "reversedns" }),
  dns_zone: text("The domain in which names are registered. It needs `dns`.", { api: "dnszone" }),
  pending: flag("True while it has staged changes that are not applied.", { output: true, volatile: true }),
  state: text("What is staged for it: `new` or `changed`.", { output: true, volatile: true }),
};

const bridge = text("The bridge that carries the zone. Each of its nodes must have it.", {
  required: true,
  refersTo: ["{interface}"],
});

const KINDS = {
  simple: {
    summary: "an isolated bridge on each node",
    attributes: { dhcp: text("The DHCP server for its subnets' ranges.", { oneOf: ["dnsmasq"] }) },
  },
  vlan: { summary: "a VLAN on an existing bridge", attributes: { bridge } },
  qinq: {
    summary: "a VLAN inside the zone's own service VLAN",
    attributes: {
      bridge,
      service_vlan: integer("The outer tag.", { required: true, api: "tag", min: 1, max: 4094 }),
      service_vlan_protocol: text("The kind of the outer tag.", {
        default: "802.1q",
        api: "vlan-protocol",
        oneOf: ["802.1q", "802.1ad"],
      }),
    },
  },
  vxlan: {
    summary: "a layer 2 tunnel between the nodes",
    attributes: { peers: textSet("The addresses of all nodes in the tunnel.", { required: true, ...ipAddresses }) },
  },
  evpn: {
    summary: "a routed tunnel under a BGP controller",
    attributes: {
      controller: text("The EVPN controller.", { required: true, refersTo: ["{controller}"] }),
      vrf_vxlan: integer("The VXLAN ID for routing between its VNets.", {
        required: true,
        api: "vrf-vxlan",
        min: 1,
        max: 16777215,
      }),
      exit_nodes: textSet("The nodes through which traffic leaves the zone.", {
        computed: true,
        serverDefault: [],
        api: "exitnodes",
      }),
      primary_exit_node: text("The exit node to prefer.", { api: "exitnodes-primary" }),
      exit_nodes_local_routing: flag("Whether exit nodes can reach the guests themselves.", {
        default: false,
        api: "exitnodes-local-routing",
      }),
      advertise_subnets: flag("Whether whole subnets are announced, for silent guests.", {
        default: false,
        api: "advertise-subnets",
      }),
      disable_arp_nd_suppression: flag("Whether ARP and neighbour discovery are flooded, as floating addresses need.", {
        default: false,
        api: "disable-arp-nd-suppression",
      }),
      rt_import: text("Route targets to import, as `65000:100`, separated by commas.", {
        api: "rt-import",
        check: matching(/^\d+:\d+(,\d+:\d+)*$/, 'route targets such as "65000:100"'),
      }),
    },
  },
} satisfies Record<string, { summary: string; attributes: Attributes }>;

/** A zone that is staged for deletion is gone, as it is to every other read. */
function reshape(row: Row): Row | undefined {
  return row.state === "deleted" ? undefined : { ...overlaid(row), pending: row.state ? 1 : null };
}

export function zone(type: keyof typeof KINDS): ObjectResource {
  return defineSdnObject<Attributes>(
    { kind: "zone" },
    {
      description: `An SDN zone of the type \`${type}\`, in which each VNet is ${KINDS[type].summary}.`,
      noun: `${type} zone`,
      attributes: { ...common, ...KINDS[type].attributes },
      id: "{id}",
      importExample: "lab",
      path: "/cluster/sdn/zones/{id}",
      collection: "/cluster/sdn/zones",
      fixed: { type },
      fetch: ({ id }, api) =>
        readOrList(api, api.get(apiPath`/cluster/sdn/zones/${String(id)}`, PENDING), {
          find: async () => (await api.shared<Row[]>("/cluster/sdn/zones", PENDING)).find(({ zone }) => zone === id),
          needs: ["SDN.Audit", `/sdn/zones/${id}`],
        }),
      reshape,
      // The server looks for the plugin of `dnszone` in the same request.
      resend: ["dns"],
      validate: needs({ dns_zone: "dns" }),
    },
  );
}

export const zoneData = (type: keyof typeof KINDS): DataSource =>
  objectDataSource(zone(type), { description: `Reads an SDN zone of the type \`${type}\`.` });

const item = asOutputs(
  Object.assign(
    { ...common, type: text("The zone's type.") },
    ...Object.values(KINDS).map(({ attributes }) => attributes),
    { service_vlan_protocol: { ...KINDS.qinq.attributes.service_vlan_protocol, default: undefined } },
  ),
);

export const zones = listDataSource({
  description: "Lists the SDN zones.",
  attributes: {
    type: text("Lists only zones of this type.", { oneOf: Object.keys(KINDS) }),
    zones: field(types.list(types.object(item)), "The zones, by name.", { output: true, syntax: "plain" }),
  },
  path: "/cluster/sdn/zones",
  params: ({ type }) => ({ ...PENDING, type: type ?? undefined }),
  item: { attributes: item, reshape },
  sortBy: "zone",
  result: (items) => ({ zones: withZeros(item, items) }),
});
