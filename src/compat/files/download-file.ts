import { type Connection, defineResource, type Resource } from "../../objects/connection.ts";
import { hasCode } from "../../pve/errors.ts";
import { downloadImage, uploadImage } from "../../resources/files/checked.ts";
import { ALGORITHMS, parseChecksum } from "../../resources/files/checksum.ts";
import {
  DOWNLOADERS,
  describeUrl,
  explainDownload,
  goesToNode,
  warnOfLoggedUrl,
} from "../../resources/files/download.ts";
import { adoptSource, fileLife, observeSize, planId, replaceBecause, sizeDrift } from "../../resources/files/life.ts";
import {
  baseName,
  type Compression,
  ENDINGS,
  endingFault,
  serverName,
  shown,
  unpackedName,
  urlFault,
} from "../../resources/files/names.ts";
import { newBeforeOld } from "../../resources/files/renewal.ts";
import { type Source, withStaged } from "../../resources/files/staging.ts";
import { serverCanUnpack, store, type Transfer, transferring } from "../../resources/files/transfer.ts";
import { flag, type StateOf, text } from "../../schema/attributes.ts";
import { Problem } from "../../schema/diagnostics.ts";
import type { Change, Operation } from "../../schema/resource.ts";
import {
  flagIfKnown,
  isKnown,
  type KnownValues,
  numberAt,
  textAt,
  textIfKnown,
  type Values,
} from "../../schema/values.ts";
import { bpg, fetchClaim, fetched, importer, validateChecksum } from "./shared.ts";

const CONTENTS = Object.keys(ENDINGS);
const SOURCE = ["url", "checksum", "checksum_algorithm", "decompression_algorithm"];

const attributes = {
  ...fetched,
  url: text("Where the node downloads the file from.", { required: true, replace: true, check: urlFault }),
  content_type: text("`iso`, `vztmpl` for a container template, or `import` for a disk image.", {
    required: true,
    replace: true,
    oneOf: CONTENTS,
  }),
  file_name: text("Its name on the storage; that in the URL if omitted.", { computed: true, replace: true }),
  checksum: text("The checksum of the file as published.", {
    replace: true,
    same: (a, b) => a.trim().toLowerCase() === b.trim().toLowerCase(),
  }),
  checksum_algorithm: text("The algorithm of `checksum`.", { replace: true, oneOf: ALGORITHMS }),
  decompression_algorithm: text(
    "How to unpack it. The node unpacks `iso` content, except from `xz`; anything else passes through this machine.",
    { replace: true, oneOf: ["gz", "lzo", "zst", "bz2", "xz"] },
  ),
  download_by: text(
    "Drover's own. With `auto`, or if omitted, the node downloads `url` unless it holds credentials, which the node would log. This machine then does.",
    { oneOf: DOWNLOADERS },
  ),
  verify: flag("Whether the certificate of the URL's server is checked.", { default: true }),
  overwrite: flag(
    "Whether the file is replaced when its size on the storage has changed. Written out as `true`, also when the size behind the URL has.",
    { default: true },
  ),
};

const oneFile = defineResource({
  description: "A file that a node downloads to a storage, in bpg's shape. `proxmox_image` is the native one.",
  attributes,

  validate(config, report) {
    validateChecksum(config, report);
    if (
      isKnown(config.checksum) &&
      isKnown(config.checksum_algorithm) &&
      (config.checksum === null) !== (config.checksum_algorithm === null)
    ) {
      report.error("checksum and checksum_algorithm go together", "Set both, or neither.", [
        config.checksum === null ? "checksum" : "checksum_algorithm",
      ]);
    }
    const [content, name] = [textIfKnown(config, "content_type"), textIfKnown(config, "file_name")];
    const fault = content && name && endingFault(content, name.trim());
    if (fault) report.error("Invalid file_name", fault, ["file_name"]);
  },

  async plan(change, op) {
    if (change.prior) return planUpdate(change, change.prior, op);
    warnOfLoggedUrl(sourceOf(change.config), op);
    const name = nameOf(change.config);
    if (name) change.planned = { ...change.planned, file_name: name };
    await planId(change, op, bpg, textIfKnown(change.config, "content_type"), name && serverName(name));
  },

  create: ({ wanted }, op) =>
    transferring(op, wanted.upload_timeout * 1000, "upload_timeout", async (transfer) => {
      const source = sourceOf(wanted);
      const claim = fetchClaim(
        wanted,
        wanted.content_type,
        nameOf(wanted) ?? (await askName(wanted, source, transfer)),
      );
      const { size } = await store(transfer, claim, (destination) =>
        goesToNode(source) && serverCanUnpack(source, claim.id)
          ? downloadImage(transfer, destination, source)
          : withStaged(source, transfer, (staged) => uploadImage(transfer, destination, source, staged)),
      ).catch((error: unknown) => Promise.reject(explainDownload(source, error)));
      return { ...claim.state, size };
    }),

  ...fileLife<StateOf<typeof attributes>>(bpg, observeSize),
  ...importer(bpg, "pve/local:iso/debian-13.iso", CONTENTS, (content_type, file_name) => ({ content_type, file_name })),
});

export const downloadFile: Resource = newBeforeOld(bpg, oneFile);

function sourceOf(values: Values): Source {
  return {
    location: textIfKnown(values, "url") ?? "",
    at: ["url"],
    downloadBy: textIfKnown(values, "download_by"),
    checksum: parseChecksum(textIfKnown(values, "checksum") ?? ""),
    compression: textIfKnown(values, "decompression_algorithm") as Compression | undefined,
    trust: { insecure: flagIfKnown(values, "verify") === false },
  };
}

/** The name, where the configuration alone tells it. */
function nameOf(config: Values): string | undefined {
  if (config.file_name !== null) return textIfKnown(config, "file_name");
  const [url, content] = [textIfKnown(config, "url"), textIfKnown(config, "content_type")];
  if (!url || !content || !isKnown(config.decompression_algorithm)) return undefined;
  const name = config.decompression_algorithm ? unpackedName(baseName(url)) : baseName(url);
  return endingFault(content, name) ? undefined : name;
}

/** The web server may name the file where the URL does not. */
async function askName(wanted: StateOf<typeof attributes>, source: Source, transfer: Transfer): Promise<string> {
  const { filename = "" } = await describeUrl(source, wanted.node_name.trim(), transfer.api, transfer);
  const name = source.compression ? unpackedName(filename) : filename;
  const fault = endingFault(wanted.content_type, name);
  if (!fault) return name;
  throw new Problem(
    "The file needs a file_name",
    `${fault} A cloud image that is published as .img is usually a .qcow2.`,
    ["file_name"],
  );
}

async function planUpdate(change: Change, prior: KnownValues, op: Operation<Connection | undefined>): Promise<void> {
  if (prior.url === null) adoptSource(change, SOURCE);
  if (change.replace.length > 0 || change.planned.overwrite !== true) return;
  const drift = sizeDrift(prior, op);
  if (drift) return replaceBecause(change, op, "size", `${drift} With overwrite = false it would stay.`);
  const source = sourceOf(change.planned);
  // A checksum pins the bytes, and an unpacked file never has its URL's size.
  if (change.config.overwrite !== true || source.checksum || source.compression || !op.provider || !source.location)
    return;
  try {
    const { provider, signal } = op;
    const node = textAt(prior, "node_name") ?? "";
    const { size } = await describeUrl(source, node, provider.client.api(op), { provider, signal });
    if (size === undefined || Number(size) === numberAt(prior, "size")) return;
    replaceBecause(
      change,
      op,
      "size",
      `${shown(source)} now has ${size} bytes, and the stored file ${prior.size}. Without overwrite = true it would stay.`,
    );
  } catch (error) {
    if (!(error instanceof Problem || hasCode(error, "failed", "unreachable", "forbidden", "invalid"))) throw error;
    op.warn(`Cannot tell whether ${shown(source)} has changed`, `The stored file is kept. ${error.message}`, ["url"]);
  }
}
