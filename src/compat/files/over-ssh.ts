import { posix } from "node:path";
import { hasCause } from "../../pve/causes.ts";
import { hasCode, unless } from "../../pve/errors.ts";
import type { RunOptions } from "../../pve/ssh/shell.ts";
import { type Place, splitId } from "../../resources/files/content.ts";
import type { Payload, Transfer } from "../../resources/files/transfer.ts";
import { Problem } from "../../schema/diagnostics.ts";

interface Definition {
  readonly storage: string;
  readonly path?: string;
  readonly "content-dirs"?: string;
}

export interface Manner {
  readonly sftp: boolean;
  /** Octal digits. */
  readonly mode?: string;
}

/** Writes what the API does not take, snippets and backups, straight into the storage's folder. */
export async function writeOverSsh(
  { api, provider: { shell } }: Transfer,
  place: Place,
  payload: Payload,
  { sftp, mode }: Manner,
): Promise<void> {
  const { storage, folder, name } = splitId(place.id);
  const definition = (await api.shared<Definition[]>("/storage")).find((each) => each.storage === storage);
  if (!definition?.path)
    throw new Problem(`Storage ${storage} has no folder to write in`, "Use a storage of files.", ["datastore_id"]);
  const moved = definition["content-dirs"]?.split(",").find((entry) => entry.startsWith(`${folder}=`));
  const path = posix.join(
    definition.path,
    moved?.slice(folder.length + 1) ?? (folder === "backup" ? "dump" : folder),
    name,
  );
  const bytes = async function* (): AsyncIterable<Uint8Array> {
    yield* payload.open();
  };
  if (sftp) return shell.put(api, place.node, path, bytes(), mode ? Number.parseInt(mode, 8) : undefined);

  // An account that may write there itself needs no sudo.
  const run = (command: string[], options: () => RunOptions = () => ({})): Promise<string> =>
    shell.run(api, place.node, command, { ...options(), sudo: true }).catch((error: unknown) => {
      if (!hasCode(error, "failed") || !hasCause(error, "sudoFailed")) throw error;
      return shell.run(api, place.node, command, options()).catch(() => Promise.reject(error));
    });
  const write = (): Promise<string> => run(["tee", path], () => ({ stdin: bytes(), quiet: true }));
  await write().catch(async (error: unknown) => {
    if (!hasCode(error, "failed")) throw error;
    // The folder may be missing. Not with -p: if the storage itself is, a folder in its place would hide that.
    // Another upload may make it first, so only the second write tells.
    await unless(run(["mkdir", posix.dirname(path)]), "failed");
    await write();
  });
  if (mode) await run(["chmod", mode, path]);
}
