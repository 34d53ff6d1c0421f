import { defineObject, idOutput, objectDataSource, type Row, textOf } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { type Api, apiPath, type Params } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { flag, integer, text, textList } from "../../schema/attributes.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { textIfKnown, textsAt } from "../../schema/values.ts";
import { nodeName, notesCodec } from "./fields.ts";

interface Sources {
  readonly files: readonly { readonly path: string; readonly repositories: readonly Row[] }[];
  readonly errors?: readonly { readonly path: string; readonly error: string }[];
  readonly "standard-repos": readonly Row[];
}

const PATH = "/nodes/{node}/apt/repositories";
const pathOf = (node: string): string => apiPath`/nodes/${node}/apt/repositories`;

/** The server rewrites its source files without a lock. */
function write(api: Api, method: "POST" | "PUT", node: string, params: Params): Promise<unknown> {
  return api.queue(`apt ${node}`, () => api.write(method, pathOf(node), params, { idempotent: true }));
}

/** bpg's IDs replace the digit 0 too. */
const slug = (words: string): string => words.replace(/[^a-zA-Z1-9_]/g, "_");

export const repository = defineObject({
  noun: "APT repository",
  description:
    "Switches one entry of a node's APT sources on or off. The entry must exist, and destroying the resource leaves it as it is.",
  path: PATH,
  id: ({ node, file_path, index }) => `apt_repository_${node}_${slug(file_path.slice(1))}_${index}`.toLowerCase(),
  importId: "{node},{file_path},{index}",
  importExample: "pve,/etc/apt/sources.list,0",
  resend: ["path", "index"],
  attributes: {
    id: idOutput,
    node: nodeName,
    file_path: text("The file that holds the entry.", {
      api: "path",
      required: true,
      replace: true,
      check: matching(/^\/.+$/, "an absolute path"),
    }),
    index: integer("The entry's place in that file, from 0.", { required: true, replace: true, min: 0 }),
    enabled: flag("Whether APT uses it.", { default: true }),
    comment: text("The comment above it.", { api: "Comment", output: true, codec: notesCodec }),
    file_type: text("The file's format: `list` or `sources`.", { api: "FileType", output: true }),
    package_types: textList("`deb`, `deb-src` or both.", { api: "Types", output: true }),
    uris: textList("Where its packages come from.", { api: "URIs", output: true }),
    suites: textList("Its distributions.", { api: "Suites", output: true }),
    components: textList("Its components.", { api: "Components", output: true }),
  },
  async fetch({ node, file_path: path, index }, api) {
    const { files, errors = [] } = await api.get<Sources>(pathOf(node));
    const broken = errors.find((each) => each.path === path);
    if (broken)
      throw new Problem(`${node} cannot read ${path}`, `${broken.error}\nMend the file on the node.`, ["file_path"]);
    const found = files.find((file) => file.path === path)?.repositories[index];
    return found && { ...found, path, index, enabled: found.Enabled ?? null };
  },
  send: { update: (params, { api, state }) => write(api, "POST", state.node, params) },
});

export const repositoryDataSource = objectDataSource(repository, {
  description: "Reads one entry of a node's APT sources.",
});

/** Where a standard repository is configured. The server tells only that it is. */
function locate({ files }: Sources, handle: string): Row {
  const [, ceph, channel] = /^(?:(ceph-[a-z]+)-)?(.*)$/.exec(handle) ?? [];
  const components = ceph ? [channel] : [`pve-${channel}`, `pve${channel}`];
  const isIt = (entry: Row): boolean =>
    (textsAt(entry, "Components") ?? []).some((each) => components.includes(each)) &&
    (!ceph || textOf(entry.URIs).includes(ceph));
  const places = files.flatMap(({ path, repositories }) =>
    repositories.flatMap((entry, index) => (isIt(entry) ? [{ file_path: path, index }] : [])),
  );
  return places[0] ?? {};
}

async function offered(api: Api, node: string, handle: string): Promise<Row | undefined> {
  const sources = await api.get<Sources>(pathOf(node));
  const found = sources["standard-repos"].find((each) => each.handle === handle);
  return found && { ...found, ...locate(sources, handle) };
}

export const standardRepository = defineObject({
  noun: "standard APT repository",
  description:
    "Adds one of Proxmox's own repositories to a node, or switches it on if it is there. Destroying it leaves the repository, as the API cannot remove one.",
  collection: PATH,
  path: PATH,
  id: ({ node, handle }) => `apt_standard_repository_${node.toLowerCase()}_${slug(handle)}`,
  importId: "{node},{handle}",
  importExample: "pve,no-subscription",
  adopt: false,
  adopts: true,
  attributes: {
    id: idOutput,
    node: nodeName,
    handle: text("Which one: `enterprise`, `no-subscription`, `test`, or for Ceph such as `ceph-squid-test`.", {
      required: true,
      replace: true,
    }),
    name: text("Its display name.", { output: true }),
    description: text("What it is for.", { output: true }),
    file_path: text("The file that holds it.", { output: true }),
    index: integer("Its place in that file, from 0.", { output: true }),
    status: integer("1 if it is switched on, 0 if off, and null if the node does not have it.", { output: true }),
  },
  async plan({ prior, planned, replace }, op) {
    const [node, handle] = [textIfKnown(planned, "node"), textIfKnown(planned, "handle")];
    if ((prior && replace.length === 0) || !op.provider || !node || handle === undefined) return;
    const api = op.provider.client.api(op);
    const sources = await unless(api.shared<Sources>(pathOf(node)), "invalid", "unreachable", "forbidden");
    const handles = sources?.["standard-repos"].map((each) => textOf(each.handle));
    if (!handles || handles.includes(handle)) return;
    const summary = `Proxmox VE ${(await api.version()).text} offers no repository "${handle}"`;
    throw new Problem(summary, `Choose one of ${handles.join(", ")}.`, ["handle"]);
  },
  async fetch({ node, handle }, api) {
    const found = await offered(api, node, handle);
    return textOf(found?.status) === "" ? undefined : found;
  },
  params: (params, { kind, state }) => (kind === "create" ? { handle: state.handle } : params),
  send: {
    create: (params, { api, state }) => write(api, "PUT", state.node, params).then(() => undefined),
    update: (params, { api, state }) => write(api, "PUT", state.node, params),
    delete: async () => {},
  },
});

export const standardRepositoryDataSource = objectDataSource(standardRepository, {
  description: "Reads whether a node has one of Proxmox's own repositories, and where.",
  fetch: ({ node, handle }, api) => offered(api, String(node), String(handle)),
});
