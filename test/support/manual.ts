// The README and the guides as their reader meets them: blocks of code, and a shell to paste them in.
import { readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { readText } from "../../scripts/docs/catalog.ts";
import { scratchFolder } from "./cleanup.ts";
import type { Engine } from "./engine.ts";
import { cleanEnv, executable, ROOT, succeed, tool } from "./programs.ts";

export const FENCE = /^( *)```(\w*)\n([\s\S]*?)^ *```$/gm;

export function filesIn(folder: string, ending: RegExp) {
  const paths = readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" });
  return paths.filter((path) => ending.test(path) && !path.includes("node_modules")).map((path) => `${folder}/${path}`);
}

/** A page's fenced blocks, without the indentation that a list gives them. */
export function blocksIn(path: string) {
  return [...readText(path).matchAll(FENCE)].map(({ 1: indent, 2: language = "", 3: code = "", index, input }) => ({
    place: `${path}:${input.slice(0, index).split("\n").length}`,
    language,
    code: code.replace(new RegExp(`^${indent}`, "gm"), ""),
  }));
}

/**
 * The one block of a guide, or of the README, that has `words` in it. Call it only for a block that the test runs, and with
 * two plain strings: `test/docs/guides.test.ts` finds these calls, to tell which blocks are run.
 */
export function shown(guide: string, words: string) {
  const path = guide === "README" ? "README.md" : `docs/guides/${guide}.md`;
  const found = blocksIn(path).filter(({ code }) => code.includes(words));
  if (found.length !== 1) throw new Error(`${path} has ${found.length} blocks with "${words}".`);
  return found[0].code;
}

const squeezed = (text: string) => text.replace(/\s+/g, " ").trim();

/** Tells whether code is part of one of the files. A comment that holds only `…` stands for lines left out. */
export function excerptOf(paths: readonly string[]) {
  const texts = paths.map(readText).map(squeezed);
  return (code: string) => {
    const parts = code.split(/^ *(?:#|\/\/) …$/m).map(squeezed);
    return texts.some((text) => parts.every((part) => text.includes(part)));
  };
}

export const exampleFiles = () => filesIn("examples", /\.(tf|hcl|ts)$/);

/** A fresh machine with an empty folder, on whose PATH are `drover` and the engine, as `tofu`. */
export async function machine(engine: Engine) {
  const [HOME, cwd] = [scratchFolder(), scratchFolder()];
  symlinkSync(await executable(), join(HOME, "drover"));
  symlinkSync(await tool(engine.name), join(HOME, "tofu"));
  const base = { ...cleanEnv(), HOME, PATH: `${HOME}:${process.env.PATH}`, TF_CLI_ARGS: "-no-color" };
  return { cwd, run: (script: string, env = {}) => succeed("sh", ["-ec", script], { cwd, env: { ...base, ...env } }) };
}
