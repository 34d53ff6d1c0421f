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
  type DescMethodUnary,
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

/** Handlers by path (`/package.Service/Method`), from the request's bytes to the response's. */
export type Routes = Readonly<Record<string, (request: Uint8Array) => Awaitable<Uint8Array>>>;

/** A handler answers with a message, or with one that is already encoded. */
export type Handler<M extends DescMethodUnary> = (
  request: MessageShape<M["input"]>,
) => Awaitable<MessageInitShape<M["output"]> | Uint8Array>;

export type Handlers<S extends DescService> = {
  readonly [K in keyof S["method"]]?: S["method"][K] extends DescMethodUnary ? Handler<S["method"][K]> : never;
};

/** The routes of a generated service. Methods without a handler answer `unimplemented`. */
export function routesOf<S extends DescService>(service: S, handlers: Handlers<S>): Routes {
  const byName: Readonly<Record<string, unknown>> = handlers;
  return Object.fromEntries(
    service.methods.flatMap(({ name, localName, input, output }) => {
      const handler = byName[localName] as Handler<DescMethodUnary> | undefined;
      if (!handler) return [];
      const route = async (request: Uint8Array): Promise<Uint8Array> => {
        const response = await handler(fromBinary(input, request));
        return response instanceof Uint8Array ? response : toBinary(output, create(output, response));
      };
      return [[`/${service.typeName}/${name}`, route]];
    }),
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

/** A server of unary calls, in cleartext unless `tls` is given. The caller makes it listen. */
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
        succeed(stream, await route(unframe(Buffer.concat(chunks))));
      } catch (error) {
        fail(stream, error);
      }
    });
  });
  return server;
}

const HEADERS = { ":status": 200, "content-type": "application/grpc" };

function succeed(stream: ServerHttp2Stream, message: Uint8Array): void {
  if (stream.destroyed || stream.closed) return;
  stream.respond(HEADERS, { waitForTrailers: true });
  stream.once("wantTrailers", () => stream.sendTrailers({ "grpc-status": String(Status.ok) }));
  stream.end(frame(message));
}

function fail(stream: ServerHttp2Stream, error: unknown): void {
  if (stream.destroyed || stream.closed || stream.headersSent) return;
  const message = error instanceof Error ? error.message : String(error);
  const status: OutgoingHttpHeaders = {
    "grpc-status": String(error instanceof GrpcError ? error.code : Status.unknown),
    "grpc-message": encodeURIComponent(message.toWellFormed()),
  };
  if (error instanceof GrpcError && error.details) {
    status["grpc-status-details-bin"] = Buffer.from(error.details).toString("base64");
  }
  stream.respond({ ...HEADERS, ...status }, { endStream: true });
}
