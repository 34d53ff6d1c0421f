import { parseOptions, printOptions } from "../../pve/formats/guest-config.ts";
import { factsOf, isDevice } from "../../pve/formats/keys.ts";
import { isKnown, isUnknown, type Unknown } from "../../schema/values.ts";
import { optionsOf } from "../guest.ts";
import { hasOptions, isDriveField, type OptionsWish, type Setting, satisfied, type Wish } from "../wishes.ts";
import { type DiffInput, type Draft, knownOptions, type PlannedOptions } from "./steps.ts";

function needsWrite(setting: Setting, actual: string | undefined, spellOut: boolean): boolean {
  return (
    !satisfied(setting, actual) || (spellOut && actual === undefined && setting.value !== null && !setting.tentative)
  );
}

/** Sub-options of which a device can have only one. */
const RIVALS: Readonly<Record<string, string>> = { host: "mapping", mapping: "host" };

/**
 * Lays a wish over the sub-options that a key has, and takes out those that we set and no longer want.
 * Undefined if that changes nothing.
 */
export function mergeOptions(
  current: Readonly<Record<string, string>>,
  wish: OptionsWish,
  owned: readonly string[],
  spellOut: boolean,
): Record<string, string | Unknown> | undefined {
  const merged: Record<string, string | Unknown> = { ...current };
  for (const name of owned) {
    if (!(name in wish.options)) delete merged[name];
  }
  for (const [name, setting] of Object.entries(wish.options)) {
    if (!needsWrite(setting, current[name], spellOut)) continue;
    if (setting.value === null) delete merged[name];
    else merged[name] = setting.value;
    const rival = RIVALS[name];
    if (rival && setting.value !== null) delete merged[rival];
  }
  for (const [address, gateway] of [
    ["ip", "gw"],
    ["ip6", "gw6"],
  ] as const) {
    // The server refuses a gateway that is left over from a static address.
    const next = merged[address] ?? "";
    const lost = merged[address] !== current[address] && !isUnknown(next) && !next.includes("/");
    if (lost && !wish.options[gateway]?.value) delete merged[gateway];
  }
  const isNew = Object.keys(current).length === 0;
  const initial = Object.entries(wish.initial ?? {}).filter(([name]) => isNew || name in current);
  const whole = { ...Object.fromEntries(initial), ...merged };
  const names = Object.keys({ ...current, ...whole });
  return names.some((name) => whole[name] !== current[name]) ? whole : undefined;
}

/** The sub-options of a key that are ours to take out again. */
export function removableOptions({ guest, owned }: DiffInput, key: string): string[] {
  const { kept = [] } = factsOf(guest.kind, key);
  return (owned[key] ?? []).filter((name) => !kept.includes(name) && !isDriveField(key, name));
}

/** Diffs one key that is no drive. `wish` is undefined for one that we own and that is no longer mentioned. */
export function diffSetting(input: DiffInput, draft: Draft, key: string, wish: Wish | undefined): void {
  const { guest, owned, spellOut } = input;
  const actual = guest.config[key];
  if (!wish && factsOf(guest.kind, key).permanent) return;
  const partly = !isDevice(key) && (owned[key]?.length ?? 0) > 0;
  const wanted: Wish = wish ?? (partly ? { options: {} } : { value: null });
  if (!hasOptions(wanted)) {
    if (!needsWrite(wanted, actual, spellOut)) return;
    if (wanted.value === null) remove(input, draft, key);
    else draft.write(key, wanted.value);
    return;
  }
  // A new device whose options all equal their defaults must still be written.
  const spelled = spellOut || (isDevice(key) && actual === undefined);
  const merged = mergeOptions(optionsOf(guest, key), wanted, removableOptions(input, key), spelled);
  if (isDevice(key) && !isComplete(draft, key, wanted, merged ?? optionsOf(guest, key))) return;
  if (!merged) return;
  if (Object.keys(merged).length === 0) {
    remove(input, draft, key);
    return;
  }
  const text = printOptions(guest.kind, key, knownOptions(merged));
  const same = isKnown(merged) && sameOptions(parseOptions(guest.kind, key, text), optionsOf(guest, key));
  if (actual === undefined || !same) draft.writeOptions(guest.kind, key, merged);
}

/** Refuses a device that lacks what it cannot do without. */
export function isComplete(draft: Draft, key: string, wish: OptionsWish, options: PlannedOptions): boolean {
  const needs = factsOf("qemu", key).needs ?? factsOf("lxc", key).needs;
  if (!needs || needs.oneOf.some((name) => name in options)) return true;
  draft.refuse(`${key} is incomplete`, `Give it ${needs.words}.`, wish.path);
  return false;
}

function remove({ guest }: DiffInput, draft: Draft, key: string): void {
  if (guest.config[key] === undefined) return;
  const { resetTo } = factsOf(guest.kind, key);
  if (resetTo === undefined) (isDevice(key) ? draft.detach : draft.unset).push(key);
  else if (guest.config[key] !== resetTo) draft.write(key, resetTo);
}

export function sameOptions(a: Readonly<Record<string, string>>, b: Readonly<Record<string, string>>): boolean {
  return Object.keys({ ...a, ...b }).every((name) => a[name] === b[name]);
}
