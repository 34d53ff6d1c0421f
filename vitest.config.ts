import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { PulumiLast } from "./test/support/pulumi-setup.ts";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/support/global-setup.ts",
    setupFiles: "test/support/setup.ts",
    // Loading and warming up the provider and the simulator again for each file would cost minutes.
    isolate: false,
    // Together these spare the workers a tenth of their CPU.
    execArgv: ["--min-semi-space-size=64", "--max-semi-space-size=64", "--no-turbo-inlining"],
    reporters: ["default", "./test/support/totals-reporter.ts"],
    sequence: { sequencer: PulumiLast },
    // The default keeps one core free, which on two halves the speed. Tests also wait for engines and tasks.
    maxWorkers: availableParallelism() + 1,
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});
