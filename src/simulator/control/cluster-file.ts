/** Reads a cluster's description from YAML, of which JSON is a part. */
import { readFileSync } from "node:fs";
import { type Document, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseAllDocuments, visit } from "yaml";
import { type ClusterDescription, DescriptionError, type Keys } from "./description.ts";
import { cluster } from "./description-shape.ts";

const SIZE_LIMIT = 16 * 2 ** 20;

const NEEDS_QUOTES = "a text that starts with * needs quotes";

/** The start of what is at an offset, with a no-break space made visible. */
function excerpt(text: string, offset: number): string {
  return JSON.stringify(text.slice(offset, offset + 30).split("\n")[0]).replaceAll("\u00a0", "\\u00a0");
}

function readText(path: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (cause) {
    const reason = cause instanceof Error ? cause.message.replace(/^\w+: |, \w+( '.*)?$/g, "") : cause;
    throw new Error(`${path}: ${reason}\nA cluster is lab, bare, or a YAML or JSON file.`, { cause });
  }
  if (bytes.length > SIZE_LIMIT) throw new Error(`${path}: a cluster file holds 16 MiB at most`);
  const mark = bytes.toString("hex", 0, 2);
  const text = (mark === "feff" ? bytes.swap16() : bytes).toString(/^(fffe|feff)/.test(mark) ? "utf16le" : "utf8");
  return text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
}

/** Where the deepest of `keys` that the document has was written. */
function offsetOf(document: Document, keys: Keys): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const key of keys) {
    if (isAlias(node)) node = node.resolve(document);
    const pair = isMap(node) ? node.items.find((item) => String(item.key) === key) : undefined;
    const written = isSeq(node) ? node.items[Number(key)] : pair?.key;
    if (!isNode(written)) break;
    offset = written.range?.[0] ?? offset;
    node = pair ? pair.value : written;
  }
  return offset;
}

/** A password `007` or a tag `1.10` must not become another number. */
function keepSpellings(document: Document): void {
  visit(document, (_, node) => {
    if (isScalar(node) && typeof node.value === "number" && String(node.value) !== node.source)
      node.value = node.source;
  });
}

/** Gives `use` the file's description. Whatever either finds wrong with it is reported as `file:line: key: problem`. */
export async function withClusterFile<T>(path: string, use: (described: ClusterDescription) => Promise<T>): Promise<T> {
  const text = readText(path);
  const lineCounter = new LineCounter();
  const fail = (offset: number, problem: string): never => {
    throw new Error(`${path}:${Math.max(1, lineCounter.linePos(offset).line)}: ${problem}`);
  };
  const garbled = text.search(/[\0\uFFFD]/);
  const documents = parseAllDocuments(text, { lineCounter, merge: true, prettyErrors: false, logLevel: "error" });
  if (garbled >= 0) fail(garbled, "this is not UTF-8 text; save the file as UTF-8");
  for (const { pos, code, message } of documents.flatMap(({ errors, warnings }) => [...errors, ...warnings])) {
    if (code === "DUPLICATE_KEY") fail(pos[0], `${/[^:\n]*/.exec(text.slice(pos[0]))} is given twice`);
    if (text[pos[0]] === "*") fail(pos[0], NEEDS_QUOTES);
    fail(pos[0], `${message}, at ${excerpt(text, pos[0])}`);
  }
  const [document, second] = documents.filter(({ contents }) => !isScalar(contents) || contents.value !== null);
  if (!document) return fail(0, "the file describes nothing; start it with `extends: lab`");
  if (second) fail(second.range[0], "a second document starts here; a file describes one cluster");
  visit(document, {
    Alias: (_, alias) => {
      if (!alias.resolve(document)) fail(alias.range?.[0] ?? 0, NEEDS_QUOTES);
    },
  });
  keepSpellings(document);
  let written: unknown;
  try {
    written = document.toJS({ maxAliasCount: 10_000 });
  } catch (error) {
    fail(0, error instanceof Error ? error.message : String(error));
  }
  try {
    return await use(cluster(written, []));
  } catch (error) {
    if (error instanceof DescriptionError) fail(offsetOf(document, error.keys), error.message);
    throw error;
  }
}
