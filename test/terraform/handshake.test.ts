import { X509Certificate } from "node:crypto";
import { existsSync, readdirSync } from "node:fs";
import { connect } from "node:http2";
import { connect as connectTls } from "node:tls";
import { describe, expect, it, vi } from "vitest";
import { frame } from "../../src/engines/grpc.ts";
import { type Certificate, selfSigned } from "../../src/engines/terraform/certificate.ts";
import { MAGIC_COOKIE } from "../../src/engines/terraform/cookie.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { executable, run, start } from "../support/programs.ts";

const engine = selfSigned();
const pluginEnv = () => ({
  TF_PLUGIN_MAGIC_COOKIE: MAGIC_COOKIE,
  PLUGIN_CLIENT_CERT: engine.cert,
  PLUGIN_UNIX_SOCKET_DIR: scratchFolder(),
});

async function plugin() {
  const running = start(await executable(), [], { env: pluginEnv() });
  const [, , , path = "", , der = ""] = (await running.printed(/\n/)).trim().split("|");
  const ca = new X509Certificate(Buffer.from(der, "base64")).toString();
  /** Gives the call's gRPC status, or "closed". */
  const call = (method: string, client?: Certificate) =>
    new Promise((resolve) => {
      const tls = { path, ca, servername: "localhost", ALPNProtocols: ["h2"], key: client?.key, cert: client?.cert };
      const session = connect("https://localhost", { createConnection: () => connectTls(tls) }).on("error", () => {});
      let status = "closed";
      const note = (headers: Record<string, unknown>) => {
        status = String(headers["grpc-status"] ?? status);
      };
      const stream = session.request({ ":method": "POST", ":path": method }).on("response", note).on("trailers", note);
      stream.on("error", () => {}).on("close", () => resolve(status));
      stream.resume().end(frame(new Uint8Array()), () => session.close());
    });
  return { ...running, path, call };
}

describe("the plugin's process", () => {
  it("answers only the engine whose certificate it was given", async () => {
    const { call } = await plugin();
    expect(await call("/tfplugin6.Provider/GetMetadata", engine)).toBe("0");
    expect(await call("/tfplugin6.Provider/CallFunction", engine)).toBe("12");
    expect(await call("/tfplugin6.Provider/GetMetadata", selfSigned())).toBe("closed");
    expect(await call("/tfplugin6.Provider/GetMetadata")).toBe("closed");
  });

  it("outlives Ctrl-C, and leaves nothing behind at shutdown", async () => {
    const { call, interrupt, exit, path } = await plugin();
    interrupt();
    expect(await call("/tfplugin6.Provider/StopProvider", engine)).toBe("0");
    await call("/plugin.GRPCController/Shutdown", engine);
    expect([(await exit).code, existsSync(path)]).toEqual([0, false]);
  });

  it("obeys SIGTERM while no engine is connected", async () => {
    const { child, exit, path } = await plugin();
    child.kill();
    expect([(await exit).code, existsSync(path)]).toEqual([0, false]);
  });

  it("ends when its engine is gone", async () => {
    const env = { ...pluginEnv(), PATH: process.env.PATH };
    const parent = '"$0" & until [ -S "$PLUGIN_UNIX_SOCKET_DIR"/*/plugin ]; do sleep 0.1; done';
    expect((await run("bash", ["-c", parent, await executable()], { env })).stdout).toMatch(/^1\|6\|unix/);
    await vi.waitFor(() => expect(readdirSync(env.PLUGIN_UNIX_SOCKET_DIR)).toEqual([]), 30_000);
  });
});
