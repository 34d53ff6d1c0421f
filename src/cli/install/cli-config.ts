import { chmodSync, existsSync, readdirSync, readFileSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Env, homeOf, replaceFile } from "../files.ts";
import type { Outcome, Step } from "./target.ts";

// The engines search their plugin folders unless a CLI configuration has a provider_installation block. Only then is
// there anything to edit, and every edit is an insertion between two comments, so that it can be taken out exactly.
const [OPEN, CLOSE] = ["/* added by drover install */", "/* end drover */"];
const INSERTION = /\/\* added by drover install \*\/.*?\/\* end drover \*\//gs;

/** Comments, texts, words and brackets. */
const TOKEN = /\/\*.*?\*\/|(?:#|\/\/)[^\n]*|"(?:[^"\\\n]|\\.)*"|[\w-]+|[{}[\]]/gs;

/** The methods that would be asked for our sources too. They would fail, or answer with another provider. */
const OTHER_METHODS = ["direct", "filesystem_mirror", "network_mirror", "oci_mirror"];

/** A block or a list, with the offset just inside its opening bracket. */
interface Scope {
  readonly name: string;
  readonly inside: number;
  readonly children: Scope[];
}

/** Undefined when the brackets do not match. */
function scopesOf(text: string): Scope[] | undefined {
  const open: Scope[] = [{ name: "", inside: 0, children: [] }];
  let name = "";
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    if (token === "{" || token === "[") {
      const scope = { name, inside: index + 1, children: [] };
      open.at(-1)?.children.push(scope);
      open.push(scope);
    } else if (token === "}" || token === "]") open.pop();
    else if (!/^[#/]/.test(token)) name = token.replaceAll('"', "");
  }
  return open.length === 1 ? open[0]?.children : undefined;
}

function mirrorBlock(folder: string, sources: readonly string[]): string {
  const path = JSON.stringify(folder.replaceAll("\\", "/"));
  return `  filesystem_mirror {\n    path    = ${path}\n    include = ${JSON.stringify(sources)}\n  }`;
}

/** The configuration with `sources` served from `folder` alone, or undefined if it cannot be edited with confidence. */
export function withMirror(original: string, folder: string, sources: readonly string[]): string | undefined {
  const text = original.replace(INSERTION, "");
  if (sources.length === 0 || !text.includes("provider_installation")) return text;
  const scopes = /^\s*\{/.test(text) ? undefined : scopesOf(text);
  if (!scopes) return undefined;
  const block = scopes.find(({ name }) => name === "provider_installation");
  if (!block) return text;
  const listed = sources.map((source) => JSON.stringify(source)).join(", ");
  const exclusions = block.children
    .filter(({ name }) => OTHER_METHODS.includes(name))
    .map((method): [number, string] => {
      const list = method.children.find(({ name }) => name === "exclude");
      return list ? [list.inside, ` ${listed}, `] : [method.inside, `\n    exclude = [${listed}]\n    `];
    });
  // Last in the block, because the engines want dev_overrides first.
  const mirror: [number, string] = [endOf(text, block), `\n${mirrorBlock(folder, sources)}\n`];
  const lines = (added: string): string => (text.includes("\r\n") ? added.replaceAll("\n", "\r\n") : added);
  return [...exclusions, mirror].reduceRight(
    (edited, [at, added]) => edited.slice(0, at) + OPEN + lines(added) + CLOSE + edited.slice(at),
    text,
  );
}

/** The offset of a scope's closing bracket. */
function endOf(text: string, { inside }: Scope): number {
  let depth = 1;
  for (const { 0: token, index } of text.slice(inside).matchAll(TOKEN)) {
    if (token === "{" || token === "[") depth++;
    else if ((token === "}" || token === "]") && --depth === 0) return inside + index;
  }
  return text.length;
}

/** Every file that either engine may take its CLI configuration from. */
function configFiles(env: Env): string[] {
  const [home, appData, xdg] = [homeOf(env), env.APPDATA, env.XDG_CONFIG_HOME && join(env.XDG_CONFIG_HOME, "opentofu")];
  const folders = [join(home, ".terraform.d"), appData && join(appData, "terraform.d"), xdg];
  const candidates = [
    env.TF_CLI_CONFIG_FILE,
    env.TERRAFORM_CONFIG,
    ...[".terraformrc", ".tofurc"].map((name) => join(home, name)),
    ...["terraform.rc", "tofu.rc"].map((name) => appData && join(appData, name)),
    xdg && join(xdg, "tofurc"),
    ...folders.flatMap((folder) =>
      folder && existsSync(folder)
        ? readdirSync(folder).flatMap((name) => (/\.tfrc(\.json)?$/.test(name) ? join(folder, name) : []))
        : [],
    ),
  ];
  const files = candidates.flatMap((path) => (path && statSync(path, { throwIfNoEntry: false })?.isFile() ? path : []));
  return [...new Set(files.map((path) => realpathSync(path)))];
}

/** Makes each CLI configuration that lists its own installation methods serve exactly `sources` from `folder`. */
export async function updateCliConfigs(env: Env, folder: string, sources: readonly string[]): Promise<Outcome> {
  const done: Step[] = [];
  const notes: string[] = [];
  for (const path of configFiles(env)) {
    try {
      // As bytes, so that whatever the file holds is written back as it was.
      const text = readFileSync(path, "latin1");
      const edited = withMirror(text, Buffer.from(folder).toString("latin1"), sources);
      if (edited === undefined) throw new Error("it is JSON, or its brackets do not match");
      if (edited === text) continue;
      await rewrite(path, edited);
      done.push({ action: sources.length > 0 ? "Edited" : "Restored", what: "provider_installation", path });
    } catch (error) {
      notes.push(manualEdit(path, error instanceof Error ? error.message : String(error), folder, sources));
    }
  }
  return { done, notes };
}

async function rewrite(path: string, text: string): Promise<void> {
  const { mode } = statSync(path);
  if (!(mode & 0o200)) throw new Error("it is read-only");
  await replaceFile(path, (draft) => {
    // It may hold credentials.
    writeFileSync(draft, text, { encoding: "latin1", mode: 0o600 });
    chmodSync(draft, mode);
  });
}

function manualEdit(path: string, reason: string, folder: string, sources: readonly string[]): string {
  const left = `${path} was left as it is: ${reason}.`;
  if (sources.length === 0) return `${left} Remove what stands between "${OPEN}" and "${CLOSE}".`;
  const advice = `Add this to its provider_installation, and list the same sources under "exclude" in its other methods:`;
  return `${left}\n${advice}\n\n${mirrorBlock(folder, sources)}`;
}
