import { type ClientHttp2Session, connect } from "node:http2";
import { create, toBinary } from "@bufbuild/protobuf";
import { LogRequestSchema, LogRequest_Severity as Severity } from "../gen/pulumi/provider_pb.ts";
import { frame } from "../grpc.ts";

/** A progress line shows beside its resource until the next one; the others stay in the diagnostics. */
export type Level = "debug" | "progress" | "warning";

/** Where the plugin's lines for the user go. */
export interface Log {
  write(level: Level, message: string, urn?: string): void;
  /** Resolves once all that was written has arrived. */
  flush(): Promise<void>;
}

const SEVERITIES = { debug: Severity.DEBUG, progress: Severity.INFO, warning: Severity.WARNING } as const;

/** The engine's own log. Lines go in order, and one that cannot be sent goes to stderr and fails nothing. */
export function engineLog(address: string | undefined): Log {
  let session: ClientHttp2Session | undefined;
  let queue = Promise.resolve();
  const send = (body: Uint8Array): Promise<void> =>
    new Promise((resolve, reject) => {
      if (!address) throw new Error("There is no engine.");
      if (!session || session.closed || session.destroyed) session = connect(`http://${address}`).on("error", () => {});
      const headers = {
        ":method": "POST",
        ":path": "/pulumirpc.Engine/Log",
        "content-type": "application/grpc",
        te: "trailers",
      };
      session.request(headers).on("error", reject).on("close", resolve).resume().end(frame(body));
    });
  return {
    write(level, message, urn = "") {
      const request = {
        severity: SEVERITIES[level],
        message: message.toWellFormed(),
        urn,
        ephemeral: level === "progress",
      };
      queue = queue
        .then(() => send(toBinary(LogRequestSchema, create(LogRequestSchema, request))))
        .catch(() => void (level === "debug" || process.stderr.write(`${level}: ${message}\n`)));
    },
    flush: () => queue,
  };
}
