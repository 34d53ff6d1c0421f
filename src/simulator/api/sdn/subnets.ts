import { isIP } from "node:net";
import { badParams, fail } from "../../core/errors.ts";
import { cidr, dnsName, ip } from "../../core/formats.ts";
import { arrayOf, flag, oneOf, required, text } from "../../core/params.ts";
import { properties } from "../../core/properties.ts";
import { anyUser, type Call, del, get, post, put, type Route } from "../../core/route.ts";
import { truthy } from "../../core/text.ts";
import { holds, numberOf, overlap, type Range } from "./addresses.ts";
import { locking, optionsOf, type Row, shortId, store, update, updating, viewOf, views } from "./sections.ts";
import { edit, type Section } from "./state.ts";
import { reachVnet } from "./vnets.ts";

const OPTIONS = "vnet! gateway snat dnszoneprefix dhcp-range dhcp-dns-server";

const dhcpRange = properties({ "start-address": required(text()), "end-address": required(text()) });
const settings = {
  gateway: ip,
  snat: flag,
  dnszoneprefix: dnsName,
  "dhcp-range": arrayOf(dhcpRange),
  "dhcp-dns-server": ip,
};

/** An ID is `zone-address-bits`. */
const cidrOf = (id: string): string => (id.includes("/") ? id : id.split("-").slice(1).join("/"));

const missing = (id: string): never => fail(`sdn subnet '${id}' does not exist`);

function checkRanges(network: string, ranges: readonly string[]): void {
  const refuse = (text: string): never => badParams({ "dhcp-range": text });
  const taken: Range[] = [];
  for (const options of ranges.map(dhcpRange.parse)) {
    const { "start-address": start = "", "end-address": end = "" } = options;
    for (const [key, each] of Object.entries(options)) if (!isIP(each)) refuse(`${key} is not a valid IP ${each}`);
    const range: Range = [numberOf(start), numberOf(end)];
    if (range[0] > range[1]) refuse(`start-address ${start} must be smaller than end-address ${end}`);
    for (const [key, each] of Object.entries(options))
      if (!holds(network, each)) refuse(`${key} ${each} is not in subnet ${network}`);
    if (taken.some((other) => overlap(range, other))) refuse("dhcp ranges must not overlap");
    taken.push(range);
  }
}

function check(id: string, { gateway, "dhcp-range": ranges }: Section, vnet: Section): void {
  const network = cidrOf(id);
  if (truthy(vnet.vlanaware)) badParams({ vnet: "you can't add a subnet on a vlanaware vnet" });
  const pointToPoint = isIP(gateway ?? "") === 4 && network.endsWith("/32");
  if (gateway && !holds(network, gateway) && !pointToPoint)
    badParams({ gateway: `${gateway} is not in subnet ${network}` });
  checkRanges(network, ranges?.split("\n") ?? []);
}

function rows(call: Call): Row[] {
  return [...viewOf(call, "subnets", settings)].map(([id, row]) => {
    const [zone, network, mask] = id.split("-");
    const ranges = Array.isArray(row["dhcp-range"]) ? row["dhcp-range"].map(dhcpRange.parse) : [];
    return { ...row, id, subnet: id, zone, network, mask, cidr: cidrOf(id), "dhcp-range": ranges };
  });
}

const given = ({ raw }: Call, ranges?: string[]): Section => ({
  ...raw,
  ...(ranges && { "dhcp-range": ranges.join("\n") }),
});

const names = {
  vnet: required(shortId),
  subnet: required(text({ format: (value, path, pve) => cidr.format?.(cidrOf(value), path, pve) })),
};
const ONE = "/cluster/sdn/vnets/{vnet}/subnets/{subnet}";

export const subnetRoutes: Route[] = [
  get(
    "/cluster/sdn/vnets/{vnet}/subnets",
    { allow: anyUser, params: { ...views, vnet: names.vnet } },
    (call, { vnet }) => {
      reachVnet(call, vnet, true);
      return rows(call).filter((row) => row.vnet === vnet);
    },
  ),
  get(ONE, { allow: anyUser, params: { ...views, ...names } }, (call, { vnet, subnet }) => {
    reachVnet(call, vnet, true);
    const row = rows(call).find(({ id }) => id === subnet) ?? missing(subnet);
    return row.vnet === vnet ? row : badParams({ vnet: "wrong vnet" });
  }),
  post(
    "/cluster/sdn/vnets/{vnet}/subnets",
    { allow: anyUser, params: { ...settings, ...locking, ...names, type: required(oneOf("subnet")) } },
    (call, input) => {
      const vnet = reachVnet(call, input.vnet);
      return edit(call.cluster, "create sdn subnet object failed", input["lock-token"], ({ subnets }) => {
        const id = `${vnet.zone}-${input.subnet.replace("/", "-")}`;
        if (subnets.has(id)) fail(`sdn subnet object ID '${id}' already defined`);
        const options = optionsOf(given(call, input["dhcp-range"]), "subnet", OPTIONS, true);
        check(id, store(subnets, id, { ...options, type: "subnet" }), vnet);
      });
    },
  ),
  put(ONE, { allow: anyUser, params: { ...settings, ...updating, ...names } }, (call, input) => {
    const vnet = reachVnet(call, input.vnet);
    return edit(call.cluster, "update sdn subnet object failed", input["lock-token"], ({ subnets }) => {
      if (!subnets.has(input.subnet)) missing(input.subnet);
      check(input.subnet, update(subnets, "subnet", given(call, input["dhcp-range"]), OPTIONS), vnet);
    });
  }),
  del(ONE, { allow: anyUser, params: { ...locking, ...names } }, (call, input) => {
    reachVnet(call, input.vnet);
    return edit(call.cluster, "delete sdn subnet object failed", input["lock-token"], ({ subnets }) => {
      subnets.delete(input.subnet);
    });
  }),
];
