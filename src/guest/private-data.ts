import { isDevice } from "../pve/formats/keys.ts";
import { isFlag, isNumber, isText, isTexts, privateEntry } from "../schema/private-data.ts";
import { isList, isValues, type Value, valueAt } from "../schema/values.ts";
import type { DiskHistory } from "./disk-history.ts";
import type { Guest } from "./guest.ts";
import type { Identity } from "./identity.ts";
import type { Desired } from "./intent.ts";
import { PART_NAMES, partClaims, type WantedParts } from "./parts/index.ts";
import { claims, hasOptions, settingsIn } from "./wishes.ts";

/**
 * The keys that the configuration has set, each with the sub-options that it set; none for a whole value.
 * A part is here under its name. It is what remains of the previous intent: a key that is here and no longer wanted is ours to remove.
 */
export type Ownership = Readonly<Record<string, readonly string[]>>;

/**
 * What an update has begun and not finished: a `restart` for new cloud-init data, a `start` after our own stop, a
 * `password` that the server may not hold, or `addresses` that the guest takes at its next boot.
 */
export type Debt = "restart" | "start" | "password" | "addresses";

export type SeedFile = { readonly node: string; readonly volume: string };

/** The instance ID that the data with this fingerprint keeps. */
export type SeedAlias = { readonly fingerprint: string; readonly instanceId: string };

/** What a guest's private data holds. This is a stored format. */
export type PrivateData = {
  /** Missing until the first apply that changes the resource. */
  readonly owned?: Ownership;
  /** The identity as an earlier release kept it. The first reading moves it into the state. */
  readonly mark?: Identity;
  readonly owed?: readonly Debt[];
  /** The first update after an import or a takeover has begun, and has not ended well yet. */
  readonly adopting?: boolean;
  /** Drover made it, as against importing or taking it over. */
  readonly created?: boolean;
  /** It was imported, so its state shows the server and not what anyone wrote. */
  readonly imported?: boolean;
  /** It was made from a backup, which does not tell its system's disks from those with data. */
  readonly restored?: boolean;
  /** It replaced an imported guest, and has the backup job that this had brought. */
  readonly inheritsJob?: boolean;
  /** The node that the configuration last named, for a dialect whose state shows where the guest is now. */
  readonly home?: string;
  /** The tags that Drover added, and that nothing else tells from the user's own. */
  readonly addedTags?: readonly string[];
  /** The cloud-init drive is ours, and goes when the settings do. */
  readonly addedCloudInit?: boolean;
  /** The slot of the cloud-init volume, which stays ours while it is empty between two media. */
  readonly cloudInitSlot?: string;
  /** Counts password changes, so that the seed's instance ID follows them without depending on the password. */
  readonly passwordEpoch?: number;
  /** The server's version at the last apply, for a dialect that needs it, so that a plan need not ask. */
  readonly version?: { readonly major: number; readonly minor: number; readonly text: string };
  readonly disks?: DiskHistory;
  /** The login may not remove the note of the guest's creation, so no plan proposes that. */
  readonly noteStays?: boolean;
  /** The files with inline data that we uploaded and have not deleted. */
  readonly seeds?: readonly SeedFile[];
  /** The volumes of its seed disks, of which those that become unused are ours to delete. */
  readonly seedDisks?: readonly string[];
  /** An old seed could not be deleted, so that it alone is no reason for another update. */
  readonly sweepFailed?: boolean;
  /** The volume of its seed disk, if that no longer exists. */
  readonly lostSeed?: string;
  readonly seedAlias?: SeedAlias;
  /** The keys whose values are write-only. */
  readonly secretKeys?: readonly string[];
  /** The last reading, less what `withheld.ts` takes out. Planning against it costs no request, and gives the same answer when the engine plans again. */
  readonly seen?: Guest;
};

/** What is remembered of a guest that has no cloud-init volume of ours. */
export const NO_CLOUD_INIT = { addedCloudInit: undefined, cloudInitSlot: undefined };

const isOwnership = (value: Value): boolean => isValues(value) && Object.values(value).every(isTexts);
const isSeeds = (value: Value): boolean =>
  isList(value) && value.every((seed) => isText(valueAt(seed, "node")) && isText(valueAt(seed, "volume")));
const isReading = (value: Value): boolean =>
  isNumber(valueAt(value, "vmId")) && ["config", "pending", "parts"].every((name) => isValues(valueAt(value, name)));

const MEMBERS: Readonly<Record<keyof PrivateData, (value: Value) => boolean>> = {
  owned: isOwnership,
  mark: (value) => isTexts(valueAt(value, "unique")),
  owed: isTexts,
  adopting: isFlag,
  created: isFlag,
  imported: isFlag,
  restored: isFlag,
  inheritsJob: isFlag,
  home: isText,
  addedTags: isTexts,
  addedCloudInit: isFlag,
  cloudInitSlot: isText,
  passwordEpoch: isNumber,
  seeds: isSeeds,
  seedDisks: isTexts,
  sweepFailed: isFlag,
  lostSeed: isText,
  seedAlias: (value) => isText(valueAt(value, "fingerprint")) && isText(valueAt(value, "instanceId")),
  secretKeys: isTexts,
  version: (value) => isNumber(valueAt(value, "major")) && isNumber(valueAt(value, "minor")),
  disks: isValues,
  noteStays: isFlag,
  seen: isReading,
};

function isPrivateData(value: Value): value is PrivateData & Value {
  const isWhole = ([name, accepts]: [string, (value: Value) => boolean]): boolean =>
    valueAt(value, name) === null || accepts(valueAt(value, name));
  return isValues(value) && Object.entries(MEMBERS).every(isWhole);
}

/** Version 0 marked parts and a drive's fields with an `@`, and had a reading's parts beside its config. */
function fromVersion0(stored: Value): Value {
  if (!isValues(stored)) return stored;
  const unmark = (name: string): string => name.replace(/^@/, "");
  const upgraded: Record<string, Value> = { ...stored };
  if (isValues(stored.owned)) {
    const entries = Object.entries(stored.owned);
    upgraded.owned = Object.fromEntries(
      entries.map(([key, names]) => [unmark(key), isTexts(names) ? names.map(unmark) : names]),
    );
  }
  if (isValues(stored.seen)) {
    const { pool = null, haResource, idmap, ...seen } = stored.seen;
    upgraded.seen = {
      ...seen,
      parts: { pool, ...(haResource !== undefined && { ha: haResource }), ...(idmap && { idmap }) },
    };
  }
  return upgraded;
}

export const guestData = privateEntry<PrivateData>("guest", {
  version: 1,
  upgrade: { 0: fromVersion0 },
  accepts: isPrivateData,
});

/** Whether the state still shows what an import or a peer wrote, and not what this configuration did. */
export function isAdopting({ owned, adopting }: PrivateData): boolean {
  return owned === undefined || adopting === true;
}

/** What an intent lays claim to. */
export function ownershipOf(desired: Pick<Desired, "keys" | "password"> & { parts?: WantedParts }): Ownership {
  const owned: Record<string, readonly string[]> = {};
  for (const [key, wish] of Object.entries(desired.keys)) {
    if (!hasOptions(wish)) {
      if (claims(wish)) owned[key] = [];
      continue;
    }
    const options = Object.entries(settingsIn(wish)).flatMap(([name, setting]) => (claims(setting) ? [name] : []));
    if (options.length > 0 || isDevice(key)) owned[key] = options;
  }
  for (const name of PART_NAMES) {
    const claimed = partClaims(name, desired.parts ?? {});
    if (claimed) owned[name] = claimed;
  }
  if (desired.password) owned.cipassword = [];
  return owned;
}

export function mergeOwnership(a: Ownership, b: Ownership): Ownership {
  const keys = Object.keys({ ...a, ...b });
  return Object.fromEntries(keys.map((key) => [key, [...new Set([...(a[key] ?? []), ...(b[key] ?? [])])]]));
}

export function commonOwnership(a: Ownership, b: Ownership): Ownership {
  const shared = Object.entries(a).filter(([key]) => key in b);
  return Object.fromEntries(shared.map(([key, options]) => [key, options.filter((name) => b[key]?.includes(name))]));
}
