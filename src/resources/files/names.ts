import { hideCredentials } from "../../pve/formats/url.ts";

export type Compression = "gz" | "xz" | "zst" | "bz2" | "lzo";

/** The kinds of content that the API takes, with the endings that it demands. */
export const ENDINGS: Readonly<Record<string, { readonly pattern: RegExp; readonly spelled: string }>> = {
  iso: { pattern: /.\.(iso|img)$/i, spelled: ".iso or .img" },
  vztmpl: { pattern: /.\.tar(\.(gz|xz|zst|bz2))?$/i, spelled: ".tar, .tar.gz, .tar.xz, .tar.zst or .tar.bz2" },
  import: { pattern: /.\.(qcow2|raw|vmdk|ova)$/, spelled: ".qcow2, .raw, .vmdk or .ova" },
};

const PACKED = /\.(gz|xz|zstd?|bz2|lzo)$/i;

export function isUrl(source: string): boolean {
  return /^\s*https?:\/\//i.test(source);
}

export function urlFault(text: string): string | undefined {
  if (!isUrl(text)) return "It must be a URL that starts with https:// or http://.";
  return URL.canParse(text.trim()) ? undefined : "It is not a valid URL. A password in it must be percent-encoded.";
}

/** A source without the parts that may hold a secret. Of a write-only URL, that is all but the host and the file's name. */
export function shown({ location, writeOnly }: { readonly location: string; readonly writeOnly?: boolean }): string {
  if (!location.includes("://")) return location;
  const bare = hideCredentials(location.trim()).replace(/\(hidden\)@|[?#]\(hidden\)$/g, "");
  return writeOnly ? bare.replace(/(?<=\/\/[^/]+\/).*\//, "…/") : bare;
}

/** The last part of a URL's path or of a file's. */
export function baseName(source: string): string {
  const last = (text: string): string => text.replace(/^.*[/\\]/s, "");
  if (!isUrl(source) || !URL.canParse(source)) return last(source.trim());
  return last(new URL(source).pathname).replace(/%([2-7][\dA-F])/gi, (_, hex: string) =>
    String.fromCharCode(Number.parseInt(hex, 16)),
  );
}

/** The name that the server makes of a file's. */
export function serverName(name: string): string {
  return name
    .trim()
    .replace(/^.*[/\\]/s, "")
    .replace(/[^\w.-]/gu, "_");
}

/** How a file is packed, going by its name. A container template stays as it is. */
export function compressionOf(name: string): Compression | undefined {
  if (ENDINGS.vztmpl?.pattern.test(name)) return undefined;
  return PACKED.exec(name)?.[1]?.toLowerCase().slice(0, 3) as Compression | undefined;
}

export function unpackedName(name: string): string {
  return compressionOf(name) ? name.replace(PACKED, "") : name;
}

export function endingFault(content: string, name: string): string | undefined {
  const ending = ENDINGS[content];
  if (!ending || ending.pattern.test(name)) return undefined;
  return `Proxmox takes ${content} content only under a name that ends in ${ending.spelled}, and ${JSON.stringify(name)} does not.`;
}

/** What the first bytes of an image say it is. An ISO has its mark at 32 KiB. */
export function formatOf(head: Buffer): "qcow2" | "vmdk" | "iso" | "raw" {
  if (head.toString("latin1", 0, 4) === "QFI\xfb") return "qcow2";
  if (head.toString("latin1", 0, 4) === "KDMV") return "vmdk";
  return head.toString("latin1", 0x8001, 0x8006) === "CD001" ? "iso" : "raw";
}
