/** Whether cloud-init's loader takes a YAML document. If it does not, the guest ignores the whole of it. */
import { tokensOf, YamlFault } from "./tokens.ts";
import { type Node, STANDARD_TAG, treeOf } from "./tree.ts";

/** The loader copies a mapping's entries at each merge, so a few lines can keep a guest busy for ever. */
const MAX_MERGED = 1_000_000;

const UNPRINTABLE = /[^\t\n\x20-\x7e\xa0-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/u;
const DAY = /^(\d{4})-(\d\d)-(\d\d)$/;
const MOMENT =
  /^(\d{4})-(\d\d?)-(\d\d?)(?:[Tt]|[ \t]+)(\d\d?):(\d\d):(\d\d)(?:\.\d*)?(?:[ \t]*(?:Z|[-+](\d\d?)(?::\d\d)?))?$/;

function isMoment(text: string): boolean {
  const [, ...parts] = DAY.exec(text) ?? MOMENT.exec(text) ?? [];
  const [year = 0, month = 0, day = 0, hour = 0, minute = 0, second = 0, zone = 0] = parts.map((each) =>
    Number(each ?? 0),
  );
  const lastDay = new Date(Date.UTC(2000 + (year % 400), month, 0)).getUTCDate();
  const isDay = year > 0 && month > 0 && month <= 12 && day > 0 && day <= lastDay;
  return isDay && hour < 24 && minute < 60 && second < 60 && zone < 24;
}

const isScalar = ({ kind }: Node): boolean => kind === "plain" || kind === "quoted";
const spelled = (pattern: RegExp) => (node: Node) =>
  isScalar(node) && pattern.test(node.text.replaceAll("_", "").trim());
const isPairs = ({ kind, items }: Node): boolean =>
  kind === "list" && items.every((item) => item.kind === "mapping" && item.items.length === 2);

/** The types that the loader can make, and of what. */
const TYPES: ReadonlyMap<string, (node: Node) => boolean> = new Map(
  Object.entries({
    str: isScalar,
    "python/unicode": isScalar,
    null: isScalar,
    binary: (node: Node) => isScalar(node) && node.text.replace(/[^A-Za-z\d+/=]/g, "").length % 4 === 0,
    bool: spelled(/^(yes|no|true|false|on|off)$/i),
    int: spelled(/^[-+]?(0b[01]+|0x[\da-fA-F]+|0o?[0-7]+|0|[1-9][\d:]*)$/),
    float: spelled(/^[-+]?(\.?(inf|nan)|(\d[\d:]*(\.\d*)?|\.\d+)(e[-+]?\d+)?)$/i),
    timestamp: (node: Node) => isScalar(node) && isMoment(node.text),
    seq: ({ kind }: Node) => kind === "list",
    map: ({ kind }: Node) => kind === "mapping",
    set: ({ kind }: Node) => kind === "mapping",
    omap: isPairs,
    pairs: isPairs,
  }),
);

/** The type that a node's tag names, or that its spelling implies. Spellings that cannot go wrong count as text. */
function typeOf(node: Node): string {
  const { tag, kind, text } = node;
  if (tag && tag !== "!") return tag.startsWith(STANDARD_TAG) ? tag.slice(STANDARD_TAG.length) : "";
  if (!isScalar(node)) return kind === "list" ? "seq" : "map";
  if (kind === "quoted" && !tag) return "str";
  if (text === "<<") return "merge";
  if (text === "=") return "value";
  if (/^(~|null|Null|NULL|)$/.test(text)) return "null";
  if (/^[-+]?0[bx]_+$/.test(text)) return "int";
  return DAY.test(text) || MOMENT.test(text) ? "timestamp" : "str";
}

function checkType(node: Node): void {
  const type = typeOf(node);
  if (TYPES.get(type)?.(node)) return;
  if (node.tag) throw new YamlFault(node.at, "a value that starts with ! needs quotes, or a standard tag that fits it");
  const likeness = { timestamp: "looks like a date but is none", int: "looks like a number but is none" }[type];
  throw new YamlFault(node.at, `a value that ${likeness ?? "is a lone = or <<"} needs quotes`);
}

/** Visits each node once, however many aliases it has, and without recursion, since aliases nest without limit. */
function checkTree(root: Node): void {
  const queue = new Set([root]);
  const mappings = new Set<Node>();
  const merges = new Map<Node, readonly Node[]>();
  const keyTypes = new Map<Node, string>();
  const typeOfKey = (key: Node): string => {
    const type = keyTypes.get(key) ?? checkKey(key);
    keyTypes.set(key, type);
    return type;
  };
  let steps = 0;
  for (const node of queue) {
    checkType(node);
    if (node.kind === "mapping") mappings.add(node);
    else for (const item of node.items) queue.add(item);
    for (const mapping of mappings) {
      mappings.delete(mapping);
      if (merges.has(mapping)) continue;
      const sources: Node[] = [];
      merges.set(mapping, sources);
      for (const [key, value] of entriesOf(mapping)) {
        if (typeOfKey(key) !== "merge") {
          queue.add(value);
          continue;
        }
        for (const source of value.kind === "list" ? value.items : [value]) {
          if (source.kind !== "mapping") throw new YamlFault(key.at, "<< merges only a mapping, or a list of them");
          if (++steps > MAX_MERGED) throw tooManyMerges(mapping);
          sources.push(source);
          mappings.add(source);
        }
      }
    }
  }
  checkMergedSize(merges);
}

function* entriesOf({ items }: Node): Generator<[Node, Node]> {
  for (let index = 0; index < items.length; index += 2) yield items.slice(index, index + 2) as [Node, Node];
}

/** Gives its type. A lone `=` or `<<` can stand only here. */
function checkKey(key: Node): string {
  if (!isScalar(key)) {
    const remedy = "a value in {{ }} needs quotes, or the first line ## template: jinja";
    throw new YamlFault(key.at, `a list or a mapping stands as a key; ${remedy}`);
  }
  const type = typeOf(key);
  if (type !== "value" && type !== "merge") checkType(key);
  return type;
}

/** Counts the entries that the loader would copy, without copying any. */
function checkMergedSize(merges: ReadonlyMap<Node, readonly Node[]>): void {
  const sizes = new Map<Node, number>();
  let copied = 0;
  const sizeOf = (mapping: Node): number => {
    const known = sizes.get(mapping);
    if (known !== undefined) return known;
    const own = mapping.items.length / 2;
    sizes.set(mapping, own);
    const merged = (merges.get(mapping) ?? []).reduce((sum, source) => sum + sizeOf(source), 0);
    copied += merged;
    if (copied > MAX_MERGED) throw tooManyMerges(mapping);
    sizes.set(mapping, own + merged);
    return own + merged;
  };
  // In the text's order each alias is measured already, which keeps the recursion as shallow as the nesting.
  for (const mapping of [...merges.keys()].sort((a, b) => a.at - b.at)) sizeOf(mapping);
}

function tooManyMerges({ at }: Node): YamlFault {
  return new YamlFault(at, "its merges (<<) multiply to more than a million entries");
}

/** The first thing wrong with a document, with its line. Nothing of the text is quoted, since it may be secret. */
export function yamlFault(written: string): string | undefined {
  const text = written.replace(/^\uFEFF/, "").replace(/\r\n|[\r\x85\u2028\u2029]/g, "\n");
  try {
    const unprintable = text.search(UNPRINTABLE);
    if (unprintable >= 0) throw new YamlFault(unprintable, "it holds a control character");
    const root = treeOf(tokensOf(text));
    checkTree(root);
    return ["map", "null"].includes(typeOf(root)) ? undefined : "It must be a YAML mapping of keys to values.";
  } catch (error) {
    if (!(error instanceof YamlFault)) throw error;
    return `Line ${text.slice(0, error.at).split("\n").length} is not valid YAML: ${error.message}.`;
  }
}
