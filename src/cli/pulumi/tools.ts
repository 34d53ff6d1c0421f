import { execFile } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { Problem } from "../../schema/diagnostics.ts";
import { cacheFolder, type Env, EXE, isProgram, onPath, replaceFile } from "../files.ts";

const VERSION = "3.277.0";

/** Programs that Go can build from the modules in a clone's `tools/`. */
const PROGRAMS = {
  pulumi: { module: "pulumi", source: "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi" },
  "pulumi-language-yaml": { module: "pulumi-yaml", source: "github.com/pulumi/pulumi-yaml/cmd/pulumi-language-yaml" },
  "python-sdk": { module: "pulumi", source: "./python-sdk" },
} as const;

export type PulumiProgram = keyof typeof PROGRAMS;

/** Without a version, the CLI prints none and the Automation API refuses it. */
const FLAGS = [`-ldflags=-s -w -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=v${VERSION}`];

export interface BuildOptions {
  /** The root of a clone. */
  readonly root: string;
  readonly say: (line: string) => void;
  readonly signal?: AbortSignal;
  readonly env?: Env;
}

function cachedPath(name: PulumiProgram, env: Env): string {
  return join(cacheFolder(env), "tools", `pulumi-${VERSION}`, name + EXE);
}

/** The program on PATH, beside the CLI that is, or in the cache. */
export function findPulumi(name: PulumiProgram, env: Env = process.env): string | undefined {
  const cli = onPath("pulumi", env);
  const beside = cli ? [join(dirname(realpathSync(cli)), name + EXE)] : [];
  return onPath(name, env) ?? [...beside, cachedPath(name, env)].find(isProgram);
}

/** The program as {@link findPulumi} finds it; else Go builds it into the cache. */
export async function obtainPulumi(
  name: PulumiProgram,
  { root, say, signal, env = process.env }: BuildOptions,
): Promise<string> {
  const found = findPulumi(name, env);
  if (found) return found;
  const { module, source } = PROGRAMS[name];
  const [go, cwd, target] = [onPath("go", env), join(root, "tools", module), cachedPath(name, env)];
  if (!go || !existsSync(cwd)) {
    throw new Problem(
      `${name} is not installed`,
      "Install Pulumi and put it on PATH. In a clone of Drover, Go can build it instead.",
    );
  }
  say(`Building ${name} with Go, once. This takes some minutes.`);
  const options = { cwd, env: { ...env, CGO_ENABLED: "0" }, signal, maxBuffer: 2 ** 26 };
  await replaceFile(target, (draft) => promisify(execFile)(go, ["build", ...FLAGS, "-o", draft, source], options));
  return target;
}
