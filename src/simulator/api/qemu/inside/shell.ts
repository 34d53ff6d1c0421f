/**
 * As much of a shell as the scripts of a first boot use: lists, `if`, `set -e`, `exit`, `$?`, output to files and
 * here-documents. It expands no variable and runs no loop.
 */
import { type Exit, readFile, type System, writeFile } from "./system.ts";

/** Runs one command to its end. It gives nothing for one that never ends. */
export type Runner = (words: readonly string[], input: string) => Exit | undefined;

interface Command {
  /** The operator in front of it. */
  readonly after: string;
  readonly words: string[];
  input?: string;
  target?: { readonly path: string; readonly append: boolean };
}

const TOKEN =
  /[ \t]+|\\\n|#.*|\n|&&|\|\||\d?>&\d|\d?>>?|<<-?|[;|&]|(?:'[^']*'|"(?:\\.|[^"\\])*"|\\.|[^\s;|&<>'"\\])+|./y;
const QUOTED = /'([^']*)'|"((?:\\.|[^"\\])*)"|\\(.)/g;

function unquote(word: string): string {
  return word.replace(
    QUOTED,
    (_, single, double, escaped) => single ?? double?.replace(/\\(["\\$`])/g, "$1") ?? escaped,
  );
}

function parse(script: string): Command[] {
  const commands: Command[] = [];
  const documents: [Command, delimiter: string][] = [];
  let current: Command = { after: ";", words: [] };
  let redirection = "";
  const token = new RegExp(TOKEN);
  const end = (after: string): void => {
    if (current.words.length === 0 && !current.target) return;
    commands.push(current);
    current = { after, words: [] };
  };
  for (let [text] = token.exec(script) ?? []; text !== undefined; [text] = token.exec(script) ?? []) {
    if (/^([ \t]|\\\n|#|\d?>&)/.test(text)) continue;
    if (/^(\n|;|&&?|\|\|?)$/.test(text)) end(text);
    else if (/^(\d?>>?|<<-?)$/.test(text)) redirection = text;
    else {
      if (redirection.startsWith("<<")) documents.push([current, unquote(text)]);
      else if (/^1?>/.test(redirection)) current.target = { path: unquote(text), append: redirection.endsWith(">>") };
      else if (!redirection) current.words.push(unquote(text));
      redirection = "";
    }
    for (const [command, delimiter] of text === "\n" ? documents.splice(0) : []) {
      const lines = script.slice(token.lastIndex).split("\n");
      const found = lines.findIndex((line) => line.trim() === delimiter);
      command.input = lines
        .slice(0, found < 0 ? undefined : found)
        .map((line) => `${line}\n`)
        .join("");
      token.lastIndex += command.input.length + (lines[found]?.length ?? 0);
    }
  }
  end(";");
  return commands;
}

/** One `if` that has not reached its `fi`. */
interface Branch {
  phase: "condition" | "taken" | "skipped" | "done";
}

/** Consumes the keywords in front of a command. */
function followKeywords(words: string[], branches: Branch[], status: number): void {
  while (/^(if|then|elif|else|fi)$/.test(words[0] ?? "")) {
    const keyword = words.shift();
    const open = branches.at(-1);
    if (keyword === "if") branches.push({ phase: "condition" });
    else if (keyword === "fi") branches.pop();
    else if (open?.phase === "condition") open.phase = status === 0 ? "taken" : "skipped";
    else if (open?.phase === "skipped" && keyword !== "then") open.phase = keyword === "else" ? "taken" : "condition";
    else if (open?.phase === "taken") open.phase = "done";
  }
}

/** Nothing if the script never ends. */
export function runScript(system: System, script: string, run: Runner, stopsOnError = false): Exit | undefined {
  const commands = parse(script);
  const branches: Branch[] = [];
  let strict = stopsOnError || /^#!\S+ -\w*e/m.test(script);
  let [exitCode, output, piped] = [0, "", ""];
  for (const [index, { after, words: written, input, target }] of commands.entries()) {
    const words = written.map((word) => word.replaceAll("$?", String(exitCode)));
    const closes = words[0] === "fi";
    followKeywords(words, branches, exitCode);
    if (closes && words.length === 0) exitCode = 0;
    if (branches.some(({ phase }) => phase === "skipped" || phase === "done")) continue;
    if ((after === "&&" && exitCode !== 0) || (after === "||" && exitCode === 0)) continue;
    const negated = words[0] === "!" && words.shift();
    if (words[0] === "exit") return { exitCode: Number(words[1] ?? exitCode) || 0, output };
    if (words[0] === "set" && /^[-+]\w*e/.test(words[1] ?? "")) strict = words[1]?.startsWith("-") === true;
    if (words.length === 0 && !target) continue;
    const exit = run(words, input ?? (after === "|" ? piped : ""));
    if (!exit) return undefined;
    const next = commands[index + 1]?.after ?? ";";
    exitCode = negated ? Number(exit.exitCode === 0) : exit.exitCode;
    piped = exit.output ?? "";
    if (!target && next !== "|") output += piped;
    if (target && !target.path.startsWith("/dev/"))
      writeFile(system, target.path, `${(target.append && readFile(system, target.path)) || ""}${piped}`);
    const isTested = negated || /^(&&|\|\|?)$/.test(next) || branches.at(-1)?.phase === "condition";
    if (strict && exitCode !== 0 && !isTested) break;
  }
  return { exitCode, output };
}
