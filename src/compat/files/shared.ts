import { apiOf, type Connection } from "../../objects/connection.ts";
import { checksumFault } from "../../resources/files/checksum.ts";
import { locate, type Place, type Spelling, splitId } from "../../resources/files/content.ts";
import { importedFile } from "../../resources/files/life.ts";
import { serverName } from "../../resources/files/names.ts";
import type { Claim } from "../../resources/files/transfer.ts";
import { flag, integer, text } from "../../schema/attributes.ts";
import { Problem, type Reporter } from "../../schema/diagnostics.ts";
import type { Operation } from "../../schema/resource.ts";
import { type KnownValues, textIfKnown, type Values } from "../../schema/values.ts";

export const bpg: Spelling = { node: "node_name", storage: "datastore_id" };
export const telmate: Spelling = { node: "pve_node", storage: "storage" };

const where = { required: true, replace: true } as const;
const node = text("The node that stores the file.", where);
const storage = text("The storage that holds the file.", where);

export const bpgPlace = { node_name: node, datastore_id: storage };
export const telmatePlace = { pve_node: node, storage };
export const legacyVolumeId = text("The volume ID.", { computed: true });

/** What bpg's two kinds of download share. */
export const fetched = {
  ...bpgPlace,
  id: text("The volume ID.", { output: true }),
  size: integer("The file's size on the storage, in bytes.", { output: true }),
  upload_timeout: integer("Seconds that the download may take.", { default: 600, min: 1 }),
  overwrite_unmanaged: flag(
    "Whether a file that already has this name gives way, once the new one is fetched. If not, it is an error.",
    { default: false },
  ),
};

export function validateChecksum(config: Values, report: Reporter): void {
  const checksum = textIfKnown(config, "checksum");
  const fault = checksum && checksumFault(checksum, textIfKnown(config, "checksum_algorithm"));
  if (fault) report.error("Invalid checksum", fault, ["checksum"]);
}

export function placeFor(values: Values, names: Spelling, content: string, name: string): Place {
  const [node = "", storage] = [names.node, names.storage].map((key) => textIfKnown(values, key)?.trim());
  return { node, id: `${storage}:${content}/${serverName(name)}` };
}

export function fetchClaim(wanted: KnownValues, content: string, name: string): Claim {
  const place = placeFor(wanted, bpg, content, name);
  const remedy = `Import it with the ID ${place.node}/${place.id}, or set overwrite_unmanaged = true.`;
  return {
    ...place,
    names: bpg,
    taken: wanted.overwrite_unmanaged ? "overwrite" : { remedy },
    state: { id: place.id, file_name: name },
  };
}

/** An `import` for files of some kinds of content. `rest` gives the attributes that follow from the volume ID. */
export function importer(
  names: Spelling,
  importExample: string,
  contents: readonly string[],
  rest: (content: string, name: string) => Values,
): { importExample: string; import(id: string, op: Operation<Connection>): Promise<Values> } {
  return {
    importExample,
    async import(id, op) {
      const place = await locate(apiOf(op), id, importExample);
      const { folder, name } = splitId(place.id);
      if (contents.includes(folder)) return { ...importedFile(place, names), ...rest(folder, name) };
      throw new Problem(
        `${place.id} is not ${contents.join(" or ")} content`,
        `An import ID looks like ${importExample}.`,
      );
    },
  };
}
