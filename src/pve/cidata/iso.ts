const SECTOR = 2048;
const LABEL = "cidata";
/** 1970-01-01, so that the same files always give the same bytes. */
const RECORDED = [70, 1, 1, 0, 0, 0, 0];
const LONGEST_NAME = 30;

/** The sectors before the files: after the system area come three descriptors, then these for each tree. */
const PRIMARY = { descriptor: 16, tables: 19, root: 23 };
const JOLIET = { descriptor: 17, tables: 21, root: 24 };
const TERMINATOR = 18;
const FIRST_FILE = 25;
/** Linux reads ahead of the last file, and some drives report an error past the end. */
const PADDING = 16;

interface File {
  readonly name: string;
  readonly bytes: Buffer;
  readonly sector: number;
}

type Tree = typeof PRIMARY;

/**
 * A NoCloud image: ISO 9660 with the label `cidata`, and these files in its root.
 * Plain ISO 9660 cannot spell `user-data`, so the names are given by both Rock Ridge and Joliet.
 */
export function buildIso(texts: Record<string, string>): Uint8Array {
  let end = FIRST_FILE;
  const files = Object.keys(texts)
    .sort()
    .map((name): File => {
      if (!/^[\w.-]+$/.test(name) || name.length > LONGEST_NAME)
        throw new Error(`${name} cannot be the name of a file in an ISO`);
      const file = { name, bytes: Buffer.from(texts[name] ?? ""), sector: end };
      end += Math.ceil(file.bytes.length / SECTOR);
      return file;
    });
  const sectors = end + PADDING;
  const image = Buffer.alloc(sectors * SECTOR);
  const put = (sector: number, bytes: Buffer): void => void bytes.copy(image, sector * SECTOR);
  for (const tree of [PRIMARY, JOLIET]) {
    put(tree.descriptor, descriptor(tree, sectors));
    put(tree.tables, pathTable(tree, "LE"));
    put(tree.tables + 1, pathTable(tree, "BE"));
    put(tree.root, directory(tree, files));
  }
  put(TERMINATOR, descriptorHead(255));
  for (const { sector, bytes } of files) put(sector, bytes);
  return image;
}

function join(...parts: (Uint8Array | readonly number[] | string)[]): Buffer {
  return Buffer.concat(parts.map((part) => (typeof part === "string" ? Buffer.from(part) : Uint8Array.from(part))));
}

function unsigned(value: number, width: number, order: "LE" | "BE"): Buffer {
  const bytes = Buffer.alloc(width);
  bytes[`writeUInt${order}`](value, 0, width);
  return bytes;
}

/** ISO 9660 writes most numbers twice, once in each byte order. */
function both(value: number, width: number): Buffer {
  return join(unsigned(value, width, "LE"), unsigned(value, width, "BE"));
}

function spell(tree: Tree, text: string): Buffer {
  return tree === JOLIET ? Buffer.from(text, "utf16le").swap16() : Buffer.from(text);
}

function descriptorHead(type: number): Buffer {
  return join([type], "CD001", [1, 0]);
}

function descriptor(tree: Tree, sectors: number): Buffer {
  const padded = (text: string, length: number): Buffer => spell(tree, text.padEnd(length)).subarray(0, length);
  const [epoch, never] = [join("1970010100000000", [0]), join("0".repeat(16), [0])];
  const escapes = Buffer.alloc(32);
  if (tree === JOLIET) escapes.write("%/E");
  return join(
    descriptorHead(tree === JOLIET ? 2 : 1),
    padded("", 32),
    padded(LABEL, 32),
    Buffer.alloc(8),
    both(sectors, 4),
    escapes,
    both(1, 2),
    both(1, 2),
    both(SECTOR, 2),
    both(pathTable(tree, "LE").length, 4),
    unsigned(tree.tables, 4, "LE"),
    Buffer.alloc(4),
    unsigned(tree.tables + 1, 4, "BE"),
    Buffer.alloc(4),
    record(join([0]), tree.root, SECTOR, true),
    ...[128, 128, 128, 128, 37, 37, 37].map((length) => padded("", length)),
    epoch,
    epoch,
    never,
    never,
    [1],
  );
}

function pathTable(tree: Tree, order: "LE" | "BE"): Buffer {
  return join([1, 0], unsigned(tree.root, 4, order), unsigned(1, 2, order), [0, 0]);
}

function record(name: Buffer, sector: number, size: number, isDirectory: boolean, extension = join()): Buffer {
  const even = (bytes: Buffer): Buffer => (bytes.length % 2 ? join(bytes, [0]) : bytes);
  const head = join([0, 0], both(sector, 4), both(size, 4), RECORDED, [isDirectory ? 2 : 0, 0, 0], both(1, 2));
  const whole = even(join(even(join(head, [name.length], name)), extension));
  whole[0] = whole.length;
  return whole;
}

/** One Rock Ridge field. */
function field(signature: string, ...parts: Parameters<typeof join>): Buffer {
  const body = join(...parts);
  return join(signature, [body.length + 4, 1], body);
}

function directory(tree: Tree, files: readonly File[]): Buffer {
  const rockRidge = (...fields: Buffer[]): Buffer => (tree === PRIMARY ? join(...fields) : join());
  const mode = (bits: number, links: number): Buffer =>
    field("PX", ...[bits, links, 0, 0].map((each) => both(each, 4)));
  const announcement = [field("SP", [0xbe, 0xef, 0]), mode(0o40555, 2), field("ER", [10, 0, 0, 1], "RRIP_1991A")];
  const entries = files.map(({ name, bytes, sector }, index) => {
    // The number keeps the plain names distinct and in the order that the standard asks for.
    const plain = `${String(index).padStart(2, "0")}${name.toUpperCase().replace(/\W/g, "_").slice(0, 6)}.;1`;
    const extension = rockRidge(mode(0o100444, 1), field("NM", [0], name));
    return record(spell(tree, tree === JOLIET ? name : plain), sector, bytes.length, false, extension);
  });
  const listing = join(
    record(join([0]), tree.root, SECTOR, true, rockRidge(...announcement)),
    record(join([1]), tree.root, SECTOR, true, rockRidge(mode(0o40555, 2))),
    ...entries,
  );
  if (listing.length > SECTOR) throw new Error("There are too many files for one cloud-init ISO");
  return listing;
}
