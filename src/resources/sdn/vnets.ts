import { bridgeUse } from "../../objects/in-use.ts";
import { asOutputs, listDataSource, objectDataSource } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { field, flag, integer, text, types } from "../../schema/attributes.ts";
import { trimmedCodec } from "../../schema/codecs.ts";
import { checkId, defineSdnObject, sdnId, withZeros } from "./object.ts";

const attributes = {
  id: { ...sdnId("vnet"), names: "vnet" as const, description: "Its name, which guests give as their bridge." },
  zone: text("Its zone, which cannot change while it has subnets.", {
    required: true,
    check: checkId,
    refersTo: ["{zone}"],
  }),
  alias: text("A longer name.", {
    codec: trimmedCodec,
    check: matching(
      /^[(-_\w\s]{0,256}$/,
      "at most 256 ASCII letters, digits, spaces and signs such as ( ) - _ . , / :",
    ),
  }),
  tag: integer("Its VLAN tag or VXLAN ID, in every type of zone but `simple`.", { min: 1, max: 16777215 }),
  vlan_aware: flag("Whether guests can use VLANs inside it. It then can have no subnets.", {
    api: "vlanaware",
    serverDefault: false,
  }),
  isolate_ports: flag("Whether guests on one node are kept from reaching each other.", {
    api: "isolate-ports",
    serverDefault: false,
  }),
};

export const vnet = defineSdnObject(
  { kind: "VNet" },
  {
    description: "An SDN VNet: a network that guests plug into, on each node of its zone.",
    noun: "VNet",
    attributes,
    id: "{id}",
    importExample: "labnet",
    path: "/cluster/sdn/vnets/{id}",
    collection: "/cluster/sdn/vnets",
    usedAs: ({ id }) => bridgeUse(id),
  },
);

export const vnetData = objectDataSource(vnet, {
  description: "Reads an SDN VNet.",
  derive: (row, { vlan_aware, isolate_ports }) => ({
    vlan_aware: "vlanaware" in row ? vlan_aware : null,
    isolate_ports: "isolate-ports" in row ? isolate_ports : null,
  }),
});

export const vnets = listDataSource({
  description: "Lists the SDN VNets.",
  attributes: {
    vnets: field(types.list(types.object(asOutputs(attributes))), "The VNets, by name.", {
      output: true,
      syntax: "plain",
    }),
  },
  path: "/cluster/sdn/vnets",
  item: { attributes },
  sortBy: "vnet",
  result: (items) => ({ vnets: withZeros(attributes, items) }),
});
