// Runs a TypeScript file under Bun, or one of the project's tools, having installed the dependencies if they are missing.
// It is plain JavaScript because it must work in a fresh clone, with nothing but Node.
import { spawn, spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const modules = join(root, "node_modules");
const shell = process.platform === "win32";

function installDependencies() {
  const { dependencies, devDependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  if (Object.keys({ ...dependencies, ...devDependencies }).every((name) => existsSync(join(modules, name)))) return;
  console.error("Installing dependencies, once.");
  // The settings of an outer npm, such as --global or --dry-run, are not meant for this one.
  const args = ["ci", "--include=dev", "--include=optional", "--ignore-scripts", "--global=false", "--dry-run=false"];
  const { status } = spawnSync("npm", args, { cwd: root, stdio: ["ignore", 2, 2], shell });
  if (status !== 0) process.exit(status ?? 1);
}

async function commandLine([name, ...args]) {
  if (!name.endsWith(".ts")) return [name, args, shell];
  const { findBun } = await import("./bun.mjs");
  const { path, trouble } = findBun(root);
  if (path) return [path, [join(root, name), ...args], false];
  console.error(`Error: Drover is built with Bun, which does not start here. ${trouble}`);
  console.error("Or run `npm pack` on another machine and install that package here: it can run under Node.");
  process.exit(1);
}

installDependencies();
const [program, args, inShell] = await commandLine(process.argv.slice(2));
const env = { ...process.env, PATH: [join(modules, ".bin"), process.env.PATH].join(delimiter) };
const child = spawn(program, args, { stdio: "inherit", env, shell: inShell });
// Ctrl-C reaches the child too, which may have cleaning up to do.
process.on("SIGINT", () => {}).on("SIGTERM", () => child.kill());
child.on("exit", (code) => process.exit(code ?? 1));
