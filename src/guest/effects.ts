import type { Drive } from "../pve/formats/guest-config.ts";
import { Problem } from "../schema/diagnostics.ts";
import { mayBe, surely } from "../schema/planned.ts";
import { isUnknown, type Path } from "../schema/values.ts";
import type { Difference, DiffInput } from "./diff/steps.ts";
import { wasInterrupted } from "./group/unready.ts";
import { driveAt, type Guest, isTemplate, label } from "./guest.ts";
import { keepsRunning, restartReasons } from "./restarts.ts";

/** Something that an update does to a guest. The plan words its warnings from these, and the apply is held to them. */
export type Effect = {
  /** False if it depends on an input that is not known yet. */
  readonly certain: boolean;
} & (
  | { readonly type: "start" | "stop" | "migrate" | "convert" }
  | { readonly type: "restart"; readonly reasons: readonly string[] }
  /** These disks give way to others, and are deleted. */
  | { readonly type: "rebuild"; readonly disks: readonly string[] }
  /** A key or a part is changed, or a change that is pending for a key is carried out by our restart. */
  | { readonly type: "change" | "activate"; readonly key: string }
  | { readonly type: "detach" | "delete"; readonly slot: string; readonly drive: Drive; readonly path?: Path }
);

/** All that an update does or, with inputs that are not known yet, the worst that it can do. */
export function effectsOf(input: DiffInput, difference: Difference): Effect[] {
  const { desired } = input;
  const takes = (type: string): boolean => difference.steps.some((step) => step.type === type);
  const effects: Effect[] = powerEffects(input, difference);
  for (const { slot, drive, destroy, certain, path } of difference.removals) {
    effects.push({ type: destroy ? "delete" : "detach", slot, drive, certain, path });
  }
  if (desired.rebuild) {
    const { slots, edit } = desired.rebuild;
    const disks = slots.map((slot) => `${slot} (${driveAt(input.guest, slot)?.volume})`);
    effects.push({ type: "rebuild", disks, certain: edit?.certain ?? true });
  }
  if (takes("migrate")) effects.push({ type: "migrate", certain: !isUnknown(desired.nodes) });
  if (takes("template")) effects.push({ type: "convert", certain: desired.template.known });
  const activated = hasEffect(effects, "restart") ? Object.keys(input.guest.pending) : [];
  const parts = difference.steps.flatMap((step) => (step.type === "part" ? [step.name] : []));
  return [
    ...effects,
    ...activated.map((key): Effect => ({ type: "activate", key, certain: true })),
    ...[...difference.keys, ...parts].map(
      (key): Effect => ({ type: "change", key, certain: !difference.uncertain.includes(key) }),
    ),
  ];
}

function powerEffects(input: DiffInput, difference: Difference): Effect[] {
  const { guest } = input;
  const { power, template } = input.desired;
  const { restart } = input.policy;
  const decided = power.known && template.known;
  if (!guest.running) {
    const owed = (input.data.owed?.includes("start") || wasInterrupted(guest)) && !surely(power, "stopped");
    const starts = (mayBe(power, "running") || owed) && !surely(template, true) && !isTemplate(guest);
    return starts ? [{ type: "start", certain: decided }] : [];
  }
  const effects: Effect[] = [];
  if (mayBe(power, "stopped") || mayBe(template, true)) effects.push({ type: "stop", certain: !keepsRunning(input) });
  const reasons = restartReasons(input, difference);
  if (reasons.length > 0 && mayBe(restart, "if_needed")) {
    const needed = reasons.some((reason) => !difference.uncertain.includes(reason));
    effects.push({ type: "restart", reasons, certain: decided && restart.known && needed });
  }
  return effects;
}

export function hasEffect(effects: readonly Effect[], ...types: Effect["type"][]): boolean {
  return effects.some(({ type }) => types.includes(type));
}

/** An effect as a plan hands it to its apply. It also completes "it would have to". */
export function nameOf(effect: Effect): string {
  switch (effect.type) {
    case "change":
      return `change ${effect.key}`;
    case "activate":
      return `carry out the pending change of ${effect.key}`;
    case "rebuild":
      return `rebuild ${effect.disks.join(", ")}`;
    case "detach":
    case "delete":
      return `${effect.type} ${effect.slot} (${effect.drive.volume})`;
    default:
      return `${effect.type} it`;
  }
}

/** Stands among the announced effects of a plan with unknown inputs, which cannot name every key that they will change. */
export const ANY_CHANGE = "change any key";

/** Stops an apply that would do more than its plan showed. Without a plan, as in a creation, anything goes. */
export function requireAnnounced(guest: Guest, effects: readonly Effect[], announced?: readonly string[]): void {
  const isAnnounced = (effect: Effect): boolean => {
    const worse =
      effect.type === "detach" ? nameOf({ ...effect, type: "delete" }) : effect.type === "change" && ANY_CHANGE;
    return !announced || announced.some((name) => name === nameOf(effect) || name === worse);
  };
  const further = effects.filter((effect) => !isAnnounced(effect));
  if (further.length === 0) return;
  throw new Problem(
    `${label(guest)} is not as the plan found it`,
    `Drover stopped, because it would now have to do what the plan did not show: ${further.map(nameOf).join(", ")}.\n` +
      "Plan again, and apply the new plan.",
  );
}
