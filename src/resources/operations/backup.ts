import { storagesOn } from "../../guest/cluster/inventory.ts";
import { unlocked } from "../../guest/cluster/observe.ts";
import { drivesOf, type Guest, label, optionsOf } from "../../guest/guest.ts";
import { makeBackup } from "../../guest/ops/backup.ts";
import { defineAction } from "../../objects/connection.ts";
import type { Api } from "../../pve/api.ts";
import { text } from "../../schema/attributes.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { textIfKnown } from "../../schema/values.ts";
import { foresee, guestId, targetOf, timeout } from "./shared.ts";
import { TIMEOUTS } from "./timeouts.ts";

/** The cluster's own spelling of a storage that takes the guest's backups. */
async function backupStorage(api: Api, guest: Guest, wanted: string): Promise<string> {
  const usable = (await storagesOn(api, guest.node))
    .filter(({ content }) => content.includes("backup"))
    .map(({ id }) => id);
  const name = wanted.trim();
  const found = usable.includes(name) ? name : usable.find((id) => id.toLowerCase() === name.toLowerCase());
  if (found) return found;
  const detail = `On ${guest.node}, those that take backups and that ${api.user} may see are: ${usable.join(", ") || "none"}.`;
  throw new Problem(`${label(guest)} cannot be backed up to ${name}`, detail, ["storage"]);
}

function warnOfOmissions(api: Api, guest: Guest): void {
  const isLeftOut = (slot: string): boolean =>
    slot.startsWith("mp") ? optionsOf(guest, slot).backup !== "1" : optionsOf(guest, slot).backup === "0";
  const slots = drivesOf(guest)
    .map(([slot]) => slot)
    .filter(isLeftOut);
  if (slots.length === 0) return;
  api.caller.warn(
    `The backup of ${label(guest)} leaves out ${slots.join(", ")}`,
    "Set `backup = true` on each that it should hold.",
  );
}

/** Gives the backup's volume ID. */
export async function backUp(api: Api, guest: Guest, storage: string, notes?: string): Promise<string> {
  const now = await unlocked(api, guest);
  const id = await makeBackup(api, now, await backupStorage(api, now, storage), notes);
  warnOfOmissions(api, now);
  return id;
}

export const backupAction = defineAction({
  description:
    "Backs up a VM or a container while it runs, as `drover backup` does.\n\nNo older backup is pruned, whatever the storage's retention says.",
  attributes: {
    vm_id: guestId("The VM or container."),
    storage: text("Where the backup goes.", { required: true }),
    notes: text(
      "A note shown beside the backup, in which Proxmox fills in `{{guestname}}`, `{{vmid}}`, `{{node}}` and `{{cluster}}`. If omitted, it is the guest's name.",
    ),
    timeout: timeout(TIMEOUTS.backup),
  },
  plan: (config, op) =>
    foresee(config, op, async (api, guest) => {
      warnOfOmissions(api, guest);
      const storage = textIfKnown(config, "storage");
      if (storage !== undefined) await backupStorage(api, guest, storage);
    }),
  async invoke(config, op) {
    const { api, guest } = await targetOf(config, op);
    op.progress(`Made ${await backUp(api, guest, config.storage, config.notes ?? undefined)}`);
  },
});
