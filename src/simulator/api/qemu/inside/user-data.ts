/** How cloud-init splits user data and vendor data into parts, and what it makes of each. */
import { parse } from "yaml";
import type { Seed } from "../cloud-init.ts";

export type Mapping = Readonly<Record<string, unknown>>;

export const mapping = (value: unknown): Mapping => (typeof value === "object" && value !== null ? { ...value } : {});
export const list = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);
export const word = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);

const load = (text: string): Mapping => mapping(parse(text, { version: "1.1", logLevel: "error", uniqueKeys: false }));

/** Text that is no YAML mapping counts as empty. */
export function document(text = ""): Mapping {
  try {
    return load(text);
  } catch {
    return {};
  }
}

/** What a seed asks for. */
export interface Instructions {
  /** The user's keys replace the vendor's. */
  readonly config: Mapping;
  readonly boothooks: readonly string[];
  readonly scripts: readonly string[];
  /** About parts that did not load. */
  readonly warnings: readonly string[];
}

interface Part {
  readonly type: string;
  readonly text: string;
}

function typeOf(text: string): string {
  if (/^\s*#cloud-config/i.test(text)) return "text/cloud-config";
  if (/^\s*#cloud-boothook/i.test(text)) return "text/cloud-boothook";
  return /^\s*#!/.test(text) ? "text/x-shellscript" : "text/plain";
}

function mimeParts(message: string): Part[] {
  const [, head = "", body = ""] = /^(.*?)(?:^|\r?\n)\r?\n(.*)$/s.exec(message) ?? [];
  const headers = head.replace(/\r?\n[ \t]+/g, " ");
  const header = (name: string): string => new RegExp(`^${name}:\\s*(.*)`, "im").exec(headers)?.[1] ?? "";
  const boundary = /^multipart\/.*boundary="?([^";]+)/i.exec(header("content-type"))?.[1];
  if (boundary) {
    const [enclosed = ""] = `\n${body}`.split(`\n--${boundary}--`);
    const pieces = enclosed.split(`\n--${boundary}`).slice(1);
    return pieces.flatMap((piece) => mimeParts(piece.replace(/^[ \t]*\r?\n/, "")));
  }
  const text = /^base64/i.test(header("content-transfer-encoding")) ? Buffer.from(body, "base64").toString() : body;
  const [type = ""] = header("content-type").toLowerCase().split(/[;\s]/);
  return [{ type: /^(text\/(plain|x-not-multipart))?$/.test(type) ? typeOf(text) : type, text }];
}

function partsOf(data = ""): Part[] {
  return /mime-version:/i.test(data.slice(0, 4096)) ? mimeParts(data) : [{ type: typeOf(data), text: data }];
}

function read(data: string | undefined): Instructions {
  const parts = partsOf(data);
  const texts = (type: string): string[] => parts.filter((part) => part.type.startsWith(type)).map(({ text }) => text);
  const config = {};
  const warnings: string[] = [];
  for (const [index, { type, text }] of parts.entries()) {
    try {
      if (type === "text/cloud-config") Object.assign(config, load(text));
    } catch (error) {
      const name = `part-${String(index + 1).padStart(3, "0")}`;
      warnings.push(`Failed loading yaml blob. ${error instanceof Error ? error.message.split("\n")[0] : error}`);
      warnings.push(`Failed at merging in cloud config part from ${name}: empty cloud config`);
    }
  }
  return { config, warnings, boothooks: texts("text/cloud-boothook"), scripts: texts("text/x-shellscript") };
}

export function instructionsIn(seed: Seed | undefined): Instructions {
  const user = read(seed?.user);
  if (mapping(user.config.vendor_data).enabled === false) return user;
  const vendor = read(seed?.vendor);
  return {
    config: { ...vendor.config, ...user.config },
    boothooks: [...user.boothooks, ...vendor.boothooks],
    scripts: [...vendor.scripts, ...user.scripts],
    warnings: [...user.warnings, ...vendor.warnings],
  };
}
