/** Reads a rule list, and takes it through its steps. */

import { type Row, textOf, type Write } from "../../objects/index.ts";
import type { Api } from "../../pve/api.ts";
import { hasCode, PveError } from "../../pve/errors.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { blockOf, type RuleBlock, ruleOf } from "./rule.ts";
import { effectOf, type Rule, ruleSteps, type Step, sameRules } from "./rule-steps.ts";

/** How often the steps are worked out afresh because someone else changed the list in between. */
const ATTEMPTS = 8;

interface Reading {
  readonly rules: readonly Rule[];
  readonly digest: string;
}

export async function readRules(api: Api, path: string): Promise<Reading> {
  const rows = await api.get<Row[]>(path);
  return { rules: rows.map((row) => ruleOf(blockOf(row))), digest: textOf(rows[0]?.digest) };
}

async function insert(api: Api, path: string, { rule, index, before }: Step & { kind: "insert" }): Promise<void> {
  const count = (rules: readonly Rule[]): number => rules.filter((each) => sameRules([each], [rule])).length;
  const happened = async (): Promise<boolean> => count((await readRules(api, path)).rules) > count(before);
  try {
    await api.write("POST", path, rule, { happened });
  } catch (error) {
    const [key, complaint] = (error instanceof PveError && Object.entries(error.facts.fields ?? {})[0]) || [];
    if (!key) throw error;
    throw new Problem(`The server refused rule[${index}].${key}`, complaint?.trim(), ["rule", index, key], {
      cause: error,
    });
  }
}

/** Under the digest, a write that is repeated after a lost reply is refused and does no harm. */
async function change(api: Api, path: string, step: Exclude<Step, { kind: "insert" }>, digest: string): Promise<void> {
  const send = (method: "PUT" | "DELETE", params: object): Promise<unknown> =>
    api.write(method, `${path}/${step.pos}`, { ...params, digest }, { idempotent: true });
  if (step.kind === "remove") await send("DELETE", {});
  else if (step.kind === "move") await send("PUT", { moveto: step.to });
  else {
    const { enable, comment, log } = step.rule;
    const dropped = Object.keys(step.before[step.pos] ?? {}).filter((key) => !(key in step.rule));
    await send("PUT", { enable, comment, log, delete: dropped.join(",") || undefined });
  }
}

/** Tells whether it got through. A position is used only with the digest of a list that is as the step expects. */
async function run(api: Api, path: string, first: Reading, steps: readonly Step[]): Promise<boolean> {
  for (const [done, step] of steps.entries()) {
    if (step.kind === "insert") {
      await insert(api, path, step);
      continue;
    }
    const { rules, digest } = done === 0 ? first : await readRules(api, path);
    if (!sameRules(rules, step.before)) return false;
    try {
      await change(api, path, step, digest);
    } catch (error) {
      if (hasCode(error, "conflict")) return false;
      throw error;
    }
  }
  return true;
}

/** Makes the list at `path` the wanted one. A rule that the plan did not show is not removed, unless `all` must go. */
export function reconcileRules(
  path: string,
  write: Write<{ readonly rule: readonly RuleBlock[] }>,
  all = false,
): Promise<void> {
  const { api, op, kind, state, prior } = write;
  const wanted = kind === "delete" ? [] : state.rule.map(ruleOf);
  const shown = new Set([...(prior?.rule ?? []).map(ruleOf), ...wanted].map(effectOf));
  const removable = (rule: Rule): boolean => all || shown.has(effectOf(rule));
  return api.queue(`rules ${path}`, async () => {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const held = await readRules(api, path);
      if (!(await run(api, path, held, ruleSteps(held.rules, wanted, removable)))) continue;
      const left = held.rules.filter((rule) => !removable(rule)).length;
      if (left === 0) return;
      const outlook = kind === "delete" ? "" : " The next plan proposes their removal.";
      return op.warn("Rules that the plan did not show were kept", `${path} has ${left} of them.${outlook}`);
    }
    throw new Problem(
      `The rules at ${path} keep changing`,
      "Someone else is editing them. Apply again when they are done.",
    );
  });
}
