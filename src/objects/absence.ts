/** Decides when an object is gone. Only the server's own word for that very object, from one who may see it, is proof. */
import type { Api } from "../pve/api.ts";
import { hasCode, PveError, unless } from "../pve/errors.ts";

/** The statuses with which one node reports that another does not answer. */
const NODE_AWAY = [595, 596];

/** Why an object cannot be seen, if the error says only that. A failure of the endpoint or the login says more. */
function obstacleOf(error: PveError): string | undefined {
  const { status = 0 } = error.facts;
  if (error.code === "unavailable") return "Its storage cannot be used.";
  if (error.code === "forbidden" && status !== 401) return "The login may not see it.";
  return NODE_AWAY.includes(status) ? "Its node does not answer." : undefined;
}

/** What `look` finds, or undefined on proof of absence: it says so itself, or the server answers `absent`. */
export function presence<T>(look: Promise<T | undefined>): Promise<T | undefined> {
  return unless(look, "absent");
}

/**
 * A resource's `read`. It gives null if `look` finds nothing, which must rest on proof. What cannot be seen stays in
 * the state with a warning, so that the rest of the plan goes on.
 */
export async function readOrKeep<S extends object>(
  api: Api,
  title: string,
  look: () => Promise<Partial<S> | undefined>,
): Promise<Partial<S> | null> {
  try {
    return (await look()) ?? null;
  } catch (error) {
    if (!(error instanceof PveError) || !obstacleOf(error)) throw error;
    warnUnseen(api, title, `${obstacleOf(error)}\n${error.message}`);
    return {};
  }
}

export function warnUnseen(api: Api, title: string, cause: string): void {
  api.caller.warn(`${title} was not refreshed`, `${cause}\nIt stays in the state as it was last seen.`);
}

/** Runs a removal. Each endpoint has its own words for removing what is not there, so `gone` decides. Tells whether it removed. */
export async function removeUnlessGone(remove: Promise<unknown>, gone: () => Promise<boolean>): Promise<boolean> {
  try {
    await remove;
    return true;
  } catch (error) {
    if (hasCode(error, "absent", "invalid", "failed") && (await gone().catch(() => false))) return false;
    throw error;
  }
}
