import { unless } from "../pve/errors.ts";
import { keyPrefix } from "../pve/formats/keys.ts";
import { Problem } from "../schema/diagnostics.ts";
import { atApply, known, surely } from "../schema/planned.ts";
import { glanceAtNics, type Nic } from "./addresses.ts";
import { converge } from "./apply/converge.ts";
import { obtain } from "./apply/obtain.ts";
import { waitFor } from "./apply/waits.ts";
import { assessCreation, assessUpdate, type Candidate, choose, type NewCandidate, refuse } from "./assess.ts";
import { type Address, observe, readConfig, reread } from "./cluster/observe.ts";
import type { Difference, DiffInput } from "./diff/steps.ts";
import { type Work, withDowntime } from "./downtime.ts";
import { effectsOf, hasEffect, requireAnnounced } from "./effects.ts";
import { emptyGuest, type Guest, guestPath, isTemplate, type Location, label } from "./guest.ts";
import type { Desired, Intent, Wait } from "./intent.ts";
import type { Job } from "./job.ts";
import { owe, settleDebts } from "./job.ts";
import { reboot, start } from "./ops/power.ts";
import { convertToTemplate } from "./ops/template.ts";
import { managedParts } from "./parts/index.ts";
import { type Debt, isAdopting, mergeOwnership, type Ownership, ownershipOf } from "./private-data.ts";
import { CLOUD_INIT_DATA, pendingOfOurs, policyRefusals, restartReasons } from "./restarts.ts";
import { sweepSeeds } from "./seed/volumes.ts";
import { sourceFor } from "./sources/index.ts";
import type { Source } from "./sources/source.ts";
import { findOurs, noteGuest, type Observation } from "./tracking.ts";
import { type Wishes, wishedText } from "./wishes.ts";

const NO_CLOUD_INIT = { addedCloudInit: undefined, cloudInitSlot: undefined };

/** Makes a guest, and finishes it before its first boot. `exists` is called as soon as there is one to keep in the state. */
export async function createGuest(job: Job, intent: Intent, exists: (at: Location) => void): Promise<Observation> {
  const { creation, policy } = intent;
  const source = sourceFor(job.api, atApply(creation.source), intent.desired);
  const candidate = await choose(job, intent.desired, await assessCreation(job, intent, source));
  let guest = await obtainNew(job, intent, source, candidate, exists);
  guest = await finishNew(job, candidate, guest);
  exists(guest);
  if (surely(intent.desired.template, true)) {
    guest = await convertToTemplate(job.api, guest);
    noteGuest(job, guest);
  }
  if (!creation.start || isTemplate(guest)) return { guest, nics: [] };
  guest = await start(job.api, guest);
  // A guest that has only just been started may not hear the request yet, and has nothing to lose.
  if (creation.restart) guest = await reboot(job.api, guest, { ...policy.shutdown, force: true });
  noteGuest(job, guest);
  return { guest, nics: policy.wait && (await waitFor(job, guest, policy.wait)) };
}

/** Has the source make the guest, and reads it. */
async function obtainNew(
  job: Job,
  intent: Intent,
  source: Source,
  candidate: NewCandidate,
  exists: (at: Location) => void,
): Promise<Guest> {
  const { preview, input, difference } = candidate;
  const written = Object.assign({}, ...difference.steps.map((step) => (step.type === "write" ? step.set : {})));
  const call = await source.request({ preview, written, defaultStorage: atApply(input.defaultStorage) });
  const at = await obtain(job, intent, call, (location) => {
    job.run.managed.add(location.vmId);
    job.remember({
      owned: ownershipOf(input.desired),
      created: true,
      addedCloudInit: difference.addsCloudInit || undefined,
      cloudInitSlot: difference.cloudInitSlot,
    });
    exists(location);
  });
  const guest = {
    ...emptyGuest(at),
    ...(await readConfig(job.api, at)),
    parts: { pool: wishedText(intent.desired.parts.pool) ?? null },
  };
  noteGuest(job, guest);
  return guest;
}

/** Brings a guest that has never run to what is desired, short of converting it. */
async function finishNew(job: Job, { input, node }: Candidate, obtained: Guest): Promise<Guest> {
  // An inherited protection may have to be lifted on the way, and must then come back.
  const protection: Wishes = obtained.config.protection === "1" ? { protection: { value: "1" } } : {};
  const desired = {
    ...input.desired,
    keys: { ...protection, ...input.desired.keys },
    nodes: [node],
    template: known(undefined),
  };
  const guest = await converge(job, { ...input, desired, guest: obtained }, node);
  if (!desired.cloudInit) job.remember(NO_CLOUD_INIT);
  noteGuest(job, guest);
  return guest;
}

/** Takes over the guest that has the VMID, if the intent allows that and there is one. */
export async function recycleGuest(job: Job, intent: Intent): Promise<Observation | undefined> {
  const { kind } = intent;
  const { vmId, recycle } = intent.creation;
  if (!recycle || vmId === undefined || !(await observe(job.api, { kind, vmId }, "change"))) return undefined;
  return updateGuest(job, intent, { kind, vmId }, {}, true);
}

/** Brings an existing guest to the intent, with at most one restart. */
export async function updateGuest(
  job: Job,
  { desired, policy }: Pick<Intent, "desired" | "policy">,
  address: Address,
  owned: Ownership,
  newPassword: boolean,
): Promise<Observation> {
  const before = await findOurs(job, { ...address, withParts: managedParts(desired.parts, owned) });
  if (!before)
    throw new Problem(`${label(address)} no longer exists`, "Refresh the state and plan again, which creates it anew.");
  const base = {
    desired,
    policy,
    guest: before,
    owned,
    data: job.privateData(),
    fresh: false,
    spellOut: false,
    newPassword,
  };
  const { input, difference, node } = await choose(job, desired, await assessUpdate(job, base), before);
  refuse(job, policyRefusals(input, difference));
  const effects = effectsOf(input, difference);
  requireAnnounced(before, effects, job.announced);

  const touched = mergeOwnership(owned, ownershipOf(desired));
  const ours = mergeOwnership(touched, wholeKeys(difference.keys));
  job.remember({ owned: touched, adopting: isAdopting(job.privateData()) || undefined });
  owe(job, ...debtsOf(input, difference));
  const update: Work = {
    change: async (down) => {
      let guest = before;
      if (hasEffect(effects, "stop")) guest = await down.shutDown(guest);
      else if (difference.offline.length > 0) guest = await down.pause(guest);
      guest = await converge(job, { ...input, guest }, node);
      if (guest.running ? mustReboot(job, input, difference, guest, ours) : hasEffect(effects, "start")) down.boot();
      return guest;
    },
    finish: async (guest, booted) => {
      if (difference.cloudInit && guest.running && !booted) await regenerateCloudInit(job, desired, guest);
      const unfinished = Object.fromEntries(pendingOfOurs(guest, ours).map((key) => [key, ours[key] ?? []]));
      const cloudInit = desired.cloudInit ? {} : NO_CLOUD_INIT;
      job.remember({ owned: { ...unfinished, ...ownershipOf(desired) }, adopting: undefined, ...cloudInit });
      settleDebts(job, "password", "restart", "start");
      await sweepSeeds(job, guest);
      noteGuest(job, guest);
    },
  };
  const { guest, booted, nics } = await withDowntime(job, before, policy, update).catch(async (error: unknown) => {
    await claimPending(job, before, difference.keys);
    throw error;
  });
  return { guest, nics: booted ? nics : await nicsWithoutBoot(job, guest, difference, policy.wait) };
}

/** Whether a guest that has run throughout must be rebooted for what is pending, as far as the policy allows. */
function mustReboot(job: Job, input: DiffInput, difference: Difference, guest: Guest, ours: Ownership): boolean {
  const { restart, restartPath } = input.policy;
  const stale = restartReasons(input, difference).includes(CLOUD_INIT_DATA);
  const reasons = [...pendingOfOurs(guest, ours), ...(stale ? [CLOUD_INIT_DATA] : [])];
  if (reasons.length === 0) return false;
  if (surely(restart, "if_needed")) {
    requireAnnounced(guest, [{ type: "restart", reasons, certain: true }], job.announced);
    return true;
  }
  const [summary, detail] = [`${label(guest)} needs a restart`, `Until then these wait: ${reasons.join(", ")}.`];
  if (surely(restart, "fail")) throw new Problem(summary, `${detail} Restart it, or allow restarts.`, restartPath);
  job.report.warn(summary, detail, restartPath);
  return false;
}

/** The interfaces after an update with no boot. A changed card is waited for where its address is sure to come. */
async function nicsWithoutBoot(job: Job, guest: Guest, { keys }: Difference, wait?: Wait): Promise<Nic[] | undefined> {
  const rewired = guest.running && keys.some((key) => keyPrefix(key) === "net" && key in guest.config);
  if (wait && rewired && (wait.required || guest.kind === "lxc")) return waitFor(job, guest, wait);
  return guest.running && keys.length === 0 ? undefined : glanceAtNics(job, guest);
}

/** What the guest is owed from the first write on, should the update not come to its end. */
function debtsOf(input: DiffInput, difference: Difference): Debt[] {
  const { policy, guest } = input;
  const restarts = surely(policy.restart, "if_needed") && restartReasons(input, difference).includes(CLOUD_INIT_DATA);
  const debts: Debt[] = [];
  if (restarts) debts.push("restart");
  if (difference.keys.includes("cipassword")) debts.push("password");
  if (guest.running && difference.keys.some((key) => keyPrefix(key) === "ipconfig")) debts.push("addresses");
  return debts;
}

function wholeKeys(keys: readonly string[]): Ownership {
  return Object.fromEntries(keys.map((key) => [key, []]));
}

/**
 * An update also changes keys that the configuration does not name, such as the cloud-init drive. Those that it leaves
 * pending as it fails become ours, or the next run would take them for someone else's and never restart for them.
 */
async function claimPending(job: Job, before: Guest, changed: readonly string[]): Promise<void> {
  const { owned = {} } = job.privateData();
  const unnamed = changed.filter((key) => !(key in owned));
  if (!before.running || unnamed.length === 0) return;
  const now = await reread(job.api.aftermath(), before).catch(() => before);
  const left = unnamed.filter((key) => key in now.pending && now.config[key] !== before.config[key]);
  job.remember({ owned: mergeOwnership(owned, wholeKeys(left)) });
}

/** The server rebuilds the drive only at a start, and a reboot from inside the guest is none. */
async function regenerateCloudInit({ api }: Job, desired: Desired, guest: Guest): Promise<void> {
  if (!desired.cloudInit || desired.cloudInit.seed) return;
  await unless(api.write("PUT", guestPath(guest, "/cloudinit"), {}, { idempotent: true }), "forbidden");
}
