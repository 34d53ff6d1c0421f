/** Every volume that a guest's config names, in any of its sections. */
import { type Api, apiPath } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { bySlot, type Config, type Drive, parseDrive, parseOptions } from "../../pve/formats/guest-config.ts";
import { isDrive, keyPrefix } from "../../pve/formats/keys.ts";
import { type Guest, guestPath, type Location } from "../guest.ts";

export interface Snapshot {
  readonly name: string;
  readonly config: Config;
}

export interface VolumeUse extends Drive {
  readonly key: string;
  /** It is in a drive of the config, and not only unused or in a snapshot. */
  readonly attached: boolean;
  /** The snapshots that hold it. */
  readonly snapshots: readonly string[];
  /** The user vouches that every node has this host path. */
  readonly everywhere: boolean;
}

export async function snapshotNames(api: Api, guest: Location): Promise<string[] | undefined> {
  const rows = await unless(api.shared<{ name: string }[]>(guestPath(guest, "/snapshot")), "forbidden", "absent");
  return rows?.map(({ name }) => name).filter((name) => name !== "current");
}

export async function readSnapshots(api: Api, guest: Location): Promise<Snapshot[]> {
  const read = async (name: string): Promise<Snapshot> => {
    const path = guestPath(guest, apiPath`/snapshot/${name}/config`);
    const values = await unless(api.shared<Record<string, unknown>>(path), "forbidden", "absent");
    return { name, config: Object.fromEntries(Object.entries(values ?? {}).map(([key, text]) => [key, String(text)])) };
  };
  return Promise.all(((await snapshotNames(api, guest)) ?? []).map(read));
}

/** One entry for each volume, under the key by which the config itself has it, if it does. */
export function volumeUses({ kind, config, pending }: Guest, snapshots: readonly Snapshot[]): VolumeUse[] {
  const uses = new Map<string, VolumeUse>();
  const note = (section: Readonly<Record<string, string | null>>, snapshot?: string): void => {
    for (const key of Object.keys(section).sort(bySlot)) {
      const text = section[key];
      if (!text || !(isDrive(key) || keyPrefix(key) === "unused" || key === "vmstate")) continue;
      const drive = key === "vmstate" ? parseDrive(kind, "unused0", text) : parseDrive(kind, key, text);
      if (drive.volume === "none") continue;
      const use = uses.get(drive.volume) ?? {
        ...drive,
        key,
        attached: snapshot === undefined && isDrive(key),
        snapshots: [],
        everywhere: parseOptions(kind, key, text).shared === "1" && drive.storage === undefined,
      };
      uses.set(drive.volume, { ...use, snapshots: [...use.snapshots, ...(snapshot === undefined ? [] : [snapshot])] });
    }
  };
  note(config);
  note(pending);
  for (const { name, config: saved } of snapshots) note(saved, name);
  return [...uses.values()];
}
