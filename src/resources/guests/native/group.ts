import {
  GROUP_DEFAULTS,
  type Membership,
  membershipIn,
  membershipTag,
  SPREADS,
  waitDigest,
} from "../../../guest/group/membership.ts";
import type { Guest } from "../../../guest/guest.ts";
import { amend, type Intent } from "../../../guest/intent.ts";
import { isReservedTag, tagsOf } from "../../../guest/tags.ts";
import { integer, object, text } from "../../../schema/attributes.ts";
import { splitList } from "../../../schema/codecs.ts";
import { parseDuration } from "../../../schema/duration.ts";
import {
  isKnown,
  isUnknown,
  numberIfKnown,
  type Path,
  textIfKnown,
  textsIfKnown,
  UNKNOWN,
  type Value,
  type Values,
  valueAt,
} from "../../../schema/values.ts";

export const groupAttribute = object(
  "Makes it a member of a group, whose members are spread over the nodes and go down only a few at a time. Members are found on the server, by a tag that `tags` does not show.",
  {
    name: text("The group's name, of letters, digits, `-` and `_`. Its letter case does not matter.", {
      required: true,
      check: (name) =>
        /^[a-z0-9][\w-]{0,47}$/i.test(name.trim())
          ? undefined
          : `${JSON.stringify(name)} is not a group's name. Use up to 48 letters, digits, - and _, and start with a letter or a digit.`,
    }),
    spread: text(
      "`prefer`, the default, takes the node with the fewest members. `require` never puts two on a node, and with `ha` on Proxmox 9 tells the HA manager so. `none` disregards the others.",
      { oneOf: SPREADS },
    ),
    max_unavailable: integer(
      "How many members may be down at once, counting those that are already. The default is 1.",
      {
        min: 1,
      },
    ),
    min_ready: text("How long a member must stay well before the next goes down. The default is `0s`.", {
      check: (span) =>
        parseDuration(span) === undefined
          ? `${JSON.stringify(span)} is not a duration. Write one such as "10s" or "2m".`
          : undefined,
    }),
  },
);

/** What is not known yet has its default. */
function membershipOf(group: Value): Membership {
  return {
    name: textIfKnown(group, "name")?.trim().toLowerCase() ?? "",
    spread: SPREADS.find((each) => each === textIfKnown(group, "spread")) ?? GROUP_DEFAULTS.spread,
    maxUnavailable: numberIfKnown(group, "max_unavailable") ?? GROUP_DEFAULTS.maxUnavailable,
    minReadyMilliseconds: parseDuration(textIfKnown(group, "min_ready") ?? "") ?? GROUP_DEFAULTS.minReadyMilliseconds,
  };
}

export function withGroup(intent: Intent, values: Values): Intent {
  const { addedTags = [], parts } = intent.desired;
  const value = valueAt(values, "group");
  if (value === null) return amend(intent, { desired: { addedTags }, policy: { group: null } });
  const group = { ...membershipOf(value), wait: waitDigest(intent.policy.wait) };
  const open = isUnknown(addedTags) || !isKnown(value) || !isKnown(valueAt(values, "wait_for"));
  const mayRequire = group.spread === "require" || isUnknown(valueAt(value, "spread"));
  const rule = isKnown(value) && !isUnknown(values.ha) ? group.name : UNKNOWN;
  const haSpread = mayRequire && values.ha !== null ? { value: rule, path: ["group", "spread"] } : undefined;
  return amend(intent, {
    desired: { addedTags: open ? UNKNOWN : [...addedTags, membershipTag(group)], parts: { ...parts, haSpread } },
    policy: { group: isKnown(value) ? group : null, rollBack: values.rollback_on_failure !== false },
  });
}

/** The guest's record, in the spelling of the prior state where that means the same. */
export function readGroup(guest: Guest, prior: Value): Value {
  const held = membershipIn(tagsOf(guest));
  if (!held) return null;
  const stated = membershipOf(prior);
  const spelled = (name: string, key: keyof Membership, value: Value): Value =>
    stated[key] === held[key] ? valueAt(prior, name) : value;
  const { minReadyMilliseconds: ready } = held;
  return {
    name: spelled("name", "name", held.name),
    spread: spelled("spread", "spread", held.spread),
    max_unavailable: spelled("max_unavailable", "maxUnavailable", held.maxUnavailable),
    min_ready: spelled("min_ready", "minReadyMilliseconds", `${ready / 1000}s`),
  };
}

export function validateGroup(config: Values, invalid: (path: Path, detail: string) => void): void {
  if (config.template === true && config.group !== null && !isUnknown(config.group))
    invalid(["group"], "A template cannot run, so it cannot be a member. Remove group, or template.");
  const reserved = textsIfKnown(config, "tags")?.flatMap(splitList).find(isReservedTag);
  if (reserved) invalid(["tags"], `Drover keeps ${reserved} itself. Remove it; a group is joined with group.`);
}
