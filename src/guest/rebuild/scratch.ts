/**
 * The scratch guest, in which a rebuild's disks are made while the guest itself runs. Proxmox unpacks an archive only
 * into a new container, and copies a template's disk only on the template's node. It is never started.
 */
import { apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { factsOf, isDevice } from "../../pve/formats/keys.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { atApply, known } from "../../schema/planned.ts";
import { isUnknown } from "../../schema/values.ts";
import { assessCreation, type NewCandidate } from "../assess.ts";
import { inventory } from "../cluster/inventory.ts";
import { isFree, observe, reread, unlocked } from "../cluster/observe.ts";
import { destroyGuest } from "../destroy.ts";
import { driveAt, drivesOf, type Guest, guestPath, label } from "../guest.ts";
import { amend, type Intent, nameKey, type Policy, type SourceSpec } from "../intent.ts";
import type { Job } from "../job.ts";
import { settle } from "../ops/settle.ts";
import type { PrivateData } from "../private-data.ts";
import { sourceFor } from "../sources/index.ts";
import type { Observation } from "../tracking.ts";
import { driveWish, type OptionsWish, type Setting, type Wish } from "../wishes.ts";
import { handoverKey } from "./marks.ts";
import type { SourceEdit } from "./rebuild.ts";

/** How a guest is made. The life cycle hands it in, since it is built on the update. */
export type Create = (job: Job, intent: Intent, exists: () => void) => Promise<Observation>;

/** The keys that Proxmox reads from a container's archive, and that therefore follow its root disk. */
export const ARCHIVE_KEYS = ["ostype", "arch", "entrypoint", "env", "cmode"];

const nameFor = ({ vmId }: Guest): string => `drover-rebuild-${vmId}`;

/** They are far from those that people choose, and follow from the guest's, so that the next run finds what is left. */
function vmIdsFor({ vmId }: Guest): number[] {
  return Array.from({ length: 10 }, (_, index) => 900_000_000 + (vmId % 9_000_000) * 10 + index);
}

function scratchJob(job: Job): Job {
  let data: PrivateData = {};
  const remember = (change: PrivateData): void => {
    data = { ...data, ...change };
  };
  const { api, shell, run, report } = job;
  return { api, shell, run, report, identity: {}, privateData: () => data, remember };
}

function scratchPolicy({ timeoutMilliseconds, shutdown }: Policy): Policy {
  return { restart: known("never"), onDiskRemoval: known("delete"), group: null, timeoutMilliseconds, shutdown };
}

/** The copy gets what the configuration asks of the disk, and otherwise the old one's storage, qcow2 format and at least its size. */
function copyWish({ desired }: Intent, guest: Guest, slot: string, source: SourceSpec): OptionsWish {
  const [wish, old] = [desired.keys[slot], driveAt(guest, slot)];
  const { image, ...asked } = driveWish(wish);
  const placed = source.type === "clone" && !image && (source.linked || source.storage !== undefined);
  const storage: Setting | undefined = placed || !old?.storage ? undefined : { value: old.storage };
  const size: Setting | undefined = old?.bytes
    ? { value: String(old.bytes), same: (wanted, held) => Number(held) >= Number(wanted) }
    : undefined;
  const target = asked.storage?.value ?? storage?.value ?? (source.type === "clone" ? source.storage : undefined);
  // As a raw file it would keep the VM from having snapshots.
  const format = old?.format === "qcow2" && target === old.storage ? { value: old.format } : undefined;
  const inherited = { ...(storage && { storage }), ...(size && { size }), ...(format && { format }) };
  const drive = { ...inherited, ...asked, ...(image && { image }) };
  return { options: {}, media: "disk", drive, path: wish?.path };
}

/** The slots that the new template has a disk for. */
function slotsFrom(
  template: Guest,
  { desired }: Intent,
  guest: Guest,
  slots: readonly string[],
  edit: SourceEdit,
): string[] {
  const refusal = (detail: string): Problem =>
    new Problem(`${label(guest)} cannot be rebuilt from ${label(template)}`, detail, edit.path);
  const replace = "write replace_on_source_change = true in place of rebuild_on_source_change";
  if ((template.config.unprivileged === "1") !== (guest.config.unprivileged === "1"))
    throw refusal(`Only one of the two is unprivileged. Take another template, or ${replace}.`);
  const offered = drivesOf(template).flatMap(([slot, { media }]) => (media === "disk" ? [slot] : []));
  const isLacking = (slot: string): boolean =>
    guest.kind === "qemu" && !factsOf("qemu", slot).system && !(slot in guest.config) && !(slot in desired.keys);
  const [lacking] = offered.filter(isLacking);
  if (lacking)
    throw refusal(
      `That has a disk in ${lacking}, and a rebuild adds none. To do without it write ${lacking} = null in disks, or ${replace}.`,
    );
  const common = slots.filter((slot) => offered.includes(slot));
  if (common.length === 0)
    throw refusal(`That has no disk in ${slots.join(" or ")}. Take another template, or ${replace}.`);
  return common;
}

/** What a scratch guest is made from, and which of its disks are handed over. */
export interface Scratch {
  readonly intent: Intent;
  readonly slots: readonly string[];
  /** How it fares on the guest's node. */
  readonly candidates: readonly NewCandidate[];
}

/** Makes no write. Undefined while the source is not known. */
export async function planScratch(job: Job, intent: Intent, guest: Guest): Promise<Scratch | undefined> {
  const { kind, desired } = intent;
  const { slots: renewed = [], edit } = desired.rebuild ?? {};
  const given = intent.creation.source;
  if (!edit?.certain || renewed.length === 0 || (edit.source && isUnknown(given))) return undefined;
  const chosen: SourceSpec = edit.source ? atApply(given) : { type: "blank" };
  const source = chosen.type === "archive" ? { ...chosen, unprivileged: guest.config.unprivileged === "1" } : chosen;
  const { original } = await sourceFor(job, source, { ...desired, keys: {} }).preview({ ...guest, vmId: 0 });
  const copied = renewed.filter((slot) => !edit.images.includes(slot));
  const slots = [...(original ? slotsFrom(original, intent, guest, copied, edit) : copied), ...edit.images];
  // What else it would inherit could keep it from reaching the node.
  const unwanted = Object.keys(original?.config ?? {}).filter((key) => isDevice(key) && !slots.includes(key));
  const named = kind === "lxc" ? ["ostype", "arch"].filter((key) => key in desired.keys) : [];
  const keys: Record<string, Wish> = {
    ...Object.fromEntries(unwanted.map((key) => [key, { value: null }])),
    ...Object.fromEntries(named.map((key) => [key, desired.keys[key]])),
    ...Object.fromEntries(slots.map((slot) => [slot, copyWish(intent, guest, slot, source)])),
    // It keeps its source's tags, since removing a registered one takes Sys.Modify.
    ...(original && { protection: { value: "0" }, onboot: { value: "0" } }),
    [nameKey(kind)]: { value: nameFor(guest) },
  };
  const scratch: Intent = {
    kind,
    desired: {
      ...{ keys, addedTags: [], nodes: [guest.node], paths: { nodes: edit.path }, scratch: true },
      cloudInit: kind === "qemu" ? null : undefined,
      // A login may have its rights through the pool.
      parts: guest.parts.pool ? { pool: { value: guest.parts.pool } } : {},
      power: known("stopped"),
      template: known(undefined),
    },
    creation: { source, start: false },
    policy: scratchPolicy(intent.policy),
  };
  const candidates = await assessCreation(scratchJob(job), scratch, sourceFor(job, source, scratch.desired));
  return { intent: scratch, slots, candidates };
}

export async function makeScratch(job: Job, create: Create, { intent }: Scratch, guest: Guest): Promise<Guest> {
  for (const vmId of vmIdsFor(guest)) {
    if (!(await isFree(job.api, vmId))) continue;
    const made = await create(scratchJob(job), amend(intent, { creation: { vmId } }), () => {});
    return reread(job.api, made.guest);
  }
  const detail = `A rebuild needs one of these for a short while, and all are in use: ${vmIdsFor(guest).join(", ")}.`;
  throw new Problem(`There is no VMID for the scratch guest of ${label(guest)}`, detail);
}

/** Proxmox reassigns no root disk. So that becomes a mount point, and a small new volume takes its place. */
async function freeRoot({ api }: Job, scratch: Guest): Promise<string> {
  const [slot, path] = ["mp255", "mp=/drover"];
  const { volume, storage } = driveAt(scratch, "rootfs") ?? {};
  const mounted = await settle(api, scratch, ({ config }) =>
    slot in config ? {} : { set: { [slot]: `${storage}:0.0625,${path}` } },
  );
  const set = { rootfs: driveAt(mounted, slot)?.volume ?? "", [slot]: `${volume},${path}` };
  await settle(api, mounted, (now) => (driveAt(now, slot)?.volume === volume ? {} : { set }));
  return slot;
}

/** Gives the scratch guest's disks to the guest, which holds them as unused, in the order of `slots`. */
export async function handOver(job: Job, scratch: Guest, guest: Guest, slots: readonly string[]): Promise<Guest> {
  const { api } = job;
  for (const [index, slot] of slots.entries()) {
    const key = handoverKey(index);
    const happened = async (): Promise<boolean> => key in (await reread(api, guest)).config;
    const [action, params] =
      guest.kind === "qemu"
        ? ["/move_disk", { disk: slot, "target-disk": key }]
        : ["/move_volume", { volume: await freeRoot(job, scratch), "target-volume": key }];
    try {
      await api.task("POST", guestPath(scratch, action), { ...params, "target-vmid": guest.vmId }, { happened });
    } catch (error) {
      // A call that was repeated after a lost reply finds the disk gone.
      if (api.caller.signal.aborted || !(await happened())) throw error;
    }
  }
  return reread(api, guest);
}

/** Destroys the guest's scratch guests, this run's or a killed one's. */
export async function removeScratch(job: Job, policy: Policy, guest: Guest): Promise<void> {
  const { api } = job;
  const { kind } = guest;
  const { guests } = await inventory(api, "fresh");
  for (const vmId of vmIdsFor(guest).filter((each) => guests.has(each))) {
    const found = await observe(api, { kind, vmId }, "change");
    if (!found || (await isHusk(job, found))) continue;
    const scratch = await unless(unlocked(api, found), "absent");
    if (scratch?.config[nameKey(kind)] !== nameFor(guest) || scratch.running) continue;
    await settle(api, scratch, ({ config }) => (config.protection === "1" ? { set: { protection: "0" } } : {}));
    await destroyGuest(scratchJob(job), scratchPolicy(policy), { kind, vmId, node: scratch.node });
  }
}

/** A creation whose task never began leaves a lock that nothing will lift. */
async function isHusk({ api }: Job, { kind, config, node, vmId }: Guest): Promise<boolean> {
  if (config.lock !== "create") return false;
  const tasks = await api.get<unknown[]>(apiPath`/nodes/${node}/tasks`, { vmid: vmId, source: "active" });
  return (
    tasks.length === 0 &&
    (await api.get<{ lock?: string }>(guestPath({ kind, node, vmId }, "/config"))).lock === "create"
  );
}
