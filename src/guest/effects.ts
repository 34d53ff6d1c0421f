import type { Drive } from "../pve/formats/guest-config.ts";
import { mayBe, surely } from "../schema/planned.ts";
import { isUnknown, type Path } from "../schema/values.ts";
import type { Difference, DiffInput } from "./diff/steps.ts";
import { isTemplate } from "./guest.ts";
import { keepsRunning, restartReasons } from "./restarts.ts";

/** Something that an update does to a guest, beyond showing in its attributes. */
export type Effect = {
  /** False if it depends on an input that is not known yet. */
  readonly certain: boolean;
} & (
  | { readonly type: "start" | "stop" | "migrate" | "convert" }
  | { readonly type: "restart"; readonly reasons: readonly string[] }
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
  if (takes("migrate")) effects.push({ type: "migrate", certain: !isUnknown(desired.nodes) });
  if (takes("template")) effects.push({ type: "convert", certain: desired.template.known });
  return effects;
}

function powerEffects(input: DiffInput, difference: Difference): Effect[] {
  const { guest } = input;
  const { power, template } = input.desired;
  const { restart } = input.policy;
  const decided = power.known && template.known;
  if (!guest.running) {
    const starts = mayBe(power, "running") && !surely(template, true) && !isTemplate(guest);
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
