import { column, defineObject, legacyId, listDataSource, objectDataSource } from "../../objects/index.ts";
import { text, textList, textSet } from "../../schema/attributes.ts";
import { trimmedCodec } from "../../schema/codecs.ts";
import { checkName } from "./fields.ts";
import { allGrants, grantsOf, inlineGrants, refreshGrants, writeGrants } from "./grants.ts";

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
      check: checkName,
      names: "group",
    }),
    comment: text("A note shown beside the group.", { default: "", codec: trimmedCodec }),
    members: textSet("The users in the group. Membership is set on each user.", { output: true, serverDefault: [] }),
    acl: inlineGrants,
  },
  derive: async (_, { group_id, acl }, api) => ({
    acl: await refreshGrants(api, { type: "group", id: group_id }, acl),
  }),
  async around(perform, write) {
    await perform();
    await writeGrants({ type: "group", id: write.state.group_id }, write);
  },
});

export const groupDataSource = objectDataSource(group, {
  description: "Reads one group.",
  attributes: { acl: allGrants },
  derive: async (_, { group_id }, api) => ({ acl: await grantsOf(api, { type: "group", id: String(group_id) }) }),
});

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
