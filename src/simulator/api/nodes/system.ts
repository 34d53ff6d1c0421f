/** A node's resolver, hosts file and clock. */
import { isIP } from "node:net";
import { assertUnmodified, badParams } from "../../core/errors.ts";
import { digest, ip } from "../../core/formats.ts";
import { required, text } from "../../core/params.ts";
import { type Call, get, needs, post, put } from "../../core/route.ts";
import { sha1 } from "../../core/text.ts";
import type { ClusterNode } from "../../model/cluster.ts";

const hostsFiles = new WeakMap<ClusterNode, string>();
const timeZones = new WeakMap<ClusterNode, string>();

function hostsOf({ node }: Call): string {
  const installed = [
    "127.0.0.1 localhost.localdomain localhost",
    `${node.address} ${node.name}.example.test ${node.name}`,
    "",
    "# IPv6",
    "::1     ip6-localhost ip6-loopback",
    "",
  ];
  return hostsFiles.get(node) ?? installed.join("\n");
}

function checkHosts(data: string): void {
  for (const line of data.split("\n").filter((each) => !/^\s*(#|$)/.test(each))) {
    const [address = "", ...names] = line.trimEnd().split(/\s+/);
    if (!isIP(address)) badParams({ data: `Invalid IP '${address}'` });
    for (const name of names) if (!/^[.\-a-zA-Z0-9]+$/.test(name)) badParams({ data: `Invalid Hostname '${name}'` });
  }
}

/** The seconds by which a zone is ahead of UTC, or undefined if there is no such zone. */
function offsetOf(timeZone: string, at: number): number | undefined {
  if (timeZone === "UTC") return 0;
  try {
    const format = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
    // Unlike Intl, the server takes neither another letter case nor a bare offset.
    const known = format.resolvedOptions().timeZone;
    if (!/^[A-Z]/.test(timeZone) || (known !== timeZone && known.toLowerCase() === timeZone.toLowerCase())) return;
    const [, sign, hours = 0, minutes = 0] = /GMT([+-])(\d+):(\d+)/.exec(format.format(at)) ?? [];
    return (sign === "-" ? -60 : 60) * (Number(hours) * 60 + Number(minutes));
  } catch {
    return undefined;
  }
}

const [audit, modify] = [needs("/nodes/{node}", "Sys.Audit"), needs("/nodes/{node}", "Sys.Modify")];

export const systemRoutes = [
  get("/nodes/{node}/dns", { allow: audit }, ({ node }) => node.dns),
  put(
    "/nodes/{node}/dns",
    { allow: modify, params: { search: required(text()), dns1: ip, dns2: ip, dns3: ip } },
    ({ node }, { search, dns1, dns2, dns3 }) => {
      const servers = new Set([dns1, dns2, dns3].filter((server) => server && server !== "0.0.0.0"));
      for (const key of Object.keys(node.dns)) delete node.dns[key];
      // Of several search domains, only the first is read back.
      const first = /\S+/.exec(search)?.[0];
      if (first) node.dns.search = first;
      for (const [index, server] of [...servers].entries()) node.dns[`dns${index + 1}`] = String(server);
    },
  ),

  get("/nodes/{node}/hosts", { privileged: true, allow: needs("/", "Sys.Audit") }, (call) => ({
    data: hostsOf(call),
    digest: sha1(hostsOf(call)),
  })),
  post("/nodes/{node}/hosts", { allow: modify, params: { data: required(text()), digest } }, (call, input) => {
    assertUnmodified(sha1(hostsOf(call)), input.digest);
    checkHosts(input.data);
    hostsFiles.set(call.node, input.data);
  }),

  get("/nodes/{node}/time", { allow: audit }, ({ cluster, node }) => {
    const timezone = timeZones.get(node) ?? "UTC";
    const time = cluster.clock.epoch();
    return { timezone, time, localtime: time + (offsetOf(timezone, time * 1000) ?? 0) };
  }),
  put("/nodes/{node}/time", { allow: modify, params: { timezone: required(text()) } }, (call, { timezone }) => {
    if (offsetOf(timezone, 0) === undefined) badParams({ timezone: "No such timezone" });
    timeZones.set(call.node, timezone);
  }),
];
