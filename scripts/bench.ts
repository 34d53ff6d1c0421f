// Runs the usual bench/*.ts, those that are named, or `all`: `npm run bench -- start-up`. Each is a program that prints its figures.
// The path of a peer's executable adds that peer to the benchmarks that compare.
import { spawnSync } from "node:child_process";
import { readdirSync, statSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { join, resolve } from "node:path";
import { ROOT } from "./bundle.ts";

const all = readdirSync(join(ROOT, "bench")).flatMap((file) => (file.endsWith(".ts") ? file.slice(0, -3) : []));
/** These take minutes each, and run only when asked for. */
const LONG = ["pulumi-preview", "roll", "telmate-schema", "transfer"];
const pathOf = (given: string): string => resolve(process.env.INIT_CWD ?? ".", given);
const isPeer = (given: string): boolean =>
  !all.includes(given) && statSync(pathOf(given), { throwIfNoEntry: false })?.isFile() === true;
const peers = process.argv.slice(2).filter(isPeer).map(pathOf);
const named = process.argv.slice(2).filter((given) => !isPeer(given));
const strange = named.find((name) => name !== "all" && !all.includes(name));
if (strange) {
  console.error(`${strange} is neither a benchmark nor a file. The benchmarks are ${all.sort().join(", ")}.`);
  process.exit(2);
}

await import("./build.ts");
console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, ${process.platform} ${process.arch}`);
const usual = all.sort().filter((name) => named.includes("all") || !LONG.includes(name));
for (const name of named.length > 0 && !named.includes("all") ? named : usual) {
  console.log(`\n## ${name}\n`);
  const { status } = spawnSync(process.execPath, [join(ROOT, "bench", `${name}.ts`), ...peers], { stdio: "inherit" });
  if (status !== 0) process.exitCode = 1;
}
