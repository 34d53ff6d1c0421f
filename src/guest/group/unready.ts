/**
 * The mark on a member from before it goes down until it has been seen well. While a run works on the member, the mark
 * names that run, so that other runs wait for it.
 */
import { randomBytes } from "node:crypto";
import type { Api } from "../../pve/api.ts";
import type { Guest } from "../guest.ts";
import { settle } from "../ops/settle.ts";
import { lives, thisRun } from "../process.ts";
import { fieldsOf, tagsOf, withMarks } from "../tags.ts";

const UNREADY = "drover.unready";

/** When the run expects to be done, in seconds; the run; and a value that no other turn has. All missing after a failure. */
export type UnreadyMark = readonly [until?: string, by?: string, turn?: string];

/** What Ctrl-C leaves: a turn that did not end, and that nobody is to wait for. */
export const INTERRUPTED: UnreadyMark = ["0", "interrupted"];

export function newMark(milliseconds: number): readonly [string, string, string] {
  return [String(Math.ceil((Date.now() + milliseconds) / 1000)), thisRun(), randomBytes(4).toString("hex")];
}

export function unreadyMark(tags: readonly string[]): UnreadyMark | undefined {
  const [fields] = fieldsOf(tags, UNREADY);
  return fields && [fields[0], fields[1], fields[2]];
}

export function isUnready(guest: Guest): boolean {
  return unreadyMark(tagsOf(guest)) !== undefined;
}

/** Whether a run took the guest's turn and did not end it, so that the guest is off only because of that run. */
export function wasInterrupted(guest: Guest): boolean {
  return unreadyMark(tagsOf(guest))?.[1] !== undefined;
}

/** Whether the run that made the mark is still at work. One on another machine is believed until its time is up. */
export function isAttended([until, by, turn = ""]: UnreadyMark): boolean {
  return by !== undefined && (lives(by, turn) ?? Date.now() / 1000 < Number(until));
}

/** Undefined takes the mark off. */
export function setMark(api: Api, guest: Guest, mark: UnreadyMark | undefined): Promise<Guest> {
  const marks = mark ? [mark.filter((field) => field !== undefined)] : [];
  return settle(api, guest, (now) => ({ tags: withMarks(tagsOf(now), UNREADY, marks) }));
}
