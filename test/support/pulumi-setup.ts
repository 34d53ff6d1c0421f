import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { BaseSequencer, type TestSpecification } from "vitest/node";
import { obtainPulumi } from "../../src/cli/pulumi/tools.ts";

/** A file in the run's scratch folder that exists while the programs are being built. */
export const BUILDING = "building-pulumi";

// The YAML host comes before the others, which share most of its libraries and then take seconds.
const PROGRAMS = ["pulumi", "pulumi-language-yaml", "pulumi-language-nodejs", "pulumi-language-go"] as const;

/** Obtains the programs that Go may have to build, while other tests run. Returns how to stop that. */
export function buildPulumiInBackground(scratch: string) {
  const stop = new AbortController();
  const options = { root: fileURLToPath(new URL("../..", import.meta.url)), say: console.error, signal: stop.signal };
  writeFileSync(join(scratch, BUILDING), "");
  const building = (async () => {
    for (const name of PROGRAMS) await obtainPulumi(name, options);
  })()
    // The test that needs a program tries again, and reports why it cannot be had.
    .catch(() => {})
    .finally(() => rmSync(join(scratch, BUILDING), { force: true }));
  return () => {
    stop.abort();
    return building;
  };
}

/** Leaves Pulumi's tests to the end, so that no worker idles while Go builds. */
export class PulumiLast extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const isLate = ({ moduleId }: TestSpecification) => Number(moduleId.includes("/test/pulumi/"));
    return (await super.sort(files)).sort((a, b) => isLate(a) - isLate(b));
  }
}
