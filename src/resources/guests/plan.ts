import { assessCreation, assessUpdate, type Candidate, isViable, refuse } from "../../guest/assess.ts";
import { type Age, isShared, type Listed, listGuests, storagesOn } from "../../guest/cluster/inventory.ts";
import { observe } from "../../guest/cluster/observe.ts";
import { allowedNodes } from "../../guest/cluster/placement.ts";
import { isReserved } from "../../guest/cluster/vm-ids.ts";
import { rootOnly } from "../../guest/diff/access.ts";
import { diff } from "../../guest/diff/differ.ts";
import { type DiffInput, NEW_GUEST, type Notice } from "../../guest/diff/steps.ts";
import { effectsOf, hasEffect } from "../../guest/effects.ts";
import { drivesOf, emptyGuest, label, noun } from "../../guest/guest.ts";
import { amend, type Intent, nameKey } from "../../guest/intent.ts";
import { type Job, runOf } from "../../guest/job.ts";
import { policyRefusals } from "../../guest/lifecycle.ts";
import { seedStorage } from "../../guest/seed/volumes.ts";
import { sourceFor } from "../../guest/sources/index.ts";
import { MissingSource } from "../../guest/sources/source.ts";
import { driveText, wishedText } from "../../guest/wishes.ts";
import { hasCode, unless } from "../../pve/errors.ts";
import { storageOf } from "../../pve/formats/guest-config.ts";
import { factsOf } from "../../pve/formats/keys.ts";
import { Problem, type Reporter } from "../../schema/diagnostics.ts";
import type { Change, Operation } from "../../schema/resource.ts";
import { equal, isUnknown, UNKNOWN, type Values, valueAt } from "../../schema/values.ts";
import type { Connection } from "../connection.ts";
import { announcements } from "./announce.ts";
import { addressOf, hasNewPassword, jobOf, ownedBy, privateDataOf, versionFor } from "./context.ts";
import type { Forecast, GuestDialect } from "./dialect.ts";
import { openInputs } from "./open-inputs.ts";
import { GUEST_IDENTITY, withoutShared } from "./shared-attributes.ts";

type Planning = Operation<Connection | undefined>;

export async function planGuest(dialect: GuestDialect, whole: Change, op: Planning): Promise<void> {
  const { prior } = whole;
  const change: Change = {
    prior: prior && withoutShared(prior),
    config: withoutShared(whole.config),
    planned: withoutShared(whole.planned),
    replace: whole.replace,
  };
  if (prior) await ensureSeen(dialect, prior, op);
  await dialect.prepare?.(change, prior ? privateDataOf(op) : {}, op);
  let forecast: Forecast | undefined;
  if (!change.prior) await planCreate(dialect, change, op);
  else if (change.replace.length === 0) forecast = await planUpdate(dialect, change, change.prior, op);
  const identity = valueAt(prior, GUEST_IDENTITY);
  const keeps = equal(change.planned, change.prior) || (identity !== null && forecast && !changesIdentity(forecast));
  whole.planned = { ...change.planned, ...(!dialect.partial && { [GUEST_IDENTITY]: keeps ? identity : UNKNOWN }) };
  whole.replace = change.replace;
}

function changesIdentity({ intent: { desired }, guest, difference, effects }: Forecast): boolean {
  const renamesRoot = guest.kind === "lxc" && hasEffect(effects, "migrate", "convert");
  const open = desired.open?.some(({ onlyDrives }) => !onlyDrives);
  return open || renamesRoot || difference.keys.some((key) => factsOf(guest.kind, key).identifies);
}

/** A peer's state under `-refresh=false` comes with no reading, and a dialect may need one to find its slots. */
async function ensureSeen(dialect: GuestDialect, prior: Values, op: Planning): Promise<void> {
  if (!op.provider || privateDataOf(op).seen) return;
  const job = jobOf(op, op.provider);
  const guest = await unless(observe(job.api, addressOf(dialect, prior), "refresh"), "unreachable");
  if (guest) job.remember({ seen: { ...guest, digest: "" } });
}

function warn(report: Reporter, notices: readonly Notice[]): void {
  for (const { summary, detail, path } of notices) report.warn(summary, detail, path);
}

/** Refuses what cannot work. What is merely missing may be made by this very run, and so is only warned of. */
function reportCandidates(job: Job, candidates: readonly Candidate[]): void {
  const best = candidates.find(isViable) ?? candidates.find(({ refusals }) => refusals.length === 0) ?? candidates[0];
  if (!best) return;
  refuse(job, [...best.refusals, ...best.missing.filter(({ unfit }) => unfit)]);
  const unplanned = best.missing.filter(({ file }) => !file || !job.run.files.has(file));
  warn(job.report, unplanned.map(laterOrNever));
}

function laterOrNever(notice: Notice): Notice {
  return {
    ...notice,
    detail: `${notice.detail}\nUnless this run creates it first, the apply will fail before it changes anything.`,
  };
}

async function planCreate(dialect: GuestDialect, change: Change, op: Planning): Promise<void> {
  const version = await versionFor(dialect, op);
  const wished = dialect.intent(change.planned, { config: change.config, prior: null, data: {}, version });
  const intent = amend(wished, { desired: { open: openInputs(dialect, change.config, wished.desired) } });
  if (intent.creation.vmId && isReserved(intent.creation.vmId, intent, op.provider && runOf(op.provider.client))) {
    throw new Problem(
      `VMID ${intent.creation.vmId} is reserved`,
      "It owns the volumes that outlive their guests. Choose another.",
      intent.creation.vmIdPath,
    );
  }
  if (!op.provider) return;
  const job = jobOf(op, op.provider);
  try {
    const { source } = intent.creation;
    if (isUnknown(source)) await checkWithoutSource(job, intent);
    else reportCandidates(job, await assessCreation(job, intent, sourceFor(job.api, source, intent.desired)));
  } catch (error) {
    if (!(error instanceof MissingSource)) throw error;
    warn(op, [laterOrNever(error)]);
    await checkWithoutSource(job, intent);
  }
  await Promise.all([warnOfNamesake(job, intent), warnOfPins(job, intent, false)]);
}

async function checkWithoutSource(job: Job, intent: Intent): Promise<void> {
  await allowedNodes(job, intent.desired, intent.creation.nodes);
  const guest = emptyGuest({ kind: intent.kind, vmId: 0, node: "" });
  const { steps } = diff({ ...NEW_GUEST, ...intent, guest, defaultStorage: UNKNOWN });
  refuse(job, rootOnly(intent.desired, guest, steps, job.api.user));
}

/** Whether a guest has the name that Proxmox would give to one that is made in this way without any. */
function isNameless({ name, vmId, template }: Listed, { creation: { source } }: Intent): boolean {
  if (template) return false;
  return !isUnknown(source) && source.type === "clone"
    ? !!name?.startsWith("Copy-of-VM-")
    : name === undefined || name === `CT${vmId}`;
}

/** A run that was killed leaves its guest outside the state, where only the name can still give it away. */
async function warnOfNamesake(job: Job, intent: Intent): Promise<void> {
  const name = wishedText(intent.desired.keys[nameKey(intent.kind)]);
  const alike = (each: Listed): boolean =>
    each.vmId === intent.creation.vmId ||
    (name === undefined ? !intent.creation.vmId && isNameless(each, intent) : each.name === name);
  const find = async (age: Age): Promise<Listed | undefined> =>
    (await listGuests(job.api, intent.kind, age)).find((each) => alike(each) && !job.run.managed.has(each.vmId));
  const twin = (await find("earlier")) && (await find("shared"));
  if (!twin) return;
  const collision = intent.creation.recycle
    ? "Otherwise the apply takes it over and reconfigures it"
    : "Unless it is destroyed first, the apply will fail";
  const outcome =
    twin.vmId === intent.creation.vmId
      ? collision
      : `Otherwise the apply makes a second ${noun(intent.kind)} beside it`;
  const detail = `It is on ${twin.node}, and is not in this resource's state. If an interrupted run left it, import it with the ID ${twin.vmId}, or delete it. ${outcome}.`;
  job.report.warn(
    `${label({ kind: intent.kind, vmId: twin.vmId, config: twin.name ? { name: twin.name } : {} })} already exists`,
    detail,
  );
}

/** Says what ties the guest to one node: a borrowed local volume, and for an HA guest a local seed. */
async function warnOfPins(
  job: Job,
  intent: Intent,
  ha: boolean,
  keys = Object.keys(intent.desired.keys),
): Promise<void> {
  const borrowed = keys.flatMap((key) =>
    [driveText(intent.desired.keys[key], "volume") ?? []].flat().map((volume) => ({ key, volume })),
  );
  if (borrowed.length === 0 && !(ha && intent.desired.cloudInit?.seed)) return;
  const storages = await storagesOn(job.api, (await allowedNodes(job, intent.desired))[0] ?? "");
  for (const { key, volume } of borrowed) {
    if (storageOf(volume) === undefined || isShared(storages, storageOf(volume))) continue;
    const detail = `${volume} is on local storage, so the guest can run only on the node that has it, and cannot migrate.`;
    job.report.warn(`${key} pins the ${noun(intent.kind)} to one node`, detail, intent.desired.keys[key]?.path);
  }
  if (ha && intent.desired.cloudInit?.seed && !isShared(storages, seedStorage(storages, intent.desired))) {
    const detail =
      "Its cloud-init ISO is on local storage. Give the cluster a shared storage for ISO images, and use that.";
    job.report.warn("The HA manager cannot move this VM", detail, intent.desired.cloudInit.path);
  }
}

async function planUpdate(
  dialect: GuestDialect,
  change: Change,
  prior: Values,
  op: Planning,
): Promise<Forecast | undefined> {
  const data = privateDataOf(op);
  const job = op.provider && jobOf(op, op.provider);
  const guest = data.seen;
  if (!guest) return undefined;
  const version = await versionFor(dialect, op);
  const wished = dialect.intent(change.planned, { config: change.config, prior, data, version });
  const previous = dialect.intent(prior, { prior, data });
  const owned = ownedBy(dialect, prior, data, change.config);
  const intent = amend(wished, {
    desired: { open: openInputs(dialect, change.config, wished.desired, { previous: previous.desired, guest, owned }) },
  });
  const base = {
    desired: intent.desired,
    policy: intent.policy,
    guest,
    owned,
    data,
    fresh: false,
    spellOut: false,
    newPassword: hasNewPassword(previous.desired, intent.desired, data),
  };
  const input = { ...base, defaultStorage: UNKNOWN };
  const forecast = forecastOf(input, intent, previous);
  dialect.forecast(change, forecast, op);
  if (change.replace.length > 0 || equal(change.planned, prior)) return forecast;
  if (isUnknown(intent.desired.nodes)) job?.run.roaming.add(guest.vmId);
  const { difference } = forecast;
  const refusals = [...difference.refusals, ...policyRefusals(input, difference)];
  for (const { summary, detail, path } of refusals) op.error(summary, detail, path);
  if (refusals.length > 0) return forecast;
  warn(op, [...difference.warnings, ...announcements(input, forecast)]);
  if (!job || difference.steps.length === 0) return forecast;
  try {
    reportCandidates(job, await assessUpdate(job, base));
    const own = drivesOf(guest).flatMap(([, { owner, volume }]) => (owner === guest.vmId ? [volume] : []));
    const borrowing = difference.keys.filter(
      (key) => !own.includes(driveText(intent.desired.keys[key], "volume") ?? ""),
    );
    await warnOfPins(job, intent, guest.ha, borrowing);
  } catch (error) {
    // Only the checks that need the server are lost: the plan itself is already made.
    if (!hasCode(error, "unreachable")) throw error;
    op.warn("The plan could not be checked against the server", error.message);
  }
  return forecast;
}

function forecastOf(input: DiffInput, intent: Intent, previous: Intent): Forecast {
  const { guest, owned, data } = input;
  const difference = diff(input);
  const effects = effectsOf(input, difference);
  const power = effects.find(({ type }) => type === "start" || type === "stop");
  const running = power ? (power.certain ? !guest.running : undefined) : guest.running;
  const [boots, migrates] = [hasEffect(effects, "start", "restart"), hasEffect(effects, "migrate")];
  const acts = difference.steps.length + difference.refusals.length + effects.length > 0;
  return { intent, previous, owned, data, guest, difference, effects, running, boots, migrates, acts };
}
