import type { Params } from "../pve/api.ts";
import type { Attribute, Attributes, StateOf, Type } from "../schema/attributes.ts";
import { Problem } from "../schema/diagnostics.ts";
import type { Returned } from "../schema/resource.ts";
import { type KnownValues, mapValues, type Values } from "../schema/values.ts";
import { apiOf, type DataSource, defineDataSource } from "./connection.ts";
import type { Declaration, Row, Spelling, Template } from "./declaration.ts";
import { decodeRow } from "./decode.ts";
import { fetchRow, stateOf, titleOf } from "./read.ts";
import type { ObjectResource } from "./resource.ts";
import { fillPath, namesIn } from "./template.ts";
import { type Gate, requireVersion } from "./versions.ts";

/** The same fields, read-only at every depth, and still spelled the same for the server. `plain` objects carry no flags. */
export function asOutputs(attributes: Attributes, names: readonly string[] = Object.keys(attributes)): Attributes {
  const isWriteOnly = (name: string): boolean => Boolean(attributes[name.replace(/_version$/, "")]?.writeOnly);
  const chosen = Object.entries(attributes).filter(([name]) => names.includes(name) && !isWriteOnly(name));
  return Object.fromEntries(chosen.map(([name, attribute]) => [name, asOutput(attribute)]));
}

function asOutput(attribute: Attribute): Attribute {
  const { description, api, option, codec, sensitive, maxItems, syntax } = attribute;
  return {
    ...{ description, api, option, codec, sensitive, maxItems, type: outputType(attribute.type), output: true },
    serverDefault: attribute.serverDefault ?? attribute.default,
    // A block cannot be computed.
    syntax: syntax && "plain",
  };
}

function outputType(type: Type): Type {
  if (type.kind === "object") return { ...type, attributes: asOutputs(type.attributes) };
  return "element" in type ? { ...type, element: outputType(type.element) } : type;
}

export interface Lookup {
  readonly description: string;
  /** The attributes to look it up by. By default, those in its path and IDs. */
  readonly by?: readonly string[];
  readonly omit?: readonly string[];
  /** Further attributes, and ones whose shape differs from the resource's. */
  readonly attributes?: Attributes;
  /** These replace the resource's own hooks. */
  readonly derive?: Declaration["derive"];
  readonly fetch?: Declaration["fetch"];
}

/** The data source that reads one object of a resource type. */
export function objectDataSource({ declaration: base }: ObjectResource, lookup: Lookup): DataSource {
  const by = lookup.by ?? [base.path, base.id, base.importId].flatMap(namesIn);
  const shown = Object.keys(base.attributes).filter((name) => !lookup.omit?.includes(name));
  const derived = mapValues(asOutputs(base.attributes, shown), (output, name): Attribute => {
    const original = base.attributes[name] ?? output;
    const { oneOf, check, min, max } = original;
    if (by.includes(name)) return { ...output, output: false, required: true, oneOf, check, min, max };
    return name === "id" && base.legacy ? original : output;
  });
  const attributes = { ...derived, ...lookup.attributes };
  const declaration = { ...base, attributes, derive: lookup.derive ?? base.derive };
  return {
    description: lookup.description,
    attributes,
    legacy: base.legacy,
    async read(config, op) {
      const api = apiOf(op);
      await requireVersion(api, base, `This ${base.noun}`);
      const row = await fetchRow({ ...base, fetch: lookup.fetch ?? base.fetch }, config, api);
      if (row) return stateOf(declaration, row, config, api);
      throw new Problem(`There is no ${titleOf(base, config)}`, "Check the name.", by.slice(-1));
    },
  };
}

export interface Listing<S> extends Gate {
  readonly description: string;
  readonly legacy?: boolean;
  readonly path: Template<S>;
  params?(config: S): Params;
  /** How a row is decoded: a resource's `declaration`, or `{ attributes }`. */
  readonly item: Spelling & Pick<Declaration, "reshape">;
  /** The server key to sort by, as many lists come in no fixed order. */
  readonly sortBy?: string;
  /** Makes the result from the decoded items. `rows` are the same ones as the server gave them. */
  result(items: readonly KnownValues[], config: S, rows: readonly Row[]): Partial<Record<keyof S, Values[string]>>;
}

/** The data source that reads a list. */
export function listDataSource<A extends Attributes>(
  listing: { readonly attributes: A } & Listing<StateOf<A>>,
): DataSource {
  const { description, attributes, legacy, item, sortBy } = listing;
  const spelling = { ...item, attributes: asOutputs(item.attributes) };
  const order = (a: Row, b: Row): number =>
    sortBy ? Number(String(a[sortBy]) > String(b[sortBy])) - Number(String(a[sortBy]) < String(b[sortBy])) : 0;
  return defineDataSource({
    description,
    attributes,
    legacy,
    async read(config, op) {
      const api = apiOf(op);
      await requireVersion(api, listing, "This data source");
      const path = fillPath(listing.path as Template<object>, config as KnownValues);
      const given = (await api.get<Row[] | null>(path, listing.params?.(config))) ?? [];
      const rows = given
        .flatMap<Row>((row): Row | Row[] => (item.reshape ? (item.reshape(row) ?? []) : row))
        .sort(order);
      const items = rows.map((row) => decodeRow(spelling, row));
      return listing.result(items, config, rows) as Returned<StateOf<A>>;
    },
  });
}

/** One attribute of every item, for the data sources that give parallel lists. */
export function column(items: readonly Values[], name: string): Values[string][] {
  return items.map((item) => item[name] ?? null);
}
