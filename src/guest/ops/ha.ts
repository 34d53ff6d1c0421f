/** What the HA manager says of a guest. */

import { type Api, apiPath } from "../../pve/api.ts";
import { PveError } from "../../pve/errors.ts";
import { hasFailed, type TaskRow } from "../../pve/formats/task.ts";
import type { Notice } from "../diff/steps.ts";
import { type Guest, guestPath, type Location, label } from "../guest.ts";
import { serviceId } from "../parts/ha.ts";

export interface HaStatus {
  readonly running: boolean;
  readonly managed: boolean;
  /** Undefined until the manager has taken the guest up. */
  readonly state?: string;
}

export async function readHaStatus(api: Api, guest: Location): Promise<HaStatus> {
  type Status = { status: string; ha?: { managed?: number | string; state?: string | null } };
  const { status, ha } = await api.get<Status>(guestPath(guest, "/status/current"));
  const state = ha?.state ?? undefined;
  return { running: status === "running", managed: Number(ha?.managed) === 1 && state !== "ignored", state };
}

export function errorStateNotice(guest: Guest): Notice {
  return {
    summary: `${label(guest)} is in the HA manager's error state`,
    detail:
      "The manager has given up on it, and neither starts, stops nor moves it. " +
      `Mend the cause, which its last task's log shows, and run \`ha-manager set ${serviceId(guest)} --state disabled\`.`,
  };
}

/** The guest's newest task of a type on its node. The manager's tasks are root's, which not every login sees. */
export async function lastTask(api: Api, guest: Location, type: "start" | "migrate"): Promise<TaskRow | undefined> {
  const typefilter = { start: ["qmstart", "vzstart"], migrate: ["qmigrate", "vzmigrate"] }[type];
  const filter = { vmid: guest.vmId, typefilter: typefilter[guest.kind === "qemu" ? 0 : 1], source: "all", limit: 1 };
  try {
    return (await api.get<TaskRow[]>(apiPath`/nodes/${guest.node}/tasks`, filter))[0];
  } catch (error) {
    if (error instanceof PveError && error.code !== "timeout") return undefined;
    throw error;
  }
}

/** The error for a guest that the manager has given up on, with the reason of its failed start if that can be read. */
export async function givenUp(api: Api, guest: Guest): Promise<PveError> {
  const { summary, detail } = errorStateNotice(guest);
  const task = await lastTask(api, guest, "start");
  const cause = hasFailed(task) ? `Its last start failed: ${task.status}\n` : "";
  return new PveError("failed", `${summary}\n${cause}${detail}`);
}

/** Takes a guest out of the error state, which leaves it off. Its next start hands it back to the manager. */
export async function leaveErrorState(api: Api, guest: Guest): Promise<void> {
  const inError = async (): Promise<boolean> => (await readHaStatus(api, guest)).state === "error";
  if (!guest.ha || !(await inError())) return;
  await api.write(
    "PUT",
    apiPath`/cluster/ha/resources/${serviceId(guest)}`,
    { state: "disabled" },
    { idempotent: true },
  );
  await api.until(`the HA manager to release ${label(guest)}`, async () => ((await inError()) ? undefined : true));
}
