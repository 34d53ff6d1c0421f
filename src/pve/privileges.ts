import type { Api } from "./api.ts";
import { unless } from "./errors.ts";

/** The login's privileges on a path, each with whether it also holds below. Most lists leave out, unsaid, what it may not see. */
export async function privilegesOn(api: Api, path: string): Promise<ReadonlyMap<string, boolean>> {
  const byPath = await api.shared<Record<string, Record<string, number | string>>>("/access/permissions", { path });
  return new Map(Object.entries(byPath[path] ?? {}).map(([name, below]) => [name, Number(below) === 1]));
}

/**
 * A line to end a refusal with, if what a list lacks may only be hidden from the login; otherwise "".
 * Any of the privileges reveals it, and the first is the one to grant.
 */
export async function ifHidden(api: Api, path: string, ...revealing: string[]): Promise<string> {
  const held = await unless(privilegesOn(api, path), "invalid", "failed");
  if (!held || revealing.some((name) => held.has(name))) return "";
  const token = api.user.includes("!")
    ? " A token with privilege separation needs the grant itself, as well as its user."
    : "";
  return `\nIt may only be hidden from ${api.user}, which lacks the privilege ${revealing[0]} on ${path}.${token}`;
}

export function ifStorageHidden(api: Api, storage: string): Promise<string> {
  return ifHidden(api, `/storage/${storage}`, "Datastore.AllocateSpace", "Datastore.Audit");
}
