import type { Api } from "../../pve/api.ts";
import type { Desired, SourceSpec } from "../intent.ts";
import { archiveSource } from "./archive.ts";
import { blankSource } from "./blank.ts";
import { cloneSource } from "./clone.ts";
import type { Source } from "./source.ts";

/** The one place that tells the sources apart. */
export function sourceFor(api: Api, spec: SourceSpec, desired: Desired): Source {
  switch (spec.type) {
    case "blank":
      return blankSource(desired);
    case "archive":
      return archiveSource(spec, desired);
    case "clone":
      return cloneSource(api, spec, desired);
  }
}
