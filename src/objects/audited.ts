/** Proxmox shows some objects one by one only to those who may change them, and lists them for those who may audit. */
import type { Api } from "../pve/api.ts";
import { hasCode } from "../pve/errors.ts";
import { privilegesOn } from "../pve/privileges.ts";
import type { Row } from "./declaration.ts";

export interface AuditorsView {
  /** Finds the object in a list. */
  find(): Promise<Row | undefined>;
  /** The list is filtered, so it proves absence only to a login with this privilege on this path. */
  readonly needs: readonly [privilege: string, path: string];
}

/** A `fetch` that reads the object itself, and for a read-only login the list. */
export async function readOrList(api: Api, own: Promise<Row>, view: AuditorsView): Promise<Row | undefined> {
  try {
    return await own;
  } catch (error) {
    if (!hasCode(error, "forbidden") || error.facts.status !== 403) throw error;
    const [privilege, path] = view.needs;
    const row = await view.find();
    if (row || (await privilegesOn(api, path)).has(privilege)) return row;
    throw error;
  }
}
