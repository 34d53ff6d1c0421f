import { formatPath } from "../../schema/values.ts";
import type { OptionsWish } from "../wishes.ts";
import type { Draft, PlannedOptions } from "./steps.ts";

const NEEDS = ["", "_rd", "_wr"].flatMap((way): [string, string][] => [
  [`mbps${way}_max`, `mbps${way}`],
  [`bps${way}_max_length`, `mbps${way}_max`],
  [`iops${way}_max_length`, `iops${way}_max`],
]);
const EXCLUDES = ["mbps", "iops"].flatMap((total): [string, string][] => [
  [`${total}_rd`, total],
  [`${total}_wr`, total],
]);

/** Refuses speed limits that do not go together, to which the server says only "unable to parse drive options". */
export function checkLimits(draft: Draft, key: string, wish: OptionsWish, options: PlannedOptions): void {
  const has = (name: string): boolean => name in options && Number(options[name]) !== 0;
  const surely = (name: string): boolean => Number(options[name]) > 0;
  const pathOf = (name: string) => wish.options[name]?.path;
  const named = (name: string): string => formatPath(pathOf(name) ?? [key, name]);
  for (const [name, needed] of NEEDS) {
    if (!surely(name) || has(needed) || has(needed.replace(/^m/, ""))) continue;
    const base = name.endsWith("_length") ? "the burst limit that it lasts for" : "the steady limit that it exceeds";
    draft.refuse(`Invalid ${named(name)}`, `It needs ${base} (${needed}). Set that too, or remove it.`, pathOf(name));
  }
  for (const [name, total] of EXCLUDES) {
    if (!surely(name) || !surely(total)) continue;
    const detail = `${named(total)} limits reads and writes together. Keep either that, or the separate limits.`;
    draft.refuse(`Invalid ${named(name)}`, detail, pathOf(name) ?? pathOf(total));
  }
}
