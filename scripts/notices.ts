import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

/** The licences of the packages that these source files belong to, which must travel with whatever bundles them. */
export function noticesFor(inputs: readonly string[]): string {
  const folders = new Set(inputs.flatMap((path) => /^.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
  const notices = [...folders].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    const files = readdirSync(folder).filter((file) => /^(licen[sc]e|copying|notice)/i.test(file));
    const texts = files.map((file) => readFileSync(join(folder, file), "utf8").trim());
    return [`## ${name} ${version}${license ? ` (${license})` : ""}`, ...texts].join("\n\n");
  });
  const runtime =
    "The executable also holds the Bun runtime, whose licences are in LICENSE.md of github.com/oven-sh/bun.";
  return `${["# What Drover bundles", runtime, ...notices].join("\n\n")}\n`;
}
