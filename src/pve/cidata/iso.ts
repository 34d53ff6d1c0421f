const SECTOR = 2048;
/** 1970-01-01, so that the same files always give the same bytes. */
const RECORDED = [70, 1, 1, 0, 0, 0, 0];
const LONGEST_NAME = 30;

/** After the system area come three descriptors, then two path tables for each tree, then the folders of each. */
const PRIMARY = { descriptor: 16, tables: 19, index: 0 };
const JOLIET = { descriptor: 17, tables: 21, index: 1 };
const TERMINATOR = 18;
const FIRST_FOLDER = 23;
/** Linux reads ahead of the last file, and some drives report an error past the end. */
const PADDING = 16;

interface File {
  readonly path: string;
  readonly bytes: Buffer;
  readonly sector: number;
}

interface Layout {
  readonly label: string;
  /** The root, which is "", and then the others in the order of a path table. */
  readonly folders: readonly string[];
  readonly files: readonly File[];
  readonly sectors: number;
}

type Tree = typeof PRIMARY;

const parentOf = (path: string): string => path.replace(/\/?[^/]*$/, "");
const nameOf = (path: string): string => path.replace(/.*\//, "");

/**
 * An ISO 9660 image with these files, by path. The default label makes it a NoCloud source.
 * Plain ISO 9660 cannot spell `user-data`, so the names are given by both Rock Ridge and Joliet.
 */
export function buildIso(texts: Record<string, string>, label: string = "cidata"): Uint8Array {
  const layout = layOut(texts, label);
  const image = Buffer.alloc(layout.sectors * SECTOR);
  const put = (sector: number, bytes: Buffer): void => void bytes.copy(image, sector * SECTOR);
  for (const tree of [PRIMARY, JOLIET]) {
    put(tree.descriptor, descriptor(tree, layout));
    put(tree.tables, pathTable(tree, layout, "LE"));
    put(tree.tables + 1, pathTable(tree, layout, "BE"));
    for (const folder of layout.folders) put(sectorOf(tree, layout, folder), directory(tree, layout, folder));
  }
  put(TERMINATOR, descriptorHead(255));
  for (const { sector, bytes } of layout.files) put(sector, bytes);
  return image;
}

function layOut(texts: Record<string, string>, label: string): Layout {
  const paths = Object.keys(texts).sort();
  const bad = paths
    .flatMap((path) => path.split("/"))
    .find((name) => !/^[\w.-]+$/.test(name) || name.length > LONGEST_NAME);
  if (bad !== undefined) throw new Error(`${bad} cannot be the name of a file in an ISO`);
  const above = (path: string): string[] => (path === "" ? [] : [...above(parentOf(path)), parentOf(path)]);
  const folders = [...new Set(["", ...paths.flatMap(above)])].sort((a, b) => above(a).length - above(b).length);
  let end = FIRST_FOLDER + 2 * folders.length;
  const files = paths.map((path): File => {
    const file = { path, bytes: Buffer.from(texts[path] ?? ""), sector: end };
    end += Math.ceil(file.bytes.length / SECTOR);
    return file;
  });
  return { label, folders, files, sectors: end + PADDING };
}

function sectorOf(tree: Tree, { folders }: Layout, folder: string): number {
  return FIRST_FOLDER + tree.index * folders.length + folders.indexOf(folder);
}

function entriesOf({ folders, files }: Layout, folder: string): string[] {
  const paths = [...folders.slice(1), ...files.map(({ path }) => path)];
  return paths.filter((path) => parentOf(path) === folder).sort();
}

/** The number keeps the plain names distinct and in the order that the standard asks for. */
function identifier(tree: Tree, layout: Layout, path: string): Buffer {
  if (path === "") return join([0]);
  if (tree === JOLIET) return spell(tree, nameOf(path));
  const number = String(entriesOf(layout, parentOf(path)).indexOf(path)).padStart(2, "0");
  const plain = number + nameOf(path).toUpperCase().replace(/\W/g, "_").slice(0, 6);
  return spell(tree, layout.folders.includes(path) ? plain : `${plain}.;1`);
}

function even(bytes: Buffer): Buffer {
  return bytes.length % 2 ? join(bytes, [0]) : bytes;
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

function descriptor(tree: Tree, layout: Layout): Buffer {
  const padded = (text: string, length: number): Buffer => spell(tree, text.padEnd(length)).subarray(0, length);
  const [epoch, never] = [join("1970010100000000", [0]), join("0".repeat(16), [0])];
  const escapes = Buffer.alloc(32);
  if (tree === JOLIET) escapes.write("%/E");
  return join(
    descriptorHead(tree === JOLIET ? 2 : 1),
    padded("", 32),
    padded(layout.label, 32),
    Buffer.alloc(8),
    both(layout.sectors, 4),
    escapes,
    both(1, 2),
    both(1, 2),
    both(SECTOR, 2),
    both(pathTable(tree, layout, "LE").length, 4),
    unsigned(tree.tables, 4, "LE"),
    Buffer.alloc(4),
    unsigned(tree.tables + 1, 4, "BE"),
    Buffer.alloc(4),
    record(join([0]), sectorOf(tree, layout, ""), SECTOR, true),
    ...[128, 128, 128, 128, 37, 37, 37].map((length) => padded("", length)),
    epoch,
    epoch,
    never,
    never,
    [1],
  );
}

function pathTable(tree: Tree, layout: Layout, order: "LE" | "BE"): Buffer {
  const rows = layout.folders.map((folder) => {
    const name = identifier(tree, layout, folder);
    const parent = layout.folders.indexOf(parentOf(folder)) + 1;
    return even(
      join([name.length, 0], unsigned(sectorOf(tree, layout, folder), 4, order), unsigned(parent, 2, order), name),
    );
  });
  return join(...rows);
}

function record(name: Buffer, sector: number, size: number, isDirectory: boolean, extension = join()): Buffer {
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

function directory(tree: Tree, layout: Layout, folder: string): Buffer {
  const rockRidge = (...fields: Buffer[]): Buffer => (tree === PRIMARY ? join(...fields) : join());
  const mode = (bits: number, links: number): Buffer =>
    field("PX", ...[bits, links, 0, 0].map((each) => both(each, 4)));
  const announcement = [field("SP", [0xbe, 0xef, 0]), mode(0o40555, 2), field("ER", [10, 0, 0, 1], "RRIP_1991A")];
  const folderRecord = (name: Buffer, path: string, ...fields: Buffer[]): Buffer =>
    record(name, sectorOf(tree, layout, path), SECTOR, true, rockRidge(...fields));
  const entries = entriesOf(layout, folder).map((path) => {
    const [name, longName] = [identifier(tree, layout, path), field("NM", [0], nameOf(path))];
    const file = layout.files.find((each) => each.path === path);
    if (!file) return folderRecord(name, path, mode(0o40555, 2), longName);
    return record(name, file.sector, file.bytes.length, false, rockRidge(mode(0o100444, 1), longName));
  });
  const listing = join(
    folderRecord(join([0]), folder, ...(folder === "" ? announcement : [mode(0o40555, 2)])),
    folderRecord(join([1]), parentOf(folder), mode(0o40555, 2)),
    ...entries,
  );
  if (listing.length > SECTOR) throw new Error("There are too many files for one cloud-init ISO");
  return listing;
}
