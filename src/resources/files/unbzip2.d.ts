// The library's stream holds a whole block's output as an array of numbers, so its decoder is used directly.
declare module "unbzip2-stream/lib/bit_iterator.js" {
  export interface Bits {
    readonly bytesRead: number;
  }
  export default function bitIterator(next: () => Uint8Array): Bits;
}

declare module "unbzip2-stream/lib/bzip2.js" {
  import type { Bits } from "unbzip2-stream/lib/bit_iterator.js";

  const bzip2: {
    /** Gives the block size, in units of 100,000 bytes. */
    header(bits: Bits): number;
    /** Decodes one block, and gives the stream's CRC so far; null at the end of the stream. */
    decompress(bits: Bits, put: (byte: number) => void, work: Int32Array, size: number, crc: number): number | null;
  };
  export default bzip2;
}
