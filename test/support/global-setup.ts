import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import { buildPulumiInBackground } from "./pulumi-setup.ts";

/** Gives the run one scratch folder. The executable and the tools are left to the first test that needs them. */
export default function setup({ vitest }: TestProject) {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "drover-test-")));
  process.env.DROVER_TEST_SCRATCH = scratch;
  // Go takes a minute or more over Pulumi's programs, so a run that has its tests starts on that at once.
  const needsPulumi = vitest.state.getPaths().some((path) => path.includes("/test/pulumi/"));
  const stopBuilding = needsPulumi ? buildPulumiInBackground(scratch) : undefined;
  return async () => {
    await stopBuilding?.();
    rmSync(scratch, { recursive: true, force: true });
  };
}
