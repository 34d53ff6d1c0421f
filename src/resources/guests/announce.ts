import type { DiffInput, Notice } from "../../guest/diff/steps.ts";
import { type Effect, hasEffect } from "../../guest/effects.ts";
import { type Guest, label } from "../../guest/guest.ts";
import { restartReasons } from "../../guest/restarts.ts";
import { driveText } from "../../guest/wishes.ts";
import { bootOrder } from "../../pve/formats/guest-config.ts";
import { formatSize } from "../../pve/formats/size.ts";
import { surely } from "../../schema/planned.ts";
import { formatPath } from "../../schema/values.ts";
import { instanceNotices } from "./cloud-init-notices.ts";
import type { Forecast } from "./dialect.ts";
import { checkNotices, rollWords } from "./group-notices.ts";
import { leftoverNotices, wordRebuild } from "./rebuild-notices.ts";

/** The plan's warnings: what the update will do to the guest, and what it will not do yet. */
export function announcements(input: DiffInput, forecast: Forecast): Notice[] {
  const worded = forecast.effects.flatMap((effect) => {
    const notice = wordEffect(input, forecast, effect);
    const doubt = effect.certain ? "" : " That depends on a value that is known only at apply.";
    return notice ? [{ ...notice, detail: notice.detail + doubt }] : [];
  });
  return [
    ...worded,
    ...checkNotices(forecast),
    ...leftoverNotices(input),
    ...leftPending(input, forecast),
    ...cloudInitNotices(input, forecast),
  ];
}

function wordEffect(input: DiffInput, { effects, difference }: Forecast, effect: Effect): Notice | undefined {
  const { desired, policy, guest } = input;
  const willBe = (what: string): string => `${label(guest)} ${effect.certain ? "will" : "may"} be ${what}`;
  switch (effect.type) {
    case "start":
      return { summary: willBe("started"), detail: "It is stopped, and the configuration asks for it to run." };
    case "stop":
      return { summary: willBe("shut down"), detail: "It runs, and the configuration asks for it to be off." };
    case "convert":
      return {
        summary: willBe("converted to a template"),
        detail: "That cannot be undone.",
        path: desired.paths.template,
      };
    case "restart": {
      const others = effects.flatMap((each) =>
        each.type === "activate" && !effect.reasons.includes(each.key) ? [each.key] : [],
      );
      const carried =
        others.length > 0 ? ` It also carries out the changes that are pending for: ${others.join(", ")}.` : "";
      const detail = `A restart is needed for: ${named(input, effect.reasons)}.${carried}${rollWords(policy)}`;
      return { summary: willBe("restarted"), detail, path: policy.restartPath };
    }
    case "migrate": {
      const live = guest.running && !hasEffect(effects, "stop") && difference.offline.length === 0;
      const detail = live ? "It keeps running." : "It is stopped while it moves.";
      return {
        summary: willBe(`migrated ${live ? "live " : ""}from ${guest.node}`),
        detail,
        path: desired.paths.nodes,
      };
    }
    case "rebuild":
      return wordRebuild(input, effect);
    case "detach":
    case "delete":
      return wordRemoval(input, effect);
    default:
      return undefined;
  }
}

function wordRemoval({ desired, guest }: DiffInput, effect: Extract<Effect, { type: "detach" | "delete" }>): Notice {
  const { slot, drive, path } = effect;
  const subject = `${slot} of ${label(guest)} ${effect.certain ? "will" : "may"}`;
  const disk = `${slot} (${drive.volume}${drive.bytes ? `, ${formatSize(drive.bytes)}` : ""})`;
  const boots = !desired.keys.boot && bootOrder(guest.config).includes(slot);
  const boot = boots ? ` Proxmox takes ${slot} out of the boot order, and does not put it back.` : "";
  if (effect.type === "delete") {
    const detail = `The data on ${disk} ${effect.certain ? "will" : "would"} be lost.${boot}`;
    return { summary: `${subject} be deleted`, detail, path };
  }
  const next = Object.keys(desired.keys).find((key) => driveText(desired.keys[key], "volume") === drive.volume);
  if (next && next !== slot)
    return { summary: `${subject} move to ${next}`, detail: `${disk} keeps its data.${boot}`, path };
  const where = drive.owner === guest.vmId ? " as an unused disk, until you delete it or the guest" : "";
  return { summary: `${subject} be detached`, detail: `${disk} is kept${where}.${boot}`, path };
}

/** Reasons that are keys, each with the attribute that sets it. */
function named({ desired }: DiffInput, reasons: readonly string[]): string {
  const name = (key: string): string => {
    const path = desired.keys[key]?.path;
    return path ? `${formatPath(path)} (${key})` : key;
  };
  return reasons.map(name).join(", ");
}

function leftPending(input: DiffInput, { difference, effects }: Forecast): Notice[] {
  const { policy, guest } = input;
  const reasons = restartReasons(input, difference);
  if (reasons.length === 0 || hasEffect(effects, "restart")) return [];
  const certain = reasons.some((reason) => !difference.uncertain.includes(reason));
  const detail = surely(policy.restart, "fail")
    ? `If so, the apply is refused, since restarts are not allowed: ${named(input, reasons)}.`
    : `These stay pending until it is restarted, which Drover is told not to do: ${named(input, reasons)}.`;
  return [{ summary: `${label(guest)} ${certain ? "will" : "may"} need a restart`, detail, path: policy.restartPath }];
}

export function passwordInDoubt(guest: Guest, path: Notice["path"]): Notice {
  const detail =
    "The state holds only a mask, and Proxmox shows the password's hash only to a login with VM.Config.Cloudinit, while the node is up. " +
    "If you have changed the password, plan with such a login. An apply that updates the VM under one also sends a changed password, and restarts the VM for it.";
  return { summary: `This plan cannot tell whether the password of ${label(guest)} has changed`, detail, path };
}

function cloudInitNotices(input: DiffInput, { difference, effects, previous }: Forecast): Notice[] {
  const { desired, guest, newPassword } = input;
  const notices = instanceNotices(input, difference, effects);
  const edited = desired.password?.revision !== previous().password?.revision && previous().password;
  if (desired.password && newPassword && !edited && "cipassword" in guest.config) {
    const detail = "Drover cannot see that the server holds the configured one, as after an import or a rollback.";
    notices.push({ summary: `The password of ${label(guest)} will be set`, detail, path: desired.password.path });
  }
  return notices;
}
