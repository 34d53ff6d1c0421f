import { createReadStream } from "node:fs";
import { onAbort } from "../../net/timing.ts";
import { apiOf, type Connection } from "../../objects/connection.ts";
import { type Api, apiPath, type Params } from "../../pve/api.ts";
import { hasCode, unless } from "../../pve/errors.ts";
import { Problem } from "../../schema/diagnostics.ts";
import type { Operation } from "../../schema/resource.ts";
import type { KnownValues } from "../../schema/values.ts";
import { awaitStored, findStored, type Place, type Spelling, type Stored, splitId, usableStorage } from "./content.ts";
import { noteNewMount } from "./mounts.ts";
import { storedSize, uploadedDigest, writtenBy } from "./private-data.ts";
import type { Context, Source, Staged } from "./staging.ts";
import { fileKey, noteWritten, takesOver } from "./succession.ts";

/** One file's way to a storage, under one deadline. */
export interface Transfer extends Context {
  readonly api: Api;
  readonly op: Operation<Connection>;
}

/** The deadline also ends the work on this machine, which the API's own does not reach. */
export async function transferring<T>(
  op: Operation<Connection>,
  milliseconds: number,
  attribute: string,
  work: (transfer: Transfer) => Promise<T>,
): Promise<T> {
  const stop = new AbortController();
  const late = new Problem(
    `The transfer timed out after ${milliseconds / 1000} s`,
    `Raise ${attribute} to give it longer.`,
  );
  const timer = setTimeout(() => stop.abort(late), Math.min(milliseconds, 2 ** 31 - 1));
  const forget = onAbort(op.signal, () => stop.abort(op.signal.reason));
  const { provider, progress } = op;
  const api = apiOf({ ...op, signal: stop.signal }).within(milliseconds + 1000);
  try {
    return await work({ api, op, provider, progress, signal: stop.signal });
  } finally {
    clearTimeout(timer);
    forget();
  }
}

export interface Claim extends Place {
  readonly names: Spelling;
  /** For a name that is taken: refuse, with this remedy, or go on, as the user asked. */
  readonly taken: { readonly remedy: string } | "overwrite";
  /** What to save should the file come to exist although the operation fails. */
  readonly state: KnownValues;
}

export interface Destination extends Place {
  /** A file is there, which may be overwritten. */
  readonly occupied: boolean;
}

type Writer = (destination: Destination) => Promise<void>;

/** Checks the storage and the name, lets `write` make the file, and sees that a file it made is not orphaned. */
export async function claim({ api, op }: Transfer, wanted: Claim, write: Writer): Promise<void> {
  const { node, id, taken } = wanted;
  const { storage, folder } = splitId(id);
  const usable = await usableStorage(api, node, storage, [folder], wanted.names);
  const { shared } = usable;
  const key = fileKey(wanted, shared);
  // A replacement inherits its predecessor's.
  for (const entry of [writtenBy, storedSize, uploadedDigest]) entry.write(op, undefined);
  await api.queue(key, async () => {
    const before = await findStored(api, wanted, "fresh");
    const own = takesOver(op, wanted, shared);
    if (before && !own && taken !== "overwrite") {
      throw new Problem(
        `${id} already exists on ${node}`,
        `Drover does not overwrite a file that it does not own. ${taken.remedy}`,
      );
    }
    try {
      await write({ node, id, occupied: before !== undefined });
    } catch (error) {
      const ours = !before && !hasCode(error, "conflict", "forbidden", "invalid");
      if (ours && (await findStored(api.aftermath(), wanted, "fresh").catch(() => undefined))) op.record(wanted.state);
      throw error;
    }
    op.record(wanted.state);
    noteWritten(op, key);
    await noteNewMount(op, api, node, usable);
    if (before && !own) op.warn(`${id} was overwritten`, "A file of that name was there already.");
  });
}

/** {@link claim}, and then what the server says of the file. */
export async function store(transfer: Transfer, wanted: Claim, write: Writer): Promise<Stored> {
  await claim(transfer, wanted, write);
  return awaitStored(transfer.api, wanted);
}

/** The bytes to store. */
export interface Payload {
  readonly size: number;
  readonly open: () => AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
}

export function payloadOf(from: Staged | Uint8Array): Payload {
  if (from instanceof Uint8Array) return { size: from.length, open: () => [from] };
  return { size: from.size, open: () => createReadStream(from.file, { highWaterMark: 256 * 1024 }) };
}

export function upload(api: Api, { node, id }: Place, payload: Payload): Promise<void> {
  const { storage, folder: content, name: fileName } = splitId(id);
  return api.upload({ node, storage, content, fileName, ...payload });
}

export function serverCanUnpack({ compression }: Source, id: string): boolean {
  return !compression || (compression !== "xz" && splitId(id).folder === "iso");
}

export function serverDownload(api: Api, place: Place, source: Source): Promise<void> {
  const { folder: content, name: filename } = splitId(place.id);
  return serverFetch(api, place, "download-url", {
    content,
    filename,
    url: source.location.trim(),
    checksum: source.checksum?.value,
    "checksum-algorithm": source.checksum?.algorithm,
    compression: source.compression,
    "verify-certificates": source.trust.insecure ? false : undefined,
  });
}

/** Has the node fetch a file. A fetch that we give up on is stopped, or its file would turn up later with no owner. */
export async function serverFetch(
  api: Api,
  place: Place,
  method: "download-url" | "oci-registry-pull",
  params: Params,
): Promise<void> {
  const { node } = place;
  const { storage, name } = splitId(place.id);
  let running: string | undefined;
  const started = (upid: string): void => {
    running = upid;
  };
  const happened = async (): Promise<boolean> => {
    const active = await api.get<{ upid: string; id?: string }[]>(apiPath`/nodes/${node}/tasks`, { source: "active" });
    running = active.find(({ id }) => id === name)?.upid;
    if (running) await api.waitForTask(running);
    return (await findStored(api, place, "fresh")) !== undefined;
  };
  try {
    await api.task("POST", apiPath`/nodes/${node}/storage/${storage}/${method}`, params, { started, happened });
  } catch (error) {
    if (running && (api.caller.signal.aborted || hasCode(error, "timeout"))) {
      await unless(
        api.aftermath().write("DELETE", apiPath`/nodes/${node}/tasks/${running}`),
        "absent",
        "failed",
        "unreachable",
      );
    }
    throw error;
  }
}

/** What the node learns of a URL without downloading it. */
export function urlMetadata(
  api: Api,
  node: string,
  { location, trust }: Source,
): Promise<{ filename?: string; size?: number; mimetype?: string }> {
  const params = { url: location.trim(), "verify-certificates": trust.insecure ? false : undefined };
  return api.get(apiPath`/nodes/${node}/query-url-metadata`, params, { once: true });
}
