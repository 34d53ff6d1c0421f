import type { Api } from "../../pve/api.ts";
import { hasCode, isAmbiguous } from "../../pve/errors.ts";
import { reread, unlocked } from "../cluster/observe.ts";
import { type Guest, guestPath } from "../guest.ts";
import { sameTags, tagsOf } from "../tags.ts";

/** One write of a guest's config. */
export interface Edit {
  readonly set?: Readonly<Record<string, string>>;
  readonly unset?: readonly string[];
  /** All the tags that it is to have. */
  readonly tags?: readonly string[];
}

const ATTEMPTS = 8;

/**
 * Makes the edit that a reading calls for, and gives the guest as it then is. After a lost reply, or a change by someone
 * else, `editFor` is asked again with a new reading, and must then leave out what is done.
 */
export async function settle(api: Api, found: Guest, editFor: (guest: Guest) => Edit): Promise<Guest> {
  let guest = found;
  for (let attempt = 1; ; attempt++) {
    const { set = {}, unset = [], tags = tagsOf(guest) } = editFor(guest);
    const retags = !sameTags(tags, tagsOf(guest));
    const plain = Object.keys(set).length + unset.length === 0;
    if (plain && !retags) return guest;
    const params = {
      ...set,
      tags: (retags && tags.join(";")) || undefined,
      delete: [...unset, ...(retags && tags.length === 0 ? ["tags"] : [])].join(",") || undefined,
      digest: guest.digest,
    };
    const path = guestPath(guest, "/config");
    try {
      // Freeing a disk can outlast the proxy's 30 s, and only a VM's API does it as a task.
      await (plain || guest.kind === "lxc" ? api.write("PUT", path, params) : api.task("POST", path, params));
      return await reread(api, guest);
    } catch (error) {
      if (attempt >= ATTEMPTS || !(isAmbiguous(error) || hasCode(error, "conflict", "absent"))) throw error;
      guest = await unlocked(api, await reread(api, guest));
    }
  }
}
