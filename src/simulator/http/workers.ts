import { ProxyError } from "../core/dispatch.ts";
import type { Call, Route } from "../core/route.ts";

const WORKERS = 3;
const PROXY_TIMEOUT_MS = 30_000;
const PLAIN_COST_MS = 3;
const PRIVILEGED_COST_MS = 10;

export function isPrivileged(route: Route): boolean {
  return route.privileged ?? route.method !== "GET";
}

/**
 * The `real` profile: each node's two daemons have three workers, and a worker does one call at a time.
 * A call runs to its end even if the client has gone, or the proxy has given up on it.
 */
export class Workers {
  readonly #pools = new Map<string, { busy: number; queue: (() => void)[] }>();

  run(route: Route, call: Call, work: () => unknown): Promise<unknown> {
    const result = this.#occupy(route, call, work);
    if (!isPrivileged(route)) return result;
    return new Promise((resolve, reject) => {
      const cancel = call.cluster.clock.after(PROXY_TIMEOUT_MS, () =>
        reject(new ProxyError(596, "Connection timed out")),
      );
      result.then(resolve, reject).finally(cancel);
    });
  }

  async #occupy(route: Route, call: Call, work: () => unknown): Promise<unknown> {
    const key = `${call.node.name} ${isPrivileged(route)}`;
    const pool = this.#pools.get(key) ?? { busy: 0, queue: [] };
    this.#pools.set(key, pool);
    if (pool.busy < WORKERS) pool.busy++;
    else await new Promise<void>((resolve) => pool.queue.push(resolve));
    try {
      const { cost = isPrivileged(route) ? PRIVILEGED_COST_MS : PLAIN_COST_MS } = route;
      await call.sleep(typeof cost === "number" ? cost : cost(call));
      return await work();
    } finally {
      const next = pool.queue.shift();
      if (next) next();
      else pool.busy--;
    }
  }
}
