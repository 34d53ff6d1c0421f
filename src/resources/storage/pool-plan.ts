import type { Reporter } from "../../schema/diagnostics.ts";
import type { Change } from "../../schema/resource.ts";

/**
 * Plans the replacement of a pool, which destroys its data. A change to one of the `harmless` attributes, which act only
 * at creation, is not worth that: it is recorded, and said to do nothing.
 */
export function planPoolReplacement(noun: string, change: Change, harmless: readonly string[], report: Reporter): void {
  const [first] = change.replace;
  change.replace = change.replace.filter(([name]) => !harmless.includes(String(name)));
  const title = `${noun} ${change.prior?.name}`;
  if (change.replace.length > 0) {
    report.warn(`Replacing the ${title} destroys its data`, "Move what it holds before you apply.", change.replace[0]);
  } else if (first) {
    report.warn(`The ${title} stays as it is`, `${first[0]} acts only when a pool is created.`, first);
  }
}
