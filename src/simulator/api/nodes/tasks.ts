import { badParams } from "../../core/errors.ts";
import { vmid } from "../../core/formats.ts";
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

function findTask({ cluster, node, caller }: Call, upid: string, privilege: string): Task {
  const starter = UPID.exec(upid)?.[1] ?? badParams({ upid: "unable to parse worker upid" });
  const task = cluster.tasks.byUpid.get(upid);
  if (task?.node !== node) badParams({ upid: "no such task" });
  if (!owns(caller, starter)) caller.require(`/nodes/${node.name}`, privilege);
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
  statusfilter: text({ list: true }),
  errors: flag,
  source: oneOf("archive active all"),
  since: integer(),
  until: integer(),
};

export const taskRoutes = [
  get("/nodes/{node}/tasks", { allow: anyUser, params: filters }, (call, input) => {
    const { start = 0, limit = 50, source = "archive", since = 0, until = Infinity, userfilter = "" } = input;
    const outcomes = input.statusfilter
      ? splitList(input.statusfilter.toLowerCase())
      : input.errors
        ? ["warning", "error"]
        : undefined;
    const tasks = visibleTasks(call).filter(
      (task) =>
        task.node === call.node &&
        (source === "all" || (source === "active") === (task.exitstatus === undefined)) &&
        (input.vmid === undefined || task.id === String(input.vmid)) &&
        (!input.typefilter || task.type === input.typefilter) &&
        task.caller.id.toLowerCase().includes(userfilter.toLowerCase()) &&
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
      const { lines } = findTask(call, upid, "Sys.Audit");
      const rows = (lines.length > 0 ? lines : ["no content"]).map((t, index) => ({ n: index + 1, t }));
      call.extra.total = rows.length;
      return rows.slice(start, limit === 0 ? undefined : start + limit);
    },
  ),

  del("/nodes/{node}/tasks/{upid}", { allow: anyUser }, (call, { upid }) =>
    findTask(call, upid, "Sys.Modify").interrupt(),
  ),
];
