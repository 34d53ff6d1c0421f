import { unlocked } from "../../guest/cluster/observe.ts";
import { DEFAULT_GRACE, shutDown, start } from "../../guest/ops/power.ts";
import { defineAction } from "../../objects/connection.ts";
import { text, textList } from "../../schema/attributes.ts";
import { refuseTemplate, restartGuests } from "./restart.ts";
import { commandFault, foresee, guestId, targetOf, timeout } from "./shared.ts";
import { TIMEOUTS } from "./timeouts.ts";

export const powerAction = defineAction({
  description:
    "Restarts, starts or shuts down a VM or a container. A restart is what `drover restart` does, so members of a group take turns.\n\nA guest gets 3 minutes to shut down, and its power is never cut. The next plan puts back the `power` that a managed guest's configuration asks for.",
  attributes: {
    vm_id: guestId("The VM or container."),
    state: text("What becomes of it. `restarted` leaves a stopped guest stopped.", {
      default: "restarted",
      oneOf: ["restarted", "running", "stopped"],
    }),
    wait_command: textList("After a restart, this is run through the agent until it exits 0.", { check: commandFault }),
    timeout: timeout(TIMEOUTS.power),
  },
  validate({ state, wait_command }, report) {
    if (wait_command === null || (state !== "running" && state !== "stopped")) return;
    report.error("Invalid wait_command", 'It goes only with state = "restarted". Remove it.', ["wait_command"]);
  },
  plan: (config, op) => foresee(config, op, (_, guest) => refuseTemplate(guest)),
  async invoke(config, op) {
    const { api, guest } = await targetOf(config, op);
    if (config.state === "restarted") {
      const options = { timeout: config.timeout, command: config.wait_command ?? undefined };
      const { failures } = await restartGuests(api, op.provider, [guest], options);
      if (failures.length > 0) throw failures[0];
      return;
    }
    refuseTemplate(guest);
    const now = await unlocked(api, guest);
    if (config.state === "running" && !now.running) await start(api, now);
    if (config.state === "stopped" && now.running) await shutDown(api, now, DEFAULT_GRACE);
  },
});
