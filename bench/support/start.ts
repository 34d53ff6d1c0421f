import { spawn } from "node:child_process";
import { once } from "node:events";
import { selfSigned } from "../../src/engines/terraform/certificate.ts";
import { MAGIC_COOKIE } from "../../src/engines/terraform/cookie.ts";

const { cert } = selfSigned();

/** Starts a program as an engine starts a provider, and times its first line. */
export async function timeToFirstLine(program: string, folder: string, expected: RegExp = /^1\|6\|/): Promise<number> {
  const env = { TF_PLUGIN_MAGIC_COOKIE: MAGIC_COOKIE, PLUGIN_CLIENT_CERT: cert, PLUGIN_UNIX_SOCKET_DIR: folder };
  const started = performance.now();
  const child = spawn(program, { env, stdio: ["ignore", "pipe", "inherit"] });
  const closed = once(child, "close");
  const [line] = await Promise.race([once(child.stdout, "data"), closed]);
  const took = performance.now() - started;
  child.kill("SIGKILL");
  await closed;
  if (!expected.test(String(line))) throw new Error(`${program} answered ${line}`);
  return took;
}
