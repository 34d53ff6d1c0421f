import { once } from "node:events";
import type { AddressInfo } from "node:net";
import type { PulumiPackage } from "../../schema/pulumi.ts";
import type { Host, ProviderType } from "../../schema/resource.ts";
import { Runtime } from "../core/runtime.ts";
import { ResourceProvider } from "../gen/pulumi/provider_pb.ts";
import { createGrpcServer, type Handlers, routesOf } from "../grpc.ts";
import { checkConfig, configure } from "./config.ts";
import { invoke } from "./invoke.ts";
import { Lifecycle } from "./lifecycle.ts";
import { engineLog } from "./log.ts";
import { Plugin } from "./plugin.ts";

const FEATURES = { acceptSecrets: true, supportsAutonamingConfiguration: true };

export function handlersOf(plugin: Plugin): Required<Handlers<typeof ResourceProvider>> {
  const resources = new Lifecycle(plugin);
  return {
    handshake: ({ supportsRefreshBeforeUpdate }) => {
      // No engine announces this, but it is older than the feature that they do announce.
      resources.updatesImports = supportsRefreshBeforeUpdate;
      return FEATURES;
    },
    getPluginInfo: () => ({ version: plugin.pkg.version }),
    getSchema: async () => {
      const { packageSchema } = await import("./package-schema.ts");
      return { schema: JSON.stringify(await packageSchema(plugin.runtime.provider, plugin.pkg)) };
    },
    checkConfig: (request) => checkConfig(plugin, request),
    // Left to the engine, which then never replaces: a new address or login must not rebuild every guest.
    diffConfig: () => ({}),
    configure: (request) => configure(plugin, request).then(() => ({ ...FEATURES, supportsPreview: true })),
    invoke: (request) => invoke(plugin, request),
    check: (request) => resources.check(request),
    diff: (request) => resources.diff(request),
    create: (request) => resources.create(request),
    read: (request) => resources.read(request),
    update: (request) => resources.update(request),
    delete: (request) => resources.delete(request).then(() => ({})),
    cancel: () => {
      plugin.runtime.cancel();
      return {};
    },
  };
}

/** Serves a provider as a Pulumi plugin until the engine ends the process. `args` holds the engine's address. */
export async function servePulumi<P>(
  provider: ProviderType<P>,
  pkg: PulumiPackage,
  args: readonly string[],
): Promise<void> {
  const log = engineLog(args.findLast((arg) => /^[\w.]+:\d+$/.test(arg)));
  const host: Host = {
    env: process.env,
    log(level, text) {
      // Each line is a call to the engine, which shows debug lines only with --debug and does not say whether it will.
      if (level === "warn") log.write("warning", text);
      else if (process.env.DROVER_LOG) log.write("debug", text);
    },
  };
  const runtime = new Runtime(provider as ProviderType<unknown>, host);
  const server = createGrpcServer(routesOf(ResourceProvider, handlersOf(new Plugin(runtime, pkg, log))));

  // The engine ends every run with SIGINT. Calls under way are cancelled, and still answer with what must be saved.
  let [calls, stopping] = [0, false];
  const stop = (): void => {
    stopping = true;
    runtime.cancel();
    if (calls === 0) process.exit(0);
  };
  server.on("stream", (stream) => {
    calls++;
    stream.once("close", () => --calls === 0 && stopping && setTimeout(stop, 50));
  });
  process.on("SIGINT", stop).on("SIGTERM", stop);
  const parent = process.ppid;
  setInterval(() => process.ppid === parent || stop(), 2000).unref();

  await once(server.listen(0, "127.0.0.1"), "listening");
  process.stdout.write(`${(server.address() as AddressInfo).port}\n`);
}
