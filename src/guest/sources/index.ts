import type { Desired, SourceSpec } from "../intent.ts";
import type { Job } from "../job.ts";
import { archiveSource } from "./archive.ts";
import { blankSource } from "./blank.ts";
import { cloneSource } from "./clone.ts";
import { restoreSource } from "./restore.ts";
import type { Source } from "./source.ts";

/** The one place that tells the sources apart. */
export function sourceFor(job: Job, spec: SourceSpec, desired: Desired): Source {
  switch (spec.type) {
    case "blank":
      return blankSource(desired, spec.wizard);
    case "archive":
      return archiveSource(spec, desired);
    case "clone":
      return cloneSource(job.api, spec, desired);
    case "restore":
      return restoreSource(job, spec, desired);
  }
}
