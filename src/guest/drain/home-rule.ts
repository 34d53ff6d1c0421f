/**
 * With `ha`, `node` is a rule that makes the manager move a guest straight back. For the time of a drain, that rule also
 * names the node that the guest goes to. Rules that Drover does not keep are never edited.
 */
import type { Api } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { privilegesOn } from "../../pve/privileges.ts";
import { haRulesOf } from "../cluster/ha-rules.ts";
import type { Guest, HaNodes } from "../guest.ts";
import { setRuleNodes } from "../parts/ha-nodes.ts";
import { keptFor } from "../parts/part.ts";
import { tagsOf } from "../tags.ts";
import { markFor } from "./record.ts";

/** Drover's rule that draws the guest to the node, if there is one and the login may edit it. */
export async function homeRule(api: Api, guest: Guest, node: string): Promise<HaNodes | undefined> {
  const { nodes: rule } = await haRulesOf(api, guest);
  if (!rule || rule.strict || keptFor(rule.id) === undefined || !rule.priorities.has(node)) return undefined;
  const held = await unless(privilegesOn(api, "/"), "forbidden");
  return held?.has("Sys.Console") ? { name: rule.id, nodes: [...rule.priorities.keys()], strict: false } : undefined;
}

/** Lets the guest stay on the target. */
export async function widenHomeRule(api: Api, guest: Guest, node: string, target: string): Promise<void> {
  const rule = await homeRule(api, guest, node);
  if (rule && !rule.nodes.includes(target)) await setRuleNodes(api, rule.name, [...rule.nodes, target].sort());
}

/** For a guest that is back on its own node. Without this, its next apply does the same. */
export async function narrowHomeRule(api: Api, guest: Guest, node: string): Promise<void> {
  if (guest.node !== node || markFor(tagsOf(guest), guest.vmId, node)?.visitor) return;
  const rule = await homeRule(api, guest, node);
  if (rule && rule.nodes.length > 1) await setRuleNodes(api, rule.name, [node]);
}
