import { keptFor } from "../../guest/parts/part.ts";
import { column, defineObject, idOutput, listDataSource, objectDataSource, type Row } from "../../objects/index.ts";
import { apiPath } from "../../pve/api.ts";
import { hasCause } from "../../pve/causes.ts";
import { field, flag, text, textSet, types } from "../../schema/attributes.ts";
import { comment, configName, nodePriorities } from "./fields.ts";

const BEFORE_RULES = {
  until: "9.0",
  instead:
    'It has rules in place of groups: use a proxmox_harule of type "node-affinity". The upgrade made one of each group in use, named ha-group-<group>, which can be imported.',
};

export const group = defineObject({
  ...BEFORE_RULES,
  noun: "HA group",
  description: "The nodes on which HA resources prefer to run, on Proxmox VE 8.",
  attributes: {
    id: idOutput,
    group: text("The group's name.", { required: true, replace: true, check: configName, names: "haGroup" }),
    nodes: field(types.map(types.integer), "Each node's priority, or null. Guests run on the highest that is online.", {
      ...nodePriorities,
      required: true,
    }),
    no_failback: flag("Leaves a guest where it is when a node of higher priority comes back.", {
      api: "nofailback",
      default: false,
    }),
    restricted: flag("Keeps guests off other nodes, even when none of these is online.", { default: false }),
    comment,
  },
  id: "{group}",
  importExample: "databases",
  adopt: { leaveOut: ({ group }) => keptFor(String(group)) !== undefined },
  collection: "/cluster/ha/groups",
  path: "/cluster/ha/groups/{group}",
  async fetch(state, api) {
    try {
      return await api.get<Row>(apiPath`/cluster/ha/groups/${state.group}`);
    } catch (error) {
      // After an upgrade the group is gone, and must be able to leave the state.
      if (hasCause(error, "haGroupsMigrated")) return undefined;
      throw error;
    }
  },
});

export const groupDataSource = objectDataSource(group, { description: "Reads one HA group, on Proxmox VE 8." });

export const groupsDataSource = listDataSource({
  ...BEFORE_RULES,
  description: "Lists the HA groups, on Proxmox VE 8.",
  path: "/cluster/ha/groups",
  item: group.declaration,
  sortBy: "group",
  attributes: { id: idOutput, group_ids: textSet("The groups' names.", { output: true }) },
  result: (groups) => ({ id: "hagroups", group_ids: column(groups, "group") }),
});
