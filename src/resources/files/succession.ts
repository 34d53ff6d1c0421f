/**
 * A replacement that is created first overwrites its predecessor, whose deletion would then take the new file.
 * Both happen in one process, so it remembers who last wrote each name.
 */
import { randomUUID } from "node:crypto";
import { apiOf, type Connection } from "../../objects/connection.ts";
import type { Operation } from "../../schema/resource.ts";
import { deleteStored, type Place } from "./content.ts";
import { writtenBy } from "./private-data.ts";

const writers = new WeakMap<Connection, Map<string, string>>();

/** The file that an update is to replace. */
interface Predecessor extends Place {
  /** The new file takes its very place. */
  overwritten: boolean;
}

const predecessors = new WeakMap<Operation<Connection>, Predecessor>();

export function notePredecessor(op: Operation<Connection>, place: Place): Predecessor {
  const predecessor = { ...place, overwritten: false };
  predecessors.set(op, predecessor);
  return predecessor;
}

/** Whether a place is that of the file which this operation replaces, and may thus be overwritten. */
export function takesOver(op: Operation<Connection>, place: Place, shared: boolean): boolean {
  const old = predecessors.get(op);
  if (!old) return false;
  old.overwritten = fileKey(old, shared) === fileKey(place, shared);
  return old.overwritten;
}

/** What tells one file from another: on local storage, each node has its own. */
export function fileKey({ node, id }: Place, shared: boolean): string {
  return shared ? id : `${node}/${id}`;
}

export function noteWritten(op: Operation<Connection>, key: string): void {
  const writer = randomUUID();
  writers.set(op.provider, (writers.get(op.provider) ?? new Map<string, string>()).set(key, writer));
  writtenBy.write(op, writer);
}

export function deleteUnlessSucceeded(place: Place, op: Operation<Connection>): Promise<void> {
  const api = apiOf(op);
  const keys = [fileKey(place, true), fileKey(place, false)] as const;
  const remove = async (): Promise<void> => {
    const writer = keys.map((key) => writers.get(op.provider)?.get(key)).find(Boolean);
    if (!writer || writer === writtenBy.read(op)) await deleteStored(api, place, op);
  };
  return api.queue(keys[0], () => api.queue(keys[1], remove));
}
