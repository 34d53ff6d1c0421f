import { unlocked } from "../../guest/cluster/observe.ts";
import { type Guest, isTemplate, label } from "../../guest/guest.ts";
import {
  DISKS_MUST,
  hasSnapshot,
  mayHaveSnapshots,
  snapshotNameFault,
  takeSnapshot,
} from "../../guest/ops/snapshot.ts";
import { defineAction } from "../../objects/connection.ts";
import type { Api } from "../../pve/api.ts";
import { flag, text } from "../../schema/attributes.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { textIfKnown } from "../../schema/values.ts";
import { foresee, guestId, targetOf, timeout } from "./shared.ts";
import { TIMEOUTS } from "./timeouts.ts";

export interface SnapshotOptions {
  readonly description?: string;
  readonly includeMemory?: boolean;
}

async function check(api: Api, guest: Guest, name: string | undefined, includeMemory?: boolean): Promise<void> {
  if (isTemplate(guest)) throw new Problem(`${label(guest)} is a template`, "Templates have no snapshots.", ["vm_id"]);
  if (includeMemory && guest.kind === "lxc") {
    throw new Problem(`The memory of ${label(guest)} cannot be saved`, "Only a VM's can.", ["include_memory"]);
  }
  if (!(await mayHaveSnapshots(api, guest)))
    throw new Problem(`${label(guest)} cannot have snapshots`, DISKS_MUST, ["vm_id"]);
  if (name !== undefined && (await hasSnapshot(api, guest, name))) {
    const detail =
      "Drover replaces no snapshot. Choose another name, such as one with the date in it, or delete that one.";
    throw new Problem(`${label(guest)} already has a snapshot ${name}`, detail, ["name"]);
  }
}

export async function snapshotGuest(api: Api, guest: Guest, name: string, options: SnapshotOptions): Promise<void> {
  await api.queue(`snapshots ${guest.vmId}`, async () => {
    const now = await unlocked(api, guest);
    await check(api, now, name, options.includeMemory);
    await takeSnapshot(api, now, name, { description: options.description, memory: options.includeMemory });
  });
}

export const snapshotAction = defineAction({
  description:
    "Takes a snapshot of a VM or a container, as `drover snapshot` does.\n\nThe snapshot is in no state, and stays until someone deletes it.",
  attributes: {
    vm_id: guestId("The VM or container."),
    name: text("The snapshot's name, which none of the guest's snapshots may have yet.", {
      required: true,
      check: snapshotNameFault,
    }),
    description: text("A note shown beside it."),
    include_memory: flag("Also saves a running VM's memory, so that a rollback resumes it.", { default: false }),
    timeout: timeout(TIMEOUTS.snapshot),
  },
  plan: (config, op) =>
    foresee(config, op, (api, guest) => check(api, guest, textIfKnown(config, "name"), config.include_memory === true)),
  async invoke(config, op) {
    const { api, guest } = await targetOf(config, op);
    const options = { description: config.description ?? undefined, includeMemory: config.include_memory };
    await snapshotGuest(api, guest, config.name, options);
  },
});
