import type { Api } from "../../pve/api.ts";
import { hasCode, PveError, unless } from "../../pve/errors.ts";
import { observe, readStatus, reread } from "../cluster/observe.ts";
import { type Guest, guestPath, label } from "../guest.ts";
/** Moves a guest with its local volumes; live if it is a running VM. `storageMap` is `from:to,…`. */
export async function migrate(api: Api, guest: Guest, target: string, storageMap?: string): Promise<Guest> {
  const live = guest.running ? { online: true, "with-local-disks": true } : {};
  const params =
    guest.kind === "qemu" ? { target, targetstorage: storageMap, ...live } : { target, "target-storage": storageMap };
  api.caller.progress(`Migrating ${label(guest)} from ${guest.node} to ${target}`);
  await api.task("POST", guestPath(guest, "/migrate"), params);
  return guest.ha ? arrival(api, guest, target) : reread(api, { ...guest, node: target });
}

/** An HA guest's task only queues the request. */
async function arrival(api: Api, guest: Guest, target: string): Promise<Guest> {
  const there = { ...guest, node: target };
  try {
    await api.until(`the HA manager to move ${label(guest)} to ${target}`, async () => {
      const status = await unless(readStatus(api, there), "absent");
      return (status && status.running === guest.running) || undefined;
    });
  } catch (error) {
    if (!hasCode(error, "timeout")) throw error;
    const now = await observe(api.aftermath(), guest, "change");
    const detail = `It is on ${now?.node}. An HA rule or group may keep it there; see the HA manager's log.`;
    throw new PveError("timeout", `The HA manager did not move ${label(guest)} to ${target}\n${detail}`);
  }
  return reread(api, there);
}
