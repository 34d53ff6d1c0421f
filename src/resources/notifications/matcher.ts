import { defineObject, type Row } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { flag, text, textList, textSet } from "../../schema/attributes.ts";
import { splitList } from "../../schema/codecs.ts";
import { equal, textsAt } from "../../schema/values.ts";
import { commonAttributes, entityAt, MATCHERS } from "./entity.ts";

const SEVERITIES = ["info", "notice", "warning", "error", "unknown"];

const checkRule = matching(/^(exact|regex):\w[\w.-]*=.*$/, '"exact:FIELD=VALUE,…" or "regex:FIELD=PATTERN"');

/** The server trims each value of an exact rule. */
const tidy = (rule: string): string => (rule.startsWith("exact:") ? rule.replace(/\s*([,=])\s*/g, "$1") : rule).trim();

/** The server allows several severity rules. Together they mean one: their overlap, or in mode `any` their sum. */
function severitiesOf(row: Row): string[] {
  const rules = (textsAt(row, "match-severity") ?? []).map(splitList);
  if (rules.length === 0) return [];
  const matched = SEVERITIES.filter((each) =>
    rules[row.mode === "any" ? "some" : "every"]((rule) => rule.includes(each)),
  );
  return matched.length > 0 ? matched : ["none"];
}

export const matcher = defineObject({
  ...entityAt(MATCHERS),
  noun: "notification matcher",
  description:
    "Routes notifications to targets. With no rule it matches all of them.\n\nThe built-in `default-matcher` is managed by importing it; destroying it then resets it.",
  importExample: "default-matcher",
  repeated: ["target", "match-field", "match-calendar"],
  attributes: {
    ...commonAttributes,
    targets: textSet("The targets that get what it matches.", { api: "target", refersTo: ["{target}"] }),
    mode: text("Whether all rules must match, or any one.", { default: "all", oneOf: ["all", "any"] }),
    invert: flag("Whether it routes what does not match instead.", { api: "invert-match", default: false }),
    match_severity: textSet("One rule: the severity is any of these.", { api: "match-severity", oneOf: SEVERITIES }),
    match_field: textList("Rules on metadata, such as `exact:type=vzdump,replication` or `regex:hostname=^pve`.", {
      api: "match-field",
      check: (rules) => rules.map(checkRule).find(Boolean),
      same: (a, b) => equal(a.map(tidy), b.map(tidy)),
    }),
    match_calendar: textList("Rules on the time, such as `mon..fri 8:00-17:00`.", { api: "match-calendar" }),
  },
  reshape: (row) => ({ ...row, "match-severity": severitiesOf(row) }),
});
