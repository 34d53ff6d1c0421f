/** Reads a rule list, and takes it through its steps. */

import type { Api } from "../../pve/api.ts";
import { hasCode, PveError } from "../../pve/errors.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { formatPath, type KnownValues, type Path } from "../../schema/values.ts";
import { type Rule, ruleSteps, type Step, sameRules } from "./rule-steps.ts";

/** How often the steps are worked out afresh because someone else changed the list in between. */
const ATTEMPTS = 8;

/** A list on the server, as one kind of configuration sees it. */
export interface RuleList {
  readonly path: string;
  ruleOf(row: KnownValues): Rule;
  /** The attribute that sets a key of the wanted rule with this index. */
  attribute(index: number, key: string): Path;
}

interface Reading {
  readonly rules: readonly Rule[];
  readonly digest: string;
}

export async function readRules(api: Api, { path, ruleOf }: RuleList): Promise<Reading> {
  const rows = await api.get<KnownValues[]>(path);
  return { rules: rows.map(ruleOf), digest: String(rows[0]?.digest ?? "") };
}

async function insert(api: Api, list: RuleList, { rule, index, before }: Step & { kind: "insert" }): Promise<void> {
  const count = (rules: readonly Rule[]): number => rules.filter((each) => sameRules([each], [rule])).length;
  const happened = async (): Promise<boolean> => count((await readRules(api, list)).rules) > count(before);
  try {
    await api.write("POST", list.path, rule, { happened });
  } catch (error) {
    const [key, complaint] = (error instanceof PveError && Object.entries(error.facts.fields ?? {})[0]) || [];
    if (!key) throw error;
    const path = list.attribute(index, key);
    throw new Problem(`The server refused ${formatPath(path)}`, complaint?.trim(), path, { cause: error });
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
async function run(api: Api, list: RuleList, first: Reading, steps: readonly Step[]): Promise<boolean> {
  for (const [done, step] of steps.entries()) {
    if (step.kind === "insert") {
      await insert(api, list, step);
      continue;
    }
    const { rules, digest } = done === 0 ? first : await readRules(api, list);
    if (!sameRules(rules, step.before)) return false;
    try {
      await change(api, list.path, step, digest);
    } catch (error) {
      if (hasCode(error, "conflict")) return false;
      throw error;
    }
  }
  return true;
}

/** Makes the list the wanted one, and gives how many other rules it kept because they are not `removable`. */
export function writeRules(
  api: Api,
  list: RuleList,
  wanted: readonly Rule[],
  removable: (rule: Rule) => boolean,
): Promise<number> {
  return api.queue(`rules ${list.path}`, async () => {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const held = await readRules(api, list);
      if (await run(api, list, held, ruleSteps(held.rules, wanted, removable)))
        return held.rules.filter((rule) => !removable(rule)).length;
    }
    throw new Problem(
      `The rules at ${list.path} keep changing`,
      "Someone else is editing them. Apply again when they are done.",
    );
  });
}
