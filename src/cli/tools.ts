import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { Problem } from "../schema/diagnostics.ts";
import { cacheFolder, type Env, EXE, isProgram, onPath, replaceFile } from "./files.ts";

export type ToolName = "tofu" | "terraform";

interface Tool {
  readonly title: string;
  readonly version: string;
  readonly conda: string;
  /** The folder of one release, with an archive for each platform and their checksums. */
  release(version: string): string;
}

export const TOOLS: Readonly<Record<ToolName, Tool>> = {
  tofu: {
    title: "OpenTofu",
    version: "1.11.5",
    conda: "opentofu",
    release: (version) => `https://github.com/opentofu/opentofu/releases/download/v${version}`,
  },
  terraform: {
    title: "Terraform",
    version: "1.15.5",
    conda: "terraform",
    release: (version) => `https://releases.hashicorp.com/terraform/${version}`,
  },
};

/** This machine as the engines name it, such as `linux_amd64`. */
export const PLATFORM: string = [
  process.platform === "win32" ? "windows" : process.platform,
  process.arch === "x64" ? "amd64" : process.arch,
].join("_");

const DOWNLOAD_TIMEOUT = 600_000;

function cachedPath(name: ToolName, env: Env): string {
  return join(cacheFolder(env), "tools", `${name}-${TOOLS[name].version}`, name + EXE);
}

/** The program on PATH or in the cache, if it is there. */
export function findTool(name: ToolName, env: Env = process.env): string | undefined {
  return onPath(name, env) ?? [cachedPath(name, env)].find(isProgram);
}

/** The program on PATH or in the cache; else it is put in the cache, from conda-forge or from its maker's release. */
export async function obtainTool(name: ToolName, say: (line: string) => void, env: Env = process.env): Promise<string> {
  return onPath(name, env) ?? obtainPinnedTool(name, say, env);
}

/** The version that {@link TOOLS} names, whatever is on PATH. */
export async function obtainPinnedTool(
  name: ToolName,
  say: (line: string) => void,
  env: Env = process.env,
): Promise<string> {
  const { title, version, conda } = TOOLS[name];
  const target = cachedPath(name, env);
  if (isProgram(target)) return target;
  const micromamba = onPath("micromamba", env);
  const routes: [string, (draft: string) => Promise<void>][] = [
    ["its maker's release", (draft) => fromRelease(name, draft, env)],
  ];
  if (micromamba)
    routes.unshift(["conda-forge", (draft) => fromConda(micromamba, `${conda}=${version}`, name, draft, env)]);
  const failures: string[] = [];
  for (const [source, fetchTo] of routes) {
    say(`Getting ${title} ${version} from ${source}, once.`);
    try {
      await replaceFile(target, fetchTo);
      return target;
    } catch (error) {
      failures.push(`From ${source}: ${reasonOf(error)}`);
    }
  }
  throw new Problem(`${title} is not installed`, [...failures, `Put ${name} on PATH and try again.`].join("\n"));
}

export function reasonOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return error.message.trim() + (error.cause instanceof Error ? ` (${error.cause.message})` : "");
}

/** Copies the program `name` of a conda-forge package to `draft`. Only static programs run without the rest. */
export async function fromConda(
  micromamba: string,
  spec: string,
  name: string,
  draft: string,
  env: Env,
): Promise<void> {
  mkdirSync(cacheFolder(env), { recursive: true });
  const scratch = mkdtempSync(join(cacheFolder(env), "conda-"));
  const prefix = join(scratch, "prefix");
  try {
    const args = ["create", "-y", "-q", "--no-deps", "-p", prefix, "-c", "conda-forge", spec];
    await promisify(execFile)(micromamba, args, { env, timeout: DOWNLOAD_TIMEOUT });
    const program = ["bin", "Library/bin"].map((folder) => join(prefix, folder, name + EXE)).find(isProgram);
    if (!program) throw new Error(`The package ${spec} holds no ${name}.`);
    copyFileSync(program, draft);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

async function fromRelease(name: ToolName, draft: string, env: Env): Promise<void> {
  const { version, release } = TOOLS[name];
  const folder = env.DROVER_TOOLS_MIRROR?.replace(/\/+$/, "") || release(version);
  const file = `${name}_${version}_${PLATFORM}.zip`;
  const sums = (await download(`${folder}/${name}_${version}_SHA256SUMS`)).toString();
  const expected = sums
    .split("\n")
    .map((line) => line.trim().split(/\s+\*?/))
    .find(([, listed]) => listed === file)?.[0];
  if (!expected) throw new Error(`The release has no ${file}.`);
  const archive = await download(`${folder}/${file}`);
  const actual = createHash("sha256").update(archive).digest("hex");
  if (actual !== expected) throw new Error(`The checksum of ${file} is ${actual}, and should be ${expected}.`);
  const { unzipSync } = await import("fflate");
  const program = unzipSync(archive, { filter: (entry) => entry.name === name + EXE })[name + EXE];
  if (!program) throw new Error(`${file} holds no ${name}.`);
  writeFileSync(draft, program, { mode: 0o755 });
}

async function download(url: string): Promise<Buffer> {
  const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT) });
  if (!response.ok) throw new Error(`${url} answered ${response.status}.`);
  return Buffer.from(await response.arrayBuffer());
}
