// Runs every bench/*.ts, or those that are named: `npm run bench -- start-up`. Each is a program that prints its figures.
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";
import { ROOT } from "./bundle.ts";

const all = readdirSync(join(ROOT, "bench")).flatMap((file) => (file.endsWith(".ts") ? file.slice(0, -3) : []));
const named = process.argv.slice(2);
const strange = named.find((name) => !all.includes(name));
if (strange) {
  console.error(`There is no benchmark ${strange}. There are ${all.sort().join(", ")}.`);
  process.exit(2);
}

await import("./build.ts");
console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, ${process.platform} ${process.arch}`);
for (const name of named.length > 0 ? named : all.sort()) {
  console.log(`\n## ${name}\n`);
  const { status } = spawnSync(process.execPath, [join(ROOT, "bench", `${name}.ts`)], { stdio: "inherit" });
  if (status !== 0) process.exitCode = 1;
}
