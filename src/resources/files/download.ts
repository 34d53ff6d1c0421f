/** Who downloads a URL. A node writes all of it to its task log, so one with credentials stays on this machine. */
import type { Api } from "../../pve/api.ts";
import { holdsCredentials } from "../../pve/formats/url.ts";
import { Problem, type Reporter } from "../../schema/diagnostics.ts";
import { baseName, isUrl, shown } from "./names.ts";
import type { Context, Source } from "./staging.ts";
import { urlMetadata } from "./transfer.ts";
import { openUrl } from "./web.ts";

export const DOWNLOADERS = ["auto", "node", "client"];

function isSecret({ location, writeOnly }: Source): boolean {
  return Boolean(writeOnly) || holdsCredentials(location.trim());
}

/** Whether the node may be told the source. */
export function goesToNode(source: Source): boolean {
  if (!isUrl(source.location) || source.downloadBy === "client") return false;
  return source.downloadBy === "node" || !isSecret(source);
}

export function warnOfLoggedUrl(source: Source, report: Reporter): void {
  if (!goesToNode(source) || !isSecret(source)) return;
  report.warn(
    "The URL's credentials will stay in the node's task log",
    "Whoever may read the node's tasks can see them. Remove download_by to have this machine download the file.",
    ["download_by"],
  );
}

/** Adds to a failed download why the node was not asked instead. */
export function explainDownload(source: Source, error: unknown): unknown {
  const spared = source.downloadBy !== "client" && !goesToNode(source) && isSecret(source);
  if (!spared || !(error instanceof Problem) || !error.summary.startsWith("Cannot download")) return error;
  const reason =
    "The node was not asked, since it would write the URL's login and query to its task log. " +
    'If only the node can reach the server, set download_by = "node".';
  return new Problem(error.summary, `${error.detail}\n${reason}`, error.path);
}

/** The name and size behind a URL, as whoever would download it sees them. */
export async function describeUrl(
  source: Source,
  node: string,
  api: Api,
  { provider, signal }: Pick<Context, "provider" | "signal">,
): Promise<{ filename?: string; size?: number }> {
  if (goesToNode(source)) return urlMetadata(api, node, source);
  const options = { trust: source.trust, env: provider.env, signal };
  const reply = await openUrl(source.location.trim(), options).catch((error: Error) => {
    signal.throwIfAborted();
    const detail = `This machine tried, and ${error.message}.`;
    throw explainDownload(source, new Problem(`Cannot download ${shown(source)}`, detail, source.at));
  });
  reply.destroy();
  const { "content-disposition": disposition = "", "content-length": length } = reply.headers;
  const filename = baseName(/\bfilename="?([^";]+)/i.exec(disposition)?.[1] ?? source.location);
  return { filename, size: length === undefined ? undefined : Number(length) };
}
