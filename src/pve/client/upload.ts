import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { apiPath, type Caller, type Upload } from "../api.ts";
import { PveError } from "../errors.ts";
import type { Message } from "./message.ts";

/** How long a repeated upload holds its body back. */
const LISTEN = 500;

/** Reports a transfer every few seconds. Call the result with each chunk's length. */
export function meter(caller: Pick<Caller, "progress">, what: string, total?: number): (bytes: number) => void {
  const mebibytes = (bytes: number): number => Math.round(bytes / 2 ** 20);
  let done = 0;
  let told = Date.now();
  return (bytes) => {
    done += bytes;
    if (Date.now() - told < 5000 && !(done === total && total >= 2 ** 20)) return;
    told = Date.now();
    caller.progress(`${what}: ${mebibytes(done)}${total ? ` of ${mebibytes(total)}` : ""} MiB`);
  };
}

/** The server reads the parts in this order alone, and wants the length beforehand. */
export function uploadMessage(upload: Upload, caller: Caller): Message {
  const { node, storage, content, fileName, size, checksum } = upload;
  const boundary = `drover${randomUUID().replaceAll("-", "")}`;
  const part = (name: string): string => `--${boundary}\r\nContent-Disposition: form-data; name="${name}"`;
  const fields = { content, ...(checksum && { "checksum-algorithm": checksum.algorithm, checksum: checksum.value }) };
  const head = Buffer.from(
    Object.entries(fields)
      .map(([name, value]) => `${part(name)}\r\n\r\n${value}\r\n`)
      .join("") +
      `${part("filename")}; filename="${fileName.replace(/["\\\r\n]/g, "_")}"\r\nContent-Type: application/octet-stream\r\n\r\n`,
  );
  const foot = Buffer.from(`\r\n--${boundary}--\r\n`);
  let attempts = 0;
  async function* open(): AsyncIterable<Uint8Array> {
    const report = meter(caller, `Uploading ${fileName}`, size);
    let sent = 0;
    yield head;
    // A server that refuses early and closes is heard only by a sender that is not writing at that moment.
    if (attempts++ > 0) await setTimeout(LISTEN, undefined, { ref: false });
    for await (const chunk of upload.open()) {
      sent += chunk.length;
      if (sent > size) break;
      yield chunk;
      report(chunk.length);
    }
    if (sent !== size) throw new PveError("failed", `${fileName} changed its size while it was being uploaded`);
    yield foot;
  }
  const stream = { type: `multipart/form-data; boundary=${boundary}`, size: head.length + size + foot.length, open };
  return { method: "POST", path: apiPath`/nodes/${node}/storage/${storage}/upload`, stream };
}
