import { BlockList, isIPv6 } from "node:net";
import type { Connection, DataSource } from "../../objects/connection.ts";
import {
  idOutput,
  type ObjectResource,
  objectDataSource,
  optionsOf,
  type Row,
  textOf,
  type Write,
} from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { apiPath } from "../../pve/api.ts";
import { type Attributes, integer, text, textSet } from "../../schema/attributes.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import type { Change, Operation } from "../../schema/resource.ts";
import { isList, type Value, type Values } from "../../schema/values.ts";
import { cidr, ipAddress } from "../network/addresses.ts";
import { checkFabricId, defineSdnObject, sdnId } from "./object.ts";

type Protocol = "openfabric" | "ospf";

const TITLES = { openfabric: "OpenFabric", ospf: "OSPF" };

/** The server clears the host bits of a prefix. */
function sameNetwork(a: string, b: string): boolean {
  const [[one = "", bits], [other = "", otherBits]] = [a.trim().split("/"), b.trim().split("/")];
  const [network, family] = [new BlockList(), isIPv6(one) ? "ipv6" : "ipv4"] as const;
  network.addSubnet(one, Number(bits), family);
  return bits === otherBits && network.check(other, family);
}

const prefix = (family: 4 | 6, required = false) =>
  text(`The IPv${family} network of its nodes' addresses.`, { required, ...cidr(family), same: sameNetwork });
const address = (family: 4 | 6, required = false) =>
  text(`The node's IPv${family} address, within the fabric's prefix.`, { required, ...ipAddress(family) });

const SETTINGS: Record<Protocol, { fabric: Attributes; node: Attributes }> = {
  openfabric: {
    fabric: {
      ip_prefix: prefix(4),
      ip6_prefix: prefix(6),
      hello_interval: integer("The seconds between greetings to neighbours.", { min: 1, max: 600 }),
      csnp_interval: integer("The seconds between summaries of the link database.", { min: 1, max: 600 }),
    },
    node: { ip: address(4), ip6: address(6) },
  },
  ospf: {
    fabric: {
      ip_prefix: prefix(4, true),
      area: text("The OSPF area.", {
        required: true,
        check: matching(/^\d+((\.\d+){3})?$/, 'a number, or dotted as "0.0.0.1"'),
      }),
    },
    node: { ip: address(4, true) },
  },
};

const shared = (protocol: Protocol) =>
  ({ since: "9.0", fixed: { protocol }, resend: ["protocol"], unset: "delete-each" }) as const;

const needsEither = (one: string, other: string) => (config: Values, report: Reporter) => {
  if ((config[one] ?? config[other] ?? null) === null)
    report.error(`Missing ${one}`, `Set ${one}, ${other} or both.`, [one]);
};

/** The API cannot take a prefix away, and deleting a fabric deletes its nodes. */
async function planLostPrefix(change: Change, op: Operation<Connection | undefined>): Promise<void> {
  const { prior, planned } = change;
  const lost = ["ip_prefix", "ip6_prefix"].find((name) => prior?.[name] && planned[name] === null);
  if (!lost || change.replace.length > 0) return;
  change.replace = [[lost]];
  const nodes = await op.provider?.client.api(op).get<Row[]>(apiPath`/cluster/sdn/fabrics/node/${String(prior?.id)}`);
  if (!nodes?.length) return;
  op.error(
    `${lost} cannot be removed from a fabric that has nodes`,
    `Proxmox can only make the fabric anew, without ${nodes.map(({ node_id }) => node_id).join(", ")}. Remove those nodes from it first.`,
    [lost],
  );
}

export const fabric = (protocol: Protocol): ObjectResource =>
  defineSdnObject<Attributes>(
    { kind: "fabric" },
    {
      ...shared(protocol),
      description: `An SDN fabric, which routes between nodes with ${TITLES[protocol]}.`,
      noun: `${TITLES[protocol]} fabric`,
      attributes: { id: { ...sdnId("id", checkFabricId), names: "fabric" as const }, ...SETTINGS[protocol].fabric },
      id: "{id}",
      importExample: "core",
      path: "/cluster/sdn/fabrics/fabric/{id}",
      collection: "/cluster/sdn/fabrics/fabric",
      validate: needsEither("ip_prefix", "ip6_prefix"),
      plan: planLostPrefix,
    },
  );

const linksIn = (row: Row): readonly Value[] => (isList(row.interfaces) ? row.interfaces : []);
const nameOf = (link: Value): string => optionsOf(link).name ?? "";

/** An interface that stays keeps its other options, such as an address. */
async function linksFor(
  names: readonly string[],
  { kind, state, api }: Write<Record<string, unknown>>,
): Promise<string[]> {
  const path = apiPath`/cluster/sdn/fabrics/node/${String(state.fabric_id)}/${String(state.node_id)}`;
  const held = kind === "update" ? linksIn(await api.get<Row>(path)) : [];
  return names.map((name) => textOf(held.find((link) => nameOf(link) === name) ?? { name }));
}

export const fabricNode = (protocol: Protocol): ObjectResource =>
  defineSdnObject<Attributes>(
    { kind: "fabric node", name: ({ fabric_id, node_id }) => `${fabric_id}/${node_id}` },
    {
      ...shared(protocol),
      description: `A node's place in an ${TITLES[protocol]} fabric.`,
      noun: `${TITLES[protocol]} fabric node`,
      attributes: {
        id: idOutput,
        fabric_id: text("The fabric.", { required: true, replace: true, check: checkFabricId, refersTo: ["{fabric}"] }),
        node_id: text("The node's name.", { required: true, replace: true }),
        interface_names: textSet("The node's interfaces that lead to its neighbours.", {
          required: true,
          api: "interfaces",
          serverDefault: [],
        }),
        ...SETTINGS[protocol].node,
      },
      repeated: ["interfaces"],
      id: "{fabric_id}/{node_id}",
      importExample: "core/pve",
      path: "/cluster/sdn/fabrics/node/{fabric_id}/{node_id}",
      collection: "/cluster/sdn/fabrics/node/{fabric_id}",
      adopt: { list: "/cluster/sdn/fabrics/node" },
      validate: needsEither("ip", "ip6"),
      reshape: (row) => ({ ...row, interfaces: linksIn(row).map(nameOf) }),
      params: async (params, write) =>
        typeof params.interfaces === "object"
          ? { ...params, interfaces: await linksFor(params.interfaces, write) }
          : params,
    },
  );

export const fabricData = (protocol: Protocol): DataSource =>
  objectDataSource(fabric(protocol), { description: `Reads an ${TITLES[protocol]} fabric.` });

export const fabricNodeData = (protocol: Protocol): DataSource =>
  objectDataSource(fabricNode(protocol), { description: `Reads a node's place in an ${TITLES[protocol]} fabric.` });
