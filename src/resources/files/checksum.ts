import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";

export interface Checksum {
  readonly algorithm: string;
  /** Lower-case hexadecimal. */
  readonly value: string;
}

const DIGITS: Readonly<Record<string, number>> = { md5: 32, sha1: 40, sha224: 56, sha256: 64, sha384: 96, sha512: 128 };

export const ALGORITHMS: readonly string[] = Object.keys(DIGITS);

/** Takes `sha256:…`, the digits alone, or a line as `sha256sum` prints it. */
export function parseChecksum(text: string, named?: string | null): Checksum | undefined {
  const [, prefix, value = ""] =
    /^(?:([a-z\d-]+)[:=]\s*)?([\da-f]+)(?:[ \t]+\S.*)?$/.exec(text.trim().toLowerCase()) ?? [];
  const algorithm = ALGORITHMS.find((each) => DIGITS[each] === value.length);
  const agrees = [prefix, named].every((each) => !each || each.trim().toLowerCase().replace("-", "") === algorithm);
  return algorithm && agrees ? { algorithm, value } : undefined;
}

export function checksumFault(text: string, named?: string | null): string | undefined {
  if (parseChecksum(text, named)) return undefined;
  const wanted = named
    ? `a ${named} checksum, of ${DIGITS[named.toLowerCase()] ?? "the right number of"} hexadecimal digits`
    : `a checksum such as "sha256:" and 64 hexadecimal digits (${ALGORITHMS.join(", ")})`;
  return `${JSON.stringify(text)} is not ${wanted}.`;
}

export async function digestOf(file: string, algorithm: string, signal: AbortSignal): Promise<string> {
  const hash = createHash(algorithm);
  for await (const chunk of createReadStream(file)) {
    signal.throwIfAborted();
    hash.update(chunk);
  }
  return hash.digest("hex");
}
