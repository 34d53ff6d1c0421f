/** Finds out which members of a group are down. */
import { type Api, apiPath } from "../../pve/api.ts";
import { hasCode, unless } from "../../pve/errors.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { inventory, isOffline, type LiveRow } from "../cluster/inventory.ts";
import { readConfig } from "../cluster/observe.ts";
import { emptyGuest, label, reportsAddresses } from "../guest.ts";
import type { Wait } from "../intent.ts";
import type { Job } from "../job.ts";
import { passesCommand, waitUntilWell } from "./health.ts";
import { type Member, membersOf, waitDigest } from "./membership.ts";
import { isAttended, unreadyMark } from "./unready.ts";

/** Each completes a sentence that begins with the member. */
export const STANDINGS = {
  up: "is up",
  busy: "is having its turn",
  off: "is stopped",
  unreachable: "is on a node that does not answer",
  unready: "has not been seen well since its last turn",
  failing: "fails wait_for.command",
} as const;

export type Standing = keyof typeof STANDINGS;

export interface Surveyed extends Member {
  readonly standing: Standing;
}

/** How long a member that an earlier run left is given to show that it is well. */
const RECHECK_MS = 10_000;

export function memberLabel(member: Member): string {
  return label({ ...member, config: member.name ? { name: member.name } : {} });
}

/** The members as they are now, by their power and their marks. It costs a request, and one for each node. */
export async function survey(api: Api, group: string): Promise<Surveyed[]> {
  const members = await membersOf(api, group, "fresh");
  const cluster = await inventory(api, "earlier");
  const lists = new Map<string, Promise<LiveRow[] | undefined>>();
  const listOf = ({ node, kind }: Member): Promise<LiveRow[] | undefined> => {
    const path = apiPath`/nodes/${node}/${kind}`;
    // A guest that is destroyed while the node makes the list fails it.
    const read = async (): Promise<LiveRow[]> => (await unless(api.get<LiveRow[]>(path), "absent")) ?? api.get(path);
    // A node that was offline earlier may be back, and is asked just once.
    const probe = (): Promise<LiveRow[]> => (isOffline(cluster, node) ? api.get(path, {}, { once: true }) : read());
    const list = lists.get(path) ?? unless(probe(), "unreachable");
    lists.set(path, list);
    return list;
  };
  const surveyed = members.map(async (member): Promise<Surveyed[]> => {
    const list = await listOf(member);
    const row = list?.find(({ vmid }) => Number(vmid) === member.vmId);
    if (Number(row?.template) === 1) return [];
    return [{ ...member, name: row?.name ?? member.name, standing: standingOf(member, list && row?.status) }];
  });
  return (await Promise.all(surveyed)).flat();
}

function standingOf({ tags }: Member, status: string | undefined): Standing {
  const mark = unreadyMark(tags);
  if (mark && isAttended(mark)) return "busy";
  if (status === undefined) return "unreachable";
  if (status !== "running") return "off";
  return mark ? "unready" : "up";
}

/** Whether asking the member itself can change its standing. Only one that waits for the same things can be judged. */
export function canJudge({ standing, membership }: Surveyed, wait: Wait | undefined): boolean {
  if (!wait || membership.wait !== waitDigest(wait)) return false;
  return standing === "unready" || (standing === "up" && wait.command !== undefined);
}

/** Asks a member that runs. If the login may not, what the survey found stands. */
export async function judge(job: Job, member: Surveyed, wait: Wait): Promise<Standing> {
  try {
    if (member.standing === "up") return (await passesCommand(job.api, member, wait)) ? "up" : "failing";
    const guest = { ...emptyGuest(member), ...(await readConfig(job.api, member)), running: true };
    const required = wait.required || reportsAddresses(guest);
    const brief = { ...wait, required, milliseconds: Math.min(RECHECK_MS, wait.milliseconds) };
    await waitUntilWell(job, guest, brief, member.membership.minReadyMilliseconds);
    return "up";
  } catch (error) {
    if (error instanceof Problem || hasCode(error, "forbidden", "absent")) return member.standing;
    throw error;
  }
}
