/** MIME as cloud-init reads it. It mangles or drops a part that holds anything but ASCII, unless the part is encoded. */

const PLAIN_TEXT = 'Content-Type: text/plain; charset="utf-8"';

const isAscii = (text: string): boolean => Buffer.byteLength(text) === text.length;
const isMime = (text: string): boolean => /^(?:Content-Type|MIME-Version):/i.test(text);

function base64Part(head: string, body: string): string {
  const lines = Buffer.from(body)
    .toString("base64")
    .replace(/.{76}(?=.)/g, "$&\n");
  return `${head}\nContent-Transfer-Encoding: base64\n\n${lines}`;
}

function boundaryIn(head: string): string | undefined {
  const [, quoted, bare] = /^Content-Type:\s*multipart\/.*?boundary=(?:"([^"]+)"|([^\s;]+))/ims.exec(head) ?? [];
  return quoted ?? bare;
}

/** A user's own MIME text, in which each part that needs it is encoded. */
function encodeParts(text: string): string {
  if (isAscii(text)) return text;
  const gap = /^\n|\n\n/.exec(text);
  if (!gap) return text;
  const [head, body] = [text.slice(0, gap.index), text.slice(gap.index + gap[0].length)];
  const boundary = boundaryIn(head);
  if (boundary) {
    const mark = `\n--${boundary}`;
    const [preamble, ...parts] = `\n${body}`.split(mark);
    // Each part starts with the rest of its boundary's line, which is "--" after the last one.
    const encoded = parts.map((part) => part.replace(/(?<=^[ \t]*\n).*/s, encodeParts));
    return `${head}\n${[preamble, ...encoded].join(mark)}`;
  }
  if (/^Content-Transfer-Encoding:\s*(base64|quoted-printable)/im.test(head)) return text;
  const kept = head.split("\n").filter((line) => !/^Content-Transfer-Encoding:/i.test(line));
  return base64Part(kept.join("\n") || PLAIN_TEXT, body);
}

/** Several texts in one file. cloud-init tells the kind of a `text/plain` part from its first line. */
export function multipart(parts: readonly string[], boundary: string): string {
  const encode = (part: string): string => (isMime(part) ? encodeParts(part) : base64Part(PLAIN_TEXT, part));
  const body = parts.map((part) => `--${boundary}\n${encode(part)}\n`).join("");
  return `Content-Type: multipart/mixed; boundary="${boundary}"\nMIME-Version: 1.0\n\n${body}--${boundary}--\n`;
}

/** One text as a file. cloud-init takes any for MIME that names `MIME-Version` near its start, even a script. */
export function singlePart(text: string, boundary: string): string {
  if (!/mime-version:/i.test(text.slice(0, 4096))) return text;
  return isMime(text) ? encodeParts(text) : multipart([text], boundary);
}

/** The texts in a file, decoded, each with its declared type. That of a file which is no MIME is `text/plain`. */
export function textParts(file: string, isPart: boolean = false): { type: string; text: string }[] {
  if (!isPart && !isMime(file)) return [{ type: "text/plain", text: file }];
  const gap = /^\n|\n\n/.exec(file);
  const [head, body] = gap ? [file.slice(0, gap.index), file.slice(gap.index + gap[0].length)] : [file, ""];
  const boundary = boundaryIn(head);
  if (boundary) {
    const parts = `\n${body}`.split(`\n--${boundary}`).filter((part, index) => index > 0 && !part.startsWith("--"));
    return parts.flatMap((part) => textParts(part.replace(/^[ \t]*\n/, ""), true));
  }
  const type = /^Content-Type:\s*([^\s;]+)/im.exec(head)?.[1]?.toLowerCase() ?? "text/plain";
  const isEncoded = /^Content-Transfer-Encoding:\s*base64/im.test(head);
  return [{ type, text: isEncoded ? Buffer.from(body, "base64").toString() : body }];
}
