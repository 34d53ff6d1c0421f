import { type RuleList, readRules, writeRules } from "../../guest/firewall/rule-list.ts";
import { effectOf } from "../../guest/firewall/rule-steps.ts";
import { defineObject, legacyId, type Row, type Write } from "../../objects/index.ts";
import { type Api, apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { text } from "../../schema/attributes.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { mapValues, objectsAt } from "../../schema/values.ts";
import { tiedToGuest } from "../guest-tie.ts";
import { rivalOfAttribute, things } from "../rivals.ts";
import { commentField, foldedCodec, nameCheck } from "./fields.ts";
import { blockOf, blocksOf, type RuleBlock, ruleBlocks, ruleOf, validateRules } from "./rule.ts";
import {
  allScopes,
  firewallPath,
  guestInScope,
  guestNeedsNode,
  ofGuest,
  onePerScope,
  parseScope,
  requireGuest,
  type Scope,
  scopeAttributes,
  scopeId,
  writeRenaming,
} from "./scope.ts";
import { groupUse } from "./users.ts";

const rulesPath = (scope: Scope): string => `${firewallPath(scope)}/rules`;
const derive = ({ rules }: Row, state: { readonly rule: readonly RuleBlock[] }): { rule: RuleBlock[] } => ({
  rule: blocksOf(objectsAt(rules), state.rule ?? []),
});

function listAt(path: string): RuleList {
  return { path, ruleOf: (row) => ruleOf(blockOf(row)), attribute: (index, key) => ["rule", index, key] };
}

/** Makes the list at `path` the wanted one. A rule that the plan did not show is not removed, unless `all` must go. */
async function reconcileRules(
  path: string,
  { api, op, kind, state, prior }: Write<{ readonly rule: readonly RuleBlock[] }>,
  all = false,
): Promise<void> {
  const wanted = kind === "delete" ? [] : state.rule.map(ruleOf);
  const shown = new Set([...(prior?.rule ?? []).map(ruleOf), ...wanted].map(effectOf));
  const left = await writeRules(api, listAt(path), wanted, (rule) => all || shown.has(effectOf(rule)));
  if (left === 0) return;
  const outlook = kind === "delete" ? "" : " The next plan proposes their removal.";
  op.warn("Rules that the plan did not show were kept", `${path} has ${left} of them.${outlook}`);
}

const rulesObject = defineObject({
  ...onePerScope("rule", "rules"),
  noun: "firewall rule list",
  description:
    "The whole rule list of the cluster, a node or a guest.\n\nRules are matched by content, so one that stays is never missing while others are added, moved or removed.",
  legacy: true,
  attributes: { id: legacyId, ...scopeAttributes, rule: ruleBlocks },
  parseId: parseScope,
  importExample: "vm/pve/100",
  adopt: { places: allScopes },
  validate(config, report) {
    guestNeedsNode(config, report);
    validateRules(config, config.vm_id || config.container_id ? "guest" : "host", report);
  },
  fetch: async (state, api) => ({ rules: await api.get<Row[]>(rulesPath(state)) }),
  derive,
  async around(perform, write) {
    const { kind, state, api } = write;
    const held = kind === "create" ? (await readRules(api, listAt(rulesPath(state)))).rules : [];
    if (held.length > 0) {
      throw new Problem(
        `There are rules at ${scopeId(state)} already`,
        `This resource is the whole list, and would remove them. Import it with the ID "${scopeId(state)}", or delete those rules. A clone has its template's rules.`,
      );
    }
    await requireGuest(write);
    await perform();
    await reconcileRules(rulesPath(state), write);
  },
});

export const rules = tiedToGuest(
  guestInScope,
  rivalOfAttribute("proxmox_virtual_environment_firewall_rules", ofGuest(things.firewallRules), rulesObject),
);

const GROUPS = "/cluster/firewall/groups";
const groupPath = ({ name }: { readonly name: string }): string => GROUPS + apiPath`/${name.toLowerCase()}`;

async function findGroup(api: Api, name: string): Promise<Row | undefined> {
  return (await api.get<Row[]>(GROUPS)).find(({ group }) => group === name.toLowerCase());
}

const unusedScope = mapValues(scopeAttributes, (attribute) => ({
  ...attribute,
  description: "Has no effect: a group belongs to the cluster.",
  deprecated: "A security group belongs to the cluster, so this has no effect. Remove it.",
}));

export const securityGroup = defineObject({
  noun: "security group",
  description: "A named list of firewall rules, which the cluster's, nodes' and guests' own lists can apply.",
  legacy: true,
  attributes: {
    id: legacyId,
    ...unusedScope,
    name: text("Its name. Rules that apply the group follow a change.", {
      api: "group",
      required: true,
      codec: foldedCodec,
      check: nameCheck(18),
      names: "securityGroup",
    }),
    comment: commentField("A note shown beside the group."),
    rule: ruleBlocks,
  },
  id: "{name}",
  importExample: "webservers",
  collection: GROUPS,
  path: groupPath,
  usedAs: groupUse,
  resend: ["group"],
  unset: "empty",
  validate: (config, report) => validateRules(config, "group", report),
  async fetch(state, api) {
    const group = await findGroup(api, state.name);
    return group && { ...group, rules: await api.get<Row[]>(groupPath(state)) };
  },
  derive,
  send: {
    update: (params, write) =>
      writeRenaming(
        write,
        { method: "POST", path: GROUPS, params: { ...params, rename: write.prior?.name.toLowerCase() } },
        async (api, name) => Boolean(await findGroup(api, name)),
      ),
  },
  async around(perform, write) {
    const { kind, state, op } = write;
    // The server deletes only an empty group.
    if (kind === "delete") return unless(reconcileRules(groupPath(state), write, true), "absent").then(perform);
    if ((await perform()) && kind === "update") op.record({ id: state.name, name: state.name, comment: state.comment });
    return reconcileRules(groupPath(state), write);
  },
});
