/** A task as a node lists it, newest first. One that still runs has no end. */
export interface TaskRow {
  readonly upid: string;
  readonly type: string;
  readonly user: string;
  readonly status?: string;
  readonly starttime: number;
  readonly endtime?: number;
}

export function succeeded(status: string | undefined): boolean {
  return /^(?:OK|WARNINGS)/.test(status ?? "");
}

export function hasFailed(task: TaskRow | undefined): task is TaskRow {
  return !!task?.endtime && !succeeded(task.status ?? "OK");
}
