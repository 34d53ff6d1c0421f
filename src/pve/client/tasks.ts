import { type Api, apiPath } from "../api.ts";
import { hasCode, PveError } from "../errors.ts";
import { hideCredentialsIn } from "../formats/url.ts";
import { classify, Setback } from "./classify.ts";
import type { TaskPace, Watch } from "./task-pace.ts";

/** A task outlives a restart of the daemons, so silence is borne for longer than in other reads. */
const SILENCE = 120_000;
const MISSING = 10_000;
const PROGRESS_EVERY = 10_000;
const TAIL = 15;
const PAGE = 500;

interface Status {
  readonly status: string;
  readonly exitstatus?: string;
}

export function isUpid(value: unknown): value is string {
  return typeof value === "string" && value.startsWith("UPID:");
}

/** The one task waiter. It asks the node that the UPID names, which need not be the one that was called. */
export async function waitForTask(api: Api, upid: string, pace: TaskPace): Promise<void> {
  const [, node = "", , , , type = "", id = ""] = upid.split(":");
  const what = `task ${type}${id && ` ${id}`} on ${node}`;
  const path = apiPath`/nodes/${node}/tasks/${upid}`;
  const watch = pace.watch(`${type} ${node}`);
  const exit = await exitOf(api, what, path, watch).catch(async (error: unknown) => {
    watch.close(false);
    if (!(error instanceof PveError)) throw error;
    const log = error.code === "timeout" ? await tailOf(api.aftermath(), path, 3) : [];
    const lines = [error.message, `The task may still be running: ${upid}`, ...log.map((line) => `  ${line}`)];
    const code = error.code === "absent" ? "failed" : error.code;
    throw new PveError(code, lines.join("\n"), { ...error.facts, upid, ambiguous: true });
  });
  watch.close(true);
  if (exit === "OK") return;
  if (/^WARNINGS: \d+/.test(exit)) {
    const warnings = (await tailOf(api, path, PAGE)).filter((line) => /\bWARN(ING)?:/.test(line));
    return api.caller.warn(`The ${what} ended with warnings`, warnings.join("\n") || exit);
  }
  const log = await tailOf(api, path, TAIL);
  // A migration ends with "migration aborted" or "migration problems", and only the log says why.
  const cause = /^migration (aborted|problems)/.test(exit)
    ? log.find((line) => /(?<!TASK )ERROR: /.test(line))
    : undefined;
  const reason = cause ? `${exit}: ${cause.replace(/^.*?ERROR: /, "")}` : exit;
  const error = classify({ what: `The ${what}`, reason, user: api.user, writes: true, log, upid });
  // The guest has moved by the time of a "problem", so the task must not be repeated.
  throw exit.startsWith("migration problems") ? new PveError("failed", error.message, error.facts) : error;
}

function exitOf(api: Api, what: string, path: string, watch: Watch): Promise<string> {
  let heard = Date.now();
  let told = heard;
  const poll = async (): Promise<string | undefined> => {
    try {
      const { status, exitstatus } = await api.get<Status>(`${path}/status`, undefined, { once: true });
      if (status === "stopped") return exitstatus ?? "unexpected status";
      heard = Date.now();
    } catch (error) {
      const patience = error instanceof Setback ? SILENCE : hasCode(error, "absent", "failed", "invalid") ? MISSING : 0;
      if (Date.now() - heard >= patience) throw error;
    }
    if (heard - told >= PROGRESS_EVERY) {
      told = heard;
      const [last = "running"] = await tailOf(api, path, 1);
      api.caller.progress(`${what}: ${last}`);
    }
    return undefined;
  };
  return api.until(`the ${what}`, poll, watch.pause);
}

/** The last lines of a task's log; none if it cannot be read, since the outcome is known without it. */
async function tailOf(api: Api, path: string, count: number): Promise<string[]> {
  const page = (start: number): Promise<{ data: { t: string }[]; total?: number }> =>
    api.getReply(`${path}/log`, { start, limit: PAGE });
  try {
    const first = await page(0);
    const { data } = (first.total ?? 0) > PAGE ? await page((first.total ?? 0) - PAGE) : first;
    return data
      .map(({ t }) => hideCredentialsIn(String(t)).slice(0, 500))
      .filter(Boolean)
      .slice(-count);
  } catch {
    return [];
  }
}
