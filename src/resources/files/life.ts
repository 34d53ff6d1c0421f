import { isPlanned, notePlanned, runOf } from "../../guest/job.ts";
import { apiOf, type Connection } from "../../objects/connection.ts";
import type { Change, Operation } from "../../schema/resource.ts";
import { type KnownValues, numberAt, textAt, textIfKnown, UNKNOWN, type Values } from "../../schema/values.ts";
import { type Place, readStored, type Spelling, type Stored, splitId, usableStorage, warnUnless } from "./content.ts";
import { storedSize } from "./private-data.ts";
import { deleteUnlessSucceeded } from "./succession.ts";

type Planning = Operation<Connection | undefined>;

export function placeOf(state: KnownValues, names: Spelling): Place {
  return { node: textAt(state, names.node)?.trim() ?? "", id: textAt(state, "id") ?? "" };
}

/** The `read` and `delete` of any resource that is one file. `describe` gives the attributes that the server knows. */
export function fileLife<S extends KnownValues>(
  names: Spelling,
  describe: (stored: Stored, prior: S, op: Operation<Connection>) => Partial<S>,
) {
  return {
    read: (prior: S, op: Operation<Connection>): Promise<Partial<S> | null> =>
      readStored(op, apiOf(op), placeOf(prior, names), (stored) => describe(stored, prior, op)),
    delete: (prior: S, op: Operation<Connection>): Promise<void> => deleteUnlessSucceeded(placeOf(prior, names), op),
  };
}

/** Gives a new file's ID to the plan, so that what uses it is not disturbed, and warns of a storage that will refuse it. */
export async function planId(
  change: Change,
  op: Planning,
  names: Spelling,
  content: string | undefined,
  name: string | undefined,
): Promise<void> {
  const [node, storage] = [names.node, names.storage].map((key) => textIfKnown(change.config, key)?.trim());
  if (storage && content && name) {
    const id = `${storage}:${content}/${name}`;
    change.planned = { ...change.planned, id };
    if (op.provider) notePlanned(runOf(op.provider.client), id);
  }
  if (op.provider && node && storage && content) {
    const run = runOf(op.provider.client);
    if (isPlanned(run, storage) || run.joining.has(node)) return;
    await warnUnless(usableStorage(op.provider.client.api(op), node, storage, [content], names), op);
  }
}

/** Plans a replacement for a reason that lies outside the configuration, by way of an output that it will change. */
export function replaceBecause(change: Change, op: Planning, output: string, reason: string): void {
  change.planned = { ...change.planned, [output]: UNKNOWN };
  change.replace = [...change.replace, [output]];
  op.warn(`${textAt(change.prior, "id")} will be replaced`, reason);
}

/** A read's new `size`. The size that was stored is remembered, so that {@link sizeDrift} can tell. */
export function observeSize({ size }: Stored, prior: KnownValues, op: Operation<unknown>): { size: number } {
  storedSize.write(op, storedSize.read(op) ?? numberAt(prior, "size") ?? size);
  return { size };
}

export function sizeDrift(prior: KnownValues, op: Operation<unknown>): string | undefined {
  const [then, now] = [storedSize.read(op), numberAt(prior, "size")];
  return then === undefined || then === now
    ? undefined
    : `Someone changed the file: it had ${then} bytes, and has ${now}.`;
}

/** An imported file has no source on record, so the first configuration's is taken as true. */
export function adoptSource(change: Change, sources: readonly string[]): void {
  change.replace = change.replace.filter(([name]) => !sources.includes(String(name)));
}

/** The state that an import starts from. */
export function importedFile({ node, id }: Place, names: Spelling): Values {
  return { id, [names.node]: node, [names.storage]: splitId(id).storage };
}
