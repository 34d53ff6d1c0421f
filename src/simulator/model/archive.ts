import type { DiskContents } from "./storage.ts";

/** A disk, or a container's mount point, whose data is in a backup. */
export interface ArchivedDisk {
  readonly key: string;
  /** Undefined for a device of the host. */
  readonly storage: string | undefined;
  readonly format: string;
  readonly size: number;
  readonly contents: DiskContents | undefined;
}

/** What a backup holds. */
export interface Archive {
  readonly type: "qemu" | "lxc";
  /** The settings in force, without pending changes and snapshots. */
  readonly values: Readonly<Record<string, string>>;
  readonly disks: readonly ArchivedDisk[];
}
