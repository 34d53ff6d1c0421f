import { findBackups, warnOfUnseen, whyBackupsHidden } from "../../guest/cluster/find-backups.ts";
import { apiOf, type DataSource } from "../../objects/connection.ts";
import { ifStorageHidden } from "../../pve/privileges.ts";
import { field, flag, integer, text, types } from "../../schema/attributes.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { numberAt, textAt } from "../../schema/values.ts";

const backup = types.object({
  id: text("Its volume ID, which `restore.archive` takes.", { output: true }),
  vm_id: integer("The VMID that its guest had.", { output: true }),
  time: text("When it was made, in RFC 3339 form and UTC.", { output: true }),
  size: integer("Its size in bytes.", { output: true }),
  notes: text("The first line of its notes.", { output: true }),
  protected: flag("Whether it is protected from pruning and removal.", { output: true }),
  node: text("The node that has it; null on a shared storage.", { output: true }),
});

export const backupsDataSource: DataSource = {
  description:
    "Lists the backups on a storage, newest first.\n\nThose of an earlier guest with the same VMID are among them.",
  attributes: {
    storage: text("The storage.", { required: true }),
    vm_id: integer("Lists only the backups of this VMID.", { min: 100, max: 999_999_999 }),
    node: text("Looks only on this node. By default, a storage that is not shared is read on every node."),
    backups: field(types.list(backup), "The backups, newest first.", { output: true }),
  },
  async read(config, op) {
    const api = apiOf(op);
    const [id = "", node] = [textAt(config, "storage")?.trim(), textAt(config, "node")?.trim()];
    const vmId = numberAt(config, "vm_id");
    const survey = await findBackups(api, id, vmId, node);
    if (!survey.storage) {
      const summary = `There is no storage ${JSON.stringify(id)}${node ? ` on a node ${JSON.stringify(node)}` : ""}`;
      throw new Problem(summary, `Check the name, and that it is enabled.${await ifStorageHidden(api, id)}`, [
        "storage",
      ]);
    }
    if (!survey.storage.content.includes("backup")) {
      const detail = `It takes ${survey.storage.content.join(", ")}.`;
      throw new Problem(`Storage ${JSON.stringify(id)} does not take backups`, detail, ["storage"]);
    }
    warnOfUnseen(api, id, survey);
    const hidden = survey.backups.length === 0 ? await whyBackupsHidden(api, id, vmId) : "";
    if (hidden) op.warn(`No backup on ${id} can be seen`, hidden.trim());
    return {
      backups: survey.backups.map((each) => ({
        id: each.id,
        vm_id: each.vmId ?? null,
        time: new Date(each.time * 1000).toISOString().replace(".000Z", "Z"),
        size: each.size,
        notes: each.notes ?? null,
        protected: each.protected,
        node: each.node ?? null,
      })),
    };
  },
};
