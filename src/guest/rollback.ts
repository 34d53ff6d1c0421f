import { hasCode } from "../pve/errors.ts";
import { bootOrder, type Config, parseDrive, parseOptions, printOptions } from "../pve/formats/guest-config.ts";
import { isDrive, keyPrefix } from "../pve/formats/keys.ts";
import { splitList } from "../schema/codecs.ts";
import { diagnose } from "../schema/diagnostics.ts";
import { converge } from "./apply/converge.ts";
import { moveToNode } from "./apply/migrate.ts";
import { waitFor } from "./apply/waits.ts";
import { writeConfig } from "./apply/write.ts";
import { reread } from "./cluster/observe.ts";
import { inForce } from "./diff/hotplug.ts";
import { sameOptions } from "./diff/settings.ts";
import type { Difference, DiffInput } from "./diff/steps.ts";
import { followDisks } from "./disk-history.ts";
import { driveAt, drivesOf, type Guest, isForeign, label } from "./guest.ts";
import { identityOf } from "./identity.ts";
import { type Desired, type Intent, NOTHING } from "./intent.ts";
import { type Job, settleDebts } from "./job.ts";
import { leaveErrorState } from "./ops/ha.ts";
import { shutDown, start } from "./ops/power.ts";
import { restoreFirewall } from "./parts/firewall.ts";
import { diffPart, type PartName, readParts } from "./parts/index.ts";
import { ownershipOf } from "./private-data.ts";
import { putBack } from "./rebuild/disks.ts";
import { ARCHIVE_KEYS } from "./rebuild/scratch.ts";
import { sweepSeeds } from "./seed/volumes.ts";
import { isMark, tagsOf } from "./tags.ts";
import { driveText } from "./wishes.ts";

/** An update that did not end well. `input` has the guest as it was before. */
export interface FailedUpdate {
  readonly input: DiffInput;
  readonly difference: Difference;
  readonly previous?: Intent;
  /** Called once the guest has passed its wait with the old settings. */
  readonly recovered?: () => void;
}

/**
 * Gives a guest the settings that it last ran with, and starts it. No volume is deleted, shrunk or rewound here.
 * The result is a sentence for the error of the update.
 */
export async function rollBack(updating: Job, failed: FailedUpdate, found: Guest): Promise<string> {
  // A device that comes back was not added, and does not become ours.
  const job = { ...updating, notesDevices: false };
  const { input, previous } = failed;
  const { api } = job;
  api.caller.progress(`Rolling ${label(found)} back`);
  // One that failed its wait may well be too broken to hear the request, and it must not be left like that.
  let guest = found.running
    ? await reread(api, await shutDown(api, found, { ...input.policy.shutdown, force: true }))
    : found;
  guest = await restoreSettings(job, failed, guest);
  if (input.desired.rebuild?.edit) guest = await putBack(job, guest);
  guest = await restoreDerived(job, failed, guest);
  const undone: PartName[] = (await undoFirewall(job, failed, guest)) ? ["firewall"] : [];
  job.identity.current = identityOf(guest, job.identity.current);
  await leaveErrorState(api, guest);
  guest = await start(api, guest).catch(async (error: unknown) => {
    const further = hasCode(error, "failed") ? await undoAdditions(job, failed, await reread(api, guest)) : undefined;
    if (!further) throw error;
    if (further.ha && further.node !== found.node) undone.push("haNodes");
    return start(api, further);
  });
  guest = await reread(api, guest);
  restoreOwnership(job, failed, guest, undone);
  settleDebts(job, "start", "restart", "addresses");
  guest = await sweepSeeds(job, guest);
  const done = outcomeOf(failed, guest, undone);
  try {
    if (previous?.policy.wait) await waitFor(job, guest, previous.policy.wait);
    failed.recovered?.();
    return done;
  } catch (error) {
    return `${done} It is still not well: ${diagnose(error).summary}`;
  }
}

/** The parts that can outlast a rollback, as its message names them. */
const LASTING: Partial<Record<PartName, string>> = {
  pool: "pool",
  firewall: "firewall",
  backup: "backup job",
  ha: "HA entry",
  haNodes: "HA rules",
  haSpread: "HA rules",
};

/** The parts that the update set out to change. */
function changedParts({ steps }: Difference): PartName[] {
  return steps.flatMap((step) => (step.type === "part" ? [step.name] : []));
}

function outcomeOf({ input, difference }: FailedUpdate, guest: Guest, undone: readonly PartName[]): string {
  const parts = changedParts(difference).flatMap((name) => (undone.includes(name) ? [] : (LASTING[name] ?? [])));
  const lasting = new Set([...(guest.node === input.guest.node ? [] : ["node"]), ...parts]);
  const stays = lasting.size > 0 ? ` What the update changed of its ${[...lasting].join(", ")} stays.` : "";
  const restored = input.desired.rebuild?.edit ? "settings and disks" : "settings";
  const lost = drivesOf(input.guest).flatMap(([slot, { media }]) =>
    media === "disk" && isDrive(slot) && !(slot in guest.config) ? [slot] : [],
  );
  const rest = lost.length > 0 ? ` What the update removed from ${lost.join(", ")} could not be put back.` : "";
  return `${label(guest)} was rolled back: it has its old ${restored}, and runs again.${stays}${rest}`;
}

/** The keys that the update changed, and those that were pending and that its boot carried out. */
function changedKeys({ input: { guest, desired }, difference }: FailedUpdate): string[] {
  const unpacked = guest.kind === "lxc" && desired.rebuild?.edit ? ARCHIVE_KEYS : [];
  const keys = new Set([...difference.keys, ...unpacked, ...Object.keys(guest.pending)]);
  const isDerived = (key: string): boolean => key === difference.cloudInitSlot && driveAt(guest, key)?.media !== "seed";
  return [...keys].filter((key) => !isDerived(key) && keyPrefix(key) !== "unused");
}

async function restoreSettings(job: Job, failed: FailedUpdate, found: Guest): Promise<Guest> {
  const old = inForce(failed.input.guest);
  const keys = changedKeys(failed);
  // The server checks protection as stored, so one that the update set must go before a drive can change.
  const lift = keys.includes("protection") && found.config.protection === "1" && old.protection !== "1";
  const guest = lift ? await writeConfig(job, found, { unset: ["protection"] }) : found;
  const wanted: Record<string, string | undefined> = {};
  for (const key of keys) wanted[key] = isDrive(key) ? oldDrive(guest, key, old, failed.input.desired) : old[key];
  if ("tags" in wanted) {
    const tags = [...splitList(old.tags ?? "").filter((tag) => !isMark(tag)), ...tagsOf(guest).filter(isMark)];
    wanted.tags = tags.join(";") || undefined;
  }
  // The server shows only a mask of the password.
  if (old.cipassword !== undefined) delete wanted.cipassword;
  // The server edits the boot order as devices come and go.
  wanted.boot = oldBootOrder(old, { ...guest.config, ...wanted });
  const differing = Object.entries(wanted).filter(([key, text]) => text !== guest.config[key]);
  if (differing.length === 0) return guest;
  const set = Object.fromEntries(differing.filter((entry): entry is [string, string] => entry[1] !== undefined));
  const unset = differing.flatMap(([key, text]) => (text === undefined ? [key] : []));
  const now = await writeConfig(job, guest, { set, unset });
  return wanted.boot && now.config.boot !== wanted.boot ? writeConfig(job, now, { set: { boot: wanted.boot } }) : now;
}

/** What a drive goes back to. A disk keeps the storage and size that it now has, and one that was added stays. */
function oldDrive(guest: Guest, key: string, old: Config, { keys }: Desired): string | undefined {
  const [text, now] = [old[key], driveAt(guest, key)];
  const isNamed = (slot: string, volume: string): boolean => driveText(keys[slot], "volume") === volume;
  if (text === undefined) {
    if (now?.media !== "disk" || now.owner !== guest.vmId) return undefined;
    const wasElsewhere = drivesOf({ ...guest, config: old }).some(
      ([slot, { volume }]) => isDrive(slot) && volume === now.volume,
    );
    return wasElsewhere && isNamed(key, now.volume) ? undefined : guest.config[key];
  }
  const before = parseDrive(guest.kind, key, text);
  if (before.media === "cdrom") return text;
  // Proxmox gives out the name of a disk that was deleted or moved again, so in another slot a name alone proves nothing.
  const held = Object.keys(guest.config).filter((each) => keyPrefix(each) === "unused" || isNamed(each, before.volume));
  const exists = held.some((each) => parseDrive(guest.kind, each, guest.config[each] ?? "").volume === before.volume);
  const attachable = exists || before.storage === undefined || isForeign(guest, before);
  if (now?.volume !== before.volume && attachable && key !== "rootfs") return text;
  if (now?.media !== before.media) return guest.config[key];
  const { size: _size, format: _format, ...options } = parseOptions(guest.kind, key, text);
  const current = parseOptions(guest.kind, key, guest.config[key]);
  const { size, format } = current;
  const next = { ...options, file: now.volume, ...(size && { size }), ...(format && { format }) };
  return sameOptions(next, current) ? guest.config[key] : printOptions(guest.kind, key, next);
}

/** The server refuses an order with a device that is gone. */
function oldBootOrder(old: Config, devices: Readonly<Record<string, string | undefined>>): string | undefined {
  if (!old.boot?.includes("order=")) return old.boot;
  const order = bootOrder(old).filter((key) => devices[key] !== undefined);
  return order.length > 0 ? `order=${order.join(";")}` : undefined;
}

/** What no key's old text gives back: the cloud-init volume and password, and the parts that bear on a start. */
async function restoreDerived(job: Job, { input, difference, previous }: FailedUpdate, guest: Guest): Promise<Guest> {
  const parts = difference.steps.flatMap((step) => (step.type === "part" && step.change.offline ? [step.name] : []));
  if (!previous || (!difference.cloudInit && parts.length === 0)) return guest;
  const { cloudInit, password } = previous.desired;
  const newPassword = difference.keys.includes("cipassword") && typeof password?.value === "string";
  // A write-only password is in no state, so the new one stays.
  const kept = "cipassword" in guest.config ? input.desired.password : undefined;
  const desired: Desired = {
    ...NOTHING,
    cloudInit,
    password: newPassword ? password : kept,
    parts: Object.fromEntries(parts.map((name) => [name, previous.desired.parts[name]])),
  };
  const owned = Object.fromEntries(parts.map((name) => [name, []]));
  const policy = { ...input.policy, wait: undefined };
  try {
    const now = await converge(
      { ...job, announced: undefined },
      { ...input, desired, policy, guest, owned, newPassword },
      guest.node,
    );
    if (newPassword || !kept) settleDebts(job, "password");
    if (!cloudInit)
      job.remember({ addedCloudInit: input.data.addedCloudInit, cloudInitSlot: input.data.cloudInitSlot });
    return now;
  } catch (error) {
    warnOfRest(job, guest, error);
    return reread(job.api, guest);
  }
}

/** The new rules may be why it failed, and a filter for the new addresses would cut it off. Says whether that is done. */
async function undoFirewall(job: Job, { input, difference }: FailedUpdate, guest: Guest): Promise<boolean> {
  const old = input.guest.parts.firewall;
  if (!old || !changedParts(difference).includes("firewall")) return false;
  const claimed = [input.owned, ownershipOf(input.desired)].flatMap(({ firewall = [] }) => firewall);
  try {
    await restoreFirewall(job.api, guest, old, claimed);
    return true;
  } catch (error) {
    warnOfRest(job, guest, error);
    return false;
  }
}

function warnOfRest({ report }: Job, guest: Guest, error: unknown): void {
  const { summary, detail } = diagnose(error);
  report.warn(`Not all of ${label(guest)} was put back`, `${summary}\n${detail}`);
}

/** For a guest that does not start with its old settings either: detaches its new disks, and takes it back to its node. */
async function undoAdditions(job: Job, failed: FailedUpdate, found: Guest): Promise<Guest | undefined> {
  const { guest: before } = failed.input;
  const old = inForce(before);
  const added = changedKeys(failed).filter((key) => !(key in old) && driveAt(found, key));
  if (added.length === 0 && found.node === before.node) return undefined;
  const guest = added.length > 0 ? await writeConfig(job, found, { unset: added }) : found;
  followDisks(job, found, guest);
  await leaveErrorState(job.api, guest);
  return guest.node === before.node ? guest : moveBack(job, failed, guest);
}

/** An HA rule that followed the guest returns with it, or the manager would move it away again. */
async function moveBack(job: Job, { input, difference }: FailedUpdate, found: Guest): Promise<Guest> {
  const { node, parts } = input.guest;
  if (!found.ha || !changedParts(difference).includes("haNodes")) return moveToNode(job, NOTHING, found, node);
  const old = parts.haNodes ? { nodes: parts.haNodes.nodes, strict: parts.haNodes.strict, path: ["ha"] } : undefined;
  const desired = { ...NOTHING, parts: { haNodes: old } };
  // Before the move the rule names both nodes, and after it only what it did.
  const mendRule = async (at: Guest): Promise<Guest> => {
    const guest = { ...at, parts: { ...at.parts, ...(await readParts(job.api, at, ["haNodes"], {})) } };
    await diffPart("haNodes", { ...input, desired, guest, drafted: guest })?.perform(job.api, job.shell, guest);
    return at;
  };
  return mendRule(await moveToNode(job, NOTHING, await mendRule(found), node));
}

/** What the update laid claim to is no longer ours, or undoing the edit would remove a value that the guest inherited. */
function restoreOwnership(
  job: Job,
  { input, difference }: FailedUpdate,
  guest: Guest,
  undone: readonly PartName[],
): void {
  const { owned = {} } = job.privateData();
  const stayed = Object.entries(owned).filter(([key]) => key in guest.config && !(key in input.guest.config));
  const parts = changedParts(difference).filter((name) => !undone.includes(name));
  const lasting = Object.entries(owned).filter(([name]) => parts.some((part) => part === name));
  const ours = { ...input.owned, ...Object.fromEntries([...stayed, ...lasting]) };
  job.remember({ owned: ours, addedTags: input.data.addedTags });
}
