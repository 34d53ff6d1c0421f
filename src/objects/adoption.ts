/** Finds the objects of a type on the server, for `drover adopt --all`. */
import { type Api, atLeast } from "../pve/api.ts";
import type { KnownValues } from "../schema/values.ts";
import type { Declaration, Row, Surroundings } from "./declaration.ts";
import { decodeRow } from "./decode.ts";
import { textOf } from "./leaves.ts";
import { importIdOf } from "./read.ts";
import { fillPath, namesIn } from "./template.ts";

async function isOffered({ since, until }: Declaration, api: Api): Promise<boolean> {
  const version = await api.version();
  return (!since || atLeast(version, since)) && !(until && atLeast(version, until));
}

/** Whether a singleton holds any setting beside those named. */
export function holdsSettings(row: Row, ...usual: string[]): boolean {
  return Object.entries(row).some(([key, value]) => key !== "digest" && !usual.includes(key) && value !== "");
}

async function findAt(declaration: Declaration, place: KnownValues, around: Surroundings): Promise<KnownValues[]> {
  const { adopt, collection, listed, path, fixed = {} } = declaration;
  const { list = listed?.path ?? collection, leaveOut } = adopt || {};
  if (!list) {
    const row = (await around.api.get<Row | null>(fillPath(path, place))) ?? {};
    return holdsSettings(row) && !leaveOut?.(row, around) ? [place] : [];
  }
  // Types that differ only in a `fixed` key share one list.
  const rows = (await around.api.shared<Row[] | null>(fillPath(list, place))) ?? [];
  return rows
    .filter((row) => Object.entries(fixed).every(([key, value]) => textOf(row[key]) === value))
    .filter((row) => !leaveOut?.(row, around))
    .map((row) => ({ ...decodeRow(declaration, row), ...place }));
}

/** The import IDs of the objects that people have made. */
export async function findObjects(declaration: Declaration, around: Surroundings): Promise<string[]> {
  const { adopt, collection, path } = declaration;
  if (adopt === false || (!adopt && !collection) || !(await isOffered(declaration, around.api))) return [];
  const node = namesIn(collection ?? path).find((name) => name === "node_name");
  const places = adopt?.places?.(around) ?? (node ? around.nodes.map((name) => ({ [node]: name })) : [{}]);
  const found = await (adopt?.find?.(around) ??
    Promise.all(places.map((place) => findAt(declaration, place, around))).then((lists) => lists.flat()));
  return [...new Set(found.map((state) => importIdOf(declaration, state)))].sort();
}
