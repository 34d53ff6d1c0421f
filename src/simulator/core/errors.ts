/** A refusal, as Proxmox words it. `message` keeps its final newline, which reaches the reply's body. */
export class ApiError extends Error {
  readonly status: number;
  readonly errors: Readonly<Record<string, string>> | undefined;

  constructor(status: number, message: string, errors?: Record<string, string>) {
    super(message);
    this.status = status;
    this.errors = errors;
  }
}

/** The ordinary failure: a 500 in a handler, the exit status in a task. */
export function fail(message: string): never {
  throw new ApiError(500, `${message}\n`);
}

/** A failure whose text lacks its newline in Proxmox's source, so that Perl appends the place. */
export function failAt(message: string, module: string, line: number): never {
  return fail(`${message} at /usr/share/perl5/PVE/${module}.pm line ${line}.`);
}

/** A 400 with one text for each parameter at fault. */
export function badParams(errors: Record<string, string>): never {
  throw new ApiError(400, "Parameter verification failed.\n", errors);
}

export function forbidden(detail?: string): never {
  throw new ApiError(403, detail ? `Permission check failed (${detail})\n` : "Permission check failed\n");
}

/** What Perl prints for an error: the status leads unless it is a plain failure, and field errors follow. */
export function errorText(error: unknown): string {
  if (!(error instanceof ApiError)) return `simulator fault: ${error instanceof Error ? error.message : error}\n`;
  const head = error.status === 500 ? error.message : `${error.status} ${error.message}`;
  const fields = Object.entries(error.errors ?? {}).map(([key, text]) => `${key}: ${text}\n`);
  return head + fields.join("");
}

/** Runs `work`; any error becomes a 500 that reads `<prefix><cause>`, as under Proxmox's config locks. */
export async function withPrefix<T>(prefix: string, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    throw new ApiError(500, prefix + errorText(error));
  }
}

/** Runs `check`; any error becomes a 400 on the parameter `key`. */
export function blameParam<T>(key: string, check: () => T): T {
  try {
    return check();
  } catch (error) {
    return badParams({ [key]: errorText(error) });
  }
}

/** The digest check of every configuration file but a guest's. */
export function assertUnmodified(current: string, sent: string | undefined): void {
  if (sent && sent !== current) fail("detected modified configuration - file changed by other user? Try again.");
}
