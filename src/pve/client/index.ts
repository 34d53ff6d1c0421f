import type { Client } from "../api.ts";
import { Operation } from "./operation.ts";
import { Session } from "./session.ts";
import type { ClientSettings } from "./settings.ts";

/** Sends nothing: the first request connects and logs in. */
export function createClient(settings: ClientSettings): Client {
  const session = new Session(settings);
  return { api: (caller) => new Operation(session, caller), close: () => session.close() };
}
