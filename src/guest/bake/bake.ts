/** Boots a new VM once with the user's data, so that it can become a template. */
import { type Api, apiPath } from "../../pve/api.ts";
import { hasCode, unless } from "../../pve/errors.ts";
import type { TaskRow } from "../../pve/formats/task.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { type CloudInitStatus, cloudInitStatusOf } from "../apply/cloud-init-status.ts";
import { converge } from "../apply/converge.ts";
import { readStatus, reread, unlocked } from "../cluster/observe.ts";
import type { DiffInput } from "../diff/steps.ts";
import { type Guest, label, reportsAddresses } from "../guest.ts";
import type { Bake, Desired } from "../intent.ts";
import type { Job } from "../job.ts";
import { CannotRun, commandProbe } from "../ops/exec.ts";
import { hardStop, start } from "../ops/power.ts";
import { isWindows } from "../seed/seed.ts";
import { noteGuest } from "../tracking.ts";
import { bakeVendorData } from "./recipe.ts";

/** Gives the VM cleaned and powered off, still with the bake's seed. After a failure it stays as it is, for inspection. */
export async function bake(job: Job, recipe: Bake, input: DiffInput, node: string): Promise<Guest> {
  const { api } = job;
  // A run that was killed may have left it in the middle of an earlier bake.
  const off = input.guest.running ? await reread(api, await hardStop(api, input.guest)) : input.guest;
  const ready = await converge(job, { ...input, guest: off, desired: forBake(input.desired, recipe) }, node);
  if (isWindows(ready)) throw failure(ready, recipe, "cannot be baked", "A bake needs cloud-init and systemd.");
  const guest = await start(api, ready);
  noteGuest(job, guest);
  const before = await tasksOf(api, guest);
  api.caller.progress(`Baking ${label(guest)}, which powers off when it is done`);
  await powerOff(api.within(recipe.milliseconds), guest, recipe);
  const outside = await stopFromOutside(api, guest, before);
  if (outside) {
    const detail = `The task ${outside.type} of ${outside.user} came between, so Drover cannot tell whether the bake had ended.`;
    throw failure(guest, recipe, "was stopped during its bake", detail);
  }
  return unlocked(api, { ...(await reread(api, guest)), running: false });
}

/** Protection would keep the next apply from replacing a VM whose bake failed. */
function forBake(desired: Desired, { userData, path }: Bake): Desired {
  const { seed: own, ...drive } = desired.cloudInit ?? {};
  const seed = { userData, vendorData: bakeVendorData(), networkConfig: own?.networkConfig, withoutLogin: true };
  const keys = { ...desired.keys, protection: { value: null } };
  return { ...desired, keys, password: undefined, cloudInit: { ...drive, seed, path } };
}

function failure(guest: Guest, { path }: Bake, what: string, detail: string): Problem {
  const stays = "It has not become a template. It stays for inspection, and the next apply replaces it.";
  return new Problem(`${label(guest)} ${what}`, `${detail}\n${stays}`, path);
}

/** Waits until the VM is off. Without an agent, only the time limit shows a failure. */
async function powerOff(api: Api, guest: Guest, recipe: Bake): Promise<void> {
  const probe = commandProbe(api, guest, ["cloud-init", "status", "--long"]);
  let asks = reportsAddresses(guest);
  let status: CloudInitStatus | undefined;
  const ask = async (): Promise<void> => {
    const exit = await probe().catch((error: unknown) => {
      if (!(error instanceof CannotRun || hasCode(error, "forbidden"))) throw error;
      asks = false;
    });
    status = exit ? cloudInitStatusOf(exit) : status;
  };
  const ended = api.until("the bake", async () => {
    if ((await unless(readStatus(api, guest), "unreachable"))?.running === false) return true;
    if (asks) await ask();
    if (status?.state === "disabled") throw failure(guest, recipe, "did not run cloud-init", status.text);
    if (status?.state === "error" || status?.state === "degraded")
      throw failure(guest, recipe, "failed its bake", status.text);
    return undefined;
  });
  if (await unless(ended, "timeout")) return;
  const unheard =
    "No guest agent answered, so cloud-init's errors are only on its console and in /var/log/cloud-init-output.log. " +
    "It may also be slow, or lack cloud-init, systemd or a network.";
  const detail = status ? `Allow more time in bake.timeout, or find what holds it up.\n${status.text}` : unheard;
  throw failure(guest, recipe, `did not finish its bake within ${recipe.milliseconds / 1000} s`, detail);
}

async function tasksOf(api: Api, { node, vmId }: Guest): Promise<TaskRow[]> {
  return api.get<TaskRow[]>(apiPath`/nodes/${node}/tasks`, { vmid: vmId, source: "all" });
}

/** A stop through Proxmox looks like success, and so does a node's reboot. Only their tasks give them away. */
async function stopFromOutside(api: Api, guest: Guest, before: readonly TaskRow[]): Promise<TaskRow | undefined> {
  const since = before.find(({ type }) => type === "qmstart")?.starttime;
  const filter = { typefilter: "startall", source: "all", since };
  const boots = since ? await api.get<TaskRow[]>(apiPath`/nodes/${guest.node}/tasks`, filter) : [];
  const later = (await tasksOf(api, guest)).filter(({ upid }) => !before.some((task) => task.upid === upid));
  return later.find(({ type }) => /^qm(?:start|stop|shutdown|reboot|reset|suspend)$/.test(type)) ?? boots[0];
}
