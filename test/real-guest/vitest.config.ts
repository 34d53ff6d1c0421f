// `npm run test:guest`: real Debian guests under QEMU, which take too long for `npm test`.
import { defineConfig } from "vitest/config";
import config from "../../vitest.config.ts";

const HOUR = 3_600_000;

export default defineConfig({
  test: {
    ...config.test,
    include: ["test/real-guest/*.guest.ts"],
    env: { DROVER_TEST_QUICK: "1" },
    reporters: ["verbose"],
    testTimeout: HOUR,
    hookTimeout: HOUR,
  },
});
