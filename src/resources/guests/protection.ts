/** What every plan checks of a guest's firewall, HA entry and backups, whether or not they change. */

import { storagesOn } from "../../guest/cluster/inventory.ts";
import { replicationTargets } from "../../guest/cluster/replication.ts";
import { guestAfter } from "../../guest/diff/outcome.ts";
import type { Difference, Notice } from "../../guest/diff/steps.ts";
import { filterSet, filtersAddresses } from "../../guest/firewall/cards.ts";
import { CLUSTER_FIREWALL_ON, FIREWALL } from "../../guest/firewall/wish.ts";
import { cardsOf, driveAt, drivesOf, emptyGuest, type Guest, label } from "../../guest/guest.ts";
import type { Intent, LastBackup } from "../../guest/intent.ts";
import { isPlanned, type Job } from "../../guest/job.ts";
import { missingForBackup } from "../../guest/last-backup.ts";
import { leftOutOfBackups } from "../../guest/ops/backup.ts";
import { ownJob } from "../../guest/parts/backup.ts";
import { nameFor } from "../../guest/parts/part.ts";
import type { PrivateData } from "../../guest/private-data.ts";
import type { Connection } from "../../objects/connection.ts";
import type { Client } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import type { Change, Operation } from "../../schema/resource.ts";
import { isUnknown, type KnownValues, type Path } from "../../schema/values.ts";
import { claimByAttributes, type Thing, things } from "../rivals.ts";
import { laterOrNever, warn } from "./checks-on-server.ts";
import { jobOf, privateDataOf } from "./context.ts";
import type { Forecast, GuestDialect } from "./dialect.ts";

/** Tells the separate resources of this run what the guest's attributes manage. */
export function claimParts(client: Client, { kind, desired }: Intent, vmId: number, data: PrivateData): void {
  const { firewall, ha, haNodes, backup } = desired.parts;
  const guest = data.seen ?? emptyGuest({ kind, vmId, node: "" });
  const claims: [Thing, Path][] = [];
  if (firewall && !isUnknown(firewall)) {
    const filters = filtersAddresses(firewall) && kind === "qemu" ? cardsOf(guest).map(({ slot }) => slot) : [];
    claims.push([things.firewallOptions(vmId), FIREWALL]);
    if (firewall.rules) claims.push([things.firewallRules(vmId), [...FIREWALL, "rules"]]);
    for (const name of Object.keys(firewall.aliases)) claims.push([things.alias(vmId, name), [...FIREWALL, "aliases"]]);
    for (const name of Object.keys(firewall.ipSets)) claims.push([things.ipSet(vmId, name), [...FIREWALL, "ip_sets"]]);
    for (const slot of filters) claims.push([things.ipSet(vmId, filterSet(slot)), [...FIREWALL, "ip_filter"]]);
  }
  // The peers' dialects state the HA state, and have always been free to stand beside a resource.
  if (ha && !ha.state) claims.push([things.haEntry(vmId), ["ha"]]);
  if (haNodes && !isUnknown(haNodes.nodes)) claims.push([things.haNodes(vmId), haNodes.path]);
  const job = ownJob(guest.parts.backup ?? [], guest, data)?.id ?? nameFor(guest);
  if (backup) claims.push([things.backupJob(job), ["backup", "schedule"]]);
  const type = kind === "qemu" ? "proxmox_vm" : "proxmox_container";
  claimByAttributes(
    client,
    vmId,
    claims.map(([thing, path]) => ({ thing, type, path })),
  );
}

/** For a guest that exists. Without a forecast, it is to be replaced. */
export async function planProtection(
  dialect: GuestDialect,
  { planned, config }: Change,
  prior: KnownValues,
  forecast: Forecast | undefined,
  op: Operation<Connection | undefined>,
): Promise<void> {
  if (!("backup" in dialect.attributes) || dialect.partial) return;
  const data = privateDataOf(op);
  if (!forecast) {
    const next = dialect.intent(planned, { config, prior, data });
    const last = next.policy.lastBackup ?? dialect.intent(prior, { prior, data }).policy.lastBackup;
    return warn(op, [...lastBackupNotices(last, data.seen), ...restoresLastBackup(next, last, data.seen)]);
  }
  const { intent, guest, difference } = forecast;
  warn(op, keptParts(forecast));
  if (!op.provider) return;
  claimParts(op.provider.client, intent, guest.vmId, data);
  await checkProtection(jobOf(op, op.provider), intent, { input: { guest }, difference });
}

/** Someone who replaces a broken guest by its newest backup may not mean the one that this very apply makes. */
function restoresLastBackup({ creation: { source } }: Intent, last?: LastBackup, guest?: Guest): Notice[] {
  if (isUnknown(source) || source.type !== "restore" || !guest) return [];
  if (source.vmId !== guest.vmId || source.storage !== last?.storage) return [];
  const detail = "The last backup will then be the newest. To go back to an earlier one, name it in restore.archive.";
  return [{ summary: `${label(guest)} will be restored as it is now`, detail, path: source.path }];
}

/** After an import the state shows parts that the configuration does not, and the plan shows them going. They stay. */
function keptParts({ intent, previous, owned, guest }: Forecast): Notice[] {
  return (["firewall", "ha", "backup"] as const)
    .filter((name) => !intent.desired.parts[name] && !(name in owned) && name in guest.parts && previous().parts[name])
    .map((name) => ({
      summary: `What ${name} stood for stays on ${label(guest)}`,
      detail: "The configuration does not mention it, and Drover did not put it there. So it only leaves the state.",
    }));
}

/** A guest, and the steps that are to be taken. */
interface Outlook {
  readonly input: { readonly guest: Guest };
  readonly difference: Difference;
}

export async function checkProtection(job: Job, { desired, policy }: Intent, outlook?: Outlook): Promise<void> {
  const guest = outlook && guestAfter(outlook.input.guest, outlook.difference.steps);
  const { firewall, ha, backup } = desired.parts;
  if (firewall) await unless(warnIfFirewallOff(job), "forbidden", "unreachable");
  if (guest && ha && !ha.state && outlook.difference.steps.some((step) => step.type === "part" && step.name === "ha"))
    await unless(warnOfLocalDisks(job, guest), "unreachable");
  if (guest && (backup || policy.lastBackup?.storage)) warn(job.report, leftOut(guest, "its backups", desired));
  for (const step of outlook?.difference.steps ?? [])
    if (step.type === "part") warn(job.report, (await step.change.notices?.(job.api)) ?? []);
  if (!guest || !policy.lastBackup) return;
  for (const missing of (await unless(missingForBackup(job.api, policy.lastBackup, guest), "unreachable")) ?? []) {
    const { summary, detail, path } = missing;
    if (missing.unfit) job.report.error(summary, detail, path);
    else if (!isPlanned(job.run, missing.id)) warn(job.report, [laterOrNever(missing)]);
  }
}

async function warnOfLocalDisks({ api, report }: Job, guest: Guest): Promise<void> {
  const storages = await storagesOn(api, guest.node);
  // Of a storage that this run has yet to make, nothing is known.
  const local = drivesOf(guest).filter(
    ([slot, { media, storage }]) =>
      media === "disk" && !slot.startsWith("unused") && storages.some(({ id, shared }) => id === storage && !shared),
  );
  if (local.length === 0 || (await replicationTargets(api, guest)).length > 0) return;
  report.warn(
    `The HA manager could not recover ${label(guest)} on another node`,
    `These disks are on its node's own storage: ${local.map(([slot]) => slot).join(", ")}. Move them to shared storage, or replicate them with a proxmox_replication.`,
    ["ha"],
  );
}

async function warnIfFirewallOff({ api, run, report }: Job): Promise<void> {
  if (isPlanned(run, CLUSTER_FIREWALL_ON)) return;
  const { enable } = await api.shared<{ enable?: number | string }>("/cluster/firewall/options");
  if (Number(enable ?? 0) > 0) return;
  report.warn(
    "The datacenter's firewall is off, so this guest's firewall does nothing",
    "All traffic passes until it is switched on, as a proxmox_virtual_environment_cluster_firewall with enabled = true does. That also closes the nodes' own ports to other networks.",
    FIREWALL,
  );
}

/** A disk that the configuration itself leaves out needs no warning until it is about to go. */
function leftOut(guest: Guest, where: string, desired?: Intent["desired"]): Notice[] {
  const isMeant = (slot: string): boolean => {
    const wish = desired?.keys[slot];
    return !!desired && (slot.startsWith("unused") || (!!wish && "options" in wish && "backup" in wish.options));
  };
  const slots = leftOutOfBackups(guest).filter((slot) => !isMeant(slot));
  if (slots.length === 0) return [];
  const named = slots.map((slot) => `${slot} (${driveAt(guest, slot)?.volume ?? guest.config[slot]})`).join(", ");
  const never = guest.kind === "lxc" ? "a bind mount or an unused disk" : "an unused disk";
  return [
    {
      summary: `${slots.join(", ")} of ${label(guest)} will not be in ${where}`,
      detail: `Proxmox leaves out ${named}. Set backup = true on a disk to include it, or false to accept this. It never includes ${never}.`,
      path: ["backup"],
    },
  ];
}

/** What the plan of a destroy or a replacement says of the last backup. */
export function lastBackupNotices(last: LastBackup | undefined, guest: Guest | undefined): Notice[] {
  if (!last?.storage || !guest) return [];
  const where = isUnknown(last.storage) ? "" : ` to ${last.storage}`;
  const detail = "It is shut down for that. If the backup fails, the guest stays.";
  return [
    { summary: `${label(guest)} will be backed up${where} first`, detail, path: last.path },
    ...leftOut(guest, "its last backup"),
  ];
}
