import { closeSync, ftruncateSync, openSync, statSync, writeSync } from "node:fs";
import { mkdir, mkdtemp, open, rm } from "node:fs/promises";
import type { IncomingHttpHeaders } from "node:http";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Trust } from "../../net/endpoint.ts";
import { backOff, pause } from "../../net/timing.ts";
import { describeFault } from "../../net/tunnel.ts";
import type { Connection } from "../../objects/connection.ts";
import { meter } from "../../pve/client/upload.ts";
import { Problem } from "../../schema/diagnostics.ts";
import type { Operation } from "../../schema/resource.ts";
import type { Path } from "../../schema/values.ts";
import { type Checksum, digestOf } from "./checksum.ts";
import { type Compression, isUrl, shown } from "./names.ts";
import { type Sink, unpack } from "./unpack.ts";
import { openUrl, WebFault } from "./web.ts";

const ATTEMPTS = 3;
/** Enough to tell an image's format. */
const HEAD = 40 * 1024;
/** Enough of a packed file to give that: bzip2 yields nothing before a whole block. */
const PACKED_HEAD = 2 ** 20;
/** A plan does not wait longer for them. */
const PEEK_MS = 60_000;
const ZEROS = Buffer.alloc(2 ** 20);

/** Where a file's bytes come from. */
export interface Source {
  /** A URL or a local path. */
  readonly location: string;
  /** The attribute that holds it. */
  readonly at: Path;
  /** That attribute is write-only, so any part of the URL may be secret. */
  readonly writeOnly?: boolean;
  /** Who downloads a URL: `node`, `client`, or else whichever can do so without a leak. */
  readonly downloadBy?: string;
  /** Of the file as it is published, before any unpacking. */
  readonly checksum?: Checksum;
  readonly compression?: Compression;
  readonly trust: Trust;
}

/** A local file that holds what is to be stored. */
export interface Staged {
  readonly file: string;
  readonly size: number;
  /** What the web server said of it, if it was downloaded. */
  readonly headers?: IncomingHttpHeaders;
}

export type Context = Pick<Operation<Connection>, "provider" | "signal" | "progress">;

export function localPath(location: string): string {
  return location.trim().replace(/^~(?=[/\\])/, () => homedir());
}

/** Downloads, verifies and unpacks as needed. The temporary files last as long as `use`. */
export function withStaged<T>(source: Source, op: Context, use: (staged: Staged) => Promise<T>): Promise<T> {
  return withFolder(op, async (folder) => {
    const fetched = isUrl(source.location) ? await downloadWithRetries(source, folder, op) : localFile(source);
    await verify(source, fetched.file, op);
    const { compression } = source;
    if (!compression) return use(fetched);
    const report = meter(op, `Unpacking ${shown(source)}`);
    const file = join(folder, "unpacked");
    const size = await spool(file, op, (sink) =>
      unpack(compression, fetched.file, (chunk) => {
        sink(chunk);
        report(chunk.length);
      }),
    ).catch((error: unknown) => {
      if (error instanceof Problem) throw error;
      const detail = `It is not a whole ${compression} file that Drover can read: ${describeFault(error)}.`;
      throw new Problem(`Cannot unpack ${shown(source)}`, detail, source.at);
    });
    return use({ ...fetched, file, size });
  });
}

/** The first bytes of what would be stored, without fetching the rest; undefined if they cannot be had now. */
export function headOf(source: Source, op: Context): Promise<Buffer | undefined> {
  const { compression } = source;
  const hurried = { ...op, signal: AbortSignal.any([op.signal, AbortSignal.timeout(PEEK_MS)]) };
  const peek = async (folder: string): Promise<Buffer> => {
    const { file } = isUrl(source.location)
      ? await download(source, folder, hurried, compression ? PACKED_HEAD : HEAD)
      : localFile(source);
    if (!compression) return firstBytes(file);
    let head = Buffer.alloc(0);
    await unpack(compression, file, (chunk) => {
      head = Buffer.concat([head, chunk]);
      if (head.length >= HEAD) throw new Error("That is enough");
    }).catch((error: unknown) => {
      if (head.length < HEAD) throw error;
    });
    return head;
  };
  return withFolder(op, peek).catch(() => void op.signal.throwIfAborted());
}

export async function firstBytes(file: string): Promise<Buffer> {
  const handle = await open(file);
  const { buffer, bytesRead } = await handle.read(Buffer.alloc(HEAD), 0, HEAD, 0).finally(() => handle.close());
  return buffer.subarray(0, bytesRead);
}

function localFile(source: Source): Staged {
  const { location, at } = source;
  const file = localPath(location);
  try {
    closeSync(openSync(file, "r"));
    const found = statSync(file);
    if (found.isFile()) return { file, size: found.size };
  } catch {
    // Reported below.
  }
  throw new Problem(
    `Cannot read ${shown(source)}`,
    `It must be a readable file. A relative path starts at ${process.cwd()}.`,
    at,
  );
}

async function verify(source: Source, file: string, op: Context): Promise<void> {
  const { checksum, at, compression } = source;
  const found = checksum && (await digestOf(file, checksum.algorithm, op.signal));
  if (!checksum || found === checksum.value) return;
  const packed = compression ? " The checksum is that of the packed file, as vendors publish it." : "";
  const detail = `Its ${checksum.algorithm} is ${found}, and checksum says ${checksum.value}. Nothing was stored.${packed}`;
  throw new Problem(`Checksum mismatch for ${shown(source)}`, detail, at);
}

async function downloadWithRetries(source: Source, folder: string, op: Context): Promise<Staged> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await download(source, folder, op);
    } catch (error) {
      op.signal.throwIfAborted();
      if (error instanceof Problem) throw error;
      if (attempt === ATTEMPTS || (error instanceof WebFault && error.lasting)) {
        throw new Problem(
          `Cannot download ${shown(source)}`,
          `This machine tried, and ${describeFault(error)}.`,
          source.at,
        );
      }
      await pause(backOff(attempt), op.signal);
    }
  }
}

async function download(
  source: Source,
  folder: string,
  op: Context,
  limit = Number.POSITIVE_INFINITY,
): Promise<Staged> {
  const reply = await openUrl(source.location.trim(), { trust: source.trust, env: op.provider.env, signal: op.signal });
  const report = meter(op, `Downloading ${shown(source)}`, Number(reply.headers["content-length"]) || undefined);
  const file = join(folder, "download");
  const pour = async (sink: Sink): Promise<void> => {
    let count = 0;
    for await (const chunk of reply as AsyncIterable<Buffer>) {
      sink(chunk);
      report(chunk.length);
      count += chunk.length;
      if (count >= limit) return;
    }
  };
  const size = await spool(file, op, pour).finally(() => reply.destroy());
  return { file, size, headers: reply.headers };
}

/** Writes a sparse file, since a disk image is mostly zeros, and gives its length. */
async function spool(file: string, op: Context, fill: (sink: Sink) => Promise<void>): Promise<number> {
  const fd = openSync(file, "w", 0o600);
  let size = 0;
  try {
    await fill((chunk) => {
      op.signal.throwIfAborted();
      try {
        const empty = chunk.length <= ZEROS.length && ZEROS.compare(chunk, 0, chunk.length, 0, chunk.length) === 0;
        for (let at = 0; !empty && at < chunk.length; ) at += writeSync(fd, chunk, at, chunk.length - at, size + at);
      } catch (error) {
        throw noRoom(op, error);
      }
      size += chunk.length;
    });
    ftruncateSync(fd, size);
    return size;
  } finally {
    closeSync(fd);
  }
}

async function withFolder<T>(op: Context, work: (folder: string) => Promise<T>): Promise<T> {
  const { tmpDir } = op.provider;
  const folder = await mkdir(tmpDir, { recursive: true })
    .then(() => mkdtemp(join(tmpDir, "drover-")))
    .catch((error: unknown) => {
      throw noRoom(op, error);
    });
  return work(folder).finally(() => rm(folder, { recursive: true, force: true }));
}

function noRoom(op: Context, error: unknown): Problem {
  return new Problem(
    `Cannot write in ${op.provider.tmpDir}`,
    `${describeFault(error)}\nSet the provider's tmp_dir to a folder with room for the image.`,
  );
}
