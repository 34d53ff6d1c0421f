import { isIP } from "node:net";
import { defineObject, legacyId, objectDataSource, textOf } from "../../objects/index.ts";
import { type Api, apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { blocks, type Codec, field, type StateOf, text, textList, types } from "../../schema/attributes.ts";
import { isKnown, isList, textIfKnown } from "../../schema/values.ts";
import { nodeName, ofNode } from "./fields.ts";

function checkHostnames(names: readonly string[]): string | undefined {
  if (names.length === 0) return "It needs at least one name.";
  const wrong = names.find((name) => !/^\s*[a-z\d.-]+(\s+[a-z\d.-]+)*\s*$/i.test(name ?? ""));
  return wrong === undefined
    ? undefined
    : `${JSON.stringify(wrong)} is not valid. Use letters, digits, dots and hyphens.`;
}

const entry = {
  address: text("The IP address.", {
    required: true,
    check: (address) => (isIP(address.trim()) ? undefined : `${JSON.stringify(address)} is not an IP address.`),
  }),
  hostnames: textList("Its names, the canonical one first.", { required: true, check: checkHostnames }),
};

type Entry = StateOf<typeof entry>;

function parse(file: string): Entry[] {
  return file.split("\n").flatMap((line) => {
    const [address, ...hostnames] = line.replace(/#.*/, "").trim().split(/\s+/);
    return address ? [{ address, hostnames }] : [];
  });
}

const print = (entries: readonly Entry[]): string =>
  entries.map(({ address, hostnames }) => `${[address, ...hostnames].map((word) => word.trim()).join(" ")}\n`).join("");

const fileCodec: Codec<readonly Entry[]> = { encode: print, decode: parse, normalize: (file) => print(parse(file)) };

/** Each comment line of the old file stays above the next address that is still there, or else goes to the end. */
function withComments(entries: readonly Entry[], old: string): string {
  const above = entries.map(() => "");
  let waiting = "";
  for (const line of old.split("\n")) {
    if (/^\s*#/.test(line)) waiting += `${line}\n`;
    const index = entries.findIndex(({ address }) => address === parse(line)[0]?.address);
    if (index >= 0) [above[index], waiting] = [above[index] + waiting, ""];
  }
  return entries.map((each, index) => above[index] + print([each])).join("") + waiting;
}

const pathOf = (node: string): string => apiPath`/nodes/${node}/hosts`;
const fileOf = async (api: Api, node: string): Promise<string> => (await api.get<{ data: string }>(pathOf(node))).data;

const derived = { api: false, output: true, volatile: true } as const;

export const hosts = defineObject({
  ...ofNode("hosts"),
  noun: "hosts file of node",
  description:
    "All entries of a node's `/etc/hosts`. Its comment lines are kept, and destroying it leaves the file as it is.",
  legacy: true,
  path: "/nodes/{node_name}/hosts",
  digest: true,
  attributes: {
    id: legacyId,
    node_name: nodeName,
    entry: blocks("One line of the file.", entry, { api: "data", minItems: 1, codec: fileCodec }),
    entries: field(types.list(types.object(entry)), "The lines of the file.", { ...derived, syntax: "plain" }),
    addresses: textList("The address of each line.", derived),
    hostnames: field(types.list(types.list(types.string)), "The names of each line.", derived),
    digest: text("The file's SHA-1 digest.", derived),
  },
  derive(row) {
    const entries = parse(textOf(row.data));
    const [addresses, hostnames] = [entries.map((each) => each.address), entries.map((each) => each.hostnames)];
    return { entries, addresses, hostnames, digest: textOf(row.digest) };
  },
  // The plan of a new resource does not show what it overwrites.
  async plan({ prior, planned }, op) {
    const node = textIfKnown(planned, "node_name");
    if (prior || !op.provider || !node || !isKnown(planned.entry) || !isList(planned.entry)) return;
    const file = await unless(fileOf(op.provider.client.api(op), node), "invalid", "unreachable", "forbidden");
    const wanted = planned.entry.map((each) => textIfKnown(each, "address")?.trim());
    const lost = parse(file ?? "").filter(({ address }) => !wanted.includes(address));
    if (lost.length === 0) return;
    op.warn(
      `Entries will be removed from the hosts file of ${node}`,
      `${print(lost)}Add an entry block for each that should stay.`,
      ["entry"],
    );
  },
  send: {
    async update({ data, digest }, { api, state: { node_name: node } }) {
      const file = withComments(parse(String(data)), await fileOf(api, node));
      const happened = async (): Promise<boolean> => (await fileOf(api, node)) === file;
      await api.write("POST", pathOf(node), { data: file, digest }, { happened });
    },
  },
});

export const hostsDataSource = objectDataSource(hosts, {
  description: "Reads a node's `/etc/hosts`.",
  omit: ["entry"],
});
