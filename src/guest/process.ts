/** Tells whether the run that left a note still lives. Only its own machine can know. */
import { createHash } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";

const ENGINE = process.ppid;

/** The creations that this process has under way. */
export const underWay = new Set<string>();

function linux(read: () => string): string | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** Containers can share a host name, and still have process IDs of their own. */
function machine(): string {
  const namespace = linux(() => readlinkSync("/proc/self/ns/pid"));
  return createHash("sha256").update(`${hostname()} ${namespace}`).digest("hex").slice(0, 12);
}

/** A living process, with its start time where the system tells it, since IDs are used again. */
function nameOf(pid: number): string | undefined {
  const stat = linux(() => readFileSync(`/proc/${pid}/stat`, "utf8"));
  const fields = stat?.slice(stat.lastIndexOf(")") + 2).split(" ");
  if (fields) return fields[0] === "Z" ? undefined : `${pid}.${fields[19]}`;
  try {
    process.kill(pid, 0);
  } catch (error) {
    if (!(error instanceof Error && "code" in error && error.code === "EPERM")) return undefined;
  }
  return String(pid);
}

export function thisRun(): string {
  return [machine(), nameOf(process.pid), nameOf(ENGINE) ?? ENGINE].join("_");
}

/** Without its engine, nothing that this process returns reaches a state. */
export function engineLives(): boolean {
  return nameOf(ENGINE) !== undefined;
}

/** Undefined for a run on another machine. */
export function lives(run: string, creation: string): boolean | undefined {
  const [where, ...processes] = run.split("_");
  if (where !== machine()) return undefined;
  if (processes[0] === nameOf(process.pid)) return underWay.has(creation);
  return processes.every((name) => nameOf(Number.parseInt(name, 10)) === name);
}
