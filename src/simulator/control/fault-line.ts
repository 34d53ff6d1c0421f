import { fault } from "./description-shape.ts";
import type { Fault } from "./faults.ts";

/** A fault in one line: `KIND [METHOD] [PATH] [KEY=VALUE]…`, with the keys of a cluster file's faults. */
export function parseFault(line: string): Fault {
  const [kind, ...words] = line.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  const plain: Record<string, unknown> = { kind: kind ?? null };
  const nested = new Map<string, Record<string, string>>();
  for (const word of words) {
    const [, key, inner, quoted = word] = /^(\w+)(?:\.([^=]+))?=(.*)$/s.exec(word) ?? [];
    const value = quoted.replace(/^(["'])(.*)\1$/s, "$2");
    const name = key ?? (/^[/*]/.test(value) ? "path" : "method");
    if (inner) nested.set(name, { ...nested.get(name), [inner]: value });
    else if (name in plain) throw new Error(`${word} is one word too many; put a value with spaces in quotes`);
    else plain[name] = value;
  }
  return fault({ ...plain, ...Object.fromEntries(nested) }, []);
}
