import type { Connection } from "../../objects/connection.ts";
import { hasCause } from "../../pve/causes.ts";
import { hasCode } from "../../pve/errors.ts";
import { flag, text, textList } from "../../schema/attributes.ts";
import { splitList } from "../../schema/codecs.ts";
import { Problem } from "../../schema/diagnostics.ts";
import type { DataSourceType } from "../../schema/resource.ts";
import { textAt } from "../../schema/values.ts";

interface Group {
  readonly group: string;
  readonly nodes?: string;
  readonly type?: string;
  readonly comment?: string;
  readonly restricted?: number | string;
  readonly nofailback?: number | string;
}

const output = { output: true } as const;

export const haGroups: DataSourceType<Connection> = {
  description: "One HA group, in Telmate's form. Proxmox VE 9 has rules in place of groups.",
  legacy: true,
  attributes: {
    id: text("Its name.", { computed: true }),
    group_name: text("Its name.", { required: true }),
    nodes: textList("Its nodes in order of name, each with its priority after a colon if it has one.", output),
    type: text("Always `group`.", output),
    restricted: flag("Whether its guests may run only on its nodes.", output),
    nofailback: flag("Whether its guests stay put when a preferred node comes back.", output),
    comment: text("Its note.", output),
  },
  read: async (config, op) => {
    const name = textAt(config, "group_name")?.trim();
    const groups = await op.provider.client
      .api(op)
      .shared<Group[]>("/cluster/ha/groups")
      .catch((error: unknown) => {
        if (hasCode(error, "forbidden") || !hasCause(error, "haGroupsMigrated")) throw error;
        throw new Problem("This cluster has HA rules in place of groups", "Use proxmox_harule.", ["group_name"], {
          cause: error,
        });
      });
    const found = groups.find(({ group }) => group === name);
    if (!found) {
      const known = groups.map(({ group }) => group).join(", ") || "none";
      throw new Problem(`There is no HA group ${name}`, `The cluster has ${known}.`, ["group_name"]);
    }
    return {
      id: found.group,
      nodes: splitList(found.nodes ?? "").sort(),
      type: found.type ?? "group",
      restricted: Number(found.restricted) === 1,
      nofailback: Number(found.nofailback) === 1,
      comment: found.comment ?? "",
    };
  },
};
