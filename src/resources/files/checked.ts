/** Puts an image on a storage only once it is known to be whole, and no web page. */
import { diagnose, Problem } from "../../schema/diagnostics.ts";
import { awaitStored, deleteStored, findStored, type Place, splitId } from "./content.ts";
import { shown } from "./names.ts";
import { firstBytes, headOf, type Source, type Staged } from "./staging.ts";
import { type Destination, payloadOf, serverDownload, type Transfer, upload, urlMetadata } from "./transfer.ts";

/** How a login page, an error document and a Git LFS pointer begin. No image does. */
const PAGE =
  /^\s*(<(!doctype\s|!--|\?xml\s|(html|head|body|meta|title|script|h1)[\s>])|\{\s*"\w+"\s*:|version https:\/\/git-lfs)/i;

/** What a node has downloaded is looked into only if it is small enough to be a page. */
const LARGEST_PAGE = 4 * 2 ** 20;

function pageProblem(source: Source): Problem {
  return new Problem(
    `${shown(source)} is a web page, and no image`,
    "It may be a login page, an error, or a page that links to the file. Give the address of the file itself.",
    source.at,
  );
}

/** A checksum says that these very bytes are wanted. */
export function refusePage(source: Source, head: Buffer): void {
  if (!source.checksum && PAGE.test(head.toString("utf8", 0, 4096))) throw pageProblem(source);
}

/** An upload overwrites, so the old file stays until the new one is on the node. */
export async function uploadImage({ api }: Transfer, place: Place, source: Source, staged: Staged): Promise<void> {
  refusePage(source, await firstBytes(staged.file));
  await upload(api, place, payloadOf(staged));
}

/** The API gives no bytes of a stored file, so its source is asked again: by this machine, or else by the node. */
async function refuseStoredPage(transfer: Transfer, place: Place, source: Source): Promise<void> {
  const { api } = transfer;
  if (source.checksum) return;
  const { size } = await awaitStored(api, place);
  if (size > LARGEST_PAGE) return;
  const head = await headOf(source, transfer);
  if (head) refusePage(source, head);
  // A proxy may have given the node something else, which a shorter file betrays.
  if (head && head.length <= size) return;
  const metadata = await urlMetadata(api, place.node, source).catch(() => undefined);
  if (metadata?.mimetype === "text/html") throw pageProblem(source);
}

export function downloadImage(transfer: Transfer, destination: Destination, source: Source): Promise<void> {
  const { api } = transfer;
  return fetchOnNode(transfer, destination, async (place) => {
    await serverDownload(api, place, source);
    await refuseStoredPage(transfer, place, source).catch(async (error: unknown) => {
      // If this fails, the file is recorded as ours, and goes with the resource.
      await deleteStored(api.aftermath(), place).catch(() => undefined);
      throw error;
    });
  });
}

/** A node neither overwrites a file nor renames one. So before an old file goes, the new one is fetched under another name. */
export async function fetchOnNode(
  { api }: Transfer,
  destination: Destination,
  fetch: (place: Place) => Promise<void>,
): Promise<void> {
  if (!destination.occupied) return fetch(destination);
  const { storage, folder, name } = splitId(destination.id);
  const trial = { node: destination.node, id: `${storage}:${folder}/drover-trial-${name}` };
  if (await findStored(api, trial, "fresh")) await deleteStored(api, trial);
  await fetch(trial);
  await deleteStored(api, destination).catch(async (error: unknown) => {
    await deleteStored(api.aftermath(), trial).catch(() => undefined);
    throw error;
  });
  await fetch(destination).catch((error: unknown) => {
    const { summary, detail } = diagnose(error);
    const kept = `The old file is gone, and the new one is there as ${trial.id}. Apply again, and then delete that copy.`;
    throw new Problem(summary, `${detail}\n${kept}`.trim(), undefined, { cause: error });
  });
  await deleteStored(api, trial);
}
