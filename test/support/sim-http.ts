import { type Agent, request as httpsRequest } from "node:https";

export interface RawReply {
  status: number;
  reason: string;
  headers: Record<string, string | string[] | undefined>;
  bytes: Buffer;
  /** Parsed if it is JSON, else the text. */
  body: ReturnType<typeof JSON.parse>;
}

export interface RawRequest {
  headers?: Record<string, string | number>;
  body?: string | Buffer;
}

/** A simulator in another process does not hand out its certificate, which then goes unchecked. */
type Target = { endpoint: string; certificate?: string; agent?: Agent };

export function formOf(params: Record<string, unknown>) {
  const pairs = Object.entries(params).flatMap(([key, value]) => [value].flat().map((item) => [key, String(item)]));
  return pairs.map((pair) => pair.map(encodeURIComponent).join("=")).join("&");
}

function parsed(bytes: Buffer) {
  try {
    return JSON.parse(bytes.toString());
  } catch {
    return bytes.toString();
  }
}

/** One request to the simulator, on a new connection unless it has an `agent`, with no client logic in between. */
export function rawRequest(sim: Target, method: string, path: string, { headers, body }: RawRequest = {}) {
  const length =
    body === undefined || headers?.["Transfer-Encoding"] ? {} : { "Content-Length": Buffer.byteLength(body) };
  const options = {
    method,
    path: `/api2/json${path}`,
    ca: sim.certificate,
    rejectUnauthorized: sim.certificate !== undefined,
    agent: sim.agent ?? false,
    headers: { ...length, ...headers },
  };
  return new Promise<RawReply>((resolve, reject) => {
    const request = httpsRequest(sim.endpoint, options, (response) => {
      const { statusCode = 0, statusMessage = "" } = response;
      response.toArray().then((chunks) => {
        const bytes = Buffer.concat(chunks);
        const reason = Buffer.from(statusMessage, "latin1").toString();
        resolve({ status: statusCode, reason, headers: response.headers, bytes, body: parsed(bytes) });
      }, reject);
    });
    request.on("error", reject).end(body);
  });
}

/** A request with the simulator's token. Parameters go in the query or a form, as the method demands. */
export function tokenRequest(
  sim: Target & { token: string },
  method: string,
  path: string,
  params: Record<string, unknown> = {},
) {
  const headers = { Authorization: `PVEAPIToken=${sim.token}` };
  if (method === "POST" || method === "PUT") return rawRequest(sim, method, path, { headers, body: formOf(params) });
  return rawRequest(sim, method, `${path}?${formOf(params)}`, { headers });
}
