import { text, textList, textSet } from "../../schema/attributes.ts";
import {
  column,
  defineObject,
  legacyId,
  listDataSource,
  matching,
  objectDataSource,
  trimmedCodec,
} from "../generic/index.ts";

export const group = defineObject({
  noun: "group",
  description: "A set of users who share permissions.",
  legacy: true,
  collection: "/access/groups",
  path: "/access/groups/{group_id}",
  id: "{group_id}",
  importExample: "operators",
  unset: "empty",
  attributes: {
    id: legacyId,
    group_id: text("The group's name.", {
      api: "groupid",
      required: true,
      replace: true,
      check: matching(/^[\w.-]+$/, "made of letters, digits, dots, hyphens and underscores"),
    }),
    comment: text("A note shown beside the group.", { default: "", codec: trimmedCodec }),
    members: textSet("The users in the group. Membership is set on each user.", { output: true, serverDefault: [] }),
  },
});

export const groupDataSource = objectDataSource(group, { description: "Reads one group." });

export const groupsDataSource = listDataSource({
  description: "Lists the groups, in parallel lists sorted by name.",
  legacy: true,
  path: "/access/groups",
  item: group.declaration,
  sortBy: "groupid",
  attributes: {
    id: legacyId,
    group_ids: textList("The groups' names.", { output: true }),
    comments: textList("Their notes.", { output: true }),
  },
  result: (groups) => ({ id: "groups", group_ids: column(groups, "group_id"), comments: column(groups, "comment") }),
});
