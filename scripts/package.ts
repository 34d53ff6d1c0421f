// Writes what the npm package holds. npm runs it before packing, and when it installs from a git URL.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, posix } from "node:path";
import { replaceFile } from "../src/cli/files.ts";
import { bundle, bundleProgram, ROOT } from "./bundle.ts";
import { writeSdk } from "./sdk.ts";

const SIMULATOR = "src/simulator/index.ts";

/** The simulator's declarations, as far as its entry leads. */
function simulatorTypes(): Record<string, string> {
  const out = mkdtempSync(join(tmpdir(), "drover-types-"));
  const types: Record<string, string> = {};
  const collect = (path: string): void => {
    if (path in types) return;
    const text = readFileSync(join(out, "src/simulator", path), "utf8");
    types[path] = text.replace(/"(\.[^"]*)\.ts"/g, '"$1.js"');
    for (const [, next] of text.matchAll(/"(\.[^"]*)\.ts"/g)) collect(posix.join(path, "..", `${next}.d.ts`));
  };
  try {
    const compiler = join(ROOT, "node_modules/typescript/bin/tsc");
    execFileSync("node", [compiler, "-p", join(ROOT, "scripts/npm/tsconfig.json"), "--outDir", out], {
      stdio: "inherit",
    });
    collect("index.d.ts");
    return types;
  } finally {
    rmSync(out, { recursive: true, force: true });
  }
}

/** CommonJS that names each export in a line of its own, so that both `require` and `import` find them. */
async function simulatorFiles(): Promise<Record<string, string>> {
  const names = Object.keys(await import(join(ROOT, SIMULATOR)));
  return {
    "package.json": '{ "type": "commonjs" }\n',
    "simulator.js": await bundle("cjs", SIMULATOR),
    "index.js": names.map((name) => `exports.${name} = require("./simulator.js").${name};\n`).join(""),
    ...simulatorTypes(),
  };
}

async function write(folder: string, files: Readonly<Record<string, string>>): Promise<void> {
  rmSync(join(ROOT, "dist", folder), { recursive: true, force: true });
  for (const [name, text] of Object.entries(files)) {
    const mode = text.startsWith("#!") ? 0o755 : 0o644;
    await replaceFile(join(ROOT, "dist", folder, name), (draft) => writeFileSync(draft, text, { mode }));
  }
}

const { code, notices } = await bundleProgram();
const launcher = `#!/usr/bin/env node\n${await bundle("cjs", "scripts/npm/launcher.ts")}`;
await write("npm", { "program.cjs": code, "drover.cjs": launcher, "NOTICES.md": notices });
await write("simulator", await simulatorFiles());
await writeSdk();
