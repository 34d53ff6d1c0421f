/**
 * What the server records of a rebuild, as tags, so that the run after a killed one can go on or undo it:
 *
 * - `drover.rebuild`: a scratch guest may exist, and the highest `unused` keys hold copies that it handed over.
 * - `drover.rebuild+old+DIGEST+SLOT+BYTES+OSTYPE`: the disk that was in the slot before.
 * - `drover.rebuild+spare+DIGEST`: a disk to delete.
 *
 * A mark counts only while its volume is unused, so one that is written with a swap is true whether or not that happened.
 */
import { createHash } from "node:crypto";
import { parseDrive } from "../../pve/formats/guest-config.ts";
import { keyPrefix } from "../../pve/formats/keys.ts";
import { driveAt, type Guest } from "../guest.ts";
import { fieldsOf, tagsOf, withMarks } from "../tags.ts";

const REBUILD = "drover.rebuild";

/** Proxmox gives out `unused` keys from 0 up, to 255. */
const [FIRST_HANDOVER, LAST_HANDOVER] = [192, 255];

export type Mark = readonly string[];

export interface UnusedDisk {
  readonly key: string;
  readonly volume: string;
}

export interface OldDisk extends UnusedDisk {
  readonly slot: string;
  readonly bytes?: number;
  /** A container does not start with that of another distribution. */
  readonly osType?: string;
  readonly mark: Mark;
}

const digestOf = (volume: string): string => createHash("sha256").update(volume).digest("hex").slice(0, 10);

export const handoverKey = (index: number): string => `unused${LAST_HANDOVER - index}`;

export const marksOf = (guest: Guest): Mark[] => fieldsOf(tagsOf(guest), REBUILD);

export const isUnfinished = (guest: Guest): boolean => marksOf(guest).length > 0;

export const tagsWith = (guest: Guest, marks: readonly Mark[]): string[] => withMarks(tagsOf(guest), REBUILD, marks);

export const spareMark = (volume: string): Mark => ["spare", digestOf(volume)];

/** Whether a rebuild has taken the volume out of its slot, or was about to. */
export function hasMarked(guest: Guest, volume: string | undefined): boolean {
  return volume !== undefined && marksOf(guest).some(([, digest]) => digest === digestOf(volume));
}

export function oldMark(guest: Guest, slot: string): Mark {
  const { volume = "", bytes = 0 } = driveAt(guest, slot) ?? {};
  const osType = guest.kind === "lxc" ? guest.config.ostype : undefined;
  return ["old", digestOf(volume), slot, String(bytes), ...(osType ? [osType] : [])];
}

function unusedDisks({ kind, config }: Guest): UnusedDisk[] {
  const keys = Object.keys(config).filter((key) => keyPrefix(key) === "unused");
  return keys.map((key) => ({ key, volume: parseDrive(kind, key, config[key] ?? "").volume }));
}

/** The disks that a rebuild has taken out of their slots, and that can still go back. */
export function oldDisks(guest: Guest): OldDisk[] {
  return marksOf(guest).flatMap((mark) => {
    const [type, digest, slot = "", bytes, osType] = mark;
    const disk = unusedDisks(guest).find(({ volume }) => digestOf(volume) === digest);
    const held = type === "old" && disk && driveAt(guest, slot);
    return held ? [{ ...disk, slot, bytes: Number(bytes) || undefined, osType, mark }] : [];
  });
}

/** The copies that are in no slot, and the old disks of a rebuild that has succeeded. */
export function spareDisks(guest: Guest): UnusedDisk[] {
  const marks = marksOf(guest);
  const old = oldDisks(guest).map(({ volume }) => volume);
  const isSpare = ({ key, volume }: UnusedDisk): boolean =>
    Number(key.slice("unused".length)) >= FIRST_HANDOVER ||
    marks.some(([type, digest]) => type === "spare" && digest === digestOf(volume));
  return marks.length === 0 ? [] : unusedDisks(guest).filter((disk) => isSpare(disk) && !old.includes(disk.volume));
}
