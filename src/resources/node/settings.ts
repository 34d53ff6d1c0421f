import { isIP } from "node:net";
import { defineObject, idOutput, legacyId, objectDataSource, textOf } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { type Codec, text, textList } from "../../schema/attributes.ts";
import { listCodec, splitList, trimmedCodec } from "../../schema/codecs.ts";
import { nodeName, notesCodec, ofNode, timestamp } from "./fields.ts";

const SERVER_KEYS = ["dns1", "dns2", "dns3"];

/** The server writes all search domains, and reads back only the first. */
const searchCodec: Codec<string> = { ...trimmedCodec, accepts: (written, held) => written.split(/\s+/)[0] === held };

/** The server drops repeats, and the unspecified address. */
const serversCodec: Codec<readonly string[]> = {
  ...listCodec(","),
  normalize: (list) => [...new Set(splitList(list))].filter((server) => server !== "0.0.0.0").join(","),
};

function checkServers(servers: readonly string[]): string | undefined {
  if (servers.length > SERVER_KEYS.length) return "A node uses at most three name servers. Remove the rest.";
  const wrong = servers.find((server) => !isIP(String(server).trim()));
  return wrong === undefined ? undefined : `${JSON.stringify(wrong)} is not valid. It must be an IP address.`;
}

export const dns = defineObject({
  ...ofNode("dns"),
  noun: "DNS configuration of node",
  description: "A node's search domain and name servers. Destroying it leaves them as they are.",
  legacy: true,
  path: "/nodes/{node_name}/dns",
  unset: "omit",
  sharedWithOthers: ["servers"],
  attributes: {
    id: legacyId,
    node_name: nodeName,
    domain: text("The search domain.", {
      api: "search",
      required: true,
      codec: searchCodec,
      check: matching(/^\s*\S[^\r\n]*\s*$/, "a domain, or several separated by spaces"),
    }),
    servers: textList("Up to three name servers, by address. If it was never set, the node keeps those that it has.", {
      codec: serversCodec,
      check: checkServers,
    }),
  },
  reshape: (row) => ({ ...row, servers: SERVER_KEYS.flatMap((key) => textOf(row[key]) || []) }),
  params: ({ servers, ...params }) => ({
    ...params,
    ...Object.fromEntries(splitList(String(servers ?? "")).map((server, index) => [SERVER_KEYS[index], server])),
  }),
});

export const dnsDataSource = objectDataSource(dns, {
  description: "Reads a node's search domain and name servers.",
  derive: (row) => ({ servers: row.servers }),
});

export const time = defineObject({
  ...ofNode("time"),
  noun: "time zone of node",
  description: "A node's time zone. Destroying it leaves the zone as it is.",
  legacy: true,
  path: "/nodes/{node_name}/time",
  attributes: {
    id: legacyId,
    node_name: nodeName,
    time_zone: text("The zone's name, such as `Europe/Vienna` or `UTC`.", {
      api: "timezone",
      required: true,
      codec: trimmedCodec,
      check: matching(/^\s*[A-Z][\w+/-]*\s*$/, 'a name such as "Europe/Vienna" or "UTC"'),
    }),
    local_time: text("The node's time in that zone, as RFC 3339.", { api: false, output: true, volatile: true }),
    utc_time: text("The node's time in UTC, as RFC 3339.", { api: false, output: true, volatile: true }),
  },
  derive: (row) => ({
    local_time: timestamp(Number(row.time), Number(row.localtime) - Number(row.time)),
    utc_time: timestamp(Number(row.time)),
  }),
});

export const timeDataSource = objectDataSource(time, { description: "Reads a node's time zone and time." });

export const nodeConfig = defineObject({
  noun: "configuration of node",
  description: "A node's notes. Destroying it removes them.",
  path: "/nodes/{node_name}/config",
  id: "{node_name}",
  importExample: "pve",
  sharedWithOthers: true,
  onDestroy: "unset",
  attributes: {
    id: idOutput,
    node_name: nodeName,
    description: text("The notes that the web interface shows for the node, in Markdown.", { codec: notesCodec }),
  },
});

export const nodeConfigDataSource = objectDataSource(nodeConfig, { description: "Reads a node's notes." });
