import { describe, expect, it } from "vitest";
import { TaskPace } from "../../src/pve/client/task-pace.ts";

const POLL_MS = 12;

/** Follows a task of that length on a clock of its own. */
function follow(pace: TaskPace, kind: string, length: number) {
  const watch = pace.watch(kind);
  let [age, polls] = [POLL_MS, 1];
  for (; age < length; polls++) age += watch.pause(age) + POLL_MS;
  watch.close(true);
  return { late: age - length, polls };
}

describe("the polls of a task", () => {
  it.each([30, 200, 1800, 60_000])("see the end of one of %i ms at most a tenth or one quick pause late", (length) => {
    expect(follow(new TaskPace(), "qmclone", length).late).toBeLessThanOrEqual(Math.max(length / 10, 12) + POLL_MS);
  });

  it("are fewer, and see its end sooner, once others of its kind have ended", () => {
    const pace = new TaskPace();
    const [first, , third] = [1, 2, 3].map(() => follow(pace, "qmclone", 1800));
    expect(third.polls).toBeLessThan(first.polls / 2);
    expect(third.late).toBeLessThanOrEqual(3 * POLL_MS);
  });

  it("lose at most a fifth of one that is far shorter than the last of its kind", () => {
    const pace = new TaskPace();
    follow(pace, "qmclone", 600_000);
    expect(follow(pace, "qmclone", 5000).late).toBeLessThanOrEqual(1000 + POLL_MS);
  });

  it("slow down again behind one that is far longer", () => {
    const pace = new TaskPace();
    follow(pace, "qmclone", 1000);
    expect(follow(pace, "qmclone", 600_000).polls).toBeLessThan(350);
  });

  it("are quick only while few tasks are waited for", () => {
    const pace = new TaskPace();
    const [watch, ...others] = Array.from({ length: 20 }, () => pace.watch("qmstart"));
    expect(watch.pause(200)).toBe(100);
    for (const other of others) other.close(false);
    expect(watch.pause(200)).toBe(20);
  });
});
