import type { Reporter, TestModule } from "vitest/node";

/** Closes a run with one plain line that a script can read. A file that fails to load counts as a failure. */
export default class TotalsReporter implements Reporter {
  onTestRunEnd(modules: readonly TestModule[], errors: readonly unknown[]) {
    const states = modules.flatMap((module) => [...module.children.allTests()].map((test) => test.result().state));
    const count = (state: string) => states.filter((each) => each === state).length;
    const broken = modules.filter((module) => !module.ok() && [...module.children.allTests("failed")].length === 0);
    const failed = count("failed") + broken.length + errors.length;
    console.log(`${count("passed")} passed, ${failed} failed, ${count("skipped") + count("pending")} skipped`);
  }
}
