import type { Params, WriteMethod, WriteOptions } from "../pve/api.ts";
import { hasCode, PveError, unless } from "../pve/errors.ts";
import { Problem } from "../schema/diagnostics.ts";
import { equal, formatPath, type KnownValues, mapValues } from "../schema/values.ts";
import { removeUnlessGone } from "./absence.ts";
import type { Declaration, Row, Template, Write } from "./declaration.ts";
import { decodeRow } from "./decode.ts";
import { encodeAll, encodeChange, hasChanged } from "./encode.ts";
import { type Leaf, leavesOf, textOf } from "./leaves.ts";
import { writtenAttributes } from "./private-data.ts";
import { fetchRow, importIdOf, onlyMentioned, titleOf, withId } from "./read.ts";
import { fillPath, namesIn } from "./template.ts";
import { supported } from "./versions.ts";

/** How often an update is worked out afresh because someone else changed the file in between. */
const STALE_DIGEST_ATTEMPTS = 8;

/** Creates the object, and gives the attributes that only the reply holds. */
export async function createObject(
  declaration: Declaration,
  collection: Template,
  write: Write,
): Promise<Partial<KnownValues>> {
  const { api, state } = write;
  // Looking first is what lets the object's presence vouch for a write whose answer was lost.
  if (await unless(fetchRow(declaration, state, api), "forbidden")) {
    if (declaration.adopts) return updateObject(declaration, write).then(() => ({}));
    throw new Problem(
      `The ${titleOf(declaration, state)} already exists`,
      `Import it with the ID "${importIdOf(declaration, state)}", or choose another name.`,
    );
  }
  const leaves = await writable(declaration, collection, write);
  const params = await finish(declaration, { ...declaration.fixed, ...encodeAll(declaration, leaves, state) }, write);
  const happened = async (): Promise<boolean> => (await fetchRow(declaration, state, api)) !== undefined;
  try {
    if (declaration.send?.create) return (await declaration.send.create(params, write)) ?? {};
    await request(declaration, write, "POST", fillPath(collection, state), params, { happened });
    return {};
  } catch (error) {
    await recordLeftover(declaration, write, error);
    throw error;
  }
}

/** A creation that failed midway, or was interrupted, may have left the object. It must not stay outside the state. */
async function recordLeftover(declaration: Declaration, { api, state, op }: Write, error: unknown): Promise<void> {
  const begun = error instanceof PveError ? error.facts.ambiguous || error.facts.upid : op.signal.aborted;
  if (!begun || hasCode(error, "conflict")) return;
  if (await fetchRow(declaration, state, api.aftermath()).catch(() => undefined)) op.record(withId(declaration, state));
}

/** Sends the keys that differ between the prior and the wanted state, and tells whether there were any. */
export async function updateObject(declaration: Declaration, write: Write): Promise<boolean> {
  const { api, state, prior } = write;
  const leaves = await writable(declaration, declaration.path, write);
  if (prior && !declaration.params && !leaves.some((leaf) => hasChanged(leaf, prior, state))) return false;
  const attempt = async (left: number): Promise<boolean> => {
    const row = await fetchRow(declaration, prior ?? state, api);
    if (!row) throw vanished(declaration, write);
    const before = prior ? withNewlyMentioned(declaration, row, prior, state) : found(declaration, row, state);
    const changed = leaves.filter(
      (leaf) =>
        !declaration.attributes[leaf.name]?.replace &&
        !leaf.attribute.replace &&
        (hasChanged(leaf, before, state) || (!prior && leaf.attribute.writeOnly && state[leaf.name] !== null)),
    );
    const params = await finish(declaration, encodeChange(declaration, leaves, changed, state, row), write);
    if (Object.keys(params).length === 0) return false;
    try {
      await put(
        declaration,
        { ...params, ...(declaration.digest && { digest: textOf(row.digest) || undefined }) },
        write,
      );
      return true;
    } catch (error) {
      if (declaration.digest && left > 1 && hasCode(error, "conflict")) return attempt(left - 1);
      throw error;
    }
  };
  // One digest covers a whole file, so our own updates to it would only make each other stale.
  const file = fillPath(declaration.collection ?? declaration.path, state);
  return declaration.digest ? api.queue(`digest ${file}`, () => attempt(STALE_DIGEST_ATTEMPTS)) : attempt(1);
}

/** The state of a singleton before its first apply. Computed settings that the configuration is silent on stay as they are. */
function found(declaration: Declaration, row: Row, wanted: KnownValues): KnownValues {
  const held = mapValues(decodeRow(declaration, row), (value, name) =>
    declaration.attributes[name]?.computed && wanted[name] === null ? null : value,
  );
  return onlyMentioned(declaration, held, wanted);
}

/** A setting that was someone else's starts from what the server holds, which the state never showed. */
function withNewlyMentioned(declaration: Declaration, row: Row, prior: KnownValues, wanted: KnownValues): KnownValues {
  const held = decodeRow(declaration, row);
  const [before, after] = [prior, wanted].map((mentioned) => onlyMentioned(declaration, held, mentioned));
  return mapValues(prior, (value, name) =>
    equal(after?.[name], held[name]) && !equal(before?.[name], held[name]) ? (held[name] ?? null) : value,
  );
}

async function put(declaration: Declaration, params: Params, write: Write): Promise<void> {
  if (declaration.send?.update) return void (await declaration.send.update(params, write));
  await request(declaration, write, "PUT", fillPath(declaration.path, write.prior ?? write.state), params, {
    idempotent: true,
  });
}

export async function deleteObject(declaration: Declaration, write: Write): Promise<boolean> {
  const { api, state } = write;
  if (!declaration.collection && !declaration.send?.delete) {
    if (declaration.onDestroy !== "unset" || !(await fetchRow(declaration, state, api))) return false;
    const naming = [declaration.path, declaration.id].flatMap(namesIn);
    const written = writtenAttributes.read(write.op) ?? [];
    const stays = (name: string): boolean => {
      const { required, replace, computed } = declaration.attributes[name] ?? {};
      return Boolean(required || replace || (computed && !written.includes(name))) || naming.includes(name);
    };
    return updateObject(declaration, {
      ...write,
      state: mapValues(state, (value, name) => (stays(name) ? value : null)),
    });
  }
  const params = await finish(declaration, {}, write);
  const gone = async (): Promise<boolean> => (await fetchRow(declaration, state, api)) === undefined;
  const removal = declaration.send?.delete
    ? declaration.send.delete(params, write)
    : request(declaration, write, "DELETE", fillPath(declaration.path, state), params, { happened: gone });
  return removeUnlessGone(removal, gone);
}

/** Points the server's complaint about a parameter at the attribute that it came from. */
export function blame(declaration: Declaration, { state }: Write, error: unknown): unknown {
  if (!(error instanceof PveError)) return error;
  const complaints = Object.entries(error.facts.fields ?? {}).flatMap(([key, complaint]) => {
    const own = leavesOf(declaration.attributes).filter((leaf) => leaf.key === key.replace(/\[\d+\]$/, ""));
    const given = own.filter((leaf) => leaf.attribute.writeOnly || state[leaf.name] !== null);
    const named = own.find(({ option }) => option !== undefined && complaint.includes(option));
    const leaf = named ?? given[0] ?? own[0];
    return leaf ? [{ path: leaf.path, line: `${formatPath(leaf.path)}: ${complaint.trim()}` }] : [];
  });
  const [first] = complaints;
  if (!first || complaints.length < Object.keys(error.facts.fields ?? {}).length) return error;
  const summary = `The server refused ${formatPath(first.path)} of the ${titleOf(declaration, state)}`;
  return new Problem(summary, complaints.map(({ line }) => line).join("\n"), first.path, { cause: error });
}

function vanished(declaration: Declaration, { state, prior }: Write): Problem {
  const remedy = prior
    ? "It was removed since the last refresh. Refresh and plan again."
    : "Create what it belongs to first.";
  return new Problem(`The ${titleOf(declaration, prior ?? state)} does not exist`, remedy);
}

function writable(declaration: Declaration, path: Template, { api }: Write): Promise<readonly Leaf[]> {
  const inPath = namesIn(path);
  const inputs = leavesOf(declaration.attributes).filter(
    ({ attribute, name }) => !attribute.output && !inPath.includes(name),
  );
  return supported(api, inputs);
}

async function finish(declaration: Declaration, params: Params, write: Write): Promise<Params> {
  return declaration.params ? declaration.params(params, write) : params;
}

async function request(
  { tasks }: Declaration,
  { api }: Write,
  method: WriteMethod,
  path: string,
  params: Params,
  options: WriteOptions,
): Promise<void> {
  await (tasks ? api.task(method, path, params, options) : api.write(method, path, params, options));
}
