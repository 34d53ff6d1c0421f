/** Puts all that is staged in the SDN configuration into effect, whoever staged it. */

import { type Api, apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { succeeded } from "../../pve/formats/task.ts";
import { Problem } from "../../schema/diagnostics.ts";
import type { SdnLock } from "./lock.ts";

const RELOADING = /^(\S+): reloading network config/;

/** What failed on each node. The apply's task succeeds regardless, and only its log and the nodes' own tasks tell. */
async function failuresOf(api: Api, upid: string): Promise<string[]> {
  const [, runner = "", , , began = "0"] = upid.split(":");
  const log = await api.get<{ t: string }[]>(apiPath`/nodes/${runner}/tasks/${upid}/log`, { limit: 5000 });
  const complaints = new Map<string, string[]>();
  let current: string[] = [];
  for (const { t: line } of log) {
    const node = RELOADING.exec(line)?.[1];
    if (node) {
      current = [];
      complaints.set(node, current);
    } else if (/\b(failed|error)\b/i.test(line) && !/^\s*warn/i.test(line)) current.push(line);
  }
  const lastReload = { typefilter: "srvreload", since: Number.parseInt(began, 16), limit: 1 };
  const failures = [...complaints].map(async ([node, lines]) => {
    if (lines.length > 0) return lines.map((line) => `${node}: ${line}`);
    const tasks = api.get<{ id?: string; status?: string }[]>(apiPath`/nodes/${node}/tasks`, lastReload);
    const [{ id, status = "OK" } = {}] = (await unless(tasks, "forbidden", "unreachable")) ?? [];
    return id === "networking" && !succeeded(status) ? [`${node}: ${status}`] : [];
  });
  return (await Promise.all(failures)).flat();
}

/** The server frees the lock as it commits, so that a run which is killed during the reloads leaves none behind. */
export async function applyAll(api: Api, lock: SdnLock, committed?: () => void): Promise<void> {
  let upid = "";
  const started = (task: string): void => {
    upid = task;
    lock.forget();
    committed?.();
  };
  const params = lock.params["lock-token"] ? { ...lock.params, "release-lock": true } : {};
  await api.task("PUT", "/cluster/sdn", params, { idempotent: true, started });
  const failures = upid ? await failuresOf(api, upid) : [];
  if (failures.length === 0) return;
  throw new Problem(
    "The SDN configuration did not take effect on every node",
    `${failures.join("\n")}\nThe change is saved, and the other nodes have it. ` +
      "Mend those nodes, then reload them with `pvesh set /cluster/sdn`.",
  );
}
