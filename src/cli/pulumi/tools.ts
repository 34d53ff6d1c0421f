import { execFile } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { Problem } from "../../schema/diagnostics.ts";
import { cacheFolder, type Env, EXE, isProgram, onPath, replaceFile } from "../files.ts";
import { fromConda, reasonOf } from "../tools.ts";

/** conda-forge's newest release, which installs in seconds. */
const CONDA_VERSION = "3.125.0";
/** The release that `tools/pulumi` pins, which takes minutes to build. */
const GO_VERSION = "3.277.0";

interface Sources {
  readonly conda?: string;
  /** A module under a clone's `tools/`, and the package to build in it. */
  readonly go?: readonly [module: string, source: string];
}

const SDK = "github.com/pulumi/pulumi/sdk/v3";

const PROGRAMS = {
  pulumi: { conda: "pulumi-core", go: ["pulumi", "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi"] },
  "pulumi-language-yaml": { go: ["pulumi-yaml", "github.com/pulumi/pulumi-yaml/cmd/pulumi-language-yaml"] },
  // These two are from release 3.50.2, when they were part of a module that the Go module proxy serves.
  "pulumi-language-nodejs": { go: ["pulumi-hosts", `${SDK}/nodejs/cmd/pulumi-language-nodejs`] },
  "pulumi-language-go": { go: ["pulumi-hosts", `${SDK}/go/pulumi-language-go`] },
  "pulumi-language-python": { conda: "pulumi-sdk-python" },
  // The Python host starts programs through this script, which it looks for beside itself.
  "pulumi-language-python-exec": { conda: "pulumi-sdk-python" },
} as const satisfies Record<string, Sources>;

export type PulumiProgram = keyof typeof PROGRAMS;

export const GO_FLAGS: readonly string[] = [
  // These programs run for seconds, so optimising them costs more than it saves.
  "-gcflags=all=-N -l -dwarf=false",
  // Without a version, the CLI prints none and the Automation API refuses it.
  `-ldflags=-s -w -X github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=v${GO_VERSION}`,
];

export interface ObtainOptions {
  /** The root of a clone. */
  readonly root: string;
  readonly say: (line: string) => void;
  readonly signal?: AbortSignal;
  readonly env?: Env;
}

function cachedPath(name: PulumiProgram, version: string, env: Env): string {
  return join(cacheFolder(env), "tools", `pulumi-${version}`, name + EXE);
}

/** The program on PATH, beside the CLI that is, or in the cache. */
export function findPulumi(name: PulumiProgram, env: Env = process.env): string | undefined {
  const cli = onPath("pulumi", env);
  const beside = cli ? [join(dirname(realpathSync(cli)), name + EXE)] : [];
  const cached = [CONDA_VERSION, GO_VERSION].map((version) => cachedPath(name, version, env));
  return onPath(name, env) ?? [...beside, ...cached].find(isProgram);
}

interface Route {
  readonly news: string;
  readonly version: string;
  write(draft: string): Promise<unknown>;
}

function* routesTo(name: PulumiProgram, { root, signal, env = process.env }: ObtainOptions): Generator<Route> {
  const sources: Sources = PROGRAMS[name];
  const [micromamba, go] = [onPath("micromamba", env), onPath("go", env)];
  if (micromamba && sources.conda) {
    yield {
      news: `Getting ${name} ${CONDA_VERSION} from conda-forge, once.`,
      version: CONDA_VERSION,
      write: (draft) => fromConda(micromamba, `${sources.conda}=${CONDA_VERSION}`, name, draft, env),
    };
  }
  if (!go || !sources.go) return;
  const [module, source] = sources.go;
  const cwd = join(root, "tools", module);
  if (!existsSync(cwd)) return;
  const options = { cwd, env: { GOGC: "400", ...env, CGO_ENABLED: "0" }, signal, maxBuffer: 2 ** 26 };
  yield {
    news: `Building ${name} with Go, once. This can take minutes.`,
    version: GO_VERSION,
    write: (draft) => promisify(execFile)(go, ["build", ...GO_FLAGS, "-o", draft, source], options),
  };
}

/** The program as {@link findPulumi} finds it; else it is put in the cache, from conda-forge or by Go. */
export async function obtainPulumi(name: PulumiProgram, options: ObtainOptions): Promise<string> {
  const { say, env = process.env } = options;
  const found = findPulumi(name, env);
  if (found) return found;
  const failures: string[] = [];
  for (const { news, version, write } of routesTo(name, options)) {
    say(news);
    const target = cachedPath(name, version, env);
    try {
      await replaceFile(target, write);
      return target;
    } catch (error) {
      failures.push(reasonOf(error));
    }
  }
  throw new Problem(
    `${name} is not installed`,
    [...failures, "Install Pulumi, put it on PATH and try again."].join("\n"),
  );
}
