import { asksForVolume, bySlot, parseDrive } from "../../pve/formats/guest-config.ts";
import { isCloudInitKey, isDrive } from "../../pve/formats/keys.ts";
import { propertyFault } from "../../pve/formats/property-string.ts";
import { mayBe, surely } from "../../schema/planned.ts";
import { formatPath, isUnknown } from "../../schema/values.ts";
import { isDisplaced } from "../drain/record.ts";
import { diffFirewallCards } from "../firewall/cards.ts";
import { driveAt, drivesOf, isHostBound, isTemplate, label } from "../guest.ts";
import { diffPart, managedParts, PART_NAMES } from "../parts/index.ts";
import { diffRebuild } from "../rebuild/rebuild.ts";
import { hasOptions, satisfied, settingsIn } from "../wishes.ts";
import { diffCloudInit } from "./cloud-init.ts";
import { diffDiskStorage, diffDrive, mayChange } from "./drives.ts";
import { isLive, isPendingVolume, isUnplugRefused } from "./hotplug.ts";
import { refuseAttachedInTemplate } from "./kept-disks.ts";
import { checkBootOrder, checkStartable, checkWait } from "./outcome.ts";
import { diffSetting } from "./settings.ts";
import { type Difference, type DiffInput, Draft, draftedGuest, eject, type Step } from "./steps.ts";
import { diffTags } from "./tags.ts";
import { diffUnlisted } from "./unlisted.ts";

type PartStep = Extract<Step, { type: "part" }>;

/**
 * The steps from what the server holds to what is wanted. It is pure. Plan shows its warnings and refusals; apply takes
 * its first step, reads the guest, and asks again, so that later steps never act on a stale volume ID or digest.
 */
export function diff(input: DiffInput): Difference {
  const { desired, guest, owned } = input;
  const draft = new Draft();
  const invalid = checkOptionTexts(input, draft);
  const open = diffOpenInputs(input, draft);
  const skipped = [...PART_NAMES, "cipassword", "tags", ...(desired.released ?? []), ...invalid, ...open];
  const keys = Object.keys({ ...owned, ...desired.keys }).filter((key) => !skipped.includes(key));
  for (const key of keys.sort(bySlot)) (isDrive(key) ? diffDrive : diffSetting)(input, draft, key, desired.keys[key]);
  if (!open.includes("tags")) diffTags(input, draft);
  diffRebuild(input, draft);
  diffUnlisted(input, draft);
  diffDiskStorage(input, draft);
  if (invalid.length === 0) diffFirewallCards(input, draft);
  if (guest.kind === "qemu") {
    diffPassword(input, draft);
    diffCloudInit(input, draft);
    if (invalid.length === 0) checkBootOrder(input, draft);
    checkStartable(input, draft);
  } else checkPrivilege(input, draft);
  if (invalid.length === 0) checkWait(input, draft);
  // A running container's mount point only leaves at the next start, and cannot be freed before.
  for (const { slot, destroy, certain } of guest.kind === "lxc" ? draft.removals : []) {
    if (destroy) draft.needsStop(`deleting ${slot}`, certain);
  }
  for (const key of [...draft.detach, ...draft.destroy]) {
    if (isUnplugRefused(guest, key)) draft.needsStop(`removing the boot disk ${key}`);
  }
  stopForPendingDisks(input, draft);
  const partSteps = parts(input, draft);
  const steps = [
    ...unprotect(input, draft),
    ...(draft.detach.length > 0 ? [{ type: "remove", keys: draft.detach, destroy: false } as const] : []),
    ...(draft.destroy.length > 0 ? [{ type: "remove", keys: draft.destroy, destroy: true } as const] : []),
    ...draft.early,
    ...partSteps.filter(({ change }) => change.early),
    ...migration(input, draft),
    ...draft.volumes,
    ...writes(input, draft),
    ...draft.late,
    ...partSteps.filter(({ change }) => !change.early),
    ...conversion(input, draft),
  ];
  return summarize(input, draft, steps);
}

/** Proxmox moves and grows the disk that a running guest has, and not one that is still pending for the slot. */
function stopForPendingDisks({ guest }: DiffInput, draft: Draft): void {
  const attached = Object.assign({}, ...draft.early.map((step) => (step.type === "write" ? step.set : {})));
  for (const key of new Set(draft.volumes.flatMap((step) => ("key" in step ? [step.key] : [])))) {
    const waits = key in attached ? !isLive(guest, key, attached[key]) : isPendingVolume(guest, key);
    if (waits) draft.needsStop(`changing ${key}, which it cannot take while it runs`);
  }
}

/** Notes the worst for the keys that an open input may name, and gives those that have no wish yet. */
function diffOpenInputs(input: DiffInput, draft: Draft): string[] {
  const { open = [], keys: wishes } = input.desired;
  for (const { path, keys } of open) {
    for (const key of keys) mayChange(input, draft, key, path);
    draft.needsStop(`${formatPath(path)}, which is not known yet`, false);
  }
  return open.flatMap(({ keys }) => keys.filter((key) => !(key in wishes)));
}

function summarize({ guest, fresh }: DiffInput, draft: Draft, steps: readonly Step[]): Difference {
  const seeds = draft.late.flatMap((step) => (step.type === "seed" ? [step.key] : []));
  const unknown = Object.keys(draft.unknown);
  const removed = [...draft.detach, ...draft.destroy, ...draft.unset];
  const written = [...new Set([...removed, ...Object.keys(draft.set), ...unknown, ...seeds])];
  const next = (key: string): string | undefined => draft.set[key] ?? (seeds.includes(key) ? "seed" : undefined);
  const moved = draft.volumes.flatMap((step) => ("key" in step ? [step.key] : []));
  const renewed = draft.late.some((step) => step.type === "seed" && step.cause === "data");
  const unseeded = seeds.length === 0 && removed.some((key) => driveAt(guest, key)?.media === "seed");
  const cloudInit =
    guest.kind === "qemu" && (written.some(isCloudInitKey) || renewed || unseeded || draft.addsCloudInit);
  const waiting = guest.running ? written.filter((key) => !isLive(guest, key, next(key), draft.unknown[key])) : [];
  return {
    steps,
    keys: [...new Set([...written, ...moved])],
    restart: waiting.filter((key) => !seeds.includes(key)),
    deferred: waiting.filter((key) => seeds.includes(key)),
    offline: guest.running ? draft.offline : [],
    uncertain: [...unknown, ...draft.uncertain],
    removals: draft.removals,
    unlisted: draft.unlisted,
    cloudInit: cloudInit && !fresh,
    addsCloudInit: draft.addsCloudInit,
    cloudInitSlot: draft.cloudInitSlot,
    seedAlias: draft.seedAlias,
    warnings: draft.warnings,
    refusals: draft.refusals,
  };
}

/**
 * If one key of a container's write fails, Proxmox stores none, and keeps the volumes that it has made for the others.
 * So each new volume has a write of its own. They come first, since the last write may protect the container.
 */
function writes({ guest }: DiffInput, draft: Draft): Step[] {
  const { unknown, unset, keepBoot } = draft;
  const isAlone = ([key, text]: [string, string]): boolean =>
    guest.kind === "lxc" && isDrive(key) && !(key in unknown) && asksForVolume(parseDrive("lxc", key, text));
  const entries = Object.entries(draft.set);
  const alone = entries.filter(isAlone).map(([key, text]): Step => ({ type: "write", set: { [key]: text } }));
  const set = Object.fromEntries(entries.filter((entry) => !isAlone(entry)));
  const count = Object.keys({ ...set, ...unknown }).length + unset.length;
  return count > 0 ? [...alone, { type: "write", set, unknown, unset, keepBoot }] : alone;
}

/**
 * Property strings have no escapes, so a comma in a user's text would add an option. SMBIOS texts are encoded.
 * Gives the keys that cannot be written.
 */
function checkOptionTexts({ desired }: DiffInput, draft: Draft): string[] {
  const invalid: string[] = [];
  for (const [key, wish] of Object.entries(desired.keys)) {
    for (const { value, path } of hasOptions(wish) && key !== "smbios1" ? Object.values(settingsIn(wish)) : []) {
      const fault = typeof value === "string" ? propertyFault(value) : undefined;
      if (!fault) continue;
      draft.refuse(`Invalid ${formatPath(path ?? [key])}`, fault, path);
      invalid.push(key);
    }
  }
  return invalid;
}

function diffPassword({ desired: { password }, guest, owned, newPassword }: DiffInput, draft: Draft): void {
  const present = "cipassword" in guest.config;
  if (password && !password.masked && (newPassword || !present)) draft.write("cipassword", password.value);
  else if (!password && present && owned.cipassword) draft.unset.push("cipassword");
}

function checkPrivilege({ desired, guest }: DiffInput, draft: Draft): void {
  const changing = "unprivileged" in draft.set || draft.unset.includes("unprivileged");
  if (!changing || Object.keys(guest.config).length === 0) return;
  const wish = desired.keys.unprivileged;
  const harmless = !wish || "options" in wish || satisfied({ fallback: "0", ...wish }, guest.config.unprivileged);
  delete draft.set.unprivileged;
  draft.unset.splice(0, Infinity, ...draft.unset.filter((key) => key !== "unprivileged"));
  if (harmless) return;
  const detail =
    "Proxmox sets this only when it creates a container from an archive. Replace the container to change it.";
  draft.refuse(`The privilege of ${label(guest)} cannot change`, detail, wish.path);
}

/** The server checks protection as stored, so it must be lifted by an earlier call than the one that removes a drive. */
function unprotect({ desired, guest, fresh }: DiffInput, draft: Draft): Step[] {
  const drives = [...draft.detach, ...draft.destroy].filter(isDrive);
  if (guest.config.protection !== "1" || drives.length === 0) return [];
  if (fresh || draft.set.protection === "0" || "protection" in draft.unknown || draft.unset.includes("protection")) {
    return [{ type: "write", set: { protection: "0" } }];
  }
  const detail = `Proxmox will not remove ${drives.join(", ")} from a protected guest. Set protection to false.`;
  draft.refuse(`${label(guest)} is protected`, detail, desired.keys.protection?.path);
  return [];
}

function migration({ desired: { nodes }, guest }: DiffInput, draft: Draft): Step[] {
  if (nodes === undefined || (!isUnknown(nodes) && nodes.includes(guest.node)) || isDisplaced(nodes, guest)) return [];
  const bound = Object.keys(guest.config).filter((key) => isHostBound(guest, key));
  if (guest.kind === "lxc") draft.needsStop("moving a container to another node", !isUnknown(nodes));
  else if (bound.length > 0) draft.needsStop(`moving ${bound.join(", ")} to another node`, !isUnknown(nodes));
  // A local medium would hold the guest back, so one that is to be changed anyway comes out first.
  const changed = drivesOf(guest).filter(([key, { media, volume }]) => {
    const next = draft.set[key];
    return media === "cdrom" && volume !== "none" && next && parseDrive(guest.kind, key, next).volume !== volume;
  });
  return [...changed.map(([key]) => eject(key)), { type: "migrate" }];
}

function parts(input: DiffInput, draft: Draft): PartStep[] {
  const { desired, guest, owned } = input;
  const drafted = draftedGuest(guest, draft);
  const managed = managedParts(desired.parts, owned).filter((name) => !desired.released?.includes(name));
  return managed.flatMap((name): PartStep[] => {
    const change = diffPart(name, { ...input, drafted });
    draft.warnings.push(...(change?.warnings ?? []));
    draft.refusals.push(...(change?.refusals ?? []));
    if (change?.offline) draft.needsStop(change.offline, !change.uncertain);
    if (change?.uncertain) draft.uncertain.push(name);
    return change ? [{ type: "part", name, change }] : [];
  });
}

function conversion(input: DiffInput, draft: Draft): Step[] {
  const { desired, guest } = input;
  if (!isTemplate(guest) && surely(desired.template, true))
    refuseAttachedInTemplate(input, draft, draftedGuest(guest, draft));
  if (!isTemplate(guest)) return mayBe(desired.template, true) ? [{ type: "template" }] : [];
  if (!surely(desired.template, false)) return [];
  const detail = "Proxmox cannot turn a template back into a guest. Clone it instead, or replace this resource.";
  draft.refuse(`${label(guest)} is a template`, detail, desired.paths.template);
  return [];
}
