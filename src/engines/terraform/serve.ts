import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import type { Http2Server } from "node:http2";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Host, ProviderType } from "../../schema/resource.ts";
import { Runtime } from "../core/runtime.ts";
import { GRPCController } from "../gen/terraform/controller_pb.ts";
import { Provider } from "../gen/terraform/provider_pb.ts";
import { createGrpcServer, routesOf } from "../grpc.ts";
import type { Service } from "./calls.ts";
import { selfSigned } from "./certificate.ts";
import { encodeSchemas, type Schemas } from "./schema.ts";
import { providerService } from "./service.ts";

/** macOS allows 104 bytes for a socket's path, of which our folder and file take 21. */
const LONGEST_SOCKET_FOLDER = 80;

/** Serves the engine that started this process, until it says to stop. `encoded` saves loading every type. */
export async function serveTerraform<P>(
  provider: ProviderType<P>,
  encoded?: () => Promise<Schemas | undefined> | Schemas | undefined,
): Promise<void> {
  const { env } = process;
  const runtime = new Runtime(provider, { env, log: logger(env) });
  const prompts = provider.prompts?.(env) ?? [];
  const encode = async (): Promise<Schemas> =>
    (prompts.length === 0 && (await encoded?.())) || encodeSchemas(provider, prompts);
  let schemas: Schemas | undefined;
  await serveService(
    providerService(runtime, async () => (schemas ??= await encode())),
    runtime.host,
  );
}

/** Shakes hands with the engine, and answers its calls with these handlers. */
export async function serveService(service: Service, host: Host): Promise<void> {
  const { env } = host;
  const routes = { ...routesOf(Provider, service), ...routesOf(GRPCController, { shutdown: () => process.exit(0) }) };
  const ca = env.PLUGIN_CLIENT_CERT;
  const own = ca ? selfSigned() : undefined;
  const tls = own && { key: own.key, cert: own.cert, ca, requestCert: true, rejectUnauthorized: true };
  const server = createGrpcServer(routes, tls);
  followEngine(server, host);
  const address = await listen(server, env);
  process.stdout.write(`1|6|${address}|grpc|${own?.der.toString("base64").replace(/=+$/, "") ?? ""}\n`);
}

/** Gives the network and the address, as the handshake spells them. */
async function listen(server: Http2Server, env: Host["env"]): Promise<string> {
  const parent = env.PLUGIN_UNIX_SOCKET_DIR || tmpdir();
  const tooLong = Buffer.byteLength(parent) > LONGEST_SOCKET_FOLDER;
  if (process.platform === "win32" || env.DROVER_PLUGIN_TRANSPORT === "tcp" || tooLong) {
    await once(server.listen(0, "127.0.0.1"), "listening");
    const address = server.address();
    return `tcp|127.0.0.1:${typeof address === "object" && address?.port}`;
  }
  const folder = mkdtempSync(join(parent, "drover-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  const socket = join(folder, "plugin");
  await once(server.listen(socket), "listening");
  return `unix|${socket}`;
}

/** Lets the engine decide when this process ends. */
function followEngine(server: Http2Server, host: Host): void {
  // Ctrl-C reaches the whole process group. The engine answers it with StopProvider, and waits for what must be saved.
  process.on("SIGINT", () => {});
  // So does the SIGTERM of a cancelled CI job, which is obeyed only while no engine is connected.
  let sessions = 0;
  server.on("session", (session) => {
    sessions++;
    session.on("close", () => sessions--);
  });
  process.on("SIGTERM", () => sessions === 0 && process.exit(0));
  // Dying of a stray exception would lose every resource that is being created at that moment.
  const report = (error: unknown): void => host.log("warn", `Uncaught ${error instanceof Error ? error.stack : error}`);
  process.on("uncaughtException", report).on("unhandledRejection", report);
  process.stderr.on("error", () => {});
  const engine = process.ppid;
  setInterval(() => {
    if (process.ppid !== engine || !isRunning(engine)) process.exit(1);
  }, 1000).unref();
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return !(error instanceof Error && "code" in error && error.code === "ESRCH");
  }
}

/** The engine reads JSON lines from our standard error, and filters them by their level. */
function logger(env: Host["env"]): Host["log"] {
  const level = env.TF_LOG_PROVIDER || env.TF_LOG;
  if (!level || level.toLowerCase() === "off") return () => {};
  return (severity, text) => void process.stderr.write(`${JSON.stringify({ "@level": severity, "@message": text })}\n`);
}
