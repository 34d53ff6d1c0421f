import { bySlot, family, isDrive, parseDrive } from "../../pve/formats/guest-config.ts";
import { propertyFault } from "../../pve/formats/property-string.ts";
import { formatPath, isUnknown } from "../../schema/values.ts";
import { driveAt, drivesOf, type Guest, isTemplate, label, optionsOf } from "../guest.ts";
import { hasOptions, wishedText } from "../intent.ts";
import { HA, IDMAP, POOL } from "../private-data.ts";
import { diffCloudInit, eject, isCloudInitKey } from "./cloud-init.ts";
import { diffDrive } from "./drives.ts";
import { isLive, isUnplugRefused } from "./hotplug.ts";
import { checkBootOrder, checkStartable, checkWait } from "./outcome.ts";
import { diffSetting, satisfied } from "./settings.ts";
import { type Difference, type DiffInput, Draft, LATER, type Step } from "./steps.ts";
import { diffUnlisted } from "./unlisted.ts";

/**
 * The steps from what the server holds to what is wanted. It is pure. Plan shows its warnings and refusals; apply takes
 * its first step, reads the guest, and asks again, so that later steps never act on a stale volume ID or digest.
 */
export function diff(input: DiffInput): Difference {
  const { intent, guest, owned } = input;
  const draft = new Draft();
  checkOptionTexts(input, draft);
  if (draft.refusals.length > 0) return summarize(input, draft, []);
  const keys = Object.keys({ ...owned, ...intent.keys }).filter(
    (key) => ![POOL, HA, IDMAP, "cipassword", ...(intent.released ?? [])].includes(key),
  );
  for (const key of keys.sort(bySlot)) (isDrive(key) ? diffDrive : diffSetting)(input, draft, key, intent.keys[key]);
  diffUnlisted(input, draft);
  if (guest.kind === "qemu") {
    diffPassword(input, draft);
    diffCloudInit(input, draft);
    checkBootOrder(input, draft);
    checkStartable(input, draft);
  } else checkPrivilege(input, draft);
  checkWait(input, draft);
  // A running container's mount point only leaves at the next start, and cannot be freed before.
  if (guest.kind === "lxc") draft.offline.push(...draft.destroy.map((key) => `deleting ${key}`));
  const removed = [...draft.detach, ...draft.destroy];
  draft.offline.push(
    ...removed.filter((key) => isUnplugRefused(guest, key)).map((key) => `removing the boot disk ${key}`),
  );
  const steps = [
    ...unprotect(input, draft),
    ...(draft.detach.length > 0 ? [{ type: "remove", keys: draft.detach, destroy: false } as const] : []),
    ...(draft.destroy.length > 0 ? [{ type: "remove", keys: draft.destroy, destroy: true } as const] : []),
    ...draft.early,
    ...migration(input, draft),
    ...draft.volumes,
    ...writes(draft),
    ...draft.late,
    ...idMaps(input, draft),
    ...membership(input),
    ...availability(input),
    ...conversion(input, draft),
  ];
  return summarize(input, draft, steps);
}

function summarize({ guest, fresh }: DiffInput, draft: Draft, steps: readonly Step[]): Difference {
  const seeds = draft.late.flatMap((step) => (step.type === "seed" ? [step.key] : []));
  const written = [
    ...new Set([...draft.detach, ...draft.destroy, ...draft.unset, ...Object.keys(draft.set), ...seeds]),
  ];
  const next = (key: string): string | undefined =>
    draft.set[key] ?? (seeds.includes(key) ? "seed,media=cdrom" : undefined);
  const moved = draft.volumes.flatMap((step) => ("key" in step ? [step.key] : []));
  const cloudInit = guest.kind === "qemu" && (written.some(isCloudInitKey) || seeds.length > 0 || draft.addsCloudInit);
  return {
    steps,
    keys: [...new Set([...written, ...moved])],
    restart: guest.running ? written.filter((key) => !isLive(guest, key, next(key))) : [],
    offline: guest.running ? draft.offline : [],
    unlisted: draft.unlisted,
    cloudInit: cloudInit && !fresh,
    addsCloudInit: draft.addsCloudInit,
    cloudInitSlot: draft.cloudInitSlot,
    cores: draft.cores,
    warnings: draft.warnings,
    refusals: draft.refusals,
  };
}

function writes({ set, unset, keepBoot }: Draft): Step[] {
  return Object.keys(set).length + unset.length > 0 ? [{ type: "write", set, unset, keepBoot }] : [];
}

/** Property strings have no escapes, so a comma in a user's text would add an option. SMBIOS texts are encoded. */
function checkOptionTexts({ intent }: DiffInput, draft: Draft): void {
  for (const [key, wish] of Object.entries(intent.keys)) {
    for (const { value, path } of hasOptions(wish) && key !== "smbios1" ? Object.values(wish.options) : []) {
      const fault = typeof value === "string" ? propertyFault(value) : undefined;
      if (fault) draft.refuse(`Invalid ${formatPath(path ?? [key])}`, fault, path);
    }
  }
}

function diffPassword({ intent: { password }, guest, owned, newPassword }: DiffInput, draft: Draft): void {
  const present = "cipassword" in guest.config;
  if (password && (newPassword || !present)) draft.set.cipassword = isUnknown(password.value) ? LATER : password.value;
  else if (!password && present && owned.cipassword) draft.unset.push("cipassword");
}

function checkPrivilege({ intent, guest }: DiffInput, draft: Draft): void {
  const changing = "unprivileged" in draft.set || draft.unset.includes("unprivileged");
  if (!changing || Object.keys(guest.config).length === 0) return;
  const wish = intent.keys.unprivileged;
  const harmless = !wish || "options" in wish || satisfied({ fallback: "0", ...wish }, guest.config.unprivileged);
  delete draft.set.unprivileged;
  draft.unset.splice(0, Infinity, ...draft.unset.filter((key) => key !== "unprivileged"));
  if (harmless) return;
  const detail =
    "Proxmox sets this only when it creates a container from an archive. Replace the container to change it.";
  draft.warn(`The privilege of ${label(guest)} will not change`, detail, wish.path);
}

/** The server checks protection as stored, so it must be lifted by an earlier call than the one that removes a drive. */
function unprotect({ intent, guest, fresh }: DiffInput, draft: Draft): Step[] {
  const drives = [...draft.detach, ...draft.destroy].filter(isDrive);
  if (guest.config.protection !== "1" || drives.length === 0) return [];
  if (fresh || draft.set.protection === "0" || draft.unset.includes("protection")) {
    return [{ type: "write", set: { protection: "0" } }];
  }
  const detail = `Proxmox will not remove ${drives.join(", ")} from a protected guest. Set protection to false.`;
  draft.refuse(`${label(guest)} is protected`, detail, intent.keys.protection?.path);
  return [];
}

function migration({ intent: { nodes }, guest }: DiffInput, draft: Draft): Step[] {
  if (nodes === undefined || (!isUnknown(nodes) && nodes.includes(guest.node))) return [];
  const bound = Object.keys(guest.config).filter((key) => isHostBound(guest, key));
  if (guest.kind === "lxc") draft.offline.push("moving a container to another node");
  else if (bound.length > 0) draft.offline.push(`moving ${bound.join(", ")} to another node`);
  // A local medium would hold the guest back, so one that is to be changed anyway comes out first.
  const changed = drivesOf(guest).filter(([key, { media, volume }]) => {
    const next = draft.set[key];
    return media === "cdrom" && volume !== "none" && next && parseDrive(guest.kind, key, next).volume !== volume;
  });
  return [...changed.map(([key]) => eject(key)), { type: "migrate" }];
}

function isHostBound(guest: Guest, key: string): boolean {
  if (family(key) === "usb") return optionsOf(guest, key).host !== "spice";
  return ["hostpci", "virtiofs", "ivshmem"].includes(family(key)) || driveAt(guest, key)?.volume === "cdrom";
}

function idMaps({ intent: { idmap }, guest }: DiffInput, draft: Draft): Step[] {
  if (!idmap) return [];
  const lines = isUnknown(idmap.lines) ? [LATER] : idmap.lines;
  if (lines.join("\n") === (guest.idmap ?? []).join("\n")) return [];
  draft.offline.push("changing its ID maps");
  return [{ type: "idmap", lines }];
}

function membership({ intent, guest, owned }: DiffInput): Step[] {
  const pool = intent.pool ?? (owned[POOL] ? { value: null } : undefined);
  if (!pool || satisfied(pool, guest.pool ?? undefined)) return [];
  return [{ type: "pool", pool: isUnknown(pool.value) ? LATER : pool.value }];
}

function availability({ intent, guest, owned }: DiffInput): Step[] {
  const ha = intent.ha ?? (owned[HA] ? { state: { value: null } } : undefined);
  const held = guest.haResource ?? undefined;
  if (!ha) return [];
  if (ha.state.value === null) return held ? [{ type: "ha", resource: null }] : [];
  if (satisfied(ha.state, held?.state) && (!ha.group || satisfied(ha.group, held?.group))) return [];
  const group = ha.group ? wishedText(ha.group) : held?.group;
  return [{ type: "ha", resource: { state: wishedText(ha.state) ?? LATER, group } }];
}

function conversion({ intent, guest }: DiffInput, draft: Draft): Step[] {
  if (intent.template === undefined || intent.template === isTemplate(guest)) return [];
  if (intent.template) return [{ type: "template" }];
  const detail = "Proxmox cannot turn a template back into a guest. Clone it instead, or replace this resource.";
  draft.refuse(`${label(guest)} is a template`, detail, intent.paths.template);
  return [];
}
