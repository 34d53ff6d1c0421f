/** Lays values out as source text. HCL and TypeScript differ only in their {@link Syntax}. */
import { isList, isValues, type Value, type Values } from "../../schema/values.ts";

export interface Syntax {
  quote(text: string): string;
  key(name: string): string;
  /** Between a key and its value. */
  readonly assign: string;
  /** After a member that has a line to itself. */
  readonly end: string;
  /** Whether the values on neighbouring lines start in one column. */
  readonly aligned: boolean;
}

/** A key with the source text of its value, which may have several lines. */
export type Member = readonly [key: string, source: string];

const WIDTH = 80;
const ESCAPES: Readonly<Record<string, string>> = { "\n": "\\n", "\r": "\\r", "\t": "\\t", '"': '\\"', "\\": "\\\\" };

export function codeUnit(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** Letters of any script stay readable. What is invisible, or turns the direction of the text, is spelled out. */
export function quoted(text: string): string {
  const special = /["\\\p{Cc}\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff\ufffd]/gu;
  return `"${text.toWellFormed().replace(special, (character) => ESCAPES[character] ?? codeUnit(character))}"`;
}

const isTall = (source: string): boolean => source.includes("\n");

export function enclosed(open: string, lines: readonly string[], close: string): string {
  return [open, ...lines.flatMap((line) => line.split("\n")).map((line) => line && `  ${line}`), close].join("\n");
}

/** One line for each member. As in `tofu fmt`, a value of several lines ends a run of aligned ones. */
export function memberLines(members: readonly Member[], { assign, end, aligned }: Syntax): string[] {
  const runs: Member[][] = [[]];
  for (const member of members) {
    if (isTall(member[1])) runs.push([member], []);
    else runs.at(-1)?.push(member);
  }
  return runs.flatMap((run) => {
    const width = aligned ? Math.max(...run.map(([key]) => key.length)) : 0;
    return run.map(([key, source]) => `${key.padEnd(width)}${assign}${source}${end}`);
  });
}

export function membersOf(values: Values, syntax: Syntax): Member[] {
  return Object.entries(values).map(([name, value]) => [syntax.key(name), literal(value, syntax)]);
}

export function literal(value: Value, syntax: Syntax): string {
  const fitting = (line: string): string | undefined => (line.length <= WIDTH && !isTall(line) ? line : undefined);
  if (isList(value)) {
    const items = value.map((item) => literal(item, syntax));
    return (
      fitting(`[${items.join(", ")}]`) ??
      enclosed(
        "[",
        items.map((item) => `${item},`),
        "]",
      )
    );
  }
  if (!isValues(value)) return typeof value === "string" ? syntax.quote(value) : String(value);
  const members = membersOf(value, syntax);
  if (members.length === 0) return "{}";
  const flat = !Object.values(value).some(isValues);
  const line = `{ ${members.map((member) => member.join(syntax.assign)).join(", ")} }`;
  return (flat && fitting(line)) || enclosed("{", memberLines(members, syntax), "}");
}

/** A resource's members in paragraphs: first those of one line, then each taller one by itself. */
export function bodyLines(members: readonly Member[], syntax: Syntax): string[] {
  const tall = members.filter(([, source]) => isTall(source));
  const paragraphs = [members.filter((member) => !tall.includes(member)), ...tall.map((member) => [member])];
  return paragraphs
    .flatMap((paragraph) => (paragraph.length > 0 ? ["", ...memberLines(paragraph, syntax)] : []))
    .slice(1);
}
