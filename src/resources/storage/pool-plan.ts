import type { Reporter } from "../../schema/diagnostics.ts";
import type { Change } from "../../schema/resource.ts";

/** Ends the refusal of an edit that would take a replacement, where that loses what cannot be had again. */
export function waysToReplace(name: string | number | undefined): string {
  return `Set ${name} back. To go on all the same, taint the resource, or remove it in one apply and add it in the next.`;
}

/**
 * Refuses an edit that would replace a pool, and so destroy its data. A change to one of the `harmless` attributes, which
 * act only at creation, is recorded, and said to do nothing.
 */
export function refusePoolReplacement(
  noun: string,
  change: Change,
  harmless: readonly string[],
  report: Reporter,
): void {
  const [first] = change.replace;
  change.replace = change.replace.filter(([name]) => !harmless.includes(String(name)));
  const [cause] = change.replace;
  const title = `${noun} ${change.prior?.name}`;
  if (cause) {
    const detail = `That takes a new pool, and replacing this one destroys its data. ${waysToReplace(cause[0])}`;
    report.error(`The ${cause[0]} of the ${title} cannot change`, detail, cause);
  } else if (first) {
    report.warn(`The ${title} stays as it is`, `${first[0]} acts only when a pool is created.`, first);
  }
}

export function announcePoolLoss(noun: string, name: string, report: Reporter): void {
  report.warn(`The ${noun} ${name} will be destroyed, with its data`, "To keep it, use a removed block instead.");
}
