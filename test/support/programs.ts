import { type ChildProcess, spawn } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { type TestContext, TestRunner } from "vitest";
import { type Env, EXE } from "../../src/cli/files.ts";
import { obtainPinnedTool, obtainTool, type ToolName } from "../../src/cli/tools.ts";
import { cleanUp, SCRATCH } from "./cleanup.ts";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));

export interface Exit {
  readonly code: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

export interface Running {
  readonly child: ChildProcess;
  readonly exit: Promise<Exit>;
  /** Resolves with the standard output so far, once it matches. */
  printed(pattern: RegExp): Promise<string>;
  /** As Ctrl-C does: to the program and to all that it started. */
  interrupt(signal?: NodeJS.Signals): void;
}

export interface RunOptions {
  readonly cwd?: string;
  readonly env?: Env;
}

/** Starts a program in a process group of its own, which is ended with the test. */
export function start(program: string, args: readonly string[], options: RunOptions = {}): Running {
  const child = spawn(program, args, { ...options, detached: true, stdio: ["ignore", "pipe", "pipe"] });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  const exit = new Promise<Exit>((resolve, reject) => {
    child.on("error", reject).on("close", (code) => resolve({ code, ...output }));
  });
  const signal = (name: NodeJS.Signals) => {
    if (child.pid && child.exitCode === null && child.signalCode === null) process.kill(-child.pid, name);
  };
  cleanUp(() => signal("SIGKILL"));
  const printed = (pattern: RegExp) =>
    new Promise<string>((resolve, reject) => {
      const check = () => pattern.test(output.stdout) && resolve(output.stdout);
      child.stdout.on("data", check);
      check();
      exit.then(
        () => reject(new Error(`It ended without printing ${pattern}:\n${output.stdout}${output.stderr}`)),
        reject,
      );
    });
  return { child, exit, printed, interrupt: (name = "SIGINT") => signal(name) };
}

export function run(program: string, args: readonly string[], options: RunOptions = {}) {
  return start(program, args, options).exit;
}

/** Runs a program that must succeed, and gives its standard output. */
export async function succeed(program: string, args: readonly string[], options: RunOptions = {}) {
  const { code, stdout, stderr } = await run(program, args, options);
  if (code !== 0) throw new Error(`${program} ${args.join(" ")} ended with ${code}:\n${stdout}${stderr}`);
  return stdout;
}

/** This process's variables, without those that would steer an engine or lead the provider to a real cluster. */
export function cleanEnv(): Env {
  const foreign = /^(TF_|OPENTOFU_|PROXMOX_|PM_|XDG_|PULUMI_|FORCE_COLOR|NO_COLOR)/;
  const kept = Object.entries(process.env).filter(([name]) => !foreign.test(name));
  return { ...Object.fromEntries(kept), CHECKPOINT_DISABLE: "1" };
}

/** Does `work` once for the whole run, or once for each worker that asks before the first is done. */
async function once(name: string, work: () => Promise<string>) {
  const note = join(SCRATCH, `${name}.json`);
  const known = existsSync(note) ? readFileSync(note, "utf8") : "";
  const result = known
    ? JSON.parse(known)
    : await work().then(
        (path) => ({ path }),
        (error) => ({ error: error.message }),
      );
  if (!known) writeFileSync(note, JSON.stringify(result));
  if (result.error) throw new Error(result.error);
  return result.path as string;
}

/** The path of `dist/drover`, which is built first if it is stale. */
export function executable() {
  return once("executable", async () => {
    await succeed(process.execPath, [join(ROOT, "scripts/run.mjs"), "scripts/build.ts"], { cwd: ROOT });
    return join(ROOT, "dist", `drover${EXE}`);
  });
}

/** Runs the built command line. `env` is added to {@link cleanEnv}. */
export async function drover(args: readonly string[], options: RunOptions = {}) {
  return run(await executable(), args, { ...options, env: { ...cleanEnv(), ...options.env } });
}

export function tool(name: ToolName) {
  if (process.env.DROVER_TEST_QUICK) TestRunner.getCurrentTest()?.context.skip("The quick run starts no engine");
  return once(name, () => obtainTool(name, console.error));
}

/** Skips a test when Terraform cannot be had, except in CI. Its licence keeps it out of some package mirrors. */
export async function needTool(name: ToolName, context: TestContext) {
  try {
    return await tool(name);
  } catch (error) {
    if (name === "tofu" || process.env.CI) throw error;
    return context.skip("Terraform is not installed, and could not be fetched");
  }
}

/** A Terraform with identities, actions and list resources, which the one on PATH may lack. */
export async function needRecentTerraform(context: TestContext) {
  await needTool("terraform", context);
  return once("recent-terraform", () => obtainPinnedTool("terraform", console.error));
}

export function writeFiles(folder: string, files: Readonly<Record<string, string | Uint8Array>>) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
}
