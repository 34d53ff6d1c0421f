/**
 * Splits YAML into tokens by the rules of cloud-init's loader. They differ from YAML 1.2's, and so from every JavaScript
 * library's: a tab separates nothing, and what is in quotes or brackets may go on at any indentation.
 */

/** What is wrong, in words that quote nothing of the text. */
export class YamlFault extends Error {
  constructor(
    /** Where in the text. */
    readonly at: number,
    reason: string,
  ) {
    super(reason);
  }
}

type Sign = "[" | "]" | "{" | "}" | "," | "-" | "?" | ":" | "---" | "...";
type Layout = "list" | "mapping" | "dedent" | "end";

export interface Token {
  /** A `?` also stands before each key that is written without one. A `fault` ends the tokens. */
  readonly kind: Sign | Layout | "directive" | "anchor" | "alias" | "tag" | "plain" | "quoted" | "fault";
  readonly at: number;
  readonly text: string;
}

/** The loader runs out of stack a little beyond this. */
export const MAX_DEPTH = 400;
const LONGEST_KEY = 1024;

const BLANK = String.raw`(?=[ \t\n]|$)`;
const sticky = (source: string): RegExp => new RegExp(source, "y");
const GAP = /[ \n]+|#[^\n]*/y;
const DOCUMENT_MARK = sticky(String.raw`(?<=^|\n)(?:---|\.\.\.)${BLANK}`);
const BLOCK_SIGN = sticky(`[-?:]${BLANK}`);
const FLOW_SIGN = sticky(`[?:]|-${BLANK}`);
const NAME = /[&*][\w-]+(?=[ \t\n?:,\]}%@`]|$)/y;
const TAG = /!(?:<[-\w;/?:@&=+$,.!~*'()[\]%]+>|[-\w;/?:@&=+$,.!~*'()[\]%]*)(?=[ \n]|$)/y;
const BLOCK_WORD_END = new RegExp(String.raw`[ \t\n]|:${BLANK}|$`, "g");
const FLOW_WORD_END = /[ \t\n,?[\]{}]|:(?=[ \t\n,[\]{}]|$)|$/g;
const BLOCK_HEADER = /[|>](?:[+-]?[1-9]?|[1-9][+-])(?: +(?:#[^\n]*)?)?(?:\n|$)/y;
const ESCAPE = /\\(?:[0abt\tnvfre "\\/N_LP]|(?=\n)|x[\da-fA-F]{2}|u[\da-fA-F]{4}|U00(?:0[\da-fA-F]|10)[\da-fA-F]{4})/y;

/** A value that turns out to be a key if a colon follows on its line. */
interface Candidate {
  readonly index: number;
  readonly at: number;
  readonly lineStart: number;
  /** It stands where only a key can. */
  readonly certain: boolean;
}

class Scanner {
  readonly tokens: Token[] = [];
  #at = 0;
  #lineStart = 0;
  /** The columns of the open lists and mappings. */
  readonly #indents = [-1];
  /** One for the text outside brackets, and one for each open bracket. */
  readonly #candidates: (Candidate | undefined)[] = [undefined];
  #keyMayStart = true;

  constructor(readonly text: string) {}

  run(): void {
    try {
      while (this.#next());
    } catch (error) {
      if (!(error instanceof YamlFault)) throw error;
      // What might have become a key cannot be judged, and would hide the real fault.
      this.tokens.length = this.#candidates.find(Boolean)?.index ?? this.tokens.length;
      this.tokens.push({ kind: "fault", at: error.at, text: error.message });
    }
  }

  get #column(): number {
    return this.#at - this.#lineStart;
  }

  get #indent(): number {
    return this.#indents.at(-1) ?? -1;
  }

  get #inBrackets(): boolean {
    return this.#candidates.length > 1;
  }

  #sees(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#at;
    return pattern.exec(this.text)?.[0];
  }

  #take(pattern: RegExp): string | undefined {
    const found = this.#sees(pattern);
    if (found === undefined) return undefined;
    if (found.includes("\n")) this.#lineStart = this.#at + found.lastIndexOf("\n") + 1;
    this.#at += found.length;
    return found;
  }

  #fail(reason: string, at = this.#at): never {
    throw new YamlFault(at, reason);
  }

  #add(kind: Token["kind"], at = this.#at, text = ""): void {
    this.tokens.push({ kind, at, text });
  }

  /** Reads one token, and tells whether more follow. */
  #next(): boolean {
    for (let gap = this.#take(GAP); gap; gap = this.#take(GAP)) {
      if (gap.includes("\n") && !this.#inBrackets) this.#keyMayStart = true;
    }
    this.#candidates.forEach((key, level) => {
      if (key && (key.lineStart !== this.#lineStart || this.#at - key.at > LONGEST_KEY)) this.#dropCandidate(level);
    });
    this.#dedent(this.#column);
    const first = this.text[this.#at];
    if (first === undefined || this.#sees(DOCUMENT_MARK) || (first === "%" && this.#column === 0)) {
      this.#boundary(first);
      return first !== undefined;
    }
    if ("[]{},".includes(first)) this.#bracket(first as Sign);
    else if (this.#sees(this.#inBrackets ? FLOW_SIGN : BLOCK_SIGN)) this.#sign(first as Sign);
    else if ("|>".includes(first) && !this.#inBrackets) this.#blockText();
    else this.#value(first);
    return true;
  }

  #dropCandidate(level = this.#candidates.length - 1): void {
    const key = this.#candidates[level];
    if (key?.certain) this.#fail("a key needs a colon and a space after it, on the same line", key.at);
    this.#candidates[level] = undefined;
  }

  #noteCandidate(): void {
    if (!this.#keyMayStart) return;
    this.#dropCandidate();
    const certain = !this.#inBrackets && this.#column === this.#indent;
    const candidate = { index: this.tokens.length, at: this.#at, lineStart: this.#lineStart, certain };
    this.#candidates[this.#candidates.length - 1] = candidate;
  }

  #dedent(column: number): void {
    while (!this.#inBrackets && this.#indent > column) {
      this.#indents.pop();
      this.#add("dedent");
    }
  }

  /** The token that opens a list or mapping at this column, unless one is open there. */
  #opening(kind: Layout, at: number): Token[] {
    if (this.#inBrackets || at - this.#lineStart <= this.#indent) return [];
    this.#indents.push(at - this.#lineStart);
    return [{ kind, at, text: "" }];
  }

  #boundary(first: string | undefined): void {
    this.#dedent(-1);
    this.#dropCandidate();
    this.#keyMayStart = false;
    const at = this.#at;
    if (first === "%") this.#add("directive", at, this.#take(/[^\n]*\n?/y));
    else this.#add((this.#take(DOCUMENT_MARK) as Sign | undefined) ?? "end", at);
  }

  #bracket(sign: Sign): void {
    if (sign === "[" || sign === "{") {
      this.#noteCandidate();
      if (this.#candidates.push(undefined) > MAX_DEPTH) this.#fail("it is nested too deeply");
    } else {
      if (!this.#inBrackets) this.#fail("a value that starts with a comma or a closing bracket needs quotes");
      if (sign !== ",") this.#candidates.pop();
      else this.#dropCandidate();
    }
    this.#keyMayStart = sign !== "]" && sign !== "}";
    this.#add(sign, this.#at++);
  }

  #sign(sign: Sign): void {
    const key = this.#candidates.at(-1);
    if (sign === ":" && key) {
      this.#candidates[this.#candidates.length - 1] = undefined;
      this.tokens.splice(key.index, 0, ...this.#opening("mapping", key.at), { kind: "?", at: key.at, text: "" });
      this.#keyMayStart = false;
    } else {
      if (!this.#inBrackets && !this.#keyMayStart) {
        this.#fail(`"${sign} " cannot stand here; check the indentation, or put the value in quotes`);
      }
      this.tokens.push(...this.#opening(sign === "-" ? "list" : "mapping", this.#at));
      this.#dropCandidate();
      this.#keyMayStart = sign === "-" || !this.#inBrackets;
    }
    this.#add(sign, this.#at++);
  }

  #value(first: string): void {
    if (first === "\t") this.#fail("cloud-init takes a tab only inside quotes or a block of text; use spaces");
    const at = this.#at;
    const needsQuotes = (): never => this.#fail("a value that starts with one of & * ! % @ ` | > needs quotes");
    this.#noteCandidate();
    this.#keyMayStart = false;
    if ("&*".includes(first)) {
      this.#add(first === "&" ? "anchor" : "alias", at, (this.#take(NAME) ?? needsQuotes()).slice(1));
    } else if (first === "!") this.#add("tag", at, this.#take(TAG) ?? needsQuotes());
    else if ("%@`|>".includes(first)) needsQuotes();
    else if ("'\"".includes(first)) this.#add("quoted", at, this.#quoted(first));
    else this.#add("plain", at, this.#plain());
  }

  /** It goes on over lines that are indented more than its list or mapping. */
  #plain(): string {
    const start = this.#at;
    const wordEnd = this.#inBrackets ? FLOW_WORD_END : BLOCK_WORD_END;
    let end = start;
    do {
      wordEnd.lastIndex = this.#at;
      const next = wordEnd.exec(this.text)?.index ?? this.#at;
      if (next === this.#at) break;
      end = next;
      this.#at = next;
      this.#keyMayStart = this.#take(/[ \n]+/y)?.includes("\n") ?? false;
    } while (
      this.text[this.#at] !== "#" &&
      !this.#sees(DOCUMENT_MARK) &&
      (this.#inBrackets || this.#column > this.#indent)
    );
    return this.text.slice(start, end);
  }

  /** Gives the text between the quotes, with its escapes as they are. */
  #quoted(quote: string): string {
    const start = this.#at++;
    const piece = quote === "'" ? /[^'\n]+|''|\n/y : /[^"\\\n]+|\n/y;
    while (!this.#sees(DOCUMENT_MARK) && (this.#take(piece) ?? this.#take(ESCAPE)));
    const last = this.text[this.#at];
    if (last === "\\")
      this.#fail("a backslash in double quotes starts no known escape; double it, or use single quotes");
    if (last !== quote) this.#fail("a quote is never closed", start);
    return this.text.slice(start + 1, this.#at++);
  }

  #blockText(): void {
    const at = this.#at;
    this.#dropCandidate();
    this.#keyMayStart = true;
    const header = this.#take(BLOCK_HEADER) ?? this.#fail("text after | or > starts on the next line");
    const least = Math.max(this.#indent + 1, 1);
    const stated = /^.[+-]?(\d)/.exec(header)?.[1];
    const widths = (this.#sees(/[ \n]*/y) ?? "").split("\n").map(({ length }) => length);
    const indent = stated ? least + Number(stated) - 1 : widths.reduce((a, b) => Math.max(a, b), least);
    const start = this.#at;
    for (;;) {
      const spaces = this.#sees(/ */y)?.length ?? 0;
      const belongs = spaces >= indent || this.text[this.#at + spaces] === "\n";
      if (!belongs || !this.#take(/[^\n]*\n?/y)) break;
    }
    this.#add("quoted", at, this.text.slice(start, this.#at));
  }
}

/** The text's lines must end in line feeds. */
export function tokensOf(text: string): readonly Token[] {
  const scanner = new Scanner(text);
  scanner.run();
  return scanner.tokens;
}
