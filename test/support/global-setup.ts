import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Gives the run one scratch folder. The executable and the tools are left to the first test that needs them. */
export default function setup() {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "drover-test-")));
  process.env.DROVER_TEST_SCRATCH = scratch;
  return () => rmSync(scratch, { recursive: true, force: true });
}
