export type ErrorCode =
  /** The server says that the object does not exist. */
  | "absent"
  /** The login or a permission check failed. */
  | "forbidden"
  /** The endpoint or the node did not answer. */
  | "unreachable"
  /** A storage is disabled or cannot be activated, so nothing is known of what it holds. */
  | "unavailable"
  /** A lock could not be had. */
  | "locked"
  /** It exists already, or was changed meanwhile. */
  | "conflict"
  /** A parameter was refused. */
  | "invalid"
  /** The operation's deadline passed. */
  | "timeout"
  /** The server or a task failed in any other way. */
  | "failed";

export interface ErrorFacts {
  /** The server's own words, or a task's exit status. */
  readonly reason?: string;
  readonly status?: number;
  /** The server's complaints, by parameter. */
  readonly fields?: Readonly<Record<string, string>>;
  /** The write may have happened: look before repeating it. */
  readonly ambiguous?: boolean;
  /** The task that failed, or that was being waited for. */
  readonly upid?: string;
  readonly cause?: unknown;
}

/** The message's first line says what failed; the rest gives the cause, a task's last log lines, and the remedy. */
export class PveError extends Error {
  override readonly name = "PveError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    readonly facts: ErrorFacts = {},
  ) {
    super(message, { cause: facts.cause });
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is PveError {
  return error instanceof PveError && codes.includes(error.code);
}

export function isAmbiguous(error: unknown): error is PveError {
  return error instanceof PveError && error.facts.ambiguous === true;
}

/** Gives undefined in place of an error with one of the codes. */
export async function unless<T>(work: Promise<T>, ...codes: ErrorCode[]): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (hasCode(error, ...codes)) return undefined;
    throw error;
  }
}
