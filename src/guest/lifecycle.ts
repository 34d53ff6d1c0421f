import { unless } from "../pve/errors.ts";
import { keyPrefix } from "../pve/formats/keys.ts";
import { Problem } from "../schema/diagnostics.ts";
import { atApply, known, mayBe, surely } from "../schema/planned.ts";
import { glanceAtNics, type Nic } from "./addresses.ts";
import { converge } from "./apply/converge.ts";
import { obtain } from "./apply/obtain.ts";
import { convertToTemplate } from "./apply/perform.ts";
import { restart, shutDown, start } from "./apply/power.ts";
import { waitFor } from "./apply/waits.ts";
import { assessCreation, assessUpdate, type Candidate, choose, type NewCandidate, refuse } from "./assess.ts";
import { type Address, observe, readConfig, reread, unlocked } from "./cluster/observe.ts";
import type { Difference, DiffInput, Notice } from "./diff/steps.ts";
import { effectsOf, hasEffect, requireAnnounced } from "./effects.ts";
import { emptyGuest, type Guest, guestPath, isTemplate, type Location, label } from "./guest.ts";
import { hasIdentity, identityOf, strangerProblem } from "./identity.ts";
import type { Desired, Intent } from "./intent.ts";
import type { Job } from "./job.ts";
import { owe, settleDebts } from "./job.ts";
import { type Debt, HA, isAdopting, mergeOwnership, type Ownership, ownershipOf } from "./private-data.ts";
import { CLOUD_INIT_DATA, keepsRunning, pendingOfOurs, restartReasons } from "./restarts.ts";
import { adoptSeeds, sweepSeeds } from "./seed/volumes.ts";
import { sourceFor } from "./sources/index.ts";
import type { Source } from "./sources/source.ts";
import { type Wishes, wishedText } from "./wishes.ts";

/** A guest and its interfaces, which are undefined if they could not be learnt and the last known ones stand. */
export interface Observation {
  readonly guest: Guest;
  readonly nics?: readonly Nic[];
}

const NO_CLOUD_INIT = { addedCloudInit: undefined, cloudInitSlot: undefined };

/** Keeps a reading of our guest for the next plan. */
export function noteGuest(job: Job, guest: Guest): void {
  job.run.managed.add(guest.vmId);
  adoptSeeds(job, guest);
  // A guest that is off has no need of a restart, and one that runs none of a start.
  if (guest.running) settleDebts(job, "start");
  else settleDebts(job, "restart", "addresses");
  job.identity.current = identityOf(guest, job.identity.current);
  job.remember({ mark: undefined, seen: { ...guest, digest: "" } });
}

/** Finds our guest for a change. Undefined if it is gone; a stranger under its VMID is an error. */
export async function findOurs(job: Job, address: Address): Promise<Guest | undefined> {
  const guest = await observe(job.api, address, "change");
  if (guest && !(await hasIdentity(job.api, guest, job.identity.current))) throw strangerProblem(guest);
  return guest && unlocked(job.api, guest);
}

/** Makes a guest, and finishes it before its first boot. `exists` is called as soon as there is one to keep in the state. */
export async function createGuest(job: Job, intent: Intent, exists: (at: Location) => void): Promise<Observation> {
  const { creation, policy } = intent;
  const source = sourceFor(job.api, atApply(creation.source), intent.desired);
  const candidate = await choose(job, intent.desired, await assessCreation(job, intent, source));
  let guest = await obtainNew(job, intent, source, candidate, exists);
  guest = await finishNew(job, candidate, guest);
  exists(guest);
  if (surely(intent.desired.template, true)) {
    guest = await convertToTemplate(job, guest);
    noteGuest(job, guest);
  }
  if (!creation.start || isTemplate(guest)) return { guest, nics: [] };
  guest = await start(job, guest);
  if (creation.restart) guest = await restart(job, guest, policy.shutdownSeconds);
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
    pool: wishedText(intent.desired.pool) ?? null,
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

/** What the restart policy says against a change. */
export function policyRefusals(input: DiffInput, difference: Candidate["difference"]): Notice[] {
  const { desired, policy, guest } = input;
  const needed = surely(policy.restart, "fail") ? restartReasons(input, difference) : difference.offline;
  const reasons = needed.filter((reason) => !difference.uncertain.includes(reason));
  const decided = desired.power.known && desired.template.known && !mayBe(policy.restart, "if_needed");
  if (!decided || !keepsRunning(input) || reasons.length === 0) return [];
  const detail = `A restart is needed for: ${reasons.join(", ")}. Allow restarts, or stop the guest first.`;
  return [
    { summary: `${label(guest)} would have to restart, and that is not allowed`, detail, path: policy.restartPath },
  ];
}

/** Brings an existing guest to the intent, with at most one restart. */
export async function updateGuest(
  job: Job,
  { desired, policy }: Pick<Intent, "desired" | "policy">,
  address: Address,
  owned: Ownership,
  newPassword: boolean,
): Promise<Observation> {
  const before = await findOurs(job, { ...address, withHa: !!desired.ha || HA in owned, withIdmap: !!desired.idmap });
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
  const wanted = ownershipOf(desired);
  const touched = mergeOwnership(owned, wanted);
  job.remember({ owned: touched, adopting: isAdopting(job.privateData()) || undefined });
  owe(job, ...debtsOf(input, difference));
  const pause = keepsRunning(input) && difference.offline.length > 0;
  let guest = before;
  if (before.running && (pause || !keepsRunning(input)))
    guest = await reread(job.api, await shutDown(job, guest, policy.shutdownSeconds));
  const failed = async (error: unknown): Promise<never> => {
    await claimPending(job, before, touched, difference.keys);
    throw error;
  };
  try {
    guest = await converge(job, { ...input, guest }, node).catch(failed);
  } catch (error) {
    if (pause) await resume(job, guest);
    throw error;
  }
  const ours = mergeOwnership(touched, wholeKeys(difference.keys));
  const stale = difference.cloudInit && guest.running;
  const reasons = pendingOfOurs(guest, ours);
  if (job.privateData().owed?.includes("restart") || (stale && desired.cloudInit?.restart))
    reasons.push(CLOUD_INIT_DATA);
  const settled = await settle(job, input, guest, pause || hasEffect(effects, "start"), reasons).catch(failed);
  guest = settled.guest;
  if (stale && !settled.booted) await regenerateCloudInit(job, desired, guest);
  const unfinished = Object.fromEntries(pendingOfOurs(guest, ours).map((key) => [key, ours[key] ?? []]));
  const cloudInit = desired.cloudInit ? {} : NO_CLOUD_INIT;
  job.remember({ owned: { ...unfinished, ...wanted }, adopting: undefined, ...cloudInit });
  settleDebts(job, "password", "restart", "start", ...(settled.booted ? ["addresses" as const] : []));
  await sweepSeeds(job, guest);
  noteGuest(job, guest);
  const rewired = guest.running && difference.keys.some((key) => /^net\d+$/.test(key) && key in guest.config);
  if (policy.wait && settled.booted) return { guest, nics: await waitFor(job, guest, policy.wait) };
  if (policy.wait && rewired && (policy.wait.required || guest.kind === "lxc"))
    return { guest, nics: await waitFor(job, guest, policy.wait) };
  return { guest, nics: guest.running && difference.keys.length === 0 ? undefined : await glanceAtNics(job, guest) };
}

/** What the guest is owed from the first write on, should the update not come to its end. */
function debtsOf(input: DiffInput, difference: Difference): Debt[] {
  const { policy, guest } = input;
  const restarts = surely(policy.restart, "if_needed") && restartReasons(input, difference).includes(CLOUD_INIT_DATA);
  const debts: Record<Debt, boolean> = {
    password: difference.keys.includes("cipassword"),
    restart: restarts,
    start: keepsRunning(input) && difference.offline.length > 0,
    addresses: guest.running && difference.keys.some((key) => keyPrefix(key) === "ipconfig"),
  };
  return (["password", "restart", "start", "addresses"] as const).filter((debt) => debts[debt]);
}

function wholeKeys(keys: readonly string[]): Ownership {
  return Object.fromEntries(keys.map((key) => [key, []]));
}

/**
 * An update also changes keys that the configuration does not name, such as the cloud-init drive. Those that it leaves
 * pending as it fails become ours, or the next run would take them for someone else's and never restart for them.
 */
async function claimPending(job: Job, before: Guest, owned: Ownership, changed: readonly string[]): Promise<void> {
  const unnamed = changed.filter((key) => !(key in owned));
  if (!before.running || unnamed.length === 0) return;
  const now = await reread(job.api.aftermath(), before).catch(() => before);
  const left = unnamed.filter((key) => key in now.pending && now.config[key] !== before.config[key]);
  job.remember({ owned: mergeOwnership(owned, wholeKeys(left)) });
}

/** A guest that we stopped for a change that then failed should not stay down. */
async function resume(job: Job, guest: Guest): Promise<void> {
  const api = job.api.aftermath();
  try {
    await start({ ...job, api }, await reread(api, guest));
  } catch (error) {
    job.report.warn(`${label(guest)} was stopped for the change, and could not be started again`, String(error));
  }
}

/** Starts or restarts the guest as its power setting, the restart policy and the server's pending changes call for. */
async function settle(
  job: Job,
  { desired, policy }: DiffInput,
  guest: Guest,
  paused: boolean,
  reasons: readonly string[],
): Promise<{ guest: Guest; booted: boolean }> {
  const booted = async (work: Promise<Guest>) => ({ guest: await reread(job.api, await work), booted: true });
  if (!guest.running) {
    return (paused || surely(desired.power, "running")) && !isTemplate(guest)
      ? booted(start(job, guest))
      : { guest, booted: false };
  }
  if (reasons.length === 0) return { guest, booted: false };
  if (surely(policy.restart, "if_needed")) {
    requireAnnounced(guest, [{ type: "restart", reasons, certain: true }], job.announced);
    return booted(restart(job, guest, policy.shutdownSeconds));
  }
  const [summary, detail] = [`${label(guest)} needs a restart`, `Until then these wait: ${reasons.join(", ")}.`];
  if (surely(policy.restart, "fail"))
    throw new Problem(summary, `${detail} Restart it, or allow restarts.`, policy.restartPath);
  job.report.warn(summary, detail, policy.restartPath);
  return { guest, booted: false };
}

/** The server rebuilds the drive only at a start, and a reboot from inside the guest is none. */
async function regenerateCloudInit({ api }: Job, desired: Desired, guest: Guest): Promise<void> {
  if (!desired.cloudInit || desired.cloudInit.seed) return;
  await unless(api.write("PUT", guestPath(guest, "/cloudinit"), {}, { idempotent: true }), "forbidden");
}
