/** Works out the writes that turn one rule list into another. Pure. */

/** A rule by the server's keys, in one spelling. A key that is not set is absent, but for `enable`. */
export type Rule = Readonly<Record<string, string>>;

export type Step = { readonly before: readonly Rule[] } & (
  | { readonly kind: "insert"; readonly rule: Rule; readonly index: number }
  | { readonly kind: "move"; readonly pos: number; readonly to: number }
  | { readonly kind: "edit"; readonly pos: number; readonly rule: Rule }
  | { readonly kind: "remove"; readonly pos: number }
);

/** A rule on the server, with its place among the wanted ones if it has one. */
interface Slot {
  rule: Rule;
  index?: number;
}

/** The server takes a macro in any letter case. */
const keyOf = (rule: Rule): string =>
  JSON.stringify(Object.entries({ ...rule, macro: rule.macro?.toLowerCase() }).sort());

/** What a rule does to which packets. The rest can change in place. */
export const effectOf = ({ comment: _, enable: __, log: ___, ...effect }: Rule): string => keyOf(effect);

export const sameRules = (a: readonly Rule[], b: readonly Rule[]): boolean =>
  a.map(keyOf).join() === b.map(keyOf).join();

const isOn = (rule: Rule): boolean => rule.enable === "1";

/** Pairs equal rules first, then those with the same effect. */
function pair(held: readonly Rule[], wanted: readonly Rule[]): Slot[] {
  const slots = held.map((rule): Slot => ({ rule }));
  const open = new Set(wanted.entries());
  for (const key of [keyOf, (rule: Rule) => rule.enable + effectOf(rule), effectOf]) {
    const keys = held.map(key);
    for (const entry of open) {
      const sought = key(entry[1]);
      const slot = slots.find(({ index }, pos) => index === undefined && keys[pos] === sought);
      if (!slot) continue;
      slot.index = entry[0];
      open.delete(entry);
    }
  }
  return slots;
}

/** Whether a rule decides, from the top of the list, only what the finished list decides too. */
function isSafeOnTop(wanted: readonly Rule[], index: number, rule: Rule): boolean {
  const meets = (other: Rule): boolean => other.type === rule.type || other.type === "group" || rule.type === "group";
  return wanted
    .slice(0, index)
    .every((other) => !isOn(other) || !meets(other) || (other.action === rule.action && other.type === rule.type));
}

/** The slots that need not move: a run that is already in order, with as many of the `old` ones as possible. */
function inOrder(slots: readonly Slot[], old: ReadonlySet<Slot>): Set<Slot> {
  type Run = { readonly last: Slot; readonly weight: number; readonly rest?: Run };
  const heaviest = (runs: readonly Run[]): Run | undefined =>
    runs.reduce<Run | undefined>((best, run) => (run.weight > (best?.weight ?? 0) ? run : best), undefined);
  const runs: Run[] = [];
  for (const last of slots.filter(({ index }) => index !== undefined)) {
    const rest = heaviest(runs.filter((run) => Number(run.last.index) < Number(last.index)));
    runs.push({ last, rest, weight: (rest?.weight ?? 0) + (old.has(last) ? slots.length : 1) });
  }
  const staying = new Set<Slot>();
  for (let run = heaviest(runs); run; run = run.rest) staying.add(run.last);
  return staying;
}

/**
 * The server inserts only at the top, so a new rule enters disabled unless it is safe there, and is enabled once it is
 * in place. Rules come into force from the top down and go out of force from the bottom up, and the latter last: a
 * closing DROP is never without the rules above it. A rule that stays is only ever moved or edited.
 * An unwanted rule that is not `removable` is left.
 */
export function ruleSteps(held: readonly Rule[], wanted: readonly Rule[], removable: (rule: Rule) => boolean): Step[] {
  const slots = pair(held, wanted);
  const old = new Set(slots);
  const steps: Step[] = [];
  const now = (): Rule[] => slots.map(({ rule }) => rule);

  for (const [index, final] of [...wanted.entries()].reverse()) {
    if (slots.some((slot) => slot.index === index)) continue;
    const rule = isSafeOnTop(wanted, index, final) ? final : { ...final, enable: "0" };
    steps.push({ kind: "insert", rule, index, before: now() });
    slots.unshift({ rule, index });
  }

  const staying = inOrder(slots, old);
  for (const index of wanted.keys()) {
    const pos = slots.findIndex((slot) => slot.index === index && !staying.has(slot));
    const to = slots.findIndex((slot) => slot.index === index - 1) + 1;
    if (pos < 0 || pos === to) continue;
    steps.push({ kind: "move", pos, to, before: now() });
    slots.splice(to > pos ? to - 1 : to, 0, ...slots.splice(pos, 1));
  }

  const edit = (slot: Slot, pos: number, inForce: boolean): void => {
    const rule = wanted[slot.index ?? -1];
    if (!rule || isOn(rule) !== inForce || keyOf(rule) === keyOf(slot.rule)) return;
    steps.push({ kind: "edit", pos, rule, before: now() });
    slot.rule = rule;
  };
  for (const [pos, slot] of slots.entries()) edit(slot, pos, true);
  for (const [pos, slot] of [...slots.entries()].reverse()) {
    edit(slot, pos, false);
    if (slot.index !== undefined || !removable(slot.rule)) continue;
    steps.push({ kind: "remove", pos, before: now() });
    slots.splice(pos, 1);
  }
  return steps;
}
