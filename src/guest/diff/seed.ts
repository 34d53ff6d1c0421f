/** The disk that holds a VM's inline cloud-init data. */
import type { Drive } from "../../pve/formats/guest-config.ts";
import { isCloudInitKey, keyPrefix, slotNames } from "../../pve/formats/keys.ts";
import type { Unknown } from "../../schema/values.ts";
import { drivesOf, type Guest, label } from "../guest.ts";
import type { CloudInit, Seed } from "../intent.ts";
import { aliasFor, heldInstanceId, instanceIdOf, isSeedIso, seedSerial, seedsOf } from "../seed/seed.ts";
import { bootDisk, ordinaryDisks } from "./kept-disks.ts";
import { type DiffInput, type Draft, draftedGuest, eject } from "./steps.ts";

type Slot = [key: string, drive: Drive];

/**
 * Gives the VM one seed disk with the wanted data. `cdroms` are its cloud-init volumes of the other kind. They are emptied
 * once the seed is there, and stay, since a running VM can neither give up such a drive nor gain one.
 */
export function diffSeed(input: DiffInput, draft: Draft, wanted: CloudInit, seed: Seed, cdroms: Slot[]): void {
  const { desired, guest, data, fresh } = input;
  const isOurs = ([key]: Slot): boolean => !(key in desired.keys);
  const seeds = seedsOf(guest).filter(isOurs);
  const named = /^(?:scsi|virtio)/.test(wanted.slot ?? "") ? wanted.slot : undefined;
  const drives = cdroms.filter(isOurs);
  if (fresh) draft.detach.push(...drives.flatMap(([key]) => (key === named ? [key] : [])));
  const key = slotFor(input, draft, named, seeds, drives);
  if (key === undefined) {
    const detail = `${named ?? "Every slot"} of ${label(guest)} holds another drive. Name a free slot for it, or remove that drive.`;
    draft.refuse("There is no room for the cloud-init seed", detail, wanted.path);
    return;
  }
  const drafted = draftedGuest(guest, draft);
  const held = seeds.find(([slot]) => slot === key)?.[1];
  const heldId = heldInstanceId(guest);
  const id = isOpen(draft, seed) ? undefined : instanceIdOf(drafted, seed, withAlias(input, draft, seed, heldId));
  const lost = held !== undefined && held.volume === data.lostSeed;
  // A preview still has its template's UUID, and so may seem to have the right seed.
  const inherited = fresh && data.seedDisks === undefined;
  const current = id !== undefined && held?.serial === seedSerial(drafted, id) && !lost && !inherited;
  for (const [slot] of seeds) {
    if (fresh && !current) draft.destroy.push(slot);
    else if (slot !== key) draft.detach.push(slot);
  }
  draft.cloudInitSlot = drives.find(([slot]) => !draft.detach.includes(slot))?.[0] ?? key;
  draft.addsCloudInit = cdroms.length + seedsOf(guest).length === 0 && data.cloudInitSlot === undefined;
  const storage = storageFor(input, draft, wanted, held);
  if (!current) {
    const cause = id === undefined || id !== heldId ? "data" : lost ? "loss" : "move";
    draft.late.push({ type: "seed", key, storage, cause });
  } else if (storage !== held.storage) {
    // As a raw file it would keep the VM from having snapshots. A storage with no qcow2 passes over the format.
    draft.volumes.unshift({ type: "move", key, storage, format: "qcow2" });
  }
  for (const [slot, { volume }] of drives) {
    // A guest that reboots from inside sees no disk that is still pending, so the ISO with the same data serves until then.
    const standsIn = isSeedIso(volume) && guest.pending[key] === null && volume.endsWith(`-${id}.iso`);
    // A storage that was away leaves the ejection pending, even on a stopped guest.
    const loaded = volume !== "none" || (!guest.running && slot in guest.pending);
    if (loaded && !standsIn && !draft.detach.includes(slot)) draft.late.push(eject(slot));
  }
}

/** The seed carries the name, the cards and the settings as they will be. */
function isOpen(draft: Draft, seed: Seed): boolean {
  const told = (key: string): boolean => isCloudInitKey(key) || /^(?:name|smbios1|net\d+)$/.test(key);
  return seed.unknown === true || draft.writes("cipassword") || Object.keys(draft.unknown).some(told);
}

function withAlias({ guest, data }: DiffInput, draft: Draft, seed: Seed, heldId?: string): DiffInput["data"] {
  draft.seedAlias = aliasFor(draftedGuest(guest, draft), seed, data, heldId);
  return draft.seedAlias ? { ...data, seedAlias: draft.seedAlias } : data;
}

function slotFor(
  { desired, guest }: DiffInput,
  draft: Draft,
  named: string | undefined,
  seeds: Slot[],
  cdroms: Slot[],
): string | undefined {
  const isTaken = (slot: string): boolean =>
    slot in desired.keys || (slot in guest.config && ![...draft.detach, ...draft.destroy].includes(slot));
  if (named && (!isTaken(named) || seeds.some(([slot]) => slot === named))) return named;
  if (named && !cdroms.some(([slot]) => slot === named)) return undefined;
  const isFree = (slot: string): boolean => !(slot in guest.config || slot in guest.pending || slot in desired.keys);
  return seeds[0]?.[0] ?? slotsBehind(draftedGuest(guest, draft)).find(isFree);
}

/** The guest surely has a driver for its boot disk's bus. On the last slot there, the seed renames no other disk. */
function slotsBehind(guest: Guest): string[] {
  const { scsihw = "lsi" } = guest.config;
  // One that boots from a CD or the network still has a driver for its disks.
  const first = bootDisk(guest) ?? ordinaryDisks(guest)[0];
  const bus = keyPrefix(first ?? (scsihw.startsWith("lsi") ? "virtio0" : "scsi0"));
  const last = (prefix: "scsi" | "virtio" | "sata" | "ide"): string[] => slotNames("qemu", prefix).reverse();
  // An LSI controller has seven slots, and each further one must be plugged in.
  const scsi = last("scsi").slice(scsihw.startsWith("lsi") ? -7 : 0);
  const own = { scsi, sata: last("sata"), ide: [...last("ide").slice(0, 1), ...last("sata")] }[bus] ?? [];
  return [...own, ...last("virtio"), ...last("scsi")];
}

/** The named storage; else where the seed is, unless this update takes the last of the VM's disks from there. */
function storageFor(input: DiffInput, draft: Draft, wanted: CloudInit, held: Drive | undefined): string | Unknown {
  const { guest, defaultStorage } = input;
  if (wanted.storage) return wanted.storage;
  const disks = drivesOf(guest).filter(([, drive]) => drive.media === "disk" && drive.owner === guest.vmId);
  const moves = draft.volumes.flatMap((step) => (step.type === "move" ? [step] : []));
  const homes = disks.map(([slot, { storage }]) => moves.find(({ key }) => key === slot)?.storage ?? storage);
  if (!held?.storage) return homes[0] ?? defaultStorage;
  return moves.length === 0 || homes.includes(held.storage) ? held.storage : (homes[0] ?? held.storage);
}
