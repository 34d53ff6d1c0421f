import { assessUpdate } from "../../guest/assess.ts";
import { observe } from "../../guest/cluster/observe.ts";
import { diff } from "../../guest/diff/differ.ts";
import type { DiffInput, Notice } from "../../guest/diff/steps.ts";
import { ANY_CHANGE, effectsOf, hasEffect, nameOf } from "../../guest/effects.ts";
import { drivesOf, type Guest, label } from "../../guest/guest.ts";
import { amend, type Desired, type Intent } from "../../guest/intent.ts";
import { type Job, runOf } from "../../guest/job.ts";
import { PART_NAMES, partClaims, readParts } from "../../guest/parts/index.ts";
import { mustSendPassword } from "../../guest/password.ts";
import { rebuildOf } from "../../guest/rebuild/rebuild.ts";
import { policyRefusals } from "../../guest/restarts.ts";
import { spentSeeds } from "../../guest/seed/volumes.ts";
import { driveText } from "../../guest/wishes.ts";
import { forKeeping, withMentionedTexts } from "../../guest/withheld.ts";
import type { Connection } from "../../objects/connection.ts";
import { hasCode, unless } from "../../pve/errors.ts";
import { factsOf, isDrive } from "../../pve/formats/keys.ts";
import { isZero } from "../../schema/meaning.ts";
import type { Change, Operation } from "../../schema/resource.ts";
import { equal, isKnown, isUnknown, type KnownValues, UNKNOWN, type Value, valueAt } from "../../schema/values.ts";
import { announcements, passwordInDoubt } from "./announce.ts";
import { changedOutputs, changesOf, touches } from "./changes.ts";
import { refuseAtPlan, reportCandidates, warn, warnOfPins } from "./checks-on-server.ts";
import { addressOf, jobOf, ownedBy, privateDataOf, versionFor, withDefaultTags, withJoiningNodes } from "./context.ts";
import { judgeCreationInputs, sourceEditOf } from "./creation-inputs.ts";
import type { Forecast, GuestDialect } from "./dialect.ts";
import { needsCheck, warnOfReplacedMember, warnOfSharedNode } from "./group-notices.ts";
import { openInputs } from "./open-inputs.ts";
import { planCreate } from "./plan-create.ts";
import { announceLoss } from "./plan-destroy.ts";
import { planProtection } from "./protection.ts";
import { checkRebuild, needsClearing } from "./rebuild-notices.ts";
import { GUEST_IDENTITY, onlyShared, REPLACE_ON_SOURCE_CHANGE, withoutShared } from "./shared-attributes.ts";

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
  const data = prior ? privateDataOf(op) : {};
  await dialect.prepare?.(change, data, op);
  judgeCreationInputs(dialect, change, valueAt(whole.config, REPLACE_ON_SOURCE_CHANGE), data, op);
  let forecast: Forecast | undefined;
  if (!change.prior) op.announce(await planCreate(dialect, change, op));
  else if (change.replace.length === 0) forecast = await planUpdate(dialect, change, change.prior, op);
  if (change.prior) await planProtection(dialect, change, change.prior, forecast, op);
  if (change.prior && change.replace.length > 0 && !dialect.partial) await announceLoss(dialect, change.prior, op);
  if (forecast) op.announce([...forecast.effects.map(nameOf), ...(isKnown(change.config) ? [] : [ANY_CHANGE])]);
  warnOfReplacedMember(change, data.seen, op);
  whole.replace = change.replace;
  const shared = { ...onlyShared(whole.planned), [GUEST_IDENTITY]: plannedIdentity(dialect, whole, change, forecast) };
  whole.planned = { ...change.planned, ...(!dialect.partial && shared) };
}

function plannedIdentity(dialect: GuestDialect, whole: Change, change: Change, forecast?: Forecast): Value {
  const identity = valueAt(whole.prior, GUEST_IDENTITY);
  if (forecast && needsMarker(change, forecast) && !pendingOutput(dialect)) return UNKNOWN;
  if (equal(change.planned, change.prior)) return identity;
  return identity === null || !forecast || changesIdentity(forecast) ? UNKNOWN : identity;
}

/**
 * An engine calls for an update only where an attribute changes, so work that shows in none needs an unknown one. With
 * an unknown input that may turn out so at apply, and the plan that is made then must not know less than this one.
 */
function needsMarker({ prior, config, planned }: Change, { acts }: Forecast): boolean {
  return acts && (equal(planned, prior) || !isKnown(config));
}

function pendingOutput({ outputs }: GuestDialect): string | undefined {
  return Object.keys(outputs).find((name) => outputs[name]?.includes("pending"));
}

function changesIdentity({ intent, guest, difference, changes }: Forecast): boolean {
  const open = intent.desired.open?.some(({ onlyDrives }) => !onlyDrives);
  const written = difference.keys.some((key) => factsOf(guest.kind, key).identifies && !isDrive(key));
  return open || written || (guest.kind === "lxc" && touches(changes.volumes, "rootfs"));
}

/** A peer's state under `-refresh=false` comes with no reading, and a dialect may need one to find its slots. */
async function ensureSeen(dialect: GuestDialect, prior: KnownValues, op: Planning): Promise<void> {
  if (op.provider) runOf(op.provider.client).managed.add(addressOf(dialect, prior).vmId);
  if (!op.provider || privateDataOf(op).seen) return;
  const job = jobOf(op, op.provider);
  const guest = await unless(observe(job.api, addressOf(dialect, prior), "refresh"), "unreachable");
  if (guest) job.remember({ seen: forKeeping(guest, job.privateData()) });
}

/** A refresh reads only the parts that the state has, and a plan must show what becomes of one that is newly mentioned. */
async function withNewParts(job: Job | undefined, guest: Guest, { desired: { parts } }: Intent): Promise<Guest> {
  const unread = PART_NAMES.filter((name) => partClaims(name, parts) && guest.parts[name] === undefined);
  if (!job || unread.length === 0) return guest;
  const held = await unless(readParts(job.api, guest, unread, {}), "unreachable");
  const seen = { ...guest, parts: { ...guest.parts, ...held } };
  job.remember({ seen });
  return seen;
}

async function planUpdate(
  dialect: GuestDialect,
  change: Change,
  prior: KnownValues,
  op: Planning,
): Promise<Forecast | undefined> {
  const data = privateDataOf(op);
  const job = op.provider && jobOf(op, op.provider);
  if (!data.seen) return undefined;
  const version = data.version ?? (await versionFor(dialect, op));
  const wished = withDefaultTags(
    dialect,
    dialect.intent(change.planned, { config: change.config, prior, data, version }),
    op.provider,
  );
  const guest = await withMentionedTexts(job, await withNewParts(job, data.seen, wished), wished.desired);
  let before: Desired | undefined;
  const previous = (): Desired => (before ??= dialect.intent(prior, { prior, data }).desired);
  const owned = ownedBy(dialect, prior, data, change.config);
  const intent = amend(withJoiningNodes(wished, op.provider, guest.node), {
    desired: {
      open: openInputs(dialect, change.config, wished.desired, { previous, guest, owned }),
      rebuild: dialect.partial
        ? undefined
        : rebuildOf(wished.desired, guest, data, sourceEditOf(dialect, change, data)),
    },
  });
  const base = {
    desired: intent.desired,
    policy: intent.policy,
    guest,
    owned,
    data,
    fresh: false,
    spellOut: false,
    newPassword: await mustSendPassword(
      job?.api,
      { previous: intent.desired.password && previous().password, wanted: intent.desired.password },
      data,
      () => warn(op, [passwordInDoubt(guest, intent.desired.password?.path)]),
    ),
  };
  const input = { ...base, defaultStorage: UNKNOWN };
  const forecast = forecastOf(input, intent, previous, lacksAddresses(dialect, prior));
  change.planned = { ...change.planned, ...changedOutputs(dialect, forecast) };
  // First, since a dialect may put the prior state back into a plan that needs nothing.
  warn(op, keptNotices(dialect, change, forecast));
  dialect.forecast?.(change, forecast, op);
  const marker = needsMarker(change, forecast) && pendingOutput(dialect);
  if (marker) change.planned = { ...change.planned, [marker]: UNKNOWN };
  if (change.replace.length > 0 || (!forecast.acts && equal(change.planned, prior))) return forecast;
  if (isUnknown(intent.desired.nodes)) job?.run.roaming.add(guest.vmId);
  const { difference } = forecast;
  const refusals = [...difference.refusals, ...policyRefusals(input, difference)];
  refuseAtPlan(op, refusals);
  if (refusals.length === 0) warn(op, [...difference.warnings, ...announcements(input, forecast)]);
  if (!job || difference.steps.length + forecast.effects.length === 0) return forecast;
  try {
    reportCandidates(job, await assessUpdate(job, base), refusals);
    const own = drivesOf(guest).flatMap(([, { owner, volume }]) => (owner === guest.vmId ? [volume] : []));
    const borrowing = difference.keys.filter(
      (key) => !own.includes(driveText(intent.desired.keys[key], "volume") ?? ""),
    );
    await warnOfPins(job, intent, borrowing);
    await warnOfSharedNode(job, forecast);
    if (refusals.length === 0) await checkRebuild(job, forecast);
  } catch (error) {
    // Only the checks that need the server are lost: the plan itself is already made.
    if (!hasCode(error, "unreachable")) throw error;
    op.warn("The plan could not be checked against the server", error.message);
  }
  return forecast;
}

function lacksAddresses({ outputs }: GuestDialect, prior: KnownValues): boolean {
  const shown = Object.keys(outputs).filter((name) => equal(outputs[name], ["addresses"]));
  return shown.length > 0 && shown.every((name) => isZero(prior[name]));
}

function forecastOf(input: DiffInput, intent: Intent, previous: () => Desired, lacksAddresses: boolean): Forecast {
  const { guest, owned, data } = input;
  const difference = diff(input);
  const effects = effectsOf(input, difference);
  const changes = changesOf({ input, previous, difference, effects, lacksAddresses });
  const running = isUnknown(changes.status) ? undefined : changes.status ? !guest.running : guest.running;
  const unfinished =
    needsCheck(guest, intent.policy) || needsClearing(input) || (!!guest.note?.creating && !data.noteStays);
  const boots = hasEffect(effects, "start", "restart");
  const acts =
    difference.steps.length + difference.refusals.length + effects.length + spentSeeds(guest, data).length > 0;
  return {
    intent,
    previous,
    owned,
    data,
    guest,
    difference,
    effects,
    changes,
    running,
    boots,
    acts: acts || unfinished,
  };
}

function keptNotices({ keptDevices, removalHint }: GuestDialect, change: Change, forecast: Forecast): Notice[] {
  const { guest, difference, intent } = forecast;
  const slots = intent.desired.open?.length ? [] : (keptDevices?.(change, forecast) ?? []);
  return slots
    .filter((slot) => slot in guest.config && slot !== "rootfs" && !difference.keys.includes(slot))
    .map((slot) => ({
      summary: `${slot} stays on ${label(guest)}`,
      detail: `The configuration does not mention it, and Drover did not put it there. ${removalHint?.(slot, forecast) ?? ""}`,
    }));
}
