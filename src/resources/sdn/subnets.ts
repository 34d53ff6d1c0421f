import { BlockList, isIPv6 } from "node:net";
import { asOutputs, idOutput, objectDataSource, type Row, textOf } from "../../objects/index.ts";
import { type Api, apiPath } from "../../pve/api.ts";
import { flag, object, type StateOf, text } from "../../schema/attributes.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import { formatPath, isList, type Path, type Values, valueAt } from "../../schema/values.ts";
import { canonical, cidr, ipAddress } from "../network/addresses.ts";
import { checkId, defineSdnObject } from "./object.ts";
import { subnetName } from "./pending.ts";

const attributes = {
  id: idOutput,
  vnet: text("Its VNet.", { required: true, replace: true, check: checkId, refersTo: ["{vnet}"] }),
  cidr: text("The network, as `10.0.0.0/24`.", { required: true, replace: true, api: "subnet", ...cidr() }),
  gateway: text("The address that routes for it.", ipAddress()),
  snat: flag("Whether traffic that leaves it takes the node's address.", { serverDefault: false }),
  dns_zone_prefix: text("A label between a guest's name and the zone's domain.", { api: "dnszoneprefix" }),
  dhcp_dns_server: text("The name server that DHCP announces.", { api: "dhcp-dns-server", ...ipAddress() }),
  dhcp_range: object(
    "The addresses that DHCP hands out. Where the server has several ranges, this is the first.",
    {
      start_address: text("The first address.", { required: true, option: "start-address", ...ipAddress() }),
      end_address: text("The last address.", { required: true, option: "end-address", ...ipAddress() }),
    },
    { api: "dhcp-range" },
  ),
};

type Subnet = StateOf<typeof attributes>;

/** The server's ID holds the zone, which only the list tells. */
async function fetch({ vnet, cidr }: Subnet, api: Api): Promise<Row | undefined> {
  const rows = await api.get<Row[]>(apiPath`/cluster/sdn/vnets/${vnet}/subnets`);
  return rows.find((row) => canonical(textOf(row.cidr)) === canonical(cidr));
}

const rangesIn = (row?: Row) => (isList(row?.["dhcp-range"]) ? row["dhcp-range"] : []);

function validate(config: Values, report: Reporter): void {
  if (typeof config.cidr !== "string") return;
  const [network = "", bits] = config.cidr.trim().split("/");
  const family = isIPv6(network) ? "ipv6" : "ipv4";
  const subnet = new BlockList();
  subnet.addSubnet(network, Number(bits), family);
  // A single IPv4 address is reached point to point, through a gateway outside it.
  const paths: Path[] = [
    ["dhcp_range", "start_address"],
    ["dhcp_range", "end_address"],
    ...(bits === "32" ? [] : [["gateway"]]),
  ];
  for (const path of paths) {
    const address = valueAt(config, ...path);
    if (typeof address === "string" && !subnet.check(address.trim(), family))
      report.error(
        `Invalid ${formatPath(path)}`,
        `${address} is outside ${config.cidr}. Choose an address within it.`,
        path,
      );
  }
}

export const subnet = defineSdnObject(
  { kind: "subnet", name: ({ vnet, cidr }) => subnetName(vnet, cidr) },
  {
    description: "A range of addresses on an SDN VNet.",
    noun: "subnet",
    attributes,
    id: "{id}",
    importId: "{vnet}/{cidr}",
    importExample: "labnet/10.0.0.0/24",
    adopt: {
      async find({ api }) {
        const subnetsOf = async ({ vnet }: { vnet: string }) =>
          (await api.get<{ cidr: string }[]>(apiPath`/cluster/sdn/vnets/${vnet}/subnets`)).map(({ cidr }) => ({
            vnet,
            cidr,
          }));
        return (await Promise.all((await api.shared<{ vnet: string }[]>("/cluster/sdn/vnets")).map(subnetsOf))).flat();
      },
    },
    parseId(id) {
      const [, vnet, network, bits] = /^(\w+)\/(?:\w+-)?([\da-f.:]+)[/-](\d+)$/i.exec(id) ?? [];
      return vnet ? { vnet, cidr: `${network}/${bits}` } : undefined;
    },
    path: "/cluster/sdn/vnets/{vnet}/subnets/{id}",
    collection: "/cluster/sdn/vnets/{vnet}/subnets",
    fixed: { type: "subnet" },
    validate,
    fetch,
    reshape: (row) => ({ ...row, subnet: row.cidr ?? null, "dhcp-range": rangesIn(row)[0] ?? null }),
    derive: (row) => ({ id: textOf(row.id) }),
    async params(params, { kind, state, api }) {
      const first = params["dhcp-range"];
      if (kind !== "update" || !first) return params;
      return {
        ...params,
        "dhcp-range": [
          String(first),
          ...rangesIn(await fetch(state, api))
            .slice(1)
            .map(textOf),
        ],
      };
    },
    send: {
      async create(params, { state, api }) {
        const happened = async (): Promise<boolean> => (await fetch(state, api)) !== undefined;
        await api.write("POST", apiPath`/cluster/sdn/vnets/${state.vnet}/subnets`, params, { happened });
        return { id: textOf((await fetch(state, api.aftermath()))?.id) };
      },
    },
  },
);

const { dhcp_range: range = attributes.dhcp_range } = asOutputs(attributes);

export const subnetData = objectDataSource(subnet, {
  description: "Reads a subnet of an SDN VNet.",
  by: ["vnet", "cidr"],
  attributes: { dhcp_range: { ...range, output: false, computed: true } },
  derive: (_, { vnet, cidr }) => ({ id: `${vnet}/${cidr}` }),
});
