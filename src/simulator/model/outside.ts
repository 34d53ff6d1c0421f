/** The world beyond the cluster. The simulator contacts no host but this machine, so the rest is pretended. */
import { slice } from "./cluster.ts";

export interface UrlDescription {
  /** `*` at the end stands for anything. The first entry that matches is used. */
  readonly url: string;
  /** 200 unless given. */
  readonly status?: number;
  readonly text?: string;
  /** Serves `text` compressed. */
  readonly gzip?: boolean;
  /** Bytes, or a text such as `300M`. */
  readonly size?: number | string;
  /** The size of the disk inside an image. */
  readonly diskSize?: number | string;
  /** The one checksum that a file without `text` matches. */
  readonly checksum?: string;
}

/** An LDAP or Active Directory server. */
export interface DirectoryDescription {
  /** As a realm's `server1` names it. */
  readonly server: string;
  readonly users?: readonly {
    readonly name: string;
    readonly password?: string;
    readonly groups?: readonly string[];
  }[];
}

export const outside = slice((): { urls: UrlDescription[]; directories: DirectoryDescription[] } => ({
  urls: [],
  directories: [],
}));

/** Every pretended host answers, except those under the name that DNS reserves for not existing. */
export function isUnreachable(host: string | undefined): boolean {
  return /\.invalid(:\d+)?$/i.test(host ?? "");
}
