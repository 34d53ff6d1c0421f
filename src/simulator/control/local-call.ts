import { dispatch } from "../core/dispatch.ts";
import { ApiError, errorText } from "../core/errors.ts";
import type { Router } from "../core/router.ts";
import { percentDecode } from "../core/text.ts";
import { asRawParams, decodeForm } from "../http/request.ts";
import { ROOT } from "../model/access.ts";
import { Caller } from "../model/caller.ts";
import type { Cluster } from "../model/cluster.ts";
import { succeeded } from "../model/tasks.ts";

/** The API's refusal of a local call, or the failure of its task, which has status 500. */
export class SimulatorError extends Error {
  readonly status: number;
  readonly reason: string;
  readonly errors: Readonly<Record<string, string>> | undefined;

  constructor(request: string, cause: ApiError) {
    super(`${request}: ${errorText(cause).trim()}`);
    this.status = cause.status;
    this.reason = cause.message.trim();
    this.errors = cause.errors;
  }
}

/** Calls the API in process as root@pam, waits for the task if one starts, and returns the reply's `data`. */
export type LocalCall = <T = unknown>(method: string, path: string, params?: object) => Promise<T>;

export function localCall(cluster: Cluster, router: Router): LocalCall {
  const caller = new Caller(cluster.access, ROOT);
  return async (method, target, values = {}) => {
    const [encoded = "", query = ""] = target.split("?");
    const path = percentDecode(encoded);
    const params = { ...asRawParams(values), ...decodeForm(query) };
    try {
      const entry = [...cluster.nodes.values()].find((node) => node.online);
      if (!entry) throw new ApiError(595, "every node is offline");
      const { data } = await dispatch(cluster, router.find(method, path, cluster.pve), {
        method,
        path,
        params,
        caller,
        entry,
      });
      const exitstatus = typeof data === "string" ? await cluster.tasks.byUpid.get(data)?.done : undefined;
      if (exitstatus !== undefined && !succeeded(exitstatus)) throw new ApiError(500, exitstatus);
      return JSON.parse(JSON.stringify(data));
    } catch (error) {
      throw error instanceof ApiError ? new SimulatorError(`${method} ${path}`, error) : error;
    }
  };
}
