/** For a wrapper that adds an output to a type. The type's own callbacks never see it. */

import type { Connection, Resource } from "../objects/connection.ts";
import type { Application, Change, Operation } from "../schema/resource.ts";
import type { KnownValues } from "../schema/values.ts";

export function hiding(name: string) {
  const without = <V>({ [name]: _, ...rest }: Readonly<Record<string, V>>): Record<string, V> => rest;

  function application({ wanted, planned, config, written, ...rest }: Application): Application {
    const own = { wanted: without(wanted), planned: without(planned), config: without(config) };
    return { ...rest, ...own, written: written && without(written) };
  }

  return {
    without,
    application,
    /** The type's own plan. The wrapper is to put its output back into `change.planned`. */
    async plan(type: Resource, change: Change, op: Operation<Connection | undefined>): Promise<void> {
      const prior = change.prior && without(change.prior);
      const own: Change = { ...change, prior, config: without(change.config), planned: without(change.planned) };
      await type.plan?.(own, op);
      change.planned = own.planned;
      change.replace = own.replace;
    },
    async update(type: Resource, change: Application & { readonly prior: KnownValues }, op: Operation<Connection>) {
      return (await type.update?.({ ...application(change), prior: without(change.prior) }, op)) ?? {};
    },
  };
}
