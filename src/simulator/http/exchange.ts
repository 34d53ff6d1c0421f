/** From an HTTP request to the answer that Proxmox would give, scripted faults included. */
import type { IncomingMessage } from "node:http";
import { setTimeout as delay } from "node:timers/promises";
import { type Fault, type Faults, isPerformed, taskFaultOf } from "../control/faults.ts";
import { dispatch, ProxyError } from "../core/dispatch.ts";
import { ApiError, errorText } from "../core/errors.ts";
import type { RawParams } from "../core/params.ts";
import { world } from "../core/route.ts";
import type { Router } from "../core/router.ts";
import { percentDecode } from "../core/text.ts";
import { Caller } from "../model/caller.ts";
import type { Cluster, ClusterNode } from "../model/cluster.ts";
import { authenticate } from "./auth.ts";
import { assertSupported, decodeForm, HttpError, readBody } from "./request.ts";
import { readUpload } from "./upload.ts";
import { isPrivileged, type Workers } from "./workers.ts";

const API = "/api2/json";
const UNAUTHORIZED_DELAY_MS = 3000;
const PROXY_REASONS = { "595": "No route to host", "596": "Connection timed out", "599": "Too many redirections" };

/** One line of the request log. */
export interface LoggedRequest {
  readonly method: string;
  /** Below `/api2/json`, decoded, without the query. */
  readonly path: string;
  params: RawParams;
  /** The user or token that sent it; empty if unknown. */
  user: string;
  /** 0 while the request is open, and if its reply was lost. */
  status: number;
  /** Of the reply's body, before compression. */
  bytes: number;
}

export interface Answer {
  readonly status: number;
  readonly reason: string;
  readonly body: string;
  readonly json?: boolean;
  readonly close?: boolean;
  /** The connection breaks before the reply, or in the middle of its body. */
  readonly cut?: "before" | "within";
}

export interface Site {
  readonly cluster: Cluster;
  readonly router: Router;
  readonly faults: Faults;
  readonly requests: LoggedRequest[];
  /** Takes the place of `requests`. */
  readonly onRequest: ((request: LoggedRequest) => void) | undefined;
  /** Real milliseconds added to every request. */
  readonly latency: number;
  readonly workers: Workers | undefined;
}

function refusal(error: unknown): Answer {
  if (error instanceof HttpError) return { status: error.status, reason: error.message, body: error.body };
  if (error instanceof ProxyError) return { status: error.status, reason: error.message, body: "" };
  const { status, message, errors } = error instanceof ApiError ? error : new ApiError(500, errorText(error));
  return {
    status,
    reason: message.split("\n")[0] ?? "",
    body: JSON.stringify({ data: null, message, errors }),
    json: true,
  };
}

/** What a fault makes of the answer, which is undefined if the request was kept from its handler. */
function spoil(fault: Fault, answer: Answer = { status: 200, reason: "OK", body: '{"data":null}' }): Answer {
  const { kind, message } = fault;
  if (kind === "595" || kind === "596" || kind === "599")
    return { status: Number(kind), reason: message ?? PROXY_REASONS[kind], body: "" };
  if (kind === "lost-reply") return { ...answer, cut: "before" };
  if (kind === "truncated") return { ...answer, cut: "within" };
  if (kind === "error") return refusal(new ApiError(fault.status ?? 500, `${message ?? "scripted failure"}\n`));
  if (kind === "reply") return { status: fault.status ?? 200, reason: message ?? "OK", body: fault.body ?? "" };
  return answer;
}

async function serve(site: Site, entry: ClusterNode, request: IncomingMessage, logged: LoggedRequest): Promise<Answer> {
  const { cluster, workers } = site;
  const { method, path } = logged;
  const match = site.router.find(method, path, cluster.pve);
  const isUpload = method === "POST" && /^\/nodes\/[^/]+\/storage\/[^/]+\/upload$/.test(path);
  const caller =
    match?.route.allow === world
      ? new Caller(cluster.access, "")
      : authenticate(cluster, request.headers, method !== "GET" && !isUpload);
  logged.user = caller.id;
  const hasFile = isUpload && Number(request.headers["content-length"]) > 0;
  const body = hasFile ? undefined : await readBody(request);
  const { params, upload } = body
    ? { params: { ...body.params, ...logged.params }, upload: undefined }
    : await readUpload(request, logged.params);
  logged.params = params;
  const fault = site.faults.take(logged);
  if (fault && !isPerformed(fault)) return spoil(fault);
  const schedule = workers?.run.bind(workers);
  const close = isUpload || (workers !== undefined && match !== undefined && isPrivileged(match.route));
  const answer = await dispatch(cluster, match, {
    method,
    path,
    params,
    caller,
    entry,
    upload,
    references: body?.references,
    schedule,
    taskFault: taskFaultOf(fault),
  }).then((body): Answer => ({ status: 200, reason: "OK", body: JSON.stringify(body), json: true, close }), refusal);
  if (fault?.kind === "slow-reply") await cluster.clock.sleep(fault.ms ?? 0);
  return fault ? spoil(fault, answer) : answer;
}

/** Never rejects. */
export async function exchange(site: Site, entry: ClusterNode, request: IncomingMessage): Promise<Answer> {
  const [, target = "", query = ""] = /^([^?]*)\??(.*)$/s.exec(request.url ?? "") ?? [];
  const fullPath = percentDecode(target);
  const inApi = fullPath === API || fullPath.startsWith(`${API}/`);
  const path = inApi ? fullPath.slice(API.length) || "/" : fullPath;
  const logged = { method: request.method ?? "", path, params: decodeForm(query), user: "", status: 0, bytes: 0 };
  if (!site.onRequest) site.requests.push(logged);
  if (site.latency > 0) await delay(site.latency);
  let answer: Answer;
  try {
    assertSupported(request);
    if (!inApi) throw new HttpError(501, `no such file '${fullPath}'`);
    answer = await serve(site, entry, request, logged);
  } catch (error) {
    answer = refusal(error);
  }
  if (answer.status === 401) await site.cluster.clock.sleep(UNAUTHORIZED_DELAY_MS);
  if (answer.cut !== "before") Object.assign(logged, { status: answer.status, bytes: Buffer.byteLength(answer.body) });
  site.onRequest?.(logged);
  return answer;
}
