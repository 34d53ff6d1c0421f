import { spawn } from "node:child_process";
import { once } from "node:events";
import { createReadStream, readSync } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import type { Transform } from "node:stream";
import { pipeline } from "node:stream/promises";
import { ReadableStream } from "node:stream/web";
import { setImmediate } from "node:timers/promises";
import zlib from "node:zlib";
import type { Compression } from "./names.ts";

/** Takes unpacked bytes, and must be done with them when it returns. It throws to stop the unpacking. */
export type Sink = (chunk: Uint8Array) => void;

type Unpacker = (file: string, sink: Sink) => Promise<void>;

const CHUNK = 64 * 1024;

/** Memory stays bounded however well the file was packed. */
export async function unpack(compression: Compression, file: string, sink: Sink): Promise<void> {
  const unpacker = { gz: gunzip, xz: unxz, zst: unzstd, bz2: bunzip2, lzo: undefined }[compression];
  if (!unpacker) throw new Error("only the server unpacks lzo, and only into an ISO");
  await unpacker(file, sink);
}

function through(decoder: Transform, file: string, sink: Sink): Promise<void> {
  return pipeline(createReadStream(file), decoder, async (chunks: AsyncIterable<Buffer>) => {
    for await (const chunk of chunks) sink(chunk);
  });
}

const gunzip: Unpacker = (file, sink) => through(zlib.createGunzip({ chunkSize: CHUNK }), file, sink);

/** Gives other work a turn now and then, as the decoders never wait. */
function pacer(): () => Promise<void> | undefined {
  let last = Date.now();
  return () => {
    if (Date.now() - last < 20) return undefined;
    last = Date.now();
    return setImmediate();
  };
}

const unzstd: Unpacker = async (file, sink) => {
  // Bun's decoder is faster than the library, and verifies the file's own checksum. The library serves Node.
  if (process.versions.bun && "createZstdDecompress" in zlib && typeof zlib.createZstdDecompress === "function")
    return through(zlib.createZstdDecompress({ chunkSize: CHUNK }), file, sink);
  const decoder = new (await import("fzstd")).Decompress((chunk) => sink(chunk));
  const pace = pacer();
  for await (const chunk of createReadStream(file) as AsyncIterable<Buffer>) {
    // Four bytes can stand for 128 KiB, so the input goes in small bites.
    for (let at = 0; at < chunk.length; at += 1024) {
      decoder.push(chunk.subarray(at, at + 1024));
      await pace();
    }
  }
  decoder.push(new Uint8Array(), true);
};

const bunzip2: Unpacker = async (file, sink) => {
  const { default: bzip2 } = await import("unbzip2-stream/lib/bzip2.js");
  const { default: bitIterator } = await import("unbzip2-stream/lib/bit_iterator.js");
  const [input, output, work] = [Buffer.alloc(CHUNK), Buffer.alloc(CHUNK), new Int32Array(900_000)];
  let filled = 0;
  const put = (byte: number): void => {
    output[filled++] = byte;
    if (filled < CHUNK) return;
    filled = 0;
    sink(output);
  };
  await withFile(file, async ({ fd }, size) => {
    const bits = bitIterator(() => {
      const count = readSync(fd, input);
      if (count === 0) throw new Error("it ends too early");
      return input.subarray(0, count);
    });
    while (bits.bytesRead < size) {
      const blockSize = bzip2.header(bits) * 100_000;
      for (let crc: number | null = 0; crc !== null; await setImmediate())
        crc = bzip2.decompress(bits, put, work, blockSize, crc);
    }
  });
  sink(output.subarray(0, filled));
};

/** The library's words for a file with a SHA-256 check or a filter for machine code, which it does not read. */
const XZ_OPTIONS = /error code 6$/;

const unxz: Unpacker = async (file, sink) => {
  let begun = false;
  await unxzByLibrary(file, (chunk) => {
    begun = true;
    sink(chunk);
  }).catch((error: Error) => {
    if (!begun && XZ_OPTIONS.test(error.message)) return unxzByProgram(file, sink);
    throw /error code \d+$/.test(error.message) ? new Error("it is damaged or cut short") : error;
  });
};

const unxzByProgram: Unpacker = async (file, sink) => {
  const child = spawn("xz", ["--decompress", "--stdout", "--", file], { stdio: ["ignore", "pipe", "ignore"] });
  await once(child, "spawn").catch(() => {
    throw new Error("it was packed with options that need the xz program, which is not on PATH");
  });
  const closed = once(child, "close");
  try {
    for await (const chunk of child.stdout as AsyncIterable<Buffer>) sink(chunk);
    if ((await closed)[0] !== 0) throw new Error("it is damaged or cut short");
  } finally {
    child.kill();
  }
};

const unxzByLibrary: Unpacker = async (file, sink) => {
  const library = await import("xz-decompress");
  // Node cannot see the named exports of this CommonJS bundle.
  const { XzReadableStream } = "default" in library ? library.default : library;
  const pace = pacer();
  for (const [start, end] of await withFile(file, xzStreams)) {
    const input = createReadStream(file, { start, end: end - 1 });
    try {
      for await (const chunk of new XzReadableStream(ReadableStream.from(input))) {
        sink(chunk);
        await pace();
      }
    } finally {
      input.destroy();
    }
  }
};

/**
 * Where each stream of an xz file lies, by the indexes at their ends: the library would stop after the first.
 * A file with no index there is cut short, and is left for the library to find so.
 */
async function xzStreams(handle: FileHandle, size: number): Promise<[number, number][]> {
  const read = async (start: number, length: number): Promise<Buffer> =>
    (await handle.read(Buffer.alloc(length), 0, length, start)).buffer;
  const streams: [number, number][] = [];
  for (let end = size; end > 0; ) {
    const footer = await read(Math.max(end - 12, 0), 12);
    if (end % 4 === 0 && end > 12 && footer.readUInt32LE(8) === 0) {
      end -= 4;
      continue;
    }
    const indexSize = (footer.readUInt32LE(4) + 1) * 4;
    if (footer.toString("latin1", 10) !== "YZ" || indexSize > Math.min(end - 24, 2 ** 24)) return [[0, size]];
    const start = end - 24 - indexSize - blocksSize(await read(end - 12 - indexSize, indexSize));
    if (start < 0) throw new Error("its index is damaged");
    streams.unshift([start, end]);
    end = start;
  }
  return streams;
}

function blocksSize(index: Buffer): number {
  let at = 1;
  const next = (): number => {
    let value = 0;
    for (let scale = 1, byte = 128; byte >= 128; scale *= 128) {
      byte = index.readUInt8(at++);
      value += (byte % 128) * scale;
    }
    return value;
  };
  let total = 0;
  for (let count = next(); count > 0; count--, next()) total += Math.ceil(next() / 4) * 4;
  return total;
}

async function withFile<T>(file: string, work: (handle: FileHandle, size: number) => Promise<T>): Promise<T> {
  const handle = await open(file);
  try {
    return await work(handle, (await handle.stat()).size);
  } finally {
    await handle.close();
  }
}
