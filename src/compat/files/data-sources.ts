import { apiOf, type DataSource, defineDataSource } from "../../objects/connection.ts";
import type { Api } from "../../pve/api.ts";
import { contentPath, type Stored, splitId } from "../../resources/files/content.ts";
import { field, integer, type StateOf, text, types } from "../../schema/attributes.ts";
import { Problem } from "../../schema/diagnostics.ts";

const CONTENTS = ["backup", "images", "import", "iso", "rootdir", "snippets", "vztmpl"];
const output = { output: true } as const;

const place = {
  node_name: text("The node to ask.", { required: true }),
  datastore_id: text("The storage to look in.", { required: true }),
};

const entry = {
  id: text("The volume ID.", output),
  content_type: text("The kind of content.", output),
  file_name: text("The file's name.", output),
  file_format: text("Its format, such as `iso` or `qcow2`.", output),
  file_size: integer("Its size in bytes.", output),
  vmid: integer("The guest that it belongs to, if any.", output),
};

async function list(
  api: Api,
  { node_name, datastore_id }: StateOf<typeof place>,
  content: string | null,
): Promise<StateOf<typeof entry>[]> {
  const all = await api.shared<Stored[]>(contentPath(node_name.trim(), datastore_id.trim()), {
    content: content ?? undefined,
  });
  return all.map((stored) => ({
    id: stored.volid,
    content_type: stored.content ?? null,
    file_name: splitId(stored.volid).name,
    file_format: stored.format,
    file_size: Number(stored.size),
    vmid: stored.vmid === undefined ? null : Number(stored.vmid),
  }));
}

/** Go's flags, such as `(?i)`, come at the start of the pattern. */
function compile(pattern: string): RegExp | undefined {
  const [, flags = "", source = ""] = /^(?:\(\?([ims]+)\))?(.*)$/s.exec(pattern) ?? [];
  try {
    return new RegExp(source.replaceAll("(?P<", "(?<"), flags);
  } catch {
    return undefined;
  }
}

export const fileData: DataSource = defineDataSource({
  description: "One file on a storage.",
  attributes: {
    ...entry,
    ...place,
    content_type: text("The kind of content.", { required: true, oneOf: CONTENTS }),
    file_name: text("The file's name.", { required: true }),
  },
  async read(config, op) {
    const files = await list(apiOf(op), config, config.content_type);
    const found = files.find(({ file_name }) => file_name === config.file_name.trim());
    if (found) return { id: found.id, file_format: found.file_format, file_size: found.file_size, vmid: found.vmid };
    const some = files
      .slice(0, 20)
      .map(({ file_name }) => file_name)
      .join(", ");
    throw new Problem(
      `There is no ${config.content_type} file ${config.file_name} on ${config.datastore_id} of ${config.node_name}`,
      `${apiOf(op).user} can see: ${some || "none"}${files.length > 20 ? " and more" : ""}.`,
      ["file_name"],
    );
  },
});

export const filesData: DataSource = defineDataSource({
  description: "The files on a storage.",
  attributes: {
    ...place,
    content_type: text("Only this kind of content.", { oneOf: CONTENTS }),
    file_name_regex: text("Only files whose name matches this.", {
      check: (pattern) => (compile(pattern) ? undefined : `${JSON.stringify(pattern)} is not a regular expression.`),
    }),
    files: field(types.list(types.object(entry)), "The files.", output),
  },
  async read(config, op) {
    const pattern = compile(config.file_name_regex ?? "");
    const files = await list(apiOf(op), config, config.content_type);
    return { files: files.filter(({ file_name }) => pattern?.test(file_name ?? "")) };
  },
});
