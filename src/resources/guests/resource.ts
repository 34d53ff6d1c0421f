import { glanceAtNics } from "../../guest/addresses.ts";
import { claimNoted, clearNote } from "../../guest/apply/notes.ts";
import { observe } from "../../guest/cluster/observe.ts";
import { destroyGuest } from "../../guest/destroy.ts";
import { drainMarks, isDisplaced } from "../../guest/drain/record.ts";
import { emptyGuest, type Guest, label, noun } from "../../guest/guest.ts";
import { anchored, hasIdentity } from "../../guest/identity.ts";
import type { Intent } from "../../guest/intent.ts";
import { type Job, owe, settleDebts, warnOnce } from "../../guest/job.ts";
import { createGuest, recycleGuest } from "../../guest/lifecycle.ts";
import { clearParts, managedParts } from "../../guest/parts/index.ts";
import { holdsPassword, mustSendPassword } from "../../guest/password.ts";
import { commonOwnership, mergeOwnership, ownershipOf, type PrivateData } from "../../guest/private-data.ts";
import { engineLives } from "../../guest/process.ts";
import { isUnfinished } from "../../guest/rebuild/marks.ts";
import { removeScratch } from "../../guest/rebuild/scratch.ts";
import { noteLostSeed, warnOfOrphanedSeeds } from "../../guest/seed/volumes.ts";
import { hasTag, tagsOf, withoutAddedTags } from "../../guest/tags.ts";
import { noteGuest, type Observation } from "../../guest/tracking.ts";
import { updateGuest } from "../../guest/update.ts";
import { forKeeping, secretKeysOf, withheldKeys } from "../../guest/withheld.ts";
import type { Connection, Resource } from "../../objects/connection.ts";
import { hasCode } from "../../pve/errors.ts";
import { diagnose, Problem } from "../../schema/diagnostics.ts";
import type { Application, Operation } from "../../schema/resource.ts";
import { equal, type KnownValues, unknownAsNull, type Values, valueAt } from "../../schema/values.ts";
import { addressOf, jobOf, ownedBy, privateDataOf, versionFor, withDefaultTags } from "./context.ts";
import { sourceEditOf } from "./creation-inputs.ts";
import type { GuestDialect } from "./dialect.ts";
import { parseGuestId } from "./id.ts";
import { isUnread, takeOver } from "./move.ts";
import { planGuest } from "./plan.ts";
import { checkReplacement } from "./plan-create.ts";
import { planDestroy } from "./plan-destroy.ts";
import { claimParts } from "./protection.ts";
import { guessIdentity, recognize, trackBorrowed } from "./recognize.ts";
import { GUEST_IDENTITY, onlyShared, sharedAttributes, withIdentity, withoutShared } from "./shared-attributes.ts";

type Op = Operation<Connection>;

/** The resource for a dialect. Every VM and container, native or a peer's, has this one life cycle. */
export function guestResource(dialect: GuestDialect): Resource {
  const { description, version, legacy, deprecated, identity, importExample, validate, id, coexists } = dialect;
  const { upgrade } = dialect;
  const attributes = dialect.partial ? dialect.attributes : { ...dialect.attributes, ...sharedAttributes };
  return {
    ...{ description, attributes, version, legacy, deprecated, identity, importExample, validate, id, coexists },
    upgrade: upgrade && ((state, stored) => ({ ...upgrade(state, stored), ...onlyShared(state) })),
    move:
      dialect.moved &&
      ((source, op) => {
        const state = takeOver(dialect, source, op);
        return state && { ...state, [GUEST_IDENTITY]: valueAt(source.state, GUEST_IDENTITY) };
      }),
    plan: (change, op) => planGuest(dialect, change, op),
    checkReplacement: dialect.partial
      ? undefined
      : (successor, prior, op) => checkReplacement(dialect, successor, prior, op),
    planDelete: (prior, op) => planDestroy(dialect, prior, op),
    create: (change, op) => create(dialect, change, op),
    read: (prior, op) => read(dialect, prior, op),
    update: (change, op) => update(dialect, change, op),
    delete: async (prior, op) => {
      const { desired, policy } = dialect.intent(prior, { prior, data: privateDataOf(op) });
      const job = jobOf(op, op.provider, prior, policy.timeoutMilliseconds);
      guessIdentity(dialect, job, prior);
      const { seen } = job.privateData();
      if (seen && isUnfinished(seen)) await removeScratch(job, policy, seen);
      await destroyGuest(job, policy, addressOf(dialect, prior));
      await clearParts(job, desired.parts, addressOf(dialect, prior));
    },
    import: async (importId, op) => {
      const address = {
        kind: dialect.kind,
        ...parseGuestId(dialect.kind, importId),
        withParts: dialect.describedParts,
        describing: true,
      };
      const job = jobOf(op, op.provider);
      const guest = await observe(job.api, address, "refresh");
      if (!guest)
        throw new Problem(
          `There is no ${label(address)} to import`,
          `No ${noun(dialect.kind)} in the cluster has that VMID.`,
        );
      noteGuest(job, guest);
      const addedTags = op.provider.defaultTags.filter((tag) => hasTag(tagsOf(guest), tag));
      job.remember({ imported: true, addedTags: addedTags.length > 0 ? addedTags : undefined });
      return withIdentity(dialect.describe(withoutAddedTags(guest, addedTags)), job);
    },
  };
}

async function create(dialect: GuestDialect, { wanted, config }: Application, op: Op): Promise<Values> {
  const version = await versionFor(dialect, op);
  const written = dialect.intent(wanted, { config, prior: null, data: {}, version });
  const intent = withDefaultTags(dialect, written, op.provider);
  const job = jobOf(op, op.provider, undefined, intent.policy.timeoutMilliseconds);
  job.remember({
    owned: undefined,
    mark: undefined,
    seen: undefined,
    seeds: undefined,
    seedDisks: undefined,
    imported: undefined,
    inheritsJob: undefined,
    addedTags: undefined,
    owed: undefined,
    adopting: undefined,
    disks: undefined,
    noteStays: undefined,
    version,
    home: intent.creation.nodes?.[0],
  });
  rememberSecrets(job, secretKeysOf(intent.desired.keys));
  const values = (guest: Guest): Values => stateOf(dialect, job, { guest, nics: [] }, wanted);
  let made: Guest | undefined;
  try {
    const observation =
      (await recycleGuest(job, intent)) ??
      (await createGuest(job, intent, (at) => {
        made = { ...emptyGuest(at), ...at };
        op.record(values(made));
      }));
    claimParts(op.provider.client, intent, observation.guest.vmId, job.privateData());
    trackBorrowed(dialect, job, intent.desired, undefined);
    rememberHome(job, intent, observation.guest);
    return stateOf(dialect, job, observation, wanted);
  } catch (error) {
    if (!made) throw error;
    trackBorrowed(dialect, job, intent.desired, undefined);
    op.record(values(job.privateData().seen ?? made));
    const { summary, detail, path } = diagnose(error);
    const kept = `${label(made)} exists and is in the state.`;
    throw new Problem(summary, `${detail}\n\n${kept}`.trim(), path, { cause: error });
  }
}

async function read(dialect: GuestDialect, prior: KnownValues, op: Op): Promise<Values | null> {
  const job = jobOf(op, op.provider, prior);
  const address = addressOf(dialect, prior);
  guessIdentity(dialect, job, prior);
  job.run.managed.add(address.vmId);
  try {
    const data = job.privateData();
    const unread = isUnread(dialect, prior, data);
    const withParts = [
      ...((unread ? dialect.describedParts : address.withParts) ?? []),
      ...managedParts({}, data.owned ?? {}),
    ];
    const guest = await observe(job.api, { ...address, withParts, describing: unread }, "refresh");
    if (!guest) {
      warnOfOrphanedSeeds(job, address);
      return null;
    }
    const verdict = await recognize(job, op.provider, guest);
    if (verdict === "gone") job.run.managed.delete(guest.vmId);
    if (verdict !== "ours") return verdict === "gone" ? null : prior;
    await doubtPassword(dialect, job, guest, prior);
    await noteLostSeed(job, guest);
    noteGuest(job, guest);
    keepMentioned(dialect, job, guest, prior);
    if (!dialect.partial) claimNoted(job, guest);
    job.identity.current = await anchored(job.api, guest, job.identity.current);
    if (Object.values(data.owned ?? {}).some((names) => names.includes("volume")))
      trackBorrowed(dialect, job, dialect.intent(prior, { prior, data }).desired, guest);
    if (job.privateData().home === undefined) job.remember({ home: address.node });
    const nics =
      guest.running && dialect.wantsAddresses?.(prior) === false ? undefined : await glanceAtNics(job, guest);
    return stateOf(
      dialect,
      job,
      { guest, nics },
      unread ? unknownAsNull(dialect.describe(withoutAddedTags(guest))) : prior,
    );
  } catch (error) {
    // With no answer from the endpoint itself, nothing at all is known, and a plan would be guesswork.
    if (!hasCode(error, "unreachable") || !(await answers(job))) throw error;
    warnOnce(
      job,
      `Node ${address.node ?? "of a guest"} cannot be reached`,
      `Its guests, such as ${label(address)}, stay in the state as last seen.\n${error.message}`,
    );
    return prior;
  }
}

/** The state may name a text that is not owned, as after an import. Keeping it spares each plan a request. */
function keepMentioned(dialect: GuestDialect, job: Job, guest: Guest, prior: KnownValues): void {
  const data = job.privateData();
  if (!data.seen || withheldKeys(data.seen).length === 0 || isUnread(dialect, prior, data)) return;
  job.remember({ seen: forKeeping(guest, data, ownershipOf(dialect.intent(prior, { prior, data }).desired)) });
}

/** Leaves nothing for the next refresh to add: an engine compares all its states again if a refresh changes one. */
function rememberHome(job: Job, { creation }: Intent, guest: Guest): void {
  job.remember({ home: creation.nodes?.[0] ?? guest.node });
}

function rememberSecrets(job: Job, keys: readonly string[]): void {
  job.remember({ secretKeys: keys.length > 0 ? [...new Set(keys)] : undefined });
}

/** A rollback to a snapshot gives a VM a new generation ID, and the password that it had then. */
async function doubtPassword(dialect: GuestDialect, job: Job, guest: Guest, prior: KnownValues): Promise<void> {
  const data = job.privateData();
  const rolledBack = data.seen && data.seen.config.vmgenid !== guest.config.vmgenid && data.owned?.cipassword;
  if (!rolledBack && !data.owed?.includes("password")) return;
  const { password } = dialect.intent(prior, { prior, data }).desired;
  if (password && (await holdsPassword(job.api, guest, password))) settleDebts(job, "password");
  else owe(job, "password");
}

function stateOf(dialect: GuestDialect, job: Job, observation: Observation, prior: KnownValues): Values {
  const data = job.privateData();
  const guest = withoutAddedTags(observation.guest, data.addedTags);
  const values = dialect.read({ ...observation, guest }, withoutShared(prior), data);
  return withIdentity({ ...values, ...placementInDrain(dialect, guest, prior, data) }, job);
}

/** A guest that a drain has moved is no drift, so the attribute that places it stays as it was. */
function placementInDrain(dialect: GuestDialect, guest: Guest, prior: KnownValues, data: PrivateData): Values {
  if (drainMarks(tagsOf(guest), guest.vmId).length === 0) return {};
  const { nodes, paths } = dialect.intent(prior, { prior, data }).desired;
  const [name] = paths.nodes ?? [];
  return name !== undefined && isDisplaced(nodes, guest) ? { [name]: valueAt(prior, name) } : {};
}

function answers({ api }: Job): Promise<boolean> {
  return api.version().then(
    () => true,
    () => false,
  );
}

async function update(
  dialect: GuestDialect,
  { prior, wanted, config, written = config }: Application & { prior: KnownValues },
  op: Op,
): Promise<Values> {
  const data = privateDataOf(op);
  const version = await versionFor(dialect, op);
  // The plan went by the stored version.
  const context = { prior, data, version: data.version ?? version };
  const intent = withDefaultTags(dialect, dialect.intent(wanted, { ...context, config }), op.provider);
  const owned = ownedBy(dialect, prior, data, config);
  const job = { ...jobOf(op, op.provider, prior, intent.policy.timeoutMilliseconds), notesDevices: !dialect.partial };
  guessIdentity(dialect, job, prior);
  const previous = dialect.intent(prior, { prior, data });
  const passwords = { previous: previous.desired.password, wanted: intent.desired.password };
  const newPassword = await mustSendPassword(job.api, passwords, data);
  const address = addressOf(dialect, prior);
  const secrets = secretKeysOf(intent.desired.keys);
  // Until the update has ended well, the server may still hold an earlier secret.
  rememberSecrets(job, [...(data.secretKeys ?? []), ...secrets]);
  const edit = sourceEditOf(dialect, { prior, planned: wanted, config, replace: [] }, data);
  const source = dialect.partial ? undefined : { edit, create: createGuest };
  try {
    const observation = await updateGuest(job, intent, address, { owned, newPassword, previous, source });
    rememberSecrets(job, secrets);
    if (observation.guest.note && !dialect.partial) noteGuest(job, await clearNote(job, observation.guest));
    trackBorrowed(dialect, job, intent.desired, data.seen);
    if (!equal(config, written)) {
      // What the configuration holds only through `ignore_changes` was never declared, and does not become ours.
      const declared = ownershipOf(dialect.intent(wanted, { ...context, config: written }).desired);
      const ours = mergeOwnership(ownedBy(dialect, prior, data, written), declared);
      job.remember({ owned: commonOwnership(job.privateData().owned ?? {}, ours) });
    }
    job.remember({ version });
    rememberHome(job, intent, observation.guest);
    return stateOf(dialect, job, observation, { ...wanted, ...outputsOf(dialect, prior) });
  } catch (error) {
    const api = job.api.aftermath();
    const guest = await observe(
      api,
      { ...address, withParts: managedParts(intent.desired.parts, owned) },
      "change",
    ).catch(() => undefined);
    if (guest && (await hasIdentity(api, guest, job.identity.current).catch(() => false))) {
      // The private data now says what the note does, and an edit that is undone brings no further update.
      const clears = guest.note && !guest.note.creating && !dialect.partial && engineLives();
      if (clears) claimNoted(job, guest);
      noteGuest(job, clears ? await clearNote(job, guest) : guest);
      op.record(stateOf(dialect, job, { guest }, prior));
    }
    throw error;
  }
}

/** The last known outputs, which stand where a reading cannot renew them. */
function outputsOf({ attributes }: GuestDialect, prior: KnownValues): KnownValues {
  return Object.fromEntries(Object.entries(prior).filter(([name]) => attributes[name]?.output));
}
