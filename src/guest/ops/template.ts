import type { Api } from "../../pve/api.ts";
import { reread } from "../cluster/observe.ts";
import { type Guest, guestPath, isTemplate, label } from "../guest.ts";
export async function convertToTemplate(api: Api, guest: Guest): Promise<Guest> {
  api.caller.progress(`Converting ${label(guest)} to a template`);
  await api.task("POST", guestPath(guest, "/template"));
  // A container's call names no task.
  return api.until(`${label(guest)} to become a template`, async () => {
    const now = await reread(api, guest);
    return isTemplate(now) && now.config.lock === undefined ? now : undefined;
  });
}
