/** Compares our schema, as an engine prints it, with a peer's, read in place from beside the project. */
import { existsSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { isDeepStrictEqual } from "node:util";
import { type Attributes, nestedAttributes } from "../../src/schema/attributes.ts";
import { isZero } from "../../src/schema/meaning.ts";

type Json = ReturnType<typeof JSON.parse>;

export const PEERS = fileURLToPath(new URL("../../../shared/peers/", import.meta.url));
export const hasPeers = existsSync(`${PEERS}schemas/bpg.json`);

export const readPeerFile = (path: string): Json => JSON.parse(readFileSync(PEERS + path, "utf8"));

/**
 * Deliberate differences with their reasons: `{ "proxmox_storage_cifs password: force_new": "It changes in place." }`.
 * A key is `<type> <path>: <aspect>`, in which `*` stands for anything. A data source's type starts with `data.`, and a
 * short name stands for its long twin too.
 */
export type Differences = Readonly<Record<string, string>>;

export function matches(pattern: string, text: string) {
  return new RegExp(`^${pattern.replace(/[^\w*]/g, "\\$&").replaceAll("*", ".*")}$`).test(text);
}

/** Each attribute and block by its dotted path, with the aspects that configurations and states depend on. */
function flatten(block: Json, base = ""): [string, Json][] {
  const attributes = Object.entries<Json>(block.attributes ?? {}).flatMap(([name, each]): [string, Json][] => {
    const flags = ["required", "optional", "computed", "sensitive", "write_only"].map((flag) => [
      flag,
      Boolean(each[flag]),
    ]);
    const aspects = { type: each.type ?? `nested ${each.nested_type.nesting_mode}`, ...Object.fromEntries(flags) };
    return [[base + name, aspects], ...flatten(each.nested_type ?? {}, `${base}${name}.`)];
  });
  const blocks = Object.entries<Json>(block.block_types ?? {}).flatMap(([name, each]): [string, Json][] => {
    const { nesting_mode, min_items = 0, max_items = 0 } = each;
    return [
      [base + name, { type: `block ${nesting_mode}`, min_items, max_items }],
      ...flatten(each.block, `${base}${name}.`),
    ];
  });
  return [...attributes, ...blocks];
}

/** One difference: `<path>: <aspect>`, and both sides of it. */
export interface Difference {
  readonly key: string;
  readonly detail: string;
}

const difference = (path: string, aspect: string, ours: unknown, theirs: unknown): Difference => ({
  key: `${path}: ${aspect}`,
  detail: `ours ${JSON.stringify(ours)}, theirs ${JSON.stringify(theirs)}`,
});

/** Further attributes of ours are no difference, unless they are required. */
export function schemaDifferences(ourBlock: Json, theirBlock: Json): Difference[] {
  const [ours, theirs] = [new Map(flatten(ourBlock)), new Map(flatten(theirBlock))];
  const hasParent = (all: Map<string, Json>, path: string) =>
    !path.includes(".") || all.has(path.replace(/\.[^.]+$/, ""));
  const changed = [...theirs].flatMap(([path, aspects]) => {
    const own = ours.get(path);
    if (!own) return hasParent(ours, path) ? [difference(path, "missing", null, aspects.type)] : [];
    const differing = Object.keys(aspects).filter((aspect) => !isDeepStrictEqual(own[aspect], aspects[aspect]));
    return differing.map((aspect) => difference(path, aspect, own[aspect], aspects[aspect]));
  });
  const demanded = [...ours].filter(
    ([path, own]) => !theirs.has(path) && hasParent(theirs, path) && (own.required || own.min_items),
  );
  return [...changed, ...demanded.map(([path]) => difference(path, "required", true, null))];
}

/** What the wire does not carry: defaults, and what forces a replacement. */
export function defaultDifferences(
  attributes: Attributes,
  theirBlock: Json,
  defaults: Json,
  legacy: boolean,
): Difference[] {
  const theirs = new Map(flatten(theirBlock));
  const walk = (declared: Attributes, base: string): Difference[] =>
    Object.entries(declared).flatMap(([name, attribute]) => {
      const path = base + name;
      if (!theirs.has(path)) return [];
      const { default: theirDefault = null, force_new = false } = defaults[path] ?? {};
      const [ourDefault, replace] = [attribute.default ?? null, attribute.replace ?? false];
      const sameDefault =
        isDeepStrictEqual(ourDefault, theirDefault) ||
        (legacy && ((isZero(ourDefault) && isZero(theirDefault)) || String(ourDefault) === String(theirDefault)));
      const sameReplace = force_new === "conditional" || force_new === replace || attribute.output;
      return [
        ...(sameDefault ? [] : [difference(path, "default", ourDefault, theirDefault)]),
        ...(sameReplace ? [] : [difference(path, "force_new", replace, force_new)]),
        ...walk(nestedAttributes(attribute.type) ?? {}, `${path}.`),
      ];
    });
  return walk(attributes, "");
}
