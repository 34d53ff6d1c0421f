import { Problem } from "../../schema/diagnostics.ts";
import { flagIfKnown, textIfKnown, type Values } from "../../schema/values.ts";
import { parseChecksum } from "../files/checksum.ts";
import {
  baseName,
  compressionOf,
  ENDINGS,
  endingFault,
  type formatOf,
  serverName,
  unpackedName,
} from "../files/names.ts";
import type { Source } from "../files/staging.ts";

export type Format = ReturnType<typeof formatOf>;

/** Where on its storage an image goes. */
export interface Target {
  readonly content: string;
  readonly name: string;
}

const UNUSABLE = /\.(zip|7z|rar|vhdx?|vdi|ovf)$/i;

export function sourceOf(values: Values): Source | undefined {
  const key = ["url", "url_wo"].find((name) => textIfKnown(values, name) !== undefined) ?? "path";
  const location = textIfKnown(values, key)?.trim();
  if (!location) return undefined;
  return {
    location,
    at: [key],
    writeOnly: key === "url_wo",
    downloadBy: textIfKnown(values, "download_by"),
    checksum: parseChecksum(textIfKnown(values, "checksum") ?? ""),
    compression: textIfKnown(values, "content") === "vztmpl" ? undefined : compressionOf(baseName(location)),
    trust: { insecure: flagIfKnown(values, "insecure") },
  };
}

/** The target, or undefined if that takes a look at the bytes and `format` is not given. */
export function targetOf(config: Values, source: Source | undefined, format?: Format): Target | undefined {
  const original = unpackedName(baseName(source?.location ?? "")).replace(/\.t(gz|xz)$/i, ".tar.$1");
  const given = textIfKnown(config, "file_name");
  const name = serverName(given === undefined ? original : unpackedName(given.trim()));
  if (!/\w/.test(name)) throw new Problem("The source has no file name", "Set file_name.", ["file_name"]);
  if (UNUSABLE.test(original)) {
    throw new Problem(
      `Proxmox cannot use ${original}`,
      "Give an ISO, a container template, or a disk image as qcow2, raw or vmdk.",
      source?.at,
    );
  }
  // A name without an ending borrows the source's.
  const ending = endingOf(name) ?? endingOf(original);
  const content = textIfKnown(config, "content") ?? contentOf(ending ?? format);
  if (content === undefined) return undefined;
  if (content !== "import")
    return fileTarget(content, endingOf(name) || /\.img$/i.test(name) ? name : `${name}.${ending ?? content}`);
  const real = contentOf(ending) === "import" ? ending : format === "iso" ? "raw" : format;
  return real ? { content, name: `${name.replace(/\.(img|iso|qcow2|raw|vmdk|ova)$/i, "")}.${real}` } : undefined;
}

function fileTarget(content: string, name: string): Target {
  const fault = endingFault(content, name);
  if (fault)
    throw new Problem("The image's name has the wrong ending", `${fault} Set file_name or content.`, ["file_name"]);
  return { content, name };
}

/** An ending that says what a file is, which `.img` does not. */
function endingOf(name: string): string | undefined {
  return /\.(iso|qcow2|raw|vmdk|ova|tar(\.\w+)?)$/i.exec(name)?.[1]?.toLowerCase();
}

function contentOf(ending: string | undefined): string | undefined {
  return ending && Object.entries(ENDINGS).find(([, { pattern }]) => pattern.test(`a.${ending}`))?.[0];
}

/** Every place where this configuration could put its file, as `content/name`. */
export function candidatesOf(config: Values, source: Source | undefined): string[] {
  return (["qcow2", "raw", "vmdk", "iso"] as const).flatMap((format) => {
    const target = targetOf(config, source, format);
    return target ? [`${target.content}/${target.name}`] : [];
  });
}
