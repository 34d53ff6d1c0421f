import { atApply, known, surely } from "../schema/planned.ts";
import { converge } from "./apply/converge.ts";
import { obtain } from "./apply/obtain.ts";
import { waitFor } from "./apply/waits.ts";
import { assessCreation, type Candidate, choose, type NewCandidate } from "./assess.ts";
import { observe, readConfig } from "./cluster/observe.ts";
import { emptyGuest, type Guest, isTemplate, type Location } from "./guest.ts";
import type { Intent } from "./intent.ts";
import type { Job } from "./job.ts";
import { reboot, start } from "./ops/power.ts";
import { convertToTemplate } from "./ops/template.ts";
import { NO_CLOUD_INIT, ownershipOf } from "./private-data.ts";
import { sweepSeeds } from "./seed/volumes.ts";
import { sourceFor } from "./sources/index.ts";
import type { Source } from "./sources/source.ts";
import { noteGuest, type Observation } from "./tracking.ts";
import { updateGuest } from "./update.ts";
import { type Wishes, wishedText } from "./wishes.ts";

/** Makes a guest, and finishes it before its first boot. `exists` is called as soon as there is one to keep in the state. */
export async function createGuest(job: Job, intent: Intent, exists: (at: Location) => void): Promise<Observation> {
  const { creation, policy } = intent;
  const source = sourceFor(job, atApply(creation.source), intent.desired);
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
  const guest = await sweepSeeds(job, await converge(job, { ...input, desired, guest: obtained }, node));
  if (!desired.cloudInit) job.remember(NO_CLOUD_INIT);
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
