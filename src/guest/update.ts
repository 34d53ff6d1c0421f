import { unless } from "../pve/errors.ts";
import { keyPrefix } from "../pve/formats/keys.ts";
import { Problem } from "../schema/diagnostics.ts";
import { surely } from "../schema/planned.ts";
import { glanceAtNics, type Nic } from "./addresses.ts";
import { converge } from "./apply/converge.ts";
import { waitFor } from "./apply/waits.ts";
import { assessUpdate, type Candidate, choose, refuse } from "./assess.ts";
import { exclusiveVolumes, requireSoleUser, requireUnborrowed } from "./cluster/borrowers.ts";
import { type Address, reread } from "./cluster/observe.ts";
import type { Difference, DiffInput } from "./diff/steps.ts";
import { type Work, withDowntime } from "./downtime.ts";
import type { Effect } from "./effects.ts";
import { effectsOf, hasEffect, nameOf, requireAnnounced } from "./effects.ts";
import { waitInRoll, waitUntilWell } from "./group/health.ts";
import { inRoll, type Turn } from "./group/roll.ts";
import { isUnready, setMark } from "./group/unready.ts";
import { driveAt, type Guest, guestPath, label } from "./guest.ts";
import type { Desired, Intent, Wait } from "./intent.ts";
import type { Job } from "./job.ts";
import { owe, settleDebts } from "./job.ts";
import { makeLastBackup } from "./last-backup.ts";
import { managedParts } from "./parts/index.ts";
import { type Debt, isAdopting, mergeOwnership, NO_CLOUD_INIT, type Ownership, ownershipOf } from "./private-data.ts";
import { clearLeftovers, closeRebuild, makeCopies, putBack, swapIn } from "./rebuild/disks.ts";
import { isUnfinished } from "./rebuild/marks.ts";
import { rebuildOf, type SourceEdit } from "./rebuild/rebuild.ts";
import { type Create, planScratch, type Scratch } from "./rebuild/scratch.ts";
import { CLOUD_INIT_DATA, pendingOfOurs, policyRefusals, restartReasons } from "./restarts.ts";
import { rollBack } from "./rollback.ts";
import { sweepSeeds } from "./seed/volumes.ts";
import { findOurs, noteGuest, type Observation } from "./tracking.ts";
import { driveText } from "./wishes.ts";

/** What an update must know of the guest's past. */
export interface Past {
  readonly owned: Ownership;
  readonly newPassword: boolean;
  /** The intent of the prior state, to which a failed update returns. */
  readonly previous?: Intent;
  /** What has become of its source. Without this, a rebuild is neither begun nor cleared away. */
  readonly source?: { readonly edit?: SourceEdit | "kept"; readonly create: Create };
}

/** An update that has been worked out from a fresh reading, and that the plan announced. */
interface Update extends Candidate {
  readonly effects: readonly Effect[];
  /** Where the disks of a rebuild are made. */
  readonly scratch?: Scratch;
  readonly turn?: Turn;
  /** It has not been seen well since an earlier turn. */
  readonly unchecked?: boolean;
}

/** Brings an existing guest to the intent, with at most one restart. A member of a group waits for its turn first. */
export async function updateGuest(job: Job, intent: Intent, address: Address, past: Past): Promise<Observation> {
  const { group, timeoutMilliseconds } = intent.policy;
  if (!group) return updateAlone(job, await prepare(job, intent, address, past), past);
  return inRoll(job, group, address.vmId, async (takeTurn) => {
    const update = await prepare(job, intent, address, past);
    if (!needsTurn(job, update)) return carryThrough(job, update, past);
    const turn = await takeTurn(update.input.guest, intent.policy);
    const renewed = { ...job, api: job.api.within(timeoutMilliseconds) };
    const now = await prepare(renewed, intent, address, past);
    const policy = { ...now.input.policy, wait: await waitInRoll(renewed, now.input.guest, intent.policy.wait) };
    const unchecked = isUnready(update.input.guest);
    return carryThrough(renewed, { ...now, input: { ...now.input, policy }, turn, unchecked }, past);
  });
}

/** A restart that the plan announced may turn out to be needed only once the changes are written. */
function needsTurn({ announced = [] }: Job, { effects, input: { guest } }: Update): boolean {
  const mayRestart = announced.includes(nameOf({ type: "restart", reasons: [], certain: true }));
  return hasEffect(effects, "start", "restart") || mayRestart || isUnready(guest);
}

/** A guest that has left its group may still have the mark of its last turn. */
async function updateAlone(job: Job, update: Update, past: Past): Promise<Observation> {
  const observation = await carryThrough(job, update, past);
  if (update.input.policy.group === undefined || !isUnready(observation.guest)) return observation;
  const guest = await setMark(job.api, observation.guest, undefined);
  noteGuest(job, guest);
  return { ...observation, guest };
}

/** Makes no write. */
async function prepare(job: Job, intent: Intent, address: Address, past: Past): Promise<Update> {
  const { policy } = intent;
  const { owned, newPassword, source } = past;
  const guest = await findOurs(job, { ...address, withParts: managedParts(intent.desired.parts, owned) });
  if (!guest)
    throw new Problem(`${label(address)} no longer exists`, "Refresh the state and plan again, which creates it anew.");
  const data = job.privateData();
  const desired = { ...intent.desired, rebuild: source && rebuildOf(intent.desired, guest, data, source.edit) };
  const base = { desired, policy, guest, owned, data, fresh: false, spellOut: false, newPassword };
  const candidate = await choose(job, desired, await assessUpdate(job, base), guest);
  refuse(job, policyRefusals(candidate.input, candidate.difference));
  const effects = effectsOf(candidate.input, candidate.difference);
  requireAnnounced(guest, effects, job.announced);
  await checkVolumes(job, intent, candidate, effects);
  const scratch = await planScratch(job, { ...intent, desired }, guest);
  refuse(job, scratch?.candidates.flatMap(({ refusals, missing }) => [...refusals, ...missing]) ?? []);
  return { ...candidate, effects, scratch };
}

/** No disk is deleted under another guest, and none is written to by two. */
async function checkVolumes(job: Job, intent: Intent, candidate: Candidate, effects: readonly Effect[]): Promise<void> {
  const { guest } = candidate.input;
  const deleted = effects.flatMap((effect) => (effect.type === "delete" ? [effect.drive.volume] : []));
  const renewed = candidate.input.desired.rebuild?.slots.flatMap((slot) => driveAt(guest, slot)?.volume ?? []) ?? [];
  await requireUnborrowed(job, guest, [...deleted, ...renewed]);
  const attached = candidate.difference.keys.filter(
    (key) => driveText(intent.desired.keys[key], "volume") !== driveAt(guest, key)?.volume,
  );
  const slots = hasEffect(effects, "start") ? undefined : guest.running && !hasEffect(effects, "stop") ? attached : [];
  await requireSoleUser(job, intent, { ...guest, node: candidate.node }, exclusiveVolumes(intent, slots));
}

/** The old disks of a rebuild go only once the guest is well. Its leftovers go however it ends. */
async function carryThrough(job: Job, update: Update, past: Past): Promise<Observation> {
  const { desired, policy, guest: before } = update.input;
  if (!past.source || !(desired.rebuild || isUnfinished(before))) return carryOut(job, update, past);
  try {
    const observation = await carryOut(job, update, past);
    const renewed = { ...job, api: job.api.within(policy.timeoutMilliseconds) };
    const now = await reread(renewed.api, observation.guest);
    const closed = await closeRebuild(renewed, now, update.scratch ? "delete" : "keep");
    const guest = await clearLeftovers(job, policy, closed);
    noteGuest(job, guest);
    return { ...observation, guest };
  } catch (error) {
    update.turn?.failed();
    await clearLeftovers(job, policy, before);
    throw error;
  }
}

async function carryOut(job: Job, update: Update, { previous, source }: Past): Promise<Observation> {
  const { input, difference, node, effects, scratch, turn } = update;
  const { desired, policy, guest: before, owned } = input;
  const touched = mergeOwnership(owned, ownershipOf(desired));
  const ours = mergeOwnership(touched, wholeKeys(difference.keys));
  job.remember({ owned: touched, adopting: isAdopting(job.privateData()) || undefined });
  owe(job, ...debtsOf(input, difference));
  const work: Work = {
    change: async (down) => {
      const staged = scratch && source && (await makeCopies(job, source.create, scratch, desired, before));
      let guest = staged?.guest ?? before;
      if (difference.offline.length > 0) turn?.down();
      if (hasEffect(effects, "stop")) guest = await down.shutDown(guest);
      else if (difference.offline.length > 0) guest = await down.pause(guest);
      if (desired.rebuild) {
        guest = await reread(job.api, await makeLastBackup(job, policy, guest));
        guest = await (staged ? swapIn(job, guest, staged.copies) : putBack(job, guest));
      }
      guest = await converge(job, { ...input, desired: { ...desired, rebuild: undefined }, guest }, node);
      if (guest.running ? mustReboot(job, input, difference, guest, ours) : hasEffect(effects, "start")) {
        turn?.down();
        down.boot();
      }
      return guest;
    },
    finish: async (guest, booted) => {
      if (difference.cloudInit && guest.running && !booted) await regenerateCloudInit(job, desired, guest);
      const unfinished = Object.fromEntries(pendingOfOurs(guest, ours).map((key) => [key, ours[key] ?? []]));
      const cloudInit = desired.cloudInit ? {} : NO_CLOUD_INIT;
      job.remember({ owned: { ...unfinished, ...ownershipOf(desired) }, adopting: undefined, ...cloudInit });
      settleDebts(job, "password", "restart", "start");
      noteGuest(job, await sweepSeeds(job, guest));
    },
    rollBack: (fresh, guest) => {
      turn?.failed();
      return rollBack(fresh, { input, difference, previous, recovered: turn?.recovered }, guest);
    },
  };
  const { guest, booted, nics } = await withDowntime(job, before, policy, work).catch(async (error: unknown) => {
    await claimPending(job, before, difference.keys);
    throw error;
  });
  if (update.unchecked && guest.running && !booted)
    return { guest, nics: await waitUntilWell(job, guest, policy.wait, policy.group?.minReadyMilliseconds) };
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
