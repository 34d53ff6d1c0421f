// `npm run test:quick`: the guest core and every dialect, in process, with no engine and no build.
import { defineConfig } from "vitest/config";
import config from "../vitest.config.ts";

const FILES = [
  "guests/{on-server,ownership,bad-input,disks,clusters,power,coverage}",
  "released/states",
  "bpg/{operations,fault-kinds,experimental}",
  "telmate/behaviour",
  "reliability/{model,codecs}",
  "resources/pools",
  "terraform/{values,driver}",
];

export default defineConfig({
  test: { ...config.test, include: FILES.map((name) => `test/${name}.test.ts`), env: { DROVER_TEST_QUICK: "1" } },
});
