/** Gathers the writes to a staged configuration that arrive together, so that one reload puts them all into effect. */
import { setTimeout as pause } from "node:timers/promises";
import { apiOf } from "../../objects/connection.ts";
import type { Write } from "../../objects/index.ts";
import type { Api, Client } from "../../pve/api.ts";
import { isAmbiguous } from "../../pve/errors.ts";

/** How long a batch stays open after its last write. An engine starts independent changes well within this. */
const LINGER_MS = 25;

export interface Edit<S> {
  readonly write: Write<S>;
  /** Stages it, and tells whether that took a request. */
  perform(): Promise<boolean>;
  wrote?: boolean;
  /** Why the server refused it. */
  error?: unknown;
}

/** The edits of one batch, which takes newcomers until it is closed. */
export class Batch<S> {
  open = true;

  constructor(readonly edits: Edit<S>[]) {}

  /** Waits until no more edits arrive. */
  async gather(): Promise<void> {
    for (let seen = 0; seen < this.edits.length; await pause(LINGER_MS)) seen = this.edits.length;
  }

  /**
   * Stages every edit and closes the batch. What the server refused is tried again after others succeed, since the
   * engine does not know that a port or a gateway must be freed first.
   */
  async stage(): Promise<void> {
    for (let seen = 0; seen < this.edits.length; await pause(LINGER_MS)) {
      seen = this.edits.length;
      const joined = this.edits.slice(0, seen);
      while ((await attempt(joined)) > 0);
    }
    this.open = false;
  }

  get written(): Edit<S>[] {
    return this.edits.filter(({ wrote }) => wrote);
  }
}

/** Tries each edit that is not yet staged, and counts those that now are. */
async function attempt<S>(edits: readonly Edit<S>[]): Promise<number> {
  let staged = 0;
  for (const edit of edits.filter(({ wrote, error }) => wrote === undefined && !isAmbiguous(error))) {
    try {
      edit.wrote = await edit.perform();
      edit.error = undefined;
      staged++;
    } catch (error) {
      edit.error = error;
    }
  }
  return staged;
}

/** Runs work that stages or reloads. An SDN apply reloads every node, so all such work takes turns. */
export function inTurn<T>(api: Api, work: () => Promise<T>): Promise<T> {
  return api.queue("network", work);
}

const applying = new WeakSet<Client>();

/** Whether this run has begun to write. An engine plans again during apply, when our own edits may be the staged ones. */
export const isApplying = (client: Client): boolean => applying.has(client);

/** Makes an `around` hook. `run` stages a batch and commits it; writes with the same `key` can share one. */
export function batched<S>(
  key: (state: S) => string,
  run: (batch: Batch<S>, api: Api, first: Write<S>) => Promise<void>,
) {
  const latest = new WeakMap<Client, Map<string, { batch: Batch<S>; done: Promise<void> }>>();
  const start = (first: Edit<S>) => {
    const [batch, api] = [new Batch([first]), apiOf(first.write.op)];
    const done = inTurn(api, () => run(batch, api, first.write)).finally(() => {
      batch.open = false;
    });
    return { batch, done };
  };
  return async (perform: () => Promise<boolean>, write: Write<S>): Promise<void> => {
    const { client } = write.op.provider;
    applying.add(client);
    const byKey = latest.get(client) ?? new Map<string, ReturnType<typeof start>>();
    const known = byKey.get(key(write.state));
    const edit: Edit<S> = { write, perform };
    if (known?.batch.open) known.batch.edits.push(edit);
    const joined = known?.batch.open ? known : start(edit);
    latest.set(client, byKey.set(key(write.state), joined));
    await joined.done.catch((error: unknown) => {
      edit.error ??= error;
    });
    if (edit.error) throw edit.error;
  };
}
