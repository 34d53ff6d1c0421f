/** Boots a new VM once with the user's data, so that it can become a template. */
import { type Api, apiPath } from "../../pve/api.ts";
import { hasCode, unless } from "../../pve/errors.ts";
import type { TaskRow } from "../../pve/formats/task.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { type CloudInitStatus, cloudInitStatusOf } from "../apply/cloud-init-status.ts";
import { converge } from "../apply/converge.ts";
import { reread, unlocked } from "../cluster/observe.ts";
import type { DiffInput } from "../diff/steps.ts";
import { type Guest, guestPath, label, reportsAddresses } from "../guest.ts";
import type { Bake, Desired } from "../intent.ts";
import type { Job } from "../job.ts";
import { CannotRun, commandProbe } from "../ops/exec.ts";
import { DEFAULT_GRACE, hardStop, shutDown, start } from "../ops/power.ts";
import { isWindows, seedsOf } from "../seed/seed.ts";
import { noteGuest } from "../tracking.ts";
import { bakeVendorData, SIGNAL_BYTES } from "./recipe.ts";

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
  api.caller.progress(`Baking ${label(guest)}`);
  await awaitSignal(api.within(recipe.milliseconds), guest, recipe);
  const outside = await restartFromOutside(api, guest, before);
  if (outside) throw restarted(guest, recipe, `The task ${outside.type} of ${outside.user} came between`);
  // The guest wrote everything out before its signal, so cutting its power loses nothing.
  await shutDown(api, guest, { ...DEFAULT_GRACE, force: true });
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

/** After a restart cloud-init skips the step that was broken off, and may report success. */
function restarted(guest: Guest, recipe: Bake, evidence: string): Problem {
  return failure(guest, recipe, "was restarted during its bake", `${evidence}, so a step may have been broken off.`);
}

interface Status {
  readonly status: string;
  readonly pid?: number;
  /** By slot. It is missing while QEMU is slow to answer. */
  readonly blockstat?: Readonly<Record<string, { readonly wr_bytes?: number }>>;
}

/** Gives a function that tells whether the guest has signalled the end of its bake, and throws if it no longer can. */
function signalProbe(api: Api, guest: Guest, recipe: Bake): () => Promise<boolean> {
  let firstPid: number | undefined;
  return async () => {
    const now = await unless(api.get<Status>(guestPath(guest, "/status/current")), "unreachable");
    if (!now) return false;
    if (now.status !== "running") {
      const detail =
        "A script powered it off, someone stopped it, or its QEMU process died. No script in bake.user_data may power off.";
      throw failure(guest, recipe, "went off before its bake had ended", detail);
    }
    firstPid ??= now.pid;
    if (now.pid !== firstPid) throw restarted(guest, recipe, "It has another QEMU process");
    return seedsOf(guest).some(([slot]) => Number(now.blockstat?.[slot]?.wr_bytes) === SIGNAL_BYTES);
  };
}

/** Without an agent, only the time limit shows that cloud-init has failed. */
async function awaitSignal(api: Api, guest: Guest, recipe: Bake): Promise<void> {
  const probe = commandProbe(api, guest, ["cloud-init", "status", "--long"]);
  const hasSignalled = signalProbe(api, guest, recipe);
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
    if (await hasSignalled()) return true;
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
  const reboots = "A bake also never ends after a reboot by one of its scripts.";
  const detail = status ? `Allow more time in bake.timeout, or find what holds it up.\n${status.text}` : unheard;
  throw failure(
    guest,
    recipe,
    `did not finish its bake within ${recipe.milliseconds / 1000} s`,
    `${detail}\n${reboots}`,
  );
}

async function tasksOf(api: Api, { node, vmId }: Guest): Promise<TaskRow[]> {
  return api.get<TaskRow[]>(apiPath`/nodes/${node}/tasks`, { vmid: vmId, source: "all" });
}

/** A reset keeps QEMU's process, so only its task gives it away. */
async function restartFromOutside(api: Api, guest: Guest, before: readonly TaskRow[]): Promise<TaskRow | undefined> {
  const later = (await tasksOf(api, guest)).filter(({ upid }) => !before.some((task) => task.upid === upid));
  return later.find(({ type }) => /^qm(?:start|reboot|reset)$/.test(type));
}
