// The `drover` that npm puts on PATH.
import { spawn } from "node:child_process";
import { realpathSync } from "node:fs";
import { constants } from "node:os";
import { join } from "node:path";
import { executableIn } from "./executable.ts";

function fail(error: unknown): void {
  console.error(`Error: ${error instanceof Error ? error.message : error}`);
  process.exit(1);
}

try {
  const [, launcher = "", ...args] = process.argv;
  const child = spawn(executableIn(join(realpathSync(launcher), "..", "..")), args, { stdio: "inherit" });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(signal, () => child.kill(signal));
  child.on("error", fail);
  child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
} catch (error) {
  fail(error);
}
