import type { Env } from "../files.ts";

/** One `--as name[@version]`. */
export interface StandIn {
  readonly name: string;
  readonly version?: string;
}

export interface Request {
  /** The file to install. */
  readonly executable: string;
  readonly env: Env;
  /** Those that are this target's. An uninstall with none removes everything. */
  readonly standIns: readonly StandIn[];
  /** Folders in use, which are to switch to what is installed. */
  readonly folders: readonly string[];
}

export interface Step {
  readonly action: "Installed" | "Removed" | "Edited" | "Restored" | "Switched" | "Unpinned";
  readonly what: string;
  readonly path: string;
}

export interface Outcome {
  readonly done: readonly Step[];
  /** Paragraphs on what the user must know or do next. */
  readonly notes: readonly string[];
}

/** Where one kind of engine looks for plugins. Both methods are safe to repeat. */
export interface Target {
  /** The names that `--as` takes. */
  readonly standsInFor: readonly string[];
  install(request: Request): Promise<Outcome>;
  uninstall(request: Request): Promise<Outcome>;
}
