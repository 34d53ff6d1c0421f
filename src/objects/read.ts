import type { Api } from "../pve/api.ts";
import { emptyValue } from "../schema/attributes.ts";
import { Problem } from "../schema/diagnostics.ts";
import { sameMeaning } from "../schema/meaning.ts";
import { equal, type KnownValues } from "../schema/values.ts";
import { presence } from "./absence.ts";
import type { Declaration, Row } from "./declaration.ts";
import { decodeRow } from "./decode.ts";
import { textOf } from "./leaves.ts";
import { fill, fillPath, namesIn } from "./template.ts";

/** The object, as messages name it: `group ops`. */
export function titleOf(declaration: Declaration, state: KnownValues): string {
  return `${declaration.noun} ${importIdOf(declaration, state)}`;
}

export function importIdOf(declaration: Declaration, state: KnownValues): string {
  return fill(declaration.importId ?? declaration.id, state);
}

/** What the server holds, or undefined if it says that there is no such object. */
export async function fetchRow(declaration: Declaration, state: KnownValues, api: Api): Promise<Row | undefined> {
  const found = await presence(lookUp(declaration, state, api));
  const row = found && declaration.reshape ? declaration.reshape(found) : found;
  for (const [key, expected] of Object.entries(declaration.fixed ?? {})) {
    const actual = textOf(row?.[key]);
    if (actual === "" || actual === expected) continue;
    throw new Problem(
      `${importIdOf(declaration, state)} has the ${key} ${actual}, not ${expected}`,
      `It is no ${declaration.noun}. Use the resource type that fits it, or another name.`,
    );
  }
  return row;
}

async function lookUp(declaration: Declaration, state: KnownValues, api: Api): Promise<Row | undefined> {
  const { listed, readParams, attributes } = declaration;
  if (declaration.fetch) return declaration.fetch(state, api);
  if (!listed) return (await api.get<Row | null>(fillPath(declaration.path, state), readParams)) ?? {};
  const rows = await api.get<Row[] | null>(fillPath(listed.path, state), readParams);
  return rows?.find((row) => {
    const decoded = decodeRow(declaration, row);
    return listed.by.every((name) => {
      const attribute = attributes[name];
      return attribute && sameMeaning(attribute, decoded[name] ?? null, state[name] ?? null);
    });
  });
}

/** All attributes of an object, from its row and its prior state. */
export async function stateOf(declaration: Declaration, row: Row, prior: KnownValues, api: Api): Promise<KnownValues> {
  const decoded = Object.entries(decodeRow(declaration, row, prior));
  // Many endpoints do not repeat the name that they were asked by.
  const naming = [declaration.path, declaration.id, declaration.importId].flatMap(namesIn);
  const told = decoded.filter(([name]) => !naming.includes(name) || (prior[name] ?? null) === null);
  const state: KnownValues = { ...prior, ...Object.fromEntries(told) };
  const derived = Object.entries((await declaration.derive?.(row, state, api)) ?? {});
  return withId(declaration, { ...state, ...Object.fromEntries(derived.map(([name, each]) => [name, each ?? null])) });
}

export function withId(declaration: Declaration, state: KnownValues): KnownValues {
  const { id } = declaration.attributes;
  return id && !id.required ? { ...state, id: fill(declaration.id, state) } : state;
}

/** Leaves out what the configuration does not mention. */
export function onlyMentioned(
  { attributes, sharedWithOthers }: Declaration,
  state: KnownValues,
  mentioned: KnownValues,
): KnownValues {
  const others = Object.entries(attributes)
    .filter(([name]) => (typeof sharedWithOthers === "object" ? sharedWithOthers.includes(name) : sharedWithOthers))
    .filter(([, attribute]) => !attribute.computed && !attribute.output)
    .filter(([name, attribute]) => equal(mentioned[name] ?? emptyValue(attribute), emptyValue(attribute)));
  return { ...state, ...Object.fromEntries(others.map(([name, attribute]) => [name, emptyValue(attribute)])) };
}
