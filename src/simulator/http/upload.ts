/** Reads a multipart upload as a stream, with the fixed field order that Proxmox expects. */
import { createHash, getHashes, type Hash } from "node:crypto";
import type { IncomingMessage } from "node:http";
import type { RawParams } from "../core/params.ts";
import type { Upload } from "../core/route.ts";
import { KiB, MiB } from "../core/text.ts";
import { HttpError } from "./request.ts";

const KEPT_BYTES = 16 * MiB;
const PREAMBLE_LIMIT = 64 * KiB;
const FILE_PART = /Content-Disposition: [^\r\n]*?; name="([^"]*)"; filename="([^"]+)"[\s\S]*?\r?\n\r?\n/;

/** Looking for one field skips everything before it, so a field out of order is lost. */
function leadingFields(preamble: string): RawParams {
  const fields: RawParams = {};
  let rest = preamble;
  for (const name of ["content", "checksum-algorithm", "checksum"]) {
    const match = new RegExp(`; name="${name}"[\\s\\S]*?\\r?\\n\\r?\\n(.*)`).exec(rest);
    if (!match) continue;
    fields[name] = (match[1] ?? "").trim();
    rest = rest.slice(match.index + match[0].length);
  }
  return fields;
}

/** Takes in the file's bytes up to the closing boundary. */
class FileSink {
  size = 0;
  complete = false;
  readonly kept: Buffer[] = [];
  readonly hash: Hash | undefined;
  readonly #end: Buffer;
  #held: Buffer = Buffer.alloc(0);

  constructor(boundary: string, algorithm: string) {
    this.#end = Buffer.from(`\r\n--${boundary}`);
    this.hash = getHashes().includes(algorithm) ? createHash(algorithm) : undefined;
  }

  write(chunk: Buffer): void {
    if (this.complete) return;
    const bytes = Buffer.concat([this.#held, chunk]);
    const end = bytes.indexOf(this.#end);
    this.complete = end >= 0;
    const data = bytes.subarray(0, this.complete ? end : Math.max(0, bytes.length - this.#end.length));
    this.#held = bytes.subarray(data.length);
    if (this.size < KEPT_BYTES) this.kept.push(data.subarray(0, KEPT_BYTES - this.size));
    this.size += data.length;
    this.hash?.update(data);
  }
}

export async function readUpload(
  request: IncomingMessage,
  query: RawParams,
): Promise<{ params: RawParams; upload: Upload }> {
  const boundary = /^multipart\/form-data\s*[;,]\s*boundary=([^\s;,]+)/.exec(
    request.headers["content-type"] ?? "",
  )?.[1];
  if (!boundary) throw new HttpError(501, "upload without boundary");
  let params = query;
  let preamble = "";
  let sink: FileSink | undefined;
  for await (const chunk of request) {
    if (sink) sink.write(chunk);
    if (sink || preamble.length > PREAMBLE_LIMIT) continue;
    preamble += chunk.toString("latin1");
    const part = FILE_PART.exec(preamble);
    if (!part) continue;
    const [header, field, filename = ""] = part;
    if (field !== "filename")
      throw new HttpError(501, `wrong field name '${field}' for file upload, expected 'filename'`);
    params = { ...query, ...leadingFields(preamble.slice(0, part.index)), filename: filename.trim() };
    sink = new FileSink(boundary, String(params["checksum-algorithm"]));
    sink.write(Buffer.from(preamble.slice(part.index + header.length), "latin1"));
  }
  if (!sink?.complete) throw new HttpError(501, "upload failed");
  return { params, upload: { size: sink.size, data: Buffer.concat(sink.kept), checksum: sink.hash?.digest("hex") } };
}
