import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import type { Connection } from "../src/objects/connection.ts";
import type { ProviderType } from "../src/schema/resource.ts";
import { compileProgram, type Platform } from "./compile.ts";
import { noticesFor } from "./notices.ts";
import { EXTERNAL } from "./npm/executable.ts";

export const ROOT: string = fileURLToPath(new URL("..", import.meta.url));

/** The files in a folder of the project, at any depth, by their path from the root. */
export function filesIn(folder: string): string[] {
  return readdirSync(join(ROOT, folder), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(ROOT, join(entry.parentPath, entry.name)).replaceAll(sep, "/"))
    .sort();
}

/** The demos' files, without what an engine may have left among them. */
export function embeddedExamples(): string[] {
  return filesIn("examples").filter(
    (path) => /^examples\/(demo|pulumi-yaml\/Pulumi\.yaml)/.test(path) && !/\/\.|\.tfstate|node_modules/.test(path),
  );
}

/** A checkout with other line ends is the same source. */
function buildName(): string {
  const hash = createHash("sha256");
  for (const path of [...filesIn("src").filter((each) => each.endsWith(".ts")), "package.json"])
    hash.update(`${path}\0${readFileSync(join(ROOT, path), "utf8").replaceAll("\r\n", "\n")}`);
  return hash.digest("hex").slice(0, 12);
}

/** The values of the names that `src/cli/built.ts` declares. */
async function builtValues(described?: ProviderType<Connection>): Promise<Record<string, string>> {
  const { provider } = await import("../src/provider/provider.ts");
  const { encodeSchemas } = await import("../src/engines/terraform/schema.ts");
  const schemas = Object.entries(await encodeSchemas(described ?? provider));
  const examples = embeddedExamples().map((path) => [
    path.slice("examples/".length),
    readFileSync(join(ROOT, path), "utf8"),
  ]);
  return {
    BUILT_SCHEMAS: JSON.stringify(
      Object.fromEntries(schemas.map(([name, bytes]) => [name, Buffer.from(bytes).toString("base64")])),
    ),
    BUILT_FROM: JSON.stringify(buildName()),
    BUILT_EXAMPLES: JSON.stringify(Object.fromEntries(examples)),
  };
}

/** Bun would write the paths of the building machine into the libraries that ask where they are. */
const NO_PATHS = { __dirname: '"/"', __filename: '"/drover"' };

async function programOptions(described?: ProviderType<Connection>): Promise<object> {
  return {
    entrypoints: [join(ROOT, "src/cli/main.ts")],
    external: EXTERNAL,
    minify: true,
    define: { ...NO_PATHS, ...(await builtValues(described)) },
  };
}

/**
 * Writes the self-contained executable, for this machine unless another platform is named.
 * A benchmark may give the provider whose schema it is to serve.
 */
export async function compile(
  outfile: string,
  platform?: Platform,
  described?: ProviderType<Connection>,
): Promise<void> {
  await compileProgram(outfile, await programOptions(described), platform);
}

/** The whole program as one script for Bun to compile later, and the licences of what is in it. */
export async function bundleProgram(): Promise<{ code: string; notices: string }> {
  const { outputs, metafile } = await Bun.build({
    ...(await programOptions()),
    target: "node",
    format: "cjs",
    metafile: true,
  });
  return { code: (await outputs[0]?.text()) ?? "", notices: noticesFor(Object.keys(metafile.inputs)) };
}

/** One module and all that it imports, as one file for Node. */
export async function bundle(format: "cjs" | "esm", entry: string, external: string[] = []): Promise<string> {
  const { outputs } = await Bun.build({ entrypoints: [join(ROOT, entry)], external, target: "node", format });
  return (await outputs[0]?.text()) ?? "";
}
