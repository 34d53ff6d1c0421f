import type { Reporter, TestModule } from "vitest/node";
import { absentWitnesses } from "./witnesses.ts";

/**
 * Closes a run with what it could not check, and then one plain line that a script can read.
 * A file that fails to load counts as a failure.
 */
export default class TotalsReporter implements Reporter {
  onTestRunEnd(modules: readonly TestModule[], errors: readonly unknown[]) {
    const results = modules.flatMap((module) => [...module.children.allTests()].map((test) => test.result()));
    const absent = absentWitnesses();
    for (const witness of absent) console.log(`Absent: ${witness}.`);
    if (absent.length === 0) console.log("No witness was absent.");
    const reasons = results.flatMap((result) => (result.state === "skipped" && result.note) || []);
    for (const reason of new Set(reasons))
      console.log(`Skipped (${reasons.filter((each) => each === reason).length}): ${reason}.`);

    const count = (state: string) => results.filter((each) => each.state === state).length;
    const broken = modules.filter((module) => !module.ok() && [...module.children.allTests("failed")].length === 0);
    const failed = count("failed") + broken.length + errors.length;
    console.log(`${count("passed")} passed, ${failed} failed, ${count("skipped") + count("pending")} skipped`);
  }
}
