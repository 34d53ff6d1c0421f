import { hasCause } from "../../pve/causes.ts";
import { hasCode, isAmbiguous, PveError } from "../../pve/errors.ts";
import { factsOf } from "../../pve/formats/keys.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { formatPath, mapValues } from "../../schema/values.ts";
import { refuse } from "../assess.ts";
import { readStatus, reread, unlocked } from "../cluster/observe.ts";
import { diff } from "../diff/differ.ts";
import type { DiffInput, Step } from "../diff/steps.ts";
import { tagsToHide } from "../diff/tags.ts";
import { followDisks } from "../disk-history.ts";
import { effectsOf, requireAnnounced } from "../effects.ts";
import { driveAt, type Guest, label } from "../guest.ts";
import { hasIdentity, identityOf, strangerProblem } from "../identity.ts";
import type { Desired } from "../intent.ts";
import type { Job } from "../job.ts";
import { readParts } from "../parts/index.ts";
import { noteSeeds } from "../seed/volumes.ts";
import { driveText, hasOptions, type Wishes, withDrive } from "../wishes.ts";
import { isoImageOf } from "./over-ssh.ts";
import { perform } from "./perform.ts";

/** How often a step is taken up again after a lost reply, or after someone else changed the guest under it. */
const SETBACKS = 8;

/**
 * Takes the differ's first step, reads the guest, and asks again until there is none. Since every step is derived from
 * a fresh reading, a write whose outcome is unknown is looked at before it is repeated.
 */
export async function converge(job: Job, start: DiffInput, node: string): Promise<Guest> {
  let input = start;
  noteSeeds(job, start.guest);
  let setbacks = 0;
  const taken = new Set<string>();
  for (;;) {
    const { desired, guest } = input;
    const difference = diff({ ...input, data: job.privateData() });
    refuse(job, difference.refusals);
    // A key may follow from an earlier step, as the boot order does. Power is the caller's affair.
    const grave = effectsOf(input, difference).filter(({ type }) =>
      ["detach", "delete", "migrate", "convert"].includes(type),
    );
    requireAnnounced(guest, grave, job.announced);
    if (difference.seedAlias) job.remember({ seedAlias: difference.seedAlias });
    const [step] = difference.steps;
    if (!step && desired.defaultTags) job.remember({ addedTags: tagsToHide(desired) });
    if (!step) return guest;
    const signature = JSON.stringify([guest.node, step]);
    if (taken.has(signature)) throw mismatch(desired, guest, step);
    if (difference.cloudInitSlot) job.remember({ cloudInitSlot: difference.cloudInitSlot });
    if (difference.addsCloudInit) job.remember({ addedCloudInit: true });
    let now: Guest;
    try {
      now = await perform(job, desired, guest, step, node);
      taken.add(signature);
      // A write that imports an image by its path does only that, and leaves the rest for the next one.
      const partial = step.type === "write" && Object.entries(step.set).some(([key, text]) => isoImageOf(key, text));
      if (!partial) input = after(job, input, step);
    } catch (error) {
      if (!(isAmbiguous(error) || hasCode(error, "conflict") || isGuestGone(error)) || ++setbacks > SETBACKS)
        throw blame(desired.keys, error);
      now = await recover(job, guest, step);
    }
    followDisks(job, guest, now);
    job.identity.current = identityOf(now, job.identity.current);
    noteSeeds(job, now);
    const renames = step.type === "move" || step.type === "migrate" || step.type === "template";
    input = { ...input, guest: now, desired: renames ? followVolumes(desired, guest, now) : desired };
  }
}

/** A named volume that a step has renamed is still the one that is meant, and must not make way for its old name. */
function followVolumes(desired: Desired, before: Guest, now: Guest): Desired {
  const keys = mapValues(desired.keys, (wish, key) => {
    const named = driveText(wish, "volume");
    if (!named || !hasOptions(wish) || named !== driveAt(before, key)?.volume) return wish;
    return withDrive(wish, { volume: { ...wish.drive?.volume, value: driveAt(now, key)?.volume ?? named } });
  });
  return { ...desired, keys };
}

function after(job: Job, input: DiffInput, step: Step): DiffInput {
  if (step.type !== "write" || step.unset === undefined) return input;
  if ("cipassword" in step.set && !input.fresh)
    job.remember({ passwordEpoch: (job.privateData().passwordEpoch ?? 0) + 1 });
  return { ...input, spellOut: false, newPassword: input.newPassword && !("cipassword" in step.set) };
}

function isGuestGone(error: unknown): boolean {
  return hasCode(error, "absent") && hasCause(error, "noConfigFile");
}

async function recover(job: Job, guest: Guest, step: Step): Promise<Guest> {
  const { api } = job;
  const now = await unlocked(api, await reread(api, guest));
  const rewrites = step.type === "write" && Object.keys(step.set).some((key) => factsOf(guest.kind, key).identifies);
  const movesRoot = guest.kind === "lxc" && step.type !== "write";
  if (!rewrites && !movesRoot && !(await hasIdentity(api, now, job.identity.current))) throw strangerProblem(now);
  const parts = step.type === "part" && step.name !== "pool" ? await readParts(api, now, [step.name], now.parts) : {};
  return { ...now, ...(await readStatus(api, now)), parts: { ...now.parts, ...parts } };
}

/** Points a complaint about a parameter at the attribute that it came from. */
export function blame(keys: Wishes, error: unknown): unknown {
  if (!(error instanceof PveError)) return error;
  if (hasCause(error, "hotplugFailed")) {
    const remedy = "Stop the guest and apply again, or turn hot-plug off so that such changes restart it.";
    return new Problem("The running guest did not take a change", `${error.message}\n${remedy}`, undefined, {
      cause: error,
    });
  }
  const path = Object.keys(error.facts.fields ?? {})
    .map((key) => keys[key]?.path)
    .find(Boolean);
  return path ? new Problem(`Proxmox refused ${formatPath(path)}`, error.message, path, { cause: error }) : error;
}

function mismatch(desired: Desired, guest: Guest, step: Step): Problem {
  const keys =
    step.type === "write"
      ? [...Object.keys(step.set), ...(step.unset ?? [])]
      : "keys" in step
        ? step.keys
        : "key" in step
          ? [step.key]
          : [];
  const held = keys.map(
    (key) => `${key} is ${guest.config[key] === undefined ? "not set" : JSON.stringify(guest.config[key])}`,
  );
  const path = desired.keys[keys[0] ?? ""]?.path;
  return new Problem(
    `${label(guest)} did not take ${path ? formatPath(path) : `the step "${step.type === "part" ? step.name : step.type}"`} as written`,
    `The server accepted the change, but afterwards ${held.join(", and ") || "nothing had changed"}. Write the value as the server stores it.`,
    path,
  );
}
