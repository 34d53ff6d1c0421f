import { badParams } from "../../core/errors.ts";
import { checked, listOf, vmid } from "../../core/formats.ts";
import { flag, integer, oneOf, text } from "../../core/params.ts";
import { anyUser, type Call, del, get } from "../../core/route.ts";
import { splitList } from "../../core/text.ts";
import type { Caller } from "../../model/caller.ts";
import { succeeded, type Task } from "../../model/tasks.ts";

const UPID = /^UPID:[a-zA-Z0-9-]+:[0-9A-Fa-f]{8}:[0-9A-Fa-f]{8,9}:[0-9A-Fa-f]{8}:[^:\s/]+:[^:\s/]*:([^:\s/]+):$/;

/** A user owns the tasks of its tokens, but a token only its own. */
function owns(caller: Caller, starter: string): boolean {
  return caller.id === starter || caller.id === starter.split("!")[0];
}

const starterOf = (upid: string): string => UPID.exec(upid)?.[1] ?? badParams({ upid: "unable to parse worker upid" });

function localTask({ cluster, node }: Call, upid: string): Task | undefined {
  const task = cluster.tasks.byUpid.get(upid);
  return task?.node === node ? task : undefined;
}

function authorize({ node, caller }: Call, starter: string, privilege: string): void {
  if (!owns(caller, starter)) caller.require(`/nodes/${node.name}`, privilege);
}

function findTask(call: Call, upid: string, privilege: string): Task {
  const starter = starterOf(upid);
  const task = localTask(call, upid) ?? badParams({ upid: "no such task" });
  authorize(call, starter, privilege);
  return task;
}

function describe({ upid, node, pid, pstart, starttime, type, id, caller }: Task): Record<string, unknown> {
  return {
    upid,
    node: node.name,
    pid,
    pstart,
    starttime,
    type,
    id,
    user: caller.userid,
    tokenid: caller.id.split("!")[1],
  };
}

function outcome({ exitstatus }: Task): string {
  if (exitstatus === undefined) return "unknown";
  return exitstatus === "OK" ? "ok" : succeeded(exitstatus) ? "warning" : "error";
}

function visibleTasks({ cluster, caller }: Call): Task[] {
  const all = [...cluster.tasks.byUpid.values()].reverse();
  return all.filter((task) => owns(caller, task.caller.id) || caller.can(`/nodes/${task.node.name}`, "Sys.Audit"));
}

const page = { start: integer(0), limit: integer(0) };
const filters = {
  ...page,
  vmid,
  userfilter: text(),
  typefilter: text(),
  statusfilter: listOf(checked(/^(ok|error|warning|unknown)$/i, "invalid status '%s'")),
  errors: flag,
  source: oneOf("archive active all"),
  since: integer(),
  until: integer(),
};

export const taskRoutes = [
  get("/nodes/{node}/tasks", { allow: anyUser, params: filters }, (call, input) => {
    const { start = 0, limit = 50, source = "archive", since = 0, until = Infinity, userfilter = "" } = input;
    const outcomes = input.errors
      ? ["warning", "error", "unknown"]
      : input.statusfilter === undefined
        ? undefined
        : splitList(input.statusfilter.toLowerCase());
    const tasks = visibleTasks(call).filter(
      (task) =>
        task.node === call.node &&
        (source === "all" || (source === "active") === (task.exitstatus === undefined)) &&
        (input.vmid === undefined || task.id === String(input.vmid)) &&
        (!input.typefilter || task.type === input.typefilter) &&
        (task.exitstatus === undefined ? task.caller.id : task.caller.userid)
          .toLowerCase()
          .includes(userfilter.toLowerCase()) &&
        (outcomes?.includes(outcome(task)) ?? true) &&
        task.starttime >= since &&
        task.starttime <= until,
    );
    call.extra.total = tasks.length || undefined;
    return tasks
      .slice(start, start + limit)
      .map((task) =>
        task.exitstatus === undefined
          ? { ...describe(task), user: task.caller.id, tokenid: undefined, saved: "0", status: "RUNNING" }
          : { ...describe(task), endtime: task.endtime, status: task.exitstatus },
      );
  }),

  get("/cluster/tasks", { allow: anyUser }, (call) =>
    visibleTasks(call)
      .slice(0, 100)
      .map((task) => {
        const { upid, type, id, starttime, endtime, exitstatus } = task;
        return {
          upid,
          node: task.node.name,
          type,
          id,
          user: task.caller.id,
          starttime,
          endtime,
          status: exitstatus,
          saved: endtime ? "1" : "0",
        };
      }),
  ),

  get("/nodes/{node}/tasks/{upid}/status", { allow: anyUser, privileged: true }, (call, { upid }) => {
    const task = findTask(call, upid, "Sys.Audit");
    return {
      ...describe(task),
      status: task.exitstatus === undefined ? "running" : "stopped",
      exitstatus: task.exitstatus,
    };
  }),

  get(
    "/nodes/{node}/tasks/{upid}/log",
    { allow: anyUser, privileged: true, params: page },
    (call, { upid, start = 0, limit = 50 }) => {
      authorize(call, starterOf(upid), "Sys.Audit");
      const lines = localTask(call, upid)?.lines;
      call.extra.total = lines?.length || 1;
      if (!lines?.length)
        return [{ n: 1, t: lines ? "no content" : "unable to open file - No such file or directory" }];
      const rows = lines.map((t, index) => ({ n: index + 1, t }));
      return rows.slice(start, limit === 0 ? undefined : start + limit);
    },
  ),

  del("/nodes/{node}/tasks/{upid}", { allow: anyUser }, (call, { upid }) =>
    findTask(call, upid, "Sys.Modify").interrupt(),
  ),
];
