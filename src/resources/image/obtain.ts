import type { Api } from "../../pve/api.ts";
import { hasCause } from "../../pve/causes.ts";
import { hasCode, type PveError } from "../../pve/errors.ts";
import { Problem } from "../../schema/diagnostics.ts";
import type { Application } from "../../schema/resource.ts";
import { downloadImage, uploadImage } from "../files/checked.ts";
import { digestOf } from "../files/checksum.ts";
import { splitId } from "../files/content.ts";
import { explainDownload, goesToNode } from "../files/download.ts";
import { formatOf, isUrl, shown } from "../files/names.ts";
import { type Context, firstBytes, headOf, localPath, type Source, withStaged } from "../files/staging.ts";
import { type Destination, serverCanUnpack, store, type Transfer, urlMetadata } from "../files/transfer.ts";
import { openUrl } from "../files/web.ts";
import { type Image, names } from "./attributes.ts";
import { type Format, type Target, targetOf } from "./target.ts";

/** Puts an image on its storage, by the shortest way that works. */
export async function obtain(
  { wanted, config }: Application<Image>,
  source: Source,
  transfer: Transfer,
): Promise<Partial<Image>> {
  const idFor = (target?: Target): string | undefined =>
    target && `${wanted.storage.trim()}:${target.content}/${target.name}`;
  const put = async (id: string): Promise<Partial<Image>> => {
    const place = { node: wanted.node.trim(), id };
    const state = { id, content: splitId(id).folder };
    const remedy = `Import it with the ID ${place.node}/${id}, or set another file_name.`;
    const write = (destination: Destination): Promise<void> => fetchTo(destination, source, transfer);
    return { ...state, size: (await store(transfer, { ...place, names, taken: { remedy }, state }, write)).size };
  };
  const guess = (format: Format): string => idFor(targetOf(config, source, format)) ?? "";
  const known = wanted.id ?? idFor(targetOf(config, source));
  if (known) return put(known);
  const head = await headOf(source, transfer);
  if (head) return put(guess(formatOf(head)));
  // Only the node can reach it. The node checks a qcow2, and would take anything for raw.
  return put(guess("qcow2")).catch((error: unknown) => {
    if (hasCode(error, "failed") && hasCause(error, "notQcow2")) return put(guess("raw"));
    throw error;
  });
}

async function fetchTo(place: Destination, source: Source, transfer: Transfer): Promise<void> {
  let refusal: PveError | undefined;
  if (goesToNode(source) && serverCanUnpack(source, place.id)) {
    try {
      return await downloadImage(transfer, place, source);
    } catch (error) {
      if (source.downloadBy === "node" || !isNodesOwnTrouble(error)) throw error;
      refusal = error;
      transfer.progress(`${place.node} cannot download ${shown(source)}, so this machine will: ${error.facts.reason}`);
    }
  }
  await withStaged(source, transfer, async (staged) => {
    const [named, found] = [/\.(qcow2|raw|vmdk)$/.exec(place.id)?.[1], formatOf(await firstBytes(staged.file))];
    if (named === "raw" && (found === "qcow2" || found === "vmdk")) {
      throw new Problem(
        `${shown(source)} is a ${found} image, and not raw`,
        `Set file_name to a name that ends in .${found}.`,
        source.at,
      );
    }
    await uploadImage(transfer, place, source, staged);
  }).catch((error: unknown) => {
    if (!refusal || !(error instanceof Problem)) throw explainDownload(source, error);
    throw new Problem(error.summary, `${error.detail}\nThe node tried first. ${refusal.message}`, error.path);
  });
}

/** The node may not or cannot fetch it, where this machine perhaps can. */
function isNodesOwnTrouble(error: unknown): error is PveError {
  if (hasCode(error, "forbidden")) return !hasCause(error, "lacksStoragePrivilege");
  return hasCode(error, "failed", "invalid") && hasCause(error, "downloadFailed");
}

/** A text that changes when the bytes behind a source do; undefined if the source cannot be seen now. */
export async function versionOf(source: Source, node: string, api: Api, op: Context): Promise<string | undefined> {
  const { location, trust } = source;
  const { signal } = op;
  if (!isUrl(location))
    return digestOf(localPath(location), "sha256", signal).then(
      (digest) => `sha256 ${digest}`,
      () => undefined,
    );
  try {
    const reply = await openUrl(location, { trust, signal, env: op.provider.env });
    reply.destroy();
    // Mirrors agree on the date and the length, and seldom on the ETag.
    const { "last-modified": date, etag, "content-length": length } = reply.headers;
    return `web ${length ?? "?"} ${date ?? etag ?? ""}`.trim();
  } catch {
    if (!goesToNode(source)) return undefined;
    const metadata = await urlMetadata(api, node, source).catch(() => undefined);
    return metadata?.size === undefined ? undefined : `node ${metadata.size}`;
  }
}
