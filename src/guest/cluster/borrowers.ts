/** Finds the other guests that have a volume attached. Proxmox keeps no index of that, and checks it nowhere. */
import { unless } from "../../pve/errors.ts";
import { storageOf } from "../../pve/formats/guest-config.ts";
import { isDrive } from "../../pve/formats/keys.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { heldDisks } from "../disk-history.ts";
import { type Guest, type Location, label } from "../guest.ts";
import type { Intent } from "../intent.ts";
import type { Job } from "../job.ts";
import { driveText, wishedText } from "../wishes.ts";
import { inventory, isOffline, isShared, storagesOn } from "./inventory.ts";
import { readConfig, readStatus } from "./observe.ts";

/** The same run may be taking the volume off the other guest at this moment. */
const HANDOVER_MS = 30_000;

export interface Borrower {
  readonly at: Location;
  readonly volume: string;
  /** `scsi1 of VM 100 (db)`. */
  readonly text: string;
}

/** It reads each guest that could have one, once a run. A guest that cannot be read is passed over. */
export async function borrowersOf(
  { api, run }: Job,
  { node, vmId: own }: Pick<Location, "node" | "vmId">,
  volumes: readonly string[],
): Promise<Borrower[]> {
  if (volumes.length === 0) return [];
  const cluster = await inventory(api);
  const others = [...cluster.guests].filter(([vmId, row]) => vmId !== own && !isOffline(cluster, row.node));
  const storages = others.some(([, row]) => row.node !== node) ? await storagesOn(api, node) : [];
  const found = others.map(async ([vmId, row]) => {
    const at: Location = { kind: row.type === "lxc" ? "lxc" : "qemu", vmId, node: row.node };
    const near = volumes.filter((volume) => row.node === node || isShared(storages, storageOf(volume)));
    const uses = async (age: "earlier" | "fresh"): Promise<Borrower[]> => {
      const reading = await unless(readConfig(api, at, age), "absent", "forbidden");
      return (reading ? heldDisks({ ...at, ...reading }) : [])
        .filter(({ slot, drive }) => isDrive(slot) && near.includes(drive.volume))
        .map(({ slot, drive: { volume } }) => ({
          at,
          volume,
          text: `${slot} of ${label({ ...at, ...reading })}`,
        }));
    };
    const may = near.length > 0 && (run.managed.has(vmId) || (await uses("earlier")).length > 0);
    return may ? uses("fresh") : [];
  });
  return (await Promise.all(found)).flat();
}

/** Refuses to free volumes that another guest has. */
export async function requireUnborrowed(job: Job, guest: Guest, volumes: readonly string[]): Promise<void> {
  const borrowers = await borrowersOf(job, guest, volumes);
  if (borrowers.length === 0) return;
  throw new Problem(
    `Another guest has a disk of ${label(guest)}`,
    `Drover stopped, because it would delete ${borrowers.map(({ volume, text }) => `${volume}, which is ${text}`).join("; ")}.\n` +
      "Detach it there first. To keep it, reassign it to that guest in Proxmox.",
  );
}

/** The attached volumes that two running guests would corrupt. A subvolume is a folder, which they can share. */
export function exclusiveVolumes(
  { kind, desired: { keys } }: Pick<Intent, "kind" | "desired">,
  slots?: readonly string[],
) {
  return (slots ?? Object.keys(keys)).flatMap((key): string[] => {
    const volume = driveText(keys[key], "volume");
    const shareable = ["ro", "shared"].some((option) => wishedText(keys[key], option) === "1");
    if (volume === undefined || shareable || /subvol-/.test(volume)) return [];
    return kind === "qemu" || storageOf(volume) ? [volume] : [];
  });
}

/** Refuses to run a guest on volumes that another running guest has. */
export async function requireSoleUser(
  job: Job,
  { policy }: Pick<Intent, "policy">,
  at: Pick<Location, "node" | "vmId">,
  volumes: readonly string[],
): Promise<void> {
  const running = async (): Promise<Borrower[]> => {
    const attached = await borrowersOf(job, at, volumes);
    const states = await Promise.all(attached.map((each) => unless(readStatus(job.api, each.at), "absent")));
    return attached.filter((_, index) => states[index]?.running);
  };
  const [first] = await running();
  if (!first) return;
  const api = job.api.within(Math.min(HANDOVER_MS, policy.timeoutMilliseconds / 10));
  const released = api.until(`${first.text} to go`, async () => (await running()).length === 0 || undefined);
  if (await unless(released, "timeout")) return;
  throw new Problem(
    `${first.volume} is in use`,
    `It is ${first.text}, which runs, and two guests that write to one volume corrupt it.\n` +
      "Stop that guest, or detach the volume there. A guest with such a disk cannot be replaced with create_before_destroy.\n" +
      "If its file system is made for several writers, mark the disk as shared.",
  );
}
