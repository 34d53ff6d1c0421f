/** What is known of a file on its way into a storage, and the checks that Proxmox makes of it. */
import { createHash } from "node:crypto";
import zlib from "node:zlib";
import { fail } from "../../core/errors.ts";
import type { Upload } from "../../core/route.ts";
import { MiB } from "../../core/text.ts";
import type { Storage, Volume } from "../../model/storage.ts";

const KEPT_BYTES = 16 * MiB;
const SECTOR = 512;

export interface Payload {
  readonly size: number;
  /** Its first 16 MiB; absent for a pretended file, which passes every check of its format. */
  readonly data?: Buffer;
  readonly virtualSize?: number;
  /** Checksums that were taken as it passed, by algorithm. */
  readonly checksums?: Readonly<Record<string, string | undefined>>;
  /** Whether a pretended file has this checksum. */
  readonly matches?: (checksum: string) => boolean;
}

export interface Checksum {
  readonly algorithm: string;
  readonly value: string;
}

const wholeData = ({ data, size }: Payload): Buffer | undefined => (data?.length === size ? data : undefined);

export async function collect(stream: AsyncIterable<Buffer>, algorithm = "sha256"): Promise<Payload> {
  const hash = createHash(algorithm);
  const kept: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    if (size < KEPT_BYTES) kept.push(chunk.subarray(0, KEPT_BYTES - size));
    size += chunk.length;
    hash.update(chunk);
  }
  return { size, data: Buffer.concat(kept), checksums: { [algorithm]: hash.digest("hex") } };
}

export function uploaded({ size, data, checksum }: Upload, algorithm = ""): Payload {
  return { size, data, checksums: { [algorithm]: checksum } };
}

/** Proxmox's complaint, if the file does not have the checksum. */
export function checksumMismatch(payload: Payload, { algorithm, value }: Checksum): string | undefined {
  const bytes = wholeData(payload) ?? `unknown contents of ${payload.size} bytes`;
  const got = payload.checksums?.[algorithm] ?? createHash(algorithm).update(bytes).digest("hex");
  const wanted = value.toLowerCase();
  if (got === wanted || (wanted.length === got.length && payload.matches?.(wanted))) return undefined;
  return `checksum mismatch: got '${got}' != expect '${value}'`;
}

export const DECOMPRESSORS: Readonly<Record<string, { command: string; magic: string; stream?: string }>> = {
  gz: { command: "zcat", magic: "1f8b", stream: "createGunzip" },
  zst: { command: "zstd -q -d -c", magic: "28b52ffd", stream: "createZstdDecompress" },
  bz2: { command: "bzcat -q", magic: "425a68" },
  lzo: { command: "lzop -d -c", magic: "894c5a4f" },
};

/** Where the bytes were not kept, or the runtime lacks the codec, the result has the same size and unknown contents. */
export async function decompress(payload: Payload, compression: string, path: string): Promise<Payload> {
  const { command, magic = "", stream = "" } = DECOMPRESSORS[compression] ?? {};
  const refuse = (): never => fail(`command '${command} ${path}' failed: exit code 1`);
  if (payload.data && !payload.data.toString("hex", 0, 4).startsWith(magic)) refuse();
  const data = wholeData(payload);
  const open: (() => zlib.Gunzip) | undefined = Reflect.get(zlib, stream);
  return data && open ? collect(open().end(data)).catch(refuse) : { size: payload.size };
}

function qcow2Size(data: Buffer, path: string): number {
  if (data.length < 32 || data.toString("latin1", 0, 4) !== "QFI\xfb") {
    fail(`qemu-img: Could not open '${path}': Image is not in qcow2 format`);
  }
  if (data.readBigUInt64BE(8) !== 0n) fail(`backing file not allowed for untrusted image '${path}'!`);
  return Number(data.readBigUInt64BE(24));
}

function vmdkSize(data: Buffer, path: string): number {
  if (data.length < 20 || data.toString("latin1", 0, 4) !== "KDMV") {
    fail(`qemu-img: Could not open '${path}': invalid VMDK image descriptor`);
  }
  return Number(data.readBigUInt64LE(12)) * SECTOR;
}

export function rawSize(bytes: number): number {
  return Math.ceil(bytes / SECTOR) * SECTOR;
}

/** The first member of a tar archive whose name passes. Only members that start within the kept bytes are seen. */
export function findMember(data: Buffer, wanted: (name: string) => boolean): Payload | undefined {
  for (let at = 0; at + SECTOR <= data.length; ) {
    const size = Math.max(0, Number.parseInt(data.toString("latin1", at + 124, at + 136), 8) || 0);
    const name = data.toString("latin1", at, at + 100).replace(/\0.*/s, "");
    if (wanted(name)) return { size, data: data.subarray(at + SECTOR, at + SECTOR + size) };
    at += SECTOR + rawSize(size);
  }
  return undefined;
}

export function hasMember(data: Buffer, name: RegExp): boolean {
  return findMember(data, (found) => name.test(found)) !== undefined;
}

/** Checks a file against the format that its volume name promises, and measures the disk inside. */
export function inspect(payload: Payload, name: string, path: string): Payload {
  const { data, size } = payload;
  const format = /^import\/.*\.(\w+)$/.exec(name)?.[1];
  if (!format) return { ...payload, virtualSize: undefined };
  if (!data) return payload;
  if (format === "ova" && !hasMember(data, /\.ovf$/)) fail("ova archive has no .ovf file inside");
  const measure = format === "qcow2" ? qcow2Size : format === "vmdk" ? vmdkSize : () => rawSize(size);
  return { ...payload, virtualSize: measure(data, path) };
}

const origins = new WeakMap<Volume, Payload>();

/** Stores a file. Its bytes are kept only if they are all there. */
export function store(storage: Storage, node: string, name: string, payload: Payload): Volume {
  const kept = { ...payload, data: wholeData(payload) };
  const volume = storage.put(node, name, kept);
  origins.set(volume, kept);
  return volume;
}

export function payloadOf(volume: Volume): Payload {
  return origins.get(volume) ?? volume;
}
