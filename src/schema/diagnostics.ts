import type { Path } from "./values.ts";

export interface Diagnostic {
  readonly severity: "error" | "warning";
  readonly summary: string;
  readonly detail: string;
  readonly path?: Path;
}

/** Collects diagnostics. An error fails the operation once it returns; throw a {@link Problem} to stop at once. */
export interface Reporter {
  error(summary: string, detail?: string, path?: Path): void;
  warn(summary: string, detail?: string, path?: Path): void;
}

/** A failure that the user can mend: what is wrong, what to do about it, and the attribute concerned. */
export class Problem extends Error {
  override readonly name = "Problem";

  constructor(
    readonly summary: string,
    readonly detail: string = "",
    readonly path?: Path,
    options?: ErrorOptions,
  ) {
    super(detail ? `${summary}\n${detail}` : summary, options);
  }
}

/** Turns anything caught into a diagnostic. Another error's first line is the summary, and the rest the detail. */
export function diagnose(error: unknown): Diagnostic {
  if (error instanceof Problem) {
    return { severity: "error", summary: error.summary, detail: error.detail, path: error.path };
  }
  const ours = error instanceof TypeError || error instanceof RangeError || error instanceof ReferenceError;
  if (ours || !(error instanceof Error)) {
    const trace = error instanceof Error ? (error.stack ?? error.message) : String(error);
    return {
      severity: "error",
      summary: "Internal error in Drover",
      detail: `This is a bug; please report it.\n${trace}`,
    };
  }
  const [summary = "", ...rest] = error.message.split("\n");
  return { severity: "error", summary, detail: rest.join("\n").trim() };
}
