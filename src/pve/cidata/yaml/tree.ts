/** Builds the one document that YAML's tokens spell. An alias is its anchor's very node, so nothing is copied. */
import { MAX_DEPTH, type Token, YamlFault } from "./tokens.ts";

export interface Node {
  kind: "plain" | "quoted" | "list" | "mapping";
  readonly at: number;
  /** In full, as `tag:yaml.org,2002:str`. */
  readonly tag: string | undefined;
  text: string;
  /** A mapping's keys and values take turns. */
  readonly items: Node[];
}

export const STANDARD_TAG = "tag:yaml.org,2002:";

type Kind = Token["kind"];

const MISPLACED = "something stands where it cannot; check the indentation, or put the whole value in quotes";

class Parser {
  #index = 0;
  #depth = 0;
  readonly #anchors = new Map<string, Node>();
  readonly #prefixes = new Map([
    ["!", "!"],
    ["!!", STANDARD_TAG],
  ]);

  constructor(readonly tokens: readonly Token[]) {}

  document(): Node {
    const directed = this.#sees("directive");
    while (this.#sees("directive")) this.#directive(this.#token.text);
    const marked = this.#take("---");
    if (directed && !marked) this.#fail("a line that starts with % needs quotes, or a line of --- after it");
    const ends: Kind[] = marked ? ["directive", "---", "...", "end"] : ["end"];
    const root = this.#sees(...ends) ? this.#empty() : this.#node();
    while (this.#take("..."));
    if (this.#sees("---")) this.#fail("a second document starts here, and cloud-init takes only one");
    if (!this.#sees("end")) this.#fail(MISPLACED);
    return root;
  }

  get #token(): Token {
    const token = this.tokens[this.#index] ?? { kind: "end", at: 0, text: "" };
    if (token.kind === "fault") throw new YamlFault(token.at, token.text);
    return token;
  }

  #sees(...kinds: Kind[]): boolean {
    return kinds.includes(this.#token.kind);
  }

  #take(kind: Kind): Token | undefined {
    return this.#sees(kind) ? this.tokens[this.#index++] : undefined;
  }

  #fail(reason: string, at = this.#token.at): never {
    throw new YamlFault(at, reason);
  }

  #directive(line: string): void {
    const [, handle, prefix] = /^%TAG +(!(?:[\w-]*!)?) +(\S+)(?: +(?:#.*)?)?$/m.exec(line) ?? [];
    if (handle && prefix) this.#prefixes.set(handle, prefix);
    else if (!/^%(YAML +1\.\d+(?: +(?:#.*)?)?$|(?!(YAML|TAG)( |$))[\w-]+( |$))/m.test(line)) {
      this.#fail("a value that starts with % needs quotes");
    }
    this.#index++;
  }

  #empty(at = this.#token.at, tag?: string): Node {
    return { kind: "plain", at, tag, text: "", items: [] };
  }

  #fullTag({ text }: Token): string {
    if (text.startsWith("!<")) return text.slice(2, -1);
    const handle = /^![\w-]*!/.exec(text)?.[0] ?? "!";
    return text === "!" ? text : (this.#prefixes.get(handle) ?? handle) + text.slice(handle.length);
  }

  /** With `inMapping`, a list's dashes may stand at the mapping's own indentation. */
  #node(inMapping = false): Node {
    const { at } = this.#token;
    const alias = this.#take("alias");
    if (alias) {
      return this.#anchors.get(alias.text) ?? this.#fail("a value that starts with * needs quotes, or an anchor", at);
    }
    const early = this.#take("anchor");
    const tag = this.#take("tag");
    const anchor = early ?? this.#take("anchor");
    const node = this.#empty(at, tag && this.#fullTag(tag));
    if (anchor && this.#anchors.has(anchor.text)) this.#fail("an anchor's name is used twice", at);
    if (anchor) this.#anchors.set(anchor.text, node);
    if (++this.#depth > MAX_DEPTH) this.#fail("it is nested too deeply");
    if (!this.#fill(node, inMapping) && !anchor && !tag) this.#fail("a value is missing, or needs quotes");
    this.#depth--;
    return node;
  }

  #nodeUnless(ends: Kind[], inMapping = false): Node {
    return this.#sees(...ends) ? this.#empty() : this.#node(inMapping);
  }

  /** Reads a node's content, and tells whether there was any. */
  #fill(node: Node, inMapping: boolean): boolean {
    const scalar = this.#take("plain") ?? this.#take("quoted");
    if (scalar) Object.assign(node, { kind: scalar.kind, text: scalar.text });
    else if (inMapping && this.#sees("-")) this.#list(node, ["-", "?", ":", "dedent"]);
    else if (this.#take("list")) this.#list(node, ["-", "dedent"]).#dedent();
    else if (this.#take("mapping")) this.#mapping(node).#dedent();
    else if (this.#take("[")) this.#bracketed(node, "]");
    else if (this.#take("{")) this.#bracketed(node, "}");
    else return false;
    return true;
  }

  #dedent(): void {
    if (!this.#take("dedent")) this.#fail(MISPLACED);
  }

  #list(node: Node, ends: Kind[]): this {
    node.kind = "list";
    while (this.#take("-")) node.items.push(this.#nodeUnless(ends));
    return this;
  }

  #mapping(node: Node): this {
    node.kind = "mapping";
    const part = (): Node => this.#nodeUnless(["?", ":", "dedent"], true);
    while (this.#take("?")) node.items.push(part(), this.#take(":") ? part() : this.#empty());
    return this;
  }

  #bracketed(node: Node, closing: "]" | "}"): void {
    node.kind = closing === "]" ? "list" : "mapping";
    while (!this.#take(closing)) {
      const { at } = this.#token;
      if (this.#take("?")) {
        const key = this.#nodeUnless([":", ",", closing]);
        const items = [key, this.#take(":") ? this.#nodeUnless([",", closing]) : this.#empty()];
        node.items.push(...(closing === "}" ? items : [{ ...this.#empty(at), kind: "mapping" as const, items }]));
      } else if (!this.#sees("end")) node.items.push(this.#node(), ...(closing === "}" ? [this.#empty()] : []));
      if (this.#sees("end")) this.#fail("a bracket is never closed", node.at);
      if (!this.#take(",") && !this.#sees(closing)) {
        this.#fail("a comma or a closing bracket is missing, or an item with one of ? : [ ] { } needs quotes");
      }
    }
  }
}

export function treeOf(tokens: readonly Token[]): Node {
  return new Parser(tokens).document();
}
