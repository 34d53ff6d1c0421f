import {
  createSecureServer,
  createServer,
  type Http2Server,
  type OutgoingHttpHeaders,
  type SecureServerOptions,
  type ServerHttp2Stream,
} from "node:http2";
import {
  create,
  type DescMethod,
  type DescService,
  fromBinary,
  type MessageInitShape,
  type MessageShape,
  toBinary,
} from "@bufbuild/protobuf";

/** The gRPC status codes that the plugins use. */
export const Status = { ok: 0, cancelled: 1, unknown: 2, invalidArgument: 3, unimplemented: 12, internal: 13 } as const;

/** Thrown by a handler to answer with a status. Any other exception answers `unknown`. */
export class GrpcError extends Error {
  override readonly name = "GrpcError";

  /** @param details An encoded `google.rpc.Status`, sent as `grpc-status-details-bin`. */
  constructor(
    readonly code: number,
    message: string,
    readonly details?: Uint8Array,
  ) {
    super(message);
  }
}

type Awaitable<T> = T | Promise<T>;

/** From a request's bytes to the response's, or to a stream of them. `signal` gives one for the caller hanging up. */
type Route = (request: Uint8Array, signal: () => AbortSignal) => Promise<Uint8Array> | AsyncIterable<Uint8Array>;

/** By path, as `/package.Service/Method`. */
export type Routes = Readonly<Record<string, Route>>;

/** A handler answers with a message, or with one that is already encoded. */
export type Handler<M extends DescMethod> = (
  request: MessageShape<M["input"]>,
) => Awaitable<MessageInitShape<M["output"]> | Uint8Array>;

export type StreamHandler<M extends DescMethod> = (
  request: MessageShape<M["input"]>,
  signal: AbortSignal,
) => AsyncIterable<MessageInitShape<M["output"]>>;

export type Handlers<S extends DescService> = {
  readonly [K in keyof S["method"]]?: S["method"][K]["methodKind"] extends "unary"
    ? Handler<S["method"][K]>
    : StreamHandler<S["method"][K]>;
};

function routeOf({ methodKind, input, output }: DescMethod, handler: unknown): Route {
  if (methodKind === "unary") {
    return async (request) => {
      const response = await (handler as Handler<DescMethod>)(fromBinary(input, request));
      return response instanceof Uint8Array ? response : toBinary(output, create(output, response));
    };
  }
  return async function* (request, signal) {
    const responses = (handler as StreamHandler<DescMethod>)(fromBinary(input, request), signal());
    for await (const response of responses) yield toBinary(output, create(output, response));
  };
}

/** The routes of a generated service. Methods without a handler answer `unimplemented`. */
export function routesOf<S extends DescService>(service: S, handlers: Handlers<S>): Routes {
  const byName: Readonly<Record<string, unknown>> = handlers;
  const served = service.methods.filter(({ localName }) => byName[localName]);
  return Object.fromEntries(
    served.map((method) => [`/${service.typeName}/${method.name}`, routeOf(method, byName[method.localName])]),
  );
}

/** A flag for compression, then the length. */
const PREFIX = 5;

export function frame(message: Uint8Array): Buffer {
  const framed = Buffer.alloc(PREFIX + message.length);
  framed.writeUInt32BE(message.length, 1);
  framed.set(message, PREFIX);
  return framed;
}

export function unframe(body: Buffer): Uint8Array {
  if (body.length < PREFIX || body.readUInt32BE(1) !== body.length - PREFIX) {
    throw new GrpcError(Status.internal, "Expected exactly one message.");
  }
  if (body[0] !== 0) throw new GrpcError(Status.unimplemented, "Compressed messages are not supported.");
  return body.subarray(PREFIX);
}

/** A server of calls that take one message, in cleartext unless `tls` is given. The caller makes it listen. */
export function createGrpcServer(routes: Routes, tls?: SecureServerOptions): Http2Server {
  // In megabytes. The default of 10 would refuse calls while a large schema or state is in flight.
  const options = { maxSessionMemory: 1024 };
  const server = tls ? createSecureServer({ ...options, ...tls }) : createServer(options);
  server.on("stream", (stream, headers) => {
    // An engine may hang up on a call that it has given up on, which must not end the process.
    stream.on("error", () => {});
    const path = headers[":path"] ?? "";
    const route = Object.hasOwn(routes, path) ? routes[path] : undefined;
    if (!route) return fail(stream.resume(), new GrpcError(Status.unimplemented, `Unknown method ${path}`));
    const chunks: Buffer[] = [];
    stream.on("data", (chunk: Buffer) => chunks.push(chunk));
    stream.on("end", async () => {
      try {
        const answer = route(unframe(Buffer.concat(chunks)), () => hangUpSignal(stream));
        if (answer instanceof Promise) succeed(stream, await answer);
        else await sendAll(stream, answer);
      } catch (error) {
        fail(stream, error);
      }
    });
  });
  return server;
}

const HEADERS = { ":status": 200, "content-type": "application/grpc" };

const OK = { "grpc-status": String(Status.ok) };

const isGone = (stream: ServerHttp2Stream): boolean => stream.destroyed || stream.closed;

function hangUpSignal(stream: ServerHttp2Stream): AbortSignal {
  const hungUp = new AbortController();
  stream.once("close", () => hungUp.abort(new GrpcError(Status.cancelled, "The engine gave up on the call.")));
  return hungUp.signal;
}

function succeed(stream: ServerHttp2Stream, message: Uint8Array): void {
  if (isGone(stream)) return;
  stream.respond(HEADERS, { waitForTrailers: true });
  finish(stream, OK, frame(message));
}

async function sendAll(stream: ServerHttp2Stream, messages: AsyncIterable<Uint8Array>): Promise<void> {
  if (isGone(stream)) return;
  stream.respond(HEADERS, { waitForTrailers: true });
  for await (const message of messages) {
    if (isGone(stream)) return;
    stream.write(frame(message));
  }
  finish(stream, OK);
}

function finish(stream: ServerHttp2Stream, status: OutgoingHttpHeaders, last?: Buffer): void {
  if (isGone(stream)) return;
  stream.once("wantTrailers", () => stream.sendTrailers(status));
  stream.end(last);
}

function fail(stream: ServerHttp2Stream, error: unknown): void {
  if (isGone(stream)) return;
  const message = error instanceof Error ? error.message : String(error);
  const status: OutgoingHttpHeaders = {
    "grpc-status": String(error instanceof GrpcError ? error.code : Status.unknown),
    "grpc-message": encodeURIComponent(message.toWellFormed()),
  };
  if (error instanceof GrpcError && error.details) {
    status["grpc-status-details-bin"] = Buffer.from(error.details).toString("base64");
  }
  if (stream.headersSent) finish(stream, status);
  else stream.respond({ ...HEADERS, ...status }, { endStream: true });
}
