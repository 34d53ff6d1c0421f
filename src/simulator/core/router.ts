import type { Major } from "./params.ts";
import type { Route } from "./route.ts";

interface Branch {
  readonly fixed: Map<string, Branch>;
  readonly routes: Route[];
  variable?: Branch;
  rest?: Branch;
}

export interface Match {
  readonly route: Route;
  readonly pathParams: Record<string, string>;
}

const branch = (): Branch => ({ fixed: new Map(), routes: [] });
const segments = (path: string): string[] => path.split("/").filter(Boolean);

function child(parent: Branch, segment: string): Branch {
  if (segment.startsWith("{")) {
    const slot = segment.endsWith("*}") ? "rest" : "variable";
    parent[slot] ??= branch();
    return parent[slot];
  }
  const next = parent.fixed.get(segment) ?? branch();
  parent.fixed.set(segment, next);
  return next;
}

function descend(from: Branch, parts: readonly string[]): Branch | undefined {
  const [first, ...others] = parts;
  if (first === undefined) return from;
  const next = from.fixed.get(first) ?? from.variable;
  return next ? descend(next, others) : from.rest;
}

export class Router {
  readonly #root = branch();

  constructor(routes: readonly Route[]) {
    for (const route of routes) segments(route.path).reduce(child, this.#root).routes.push(route);
  }

  find(method: string, path: string, pve: Major): Match | undefined {
    const parts = segments(path);
    const route = descend(this.#root, parts)?.routes.find(
      (each) => each.method === method && (each.only ?? pve) === pve,
    );
    if (!route) return undefined;
    const pathParams: Record<string, string> = {};
    for (const [index, segment] of segments(route.path).entries()) {
      if (segment.endsWith("*}")) pathParams[segment.slice(1, -2)] = parts.slice(index).join("/");
      else if (segment.startsWith("{")) pathParams[segment.slice(1, -1)] = parts[index] ?? "";
    }
    return { route, pathParams };
  }
}
