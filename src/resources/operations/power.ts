import { unlocked } from "../../guest/cluster/observe.ts";
import { type Guest, isTemplate, label } from "../../guest/guest.ts";
import { DEFAULT_GRACE, reboot, shutDown, start } from "../../guest/ops/power.ts";
import { defineAction } from "../../objects/connection.ts";
import type { Api } from "../../pve/api.ts";
import { text } from "../../schema/attributes.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { foresee, guestId, targetOf, timeout, withTimeout } from "./shared.ts";
import { TIMEOUTS } from "./timeouts.ts";

function refuseTemplate(guest: Guest): void {
  if (isTemplate(guest)) throw new Problem(`${label(guest)} is a template`, "Templates do not run.", ["vm_id"]);
}

/** Restarts those that run, and gives them. `timeout` is for each one. */
export async function restartGuests(
  api: Api,
  guests: readonly Guest[],
  options: { timeout: string },
): Promise<Guest[]> {
  guests.forEach(refuseTemplate);
  const restarted: Guest[] = [];
  for (const guest of new Map(guests.map((each) => [each.vmId, each])).values()) {
    const own = withTimeout(api, options);
    const now = await unlocked(own, guest);
    if (now.running) restarted.push(await reboot(own, now, DEFAULT_GRACE));
    else api.caller.warn(`${label(now)} is stopped, and was left so`);
  }
  return restarted;
}

export const powerAction = defineAction({
  description:
    "Restarts, starts or shuts down a VM or a container. A restart is what `drover restart` does.\n\nA guest gets 3 minutes to shut down, and its power is never cut. The next plan puts back the `power` that a managed guest's configuration asks for.",
  attributes: {
    vm_id: guestId("The VM or container."),
    state: text("What becomes of it. `restarted` leaves a stopped guest stopped.", {
      default: "restarted",
      oneOf: ["restarted", "running", "stopped"],
    }),
    timeout: timeout(TIMEOUTS.power),
  },
  plan: (config, op) => foresee(config, op, (_, guest) => refuseTemplate(guest)),
  async invoke(config, op) {
    const { api, guest } = await targetOf(config, op);
    if (config.state === "restarted") return void (await restartGuests(api, [guest], config));
    refuseTemplate(guest);
    const now = await unlocked(api, guest);
    if (config.state === "running" && !now.running) await start(api, now);
    if (config.state === "stopped" && now.running) await shutDown(api, now, DEFAULT_GRACE);
  },
});
