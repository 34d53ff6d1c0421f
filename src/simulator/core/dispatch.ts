import type { Caller } from "../model/caller.ts";
import type { Cluster, ClusterNode } from "../model/cluster.ts";
import type { TaskFault } from "../model/tasks.ts";
import { ApiError, badParams, fail, forbidden } from "./errors.ts";
import { checkParams, declared, type RawParams } from "./params.ts";
import type { Call, Route, Upload } from "./route.ts";
import type { Match } from "./router.ts";

export interface ApiRequest {
  readonly method: string;
  readonly path: string;
  readonly params: RawParams;
  readonly caller: Caller;
  /** The node that was contacted. */
  readonly entry: ClusterNode;
  readonly upload?: Upload;
  /** Of a JSON body: Perl's name for the type of each value that is no text, number or list. */
  readonly references?: Readonly<Record<string, string>>;
  readonly taskFault?: TaskFault;
  /** Runs the handler in one of the daemon's workers, where those are limited. */
  readonly schedule?: (route: Route, call: Call, work: () => unknown) => Promise<unknown>;
}

/** An error of the proxy between two nodes, which has a reason and no body. */
export class ProxyError extends ApiError {}

/** `_dc` is the web interface's guard against caches, and reaches no handler. */
function mergeParams({ pathParams }: Match, { _dc, ...params }: RawParams): RawParams {
  for (const [key, value] of Object.entries(pathParams)) {
    if (params[key] !== undefined && params[key] !== value) {
      badParams({ [key]: "duplicate parameter (already defined in URI) with conflicting values!" });
    }
  }
  return { ...params, ...pathParams };
}

function handlingNode(cluster: Cluster, { route, pathParams }: Match, entry: ClusterNode): ClusterNode {
  const name = pathParams.node;
  if (name === undefined || name === "localhost" || route.local || !route.path.startsWith("/nodes/")) return entry;
  const node =
    cluster.nodes.get(name) ??
    fail(`hostname lookup '${name}' failed - failed to get address info for: ${name}: Name or service not known`);
  if (!node.online) throw new ProxyError(595, "No route to host");
  return node;
}

/** Takes a request through Proxmox's order of checks to its handler, and returns the reply's body. */
export async function dispatch(
  cluster: Cluster,
  match: Match | undefined,
  request: ApiRequest,
): Promise<{ data: unknown }> {
  const { caller, path } = request;
  if (!match) throw new ApiError(501, `Method '${request.method} ${path}' not implemented`);
  const { route } = match;
  const params = mergeParams(match, request.params);
  const raw = Object.fromEntries(Object.entries(params).map(([key, value]) => [key, String(value)]));
  if (route.ticketOnly && caller.isToken)
    forbidden(`URI '${path}' not available with API token, need proper ticket.\n`);
  if (!caller.isRoot) route.allow(caller, raw);
  const node = handlingNode(cluster, match, request.entry);
  const known = Object.entries(params).filter(([key]) => !route.open || Object.hasOwn(route.params, key));
  const errors = checkParams(route.params, Object.fromEntries(known), cluster.pve);
  for (const [key, reference] of Object.entries(request.references ?? {})) {
    const type = declared(route.params, key, cluster.pve)?.type;
    if (type && (type !== "boolean" || reference === "HASH"))
      errors[key] = `type check ('${type}') failed - got ${reference}`;
  }
  if (Object.keys(errors).length > 0) badParams(errors);
  const call: Call = {
    cluster,
    node,
    caller,
    raw,
    extra: {},
    upload: request.upload,
    log: () => {},
    warn: () => {},
    sleep: (ms) => cluster.clock.sleep(ms),
    task: (type, id, body) => cluster.tasks.start(call, type, id, body, request.taskFault).upid,
  };
  const work = (): unknown => route.run(call, params);
  const data = await (request.schedule ? request.schedule(route, call, work) : work());
  return { data: data ?? null, ...call.extra };
}
