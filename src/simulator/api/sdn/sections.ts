/** What zones, VNets, subnets and controllers have in common: options by type, and three views of each file. */
import { assertUnmodified, fail } from "../../core/errors.ts";
import { configId, digest, listOf } from "../../core/formats.ts";
import { flag, only, type Params, text, typed } from "../../core/params.ts";
import type { Call } from "../../core/route.ts";
import { splitList } from "../../core/text.ts";
import { digestOf, type Kind, type Section, type Sections, sdnOf } from "./state.ts";

export type Row = Record<string, unknown>;

export const views = { pending: flag, running: flag };
export const locking = { "lock-token": only(9, text()) };
export const updating = { ...locking, digest, delete: { ...listOf(configId), maxLength: 4096 } };
export const shortId = text({ pattern: /[a-zA-Z][a-zA-Z0-9]*[a-zA-Z0-9]/, minLength: 2, maxLength: 8 });

function pendingRow(running: Section | undefined, staged: Section | undefined, show: (section: Section) => Row): Row {
  if (!staged) return { ...show(running ?? {}), state: "deleted", pending: {} };
  const { type, vnet, ...rest } = staged;
  const changed = Object.fromEntries(Object.entries(rest).filter(([key, value]) => running?.[key] !== value));
  const gone = Object.keys(running ?? {}).filter((key) => staged[key] === undefined);
  const pending = { ...show(changed), ...Object.fromEntries(gone.map((key) => [key, "deleted"])) };
  const state = running ? (Object.keys(pending).length > 0 ? "changed" : undefined) : "new";
  return { ...show(running ?? {}), type, vnet, ...(state && { state, pending }) };
}

/** The staged objects, the running ones, or the running ones with what is staged for them. */
export function viewOf({ cluster, raw }: Call, kind: Kind, params: Params): Map<string, Row> {
  const [staged, running] = [sdnOf(cluster).staged[kind], sdnOf(cluster).running[kind]];
  const show = (section: Section): Row =>
    Object.fromEntries(
      Object.entries(section).map(([key, value = ""]) => [
        key,
        params[key]?.items ? value.split("\n") : typed(params[key], value),
      ]),
    );
  if (raw.pending === "1") {
    const ids = [...new Set([...running.keys(), ...staged.keys()])].sort();
    return new Map(ids.map((id) => [id, { ...pendingRow(running.get(id), staged.get(id), show), digest: null }]));
  }
  const [file, stamp] = raw.running === "1" ? [running, null] : [staged, digestOf(staged)];
  return new Map([...file.keys()].sort().map((id) => [id, { ...show(file.get(id) ?? {}), digest: stamp }]));
}

/** The options of a request. `allowed` lists those of the type, the required ones with a `!`. */
export function optionsOf(raw: Section, idKey: string, allowed: string, creating: boolean): Section {
  const { [idKey]: id, type, digest, delete: removed, "lock-token": token, ...options } = raw;
  const names = splitList(allowed);
  for (const key of Object.keys(options)) {
    if (!names.includes(key) && !names.includes(`${key}!`)) fail(`unexpected property '${key}'`);
    if (/^(exit)?nodes$/.test(key)) options[key] = [...new Set(splitList(options[key]))].sort().join(",");
  }
  for (const key of names.filter((name) => creating && name.endsWith("!")).map((name) => name.slice(0, -1))) {
    if (options[key] === undefined) fail(`missing value for required option '${key}'`);
  }
  return options;
}

/** Stores a section as a file would, which has no empty values. */
export function store(file: Sections, id: string, section: Section): Section {
  const kept = Object.fromEntries(Object.entries(section).filter(([, value]) => value));
  file.set(id, kept);
  return kept;
}

/** Lays an update over a section. */
export function update(file: Sections, idKey: string, raw: Section, allowed: string): Section {
  assertUnmodified(digestOf(file), raw.digest);
  const id = raw[idKey] ?? "";
  const options = optionsOf(raw, idKey, allowed, false);
  const section = { ...file.get(id) };
  for (const key of splitList(raw.delete)) {
    if (splitList(allowed).includes(`${key}!`)) fail(`unable to delete required option '${key}'`);
    if (!splitList(allowed).includes(key)) fail(`no such option '${key}'`);
    if (options[key] !== undefined) fail(`cannot set and delete property '${key}' at the same time!`);
    delete section[key];
  }
  return store(file, id, { ...section, ...options });
}
