import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/support/global-setup.ts",
    setupFiles: "test/support/cleanup.ts",
    reporters: ["default", "./test/support/totals-reporter.ts"],
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});
