import { object, text } from "../../guest/declare.ts";
import { isTemplate } from "../../guest/guest.ts";
import { amend, type Intent } from "../../guest/intent.ts";
import { isAdopting, type PrivateData } from "../../guest/private-data.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import { durationFault, parseDuration } from "../../schema/duration.ts";
import type { Change } from "../../schema/resource.ts";
import { equal, isKnown, isUnknown, textIfKnown, type Value, type Values, valueAt } from "../../schema/values.ts";
import { movedToTwin } from "../../schema/write-only.ts";
import { checkInline, inline, inlineText } from "./cloud-init.ts";

const USER_DATA = ["bake", "user_data"];

export const bakeAttribute = object(
  "Boots the VM once with this user data before it becomes a template, and cleans it so that each clone has its own identity. It needs cloud-init and systemd in the image, and no agent.",
  {
    ...inline("user_data", "What to install and set up. A change replaces the template.", { required: true }),
    timeout: text("How long the boot may take. The default is `20m`.", { check: durationFault }),
  },
  { api: false },
);

/** The clones of a cleaned template have no host keys and no address without a cloud-init drive, so it gets one. */
export function withBake(intent: Intent, values: Values): Intent {
  if (valueAt(values, "bake") === null) return intent;
  const milliseconds = parseDuration(textIfKnown(values, "bake", "timeout") ?? "20m") ?? 0;
  return amend(intent, {
    desired: { cloudInit: intent.desired.cloudInit ?? { path: ["bake"] } },
    creation: { bake: { userData: inlineText(values, ...USER_DATA), milliseconds, path: ["bake"] } },
    policy: { timeoutMilliseconds: intent.policy.timeoutMilliseconds + milliseconds },
  });
}

export function validateBake(config: Values, report: Reporter): void {
  if (config.bake === null || isUnknown(config.bake)) return;
  if (config.template !== true && isKnown(config.template)) {
    report.error("Invalid bake", "A bake makes a template. Set template = true, or use cloud_init.user_data.", [
      "bake",
    ]);
  }
  if (textIfKnown(config, "os_type")?.startsWith("w")) {
    report.error("Invalid bake", "Windows cannot be baked, since a bake needs cloud-init and systemd.", ["bake"]);
  }
}

/** Refuses user data that would defeat the bake, and replaces a template that is not what the bake would give. */
export async function prepareBake(change: Change, data: PrivateData, report: Reporter): Promise<void> {
  const { prior, config } = change;
  if (valueAt(config, "bake") === null) return;
  const wasBaked = valueAt(prior, "bake") !== null;
  const isPlain = data.seen !== undefined && !isTemplate(data.seen);
  if (prior && isPlain && !wasBaked) {
    const detail =
      "Only a new VM can be baked. Make the template as another resource, with this VM as its clone source.";
    return report.error("bake cannot be added to a VM that is no template", detail, ["bake"]);
  }
  // What an import left out of the state is adopted.
  const edited = prior && (wasBaked ? isEdited(prior, config) : !isAdopting(data));
  if (prior && !edited && !isPlain) return;
  if (prior) change.replace = [...change.replace, ...(edited ? [["bake"]] : []), ...(isPlain ? [["template"]] : [])];
  await checkUserData(change, report);
}

function isEdited(prior: Values, config: Values): boolean {
  const content = (values: Values): Value =>
    typeof valueAt(values, ...USER_DATA) === "string"
      ? (inlineText(values, ...USER_DATA) ?? null)
      : [valueAt(values, ...USER_DATA), valueAt(values, "bake", "user_data_wo_version")];
  return !movedToTwin(prior, config, ...USER_DATA) && !equal(content(prior), content(config));
}

async function checkUserData(change: Change, report: Reporter): Promise<void> {
  const userData = inlineText(change.config, ...USER_DATA);
  if (userData === undefined) return;
  const loads = await checkInline({ ...change, prior: null }, USER_DATA, { error: report.error, warn: () => {} });
  const fault = loads ? (await import("../../guest/bake/check.ts")).bakeFault(userData) : undefined;
  const name = valueAt(change.config, ...USER_DATA) === null ? "user_data_wo" : "user_data";
  if (fault) report.error(`Invalid bake.${name}`, fault, ["bake", name]);
}
