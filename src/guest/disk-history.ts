import { type Drive, parseDrive, parseOptions } from "../pve/formats/guest-config.ts";
import { isDrive, keyPrefix } from "../pve/formats/keys.ts";
import type { Guest } from "./guest.ts";
import type { Desired } from "./intent.ts";
import type { Job } from "./job.ts";
import { driveText, hasOptions } from "./wishes.ts";

/** A disk that left a slot and is still the guest's. */
export type Detached = {
  readonly volume: string;
  readonly bytes?: number;
  /** Where a container had it mounted. */
  readonly path?: string;
  /** The key that holds it now. */
  readonly heldAs: string;
};

/** What a guest's config does not say of its disks. It is part of the private data. */
export type DiskHistory = {
  /** The slots whose disks came with the guest's source. */
  readonly inherited?: readonly string[];
  /** By the slot that it was in. */
  readonly detached?: Readonly<Record<string, Detached>>;
  /** Volumes that the configuration attached with `volume`, and that bear the guest's own VMID. */
  readonly borrowed?: readonly string[];
  /** Volumes that bear its VMID and are not in its config, as the plan of its destroy named them. */
  readonly unreferenced?: readonly string[];
};

export interface HeldDisk {
  readonly slot: string;
  readonly drive: Drive;
}

/** Every disk that the config names: attached, unused, or in force until a pending change is carried out. */
export function heldDisks({ kind, config, pending }: Pick<Guest, "kind" | "config" | "pending">): HeldDisk[] {
  const held = [...Object.entries(config), ...Object.entries(pending)].flatMap(([slot, text]) =>
    text && (isDrive(slot) || keyPrefix(slot) === "unused") ? [{ slot, drive: parseDrive(kind, slot, text) }] : [],
  );
  const isFirst = ({ drive }: HeldDisk, index: number): boolean =>
    held.findIndex((each) => each.drive.volume === drive.volume) === index;
  return held.filter(isFirst).filter(({ drive }) => drive.media === "disk");
}

export function rememberDisks(job: Job, change: DiskHistory): void {
  const filled = Object.entries({ ...job.privateData().disks, ...change }).filter(
    ([, value]) => value && Object.keys(value).length > 0,
  );
  if (filled.length > 0) job.remember({ disks: Object.fromEntries(filled) });
  else if (job.privateData().disks) job.remember({ disks: undefined });
}

/** Brings the history from one reading to the next, whoever changed the guest between them. */
export function followDisks(job: Job, before: Guest | undefined, now: Guest): void {
  const { inherited, detached = {}, borrowed } = job.privateData().disks ?? {};
  const held = heldDisks(now);
  const loose = held.filter(({ slot, drive }) => drive.owner === now.vmId && !(isDrive(slot) && slot in now.config));
  const attached = (before ? heldDisks(before) : []).filter(({ slot }) => isDrive(slot));
  const pathOf = (slot: string): string | undefined =>
    parseOptions(now.kind, slot, before?.config[slot] ?? before?.pending[slot] ?? undefined).mp;
  const candidates: [string, Detached][] = [
    ...Object.entries(detached),
    ...attached.map(({ slot, drive }): [string, Detached] => [slot, { ...drive, path: pathOf(slot), heldAs: slot }]),
  ];
  const migrated = before !== undefined && before.node !== now.node;
  const still = candidates.flatMap(([from, { volume, bytes, path, heldAs }]) => {
    // A migration may rename a volume, and leaves it under its key.
    const found = loose.find(({ slot, drive }) =>
      migrated && keyPrefix(heldAs) === "unused" ? slot === heldAs : drive.volume === volume,
    );
    return found && !(from in now.config)
      ? [[from, { volume: found.drive.volume, bytes, path, heldAs: found.slot }]]
      : [];
  });
  rememberDisks(job, {
    inherited: inherited?.filter((slot) => slot in now.config),
    detached: Object.fromEntries(still),
    borrowed: borrowed?.filter((volume) => held.some(({ drive }) => drive.volume === volume)),
  });
}

/** Notes the guest's own volumes that a configuration names, and forgets those that it declares as plain disks. Those of `except` are not added. */
export function noteBorrowed(job: Job, { keys }: Desired, guest: Guest, except?: Guest): void {
  const { borrowed = [] } = job.privateData().disks ?? {};
  const named = Object.keys(keys).map((key) => driveText(keys[key], "volume"));
  const own = heldDisks(guest).filter(({ drive }) => drive.owner === guest.vmId);
  const spared = except ? heldDisks(except).map(({ drive }) => drive.volume) : [];
  const kept = own.filter(({ slot, drive: { volume } }) =>
    borrowed.includes(volume)
      ? named.includes(volume) || !hasOptions(keys[slot])
      : named.includes(volume) && !spared.includes(volume),
  );
  rememberDisks(job, { borrowed: kept.map(({ drive }) => drive.volume) });
}
