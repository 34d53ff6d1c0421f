import type { Api } from "../../pve/api.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { type Guest, label } from "../guest.ts";
import type { Wait } from "../intent.ts";
import type { Job } from "../job.ts";
import { CannotRun, commandProbe, type Exit } from "../ops/exec.ts";

/** What `cloud-init status --long` says, with its whole text. */
export interface CloudInitStatus {
  readonly state: "running" | "done" | "degraded" | "error" | "disabled";
  readonly text: string;
}

export const DISABLED_REMEDY =
  "It found no cloud-init drive at boot, or it is switched off in the image. " +
  "Give the VM `cloud_init` settings, and check that the image has a driver for the drive's bus.";

/** The exit code is 0 also while cloud-init runs or is disabled. Since 23.4 it is 2 after errors that it recovered from. */
export function cloudInitStatusOf({ exitCode, output, errorOutput }: Exit): CloudInitStatus {
  const text = `${output}${errorOutput}`.replace(/^\.+/, "").trim();
  const word = /^status: (.*)$/m.exec(text)?.[1];
  if (word === "disabled") return { state: "disabled", text };
  // A shutdown ends the command with a signal.
  if (word === "running" || word === "not started" || word === "not run" || exitCode > 128) {
    return { state: "running", text };
  }
  return { state: exitCode === 0 ? "done" : exitCode === 2 ? "degraded" : "error", text };
}

export async function waitForCloudInit(job: Job, api: Api, guest: Guest, { path }: Wait): Promise<void> {
  api.caller.progress(`Waiting for cloud-init to finish in ${label(guest)}`);
  const probe = commandProbe(api, guest, ["cloud-init", "status", "--wait", "--long"]);
  const ended = api.until("cloud-init", async () => {
    const exit = await probe();
    const status = exit && cloudInitStatusOf(exit);
    return status?.state === "running" ? undefined : status;
  });
  const { state, text } = await ended.catch((error: unknown) => {
    if (!(error instanceof CannotRun)) throw error;
    throw new Problem(error.summary, `${error.detail} Or do not wait for cloud-init.`, path);
  });
  if (state === "degraded") job.report.warn(`cloud-init finished with warnings in ${label(guest)}`, text, path);
  if (state === "error") throw new Problem(`cloud-init failed in ${label(guest)}`, text, path);
  if (state === "disabled") {
    throw new Problem(`cloud-init did not run in ${label(guest)}`, `${DISABLED_REMEDY}\n${text}`, path);
  }
}
