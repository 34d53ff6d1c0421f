import { atApply, known, surely } from "../schema/planned.ts";
import { converge } from "./apply/converge.ts";
import { clearNote } from "./apply/notes.ts";
import { obtain } from "./apply/obtain.ts";
import { waitFor } from "./apply/waits.ts";
import { assessCreation, type Candidate, choose, type NewCandidate } from "./assess.ts";
import { bake } from "./bake/bake.ts";
import { restoreCarried, salvage } from "./carry-over/index.ts";
import { exclusiveVolumes, requireSoleUser } from "./cluster/borrowers.ts";
import { observe, readConfig, reread } from "./cluster/observe.ts";
import { heldDisks, rememberDisks } from "./disk-history.ts";
import { emptyGuest, type Guest, isTemplate, type Location } from "./guest.ts";
import { anchored } from "./identity.ts";
import type { Bake, Intent } from "./intent.ts";
import { type Job, owe } from "./job.ts";
import { reboot, start } from "./ops/power.ts";
import { convertToTemplate } from "./ops/template.ts";
import { NO_CLOUD_INIT, ownershipOf } from "./private-data.ts";
import { engineLives, underWay } from "./process.ts";
import { sweepSeeds } from "./seed/volumes.ts";
import { sourceFor } from "./sources/index.ts";
import type { Source } from "./sources/source.ts";
import { noteGuest, type Observation } from "./tracking.ts";
import { type CreationNote, creationNote, takeUnfinished } from "./unfinished.ts";
import { updateGuest } from "./update.ts";
import { type Wishes, wishedText } from "./wishes.ts";

/**
 * Makes a guest, or takes the one that a killed run left, and finishes it before its first boot. `exists` is called as
 * soon as there is one to keep in the state. Until the end it bears a note, by which the next run would find it.
 */
export async function createGuest(job: Job, intent: Intent, exists: (at: Location) => void): Promise<Observation> {
  const note = creationNote(intent);
  let made: Location | undefined;
  underWay.add(note.creating);
  try {
    const observation = await make(job, intent, note, (at) => {
      made = at;
      exists(at);
    });
    return { ...observation, guest: await endCreation(job, observation.guest) };
  } catch (error) {
    const guest = made && (await lastReading(job, made, note));
    await salvage(job, intent.creation.vmId, guest && { guest, desired: intent.desired });
    if (guest) await endCreation(job, guest);
    throw error;
  } finally {
    underWay.delete(note.creating);
  }
}

async function make(
  job: Job,
  intent: Intent,
  note: CreationNote,
  exists: (at: Location) => void,
): Promise<Observation> {
  const { desired, creation, policy } = intent;
  const source = sourceFor(job, atApply(creation.source), desired);
  const candidates = await assessCreation(job, intent, source);
  const left = await takeUnfinished(job, intent, note);
  const candidate = candidates.find(({ node }) => node === left?.node) ?? (await choose(job, desired, candidates));
  const volumes = creation.start ? exclusiveVolumes(intent) : [];
  await requireSoleUser(job, intent, left ?? { node: candidate.node, vmId: 0 }, volumes);
  const isOurs = (at: Location): void => {
    rememberCreation(job, candidate, at);
    exists(at);
  };
  if (left) isOurs(left);
  let guest = left ?? (await obtainNew(job, intent, source, candidate, note, isOurs));
  noteGuest(job, guest);
  guest = await restoreCarried(job, { guest, desired }, "early");
  // One that the killed run had started was finished, though perhaps with another password.
  if (guest.running && desired.password) owe(job, "password");
  if ((!guest.running || creation.bake) && !isTemplate(guest))
    guest = await finishNew(job, candidate, guest, creation.bake);
  if (!desired.cloudInit) job.remember(NO_CLOUD_INIT);
  guest = await restoreCarried(job, { guest, desired }, "all");
  exists(guest);
  if (surely(desired.template, true) && !isTemplate(guest)) {
    guest = await convertToTemplate(job.api, guest);
    noteGuest(job, guest);
  }
  if (!creation.start || isTemplate(guest)) return { guest, nics: [] };
  if (!guest.running) guest = await startAlone(job, intent, guest, volumes);
  // A guest that has only just been started may not hear the request yet, and has nothing to lose.
  if (creation.restart) guest = await reboot(job.api, guest, { ...policy.shutdown, force: true });
  noteGuest(job, guest);
  return { guest, nics: policy.wait && (await waitFor(job, guest, policy.wait)) };
}

/** Two new guests of one run may name the same volume, so those that attach any take turns. */
function startAlone(job: Job, intent: Intent, guest: Guest, volumes: readonly string[]): Promise<Guest> {
  if (volumes.length === 0) return start(job.api, guest);
  return job.api.queue("start with volumes", async () => {
    await requireSoleUser(job, intent, guest, volumes);
    return start(job.api, guest);
  });
}

function rememberCreation(job: Job, { preview, input, difference }: NewCandidate, { vmId }: Location): void {
  job.run.managed.add(vmId);
  job.remember({
    owned: ownershipOf(input.desired),
    created: true,
    restored: input.desired.restored,
    addedCloudInit: difference.addsCloudInit || undefined,
    cloudInitSlot: difference.cloudInitSlot,
  });
  rememberDisks(job, { inherited: heldDisks(preview.guest).map(({ slot }) => slot) });
}

/** Has the source make the guest, and reads it. */
async function obtainNew(
  job: Job,
  intent: Intent,
  source: Source,
  { preview, input, difference }: NewCandidate,
  note: CreationNote,
  exists: (at: Location) => void,
): Promise<Guest> {
  const written = Object.assign({}, ...difference.steps.map((step) => (step.type === "write" ? step.set : {})));
  const call = await source.request({ preview, written, defaultStorage: atApply(input.defaultStorage) });
  const description = call.params.description?.toString() ?? preview.guest.config.description;
  const at = await obtain(job, intent, { call, note, description }, exists);
  return {
    ...emptyGuest(at),
    ...(await readConfig(job.api, at)),
    parts: { pool: wishedText(intent.desired.parts.pool) ?? null },
  };
}

/** The guest of a creation that has failed, if it can be told. */
async function lastReading(job: Job, at: Location, { creating }: CreationNote): Promise<Guest | undefined> {
  const { seen } = job.privateData();
  const now = await reread(job.api.aftermath(), seen ?? emptyGuest(at)).catch(() => seen);
  return now?.note?.creating === creating ? now : seen;
}

/** From here on the state has the guest, unless the engine has been killed. */
async function endCreation(job: Job, noted: Guest): Promise<Guest> {
  noteGuest(job, noted);
  job.identity.current = await anchored(job.api.aftermath(), noted, job.identity.current).catch(
    () => job.identity.current,
  );
  const guest = engineLives() ? await clearNote(job, noted) : noted;
  noteGuest(job, guest);
  return guest;
}

/** Brings a guest that has never run to what is desired, short of converting it. */
async function finishNew(job: Job, { input, node }: Candidate, obtained: Guest, recipe?: Bake): Promise<Guest> {
  // An inherited protection may have to be lifted on the way, and must then come back.
  const protection: Wishes = obtained.config.protection === "1" ? { protection: { value: "1" } } : {};
  const desired = {
    ...input.desired,
    keys: { ...protection, ...input.desired.keys },
    nodes: [node],
    template: known(undefined),
  };
  const baked = recipe ? await bake(job, recipe, { ...input, desired, guest: obtained }, node) : obtained;
  const guest = await sweepSeeds(job, await converge(job, { ...input, desired, guest: baked }, node));
  noteGuest(job, guest);
  return guest;
}

/** Takes over the guest that has the VMID, if the intent allows that and there is one. */
export async function recycleGuest(job: Job, intent: Intent): Promise<Observation | undefined> {
  const { kind } = intent;
  const { vmId, recycle } = intent.creation;
  if (!recycle || vmId === undefined || !(await observe(job.api, { kind, vmId }, "change"))) return undefined;
  return updateGuest(job, intent, { kind, vmId }, { owned: {}, newPassword: true });
}
