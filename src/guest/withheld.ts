/** Free text on a guest may be someone's secret, so the reading that is kept for plans has only what the configuration mentions. */
import { unless } from "../pve/errors.ts";
import { factsOf } from "../pve/formats/keys.ts";
import { mapValues } from "../schema/values.ts";
import { readConfig } from "./cluster/observe.ts";
import { drivesOf, type Guest, optionsOf } from "./guest.ts";
import type { Desired } from "./intent.ts";
import type { Job } from "./job.ts";
import { mergeOwnership, type Ownership, type PrivateData } from "./private-data.ts";
import { isSeed } from "./seed/seed.ts";
import { claims, hasOptions, type Wishes } from "./wishes.ts";

/** Stands for a text that is not kept. It equals no wanted one, so the differ assumes a change. */
export const WITHHELD = "(withheld)";

/** The reading as private data may hold it. `mentioned` is what the state names beyond what is owned. */
export function forKeeping(guest: Guest, data: PrivateData, mentioned: Ownership = {}): Guest {
  const named = mergeOwnership(data.owned ?? {}, mentioned);
  // A seed's instance ID follows the keys that the guest inherited, too.
  const needed = drivesOf(guest).some(([, drive]) => isSeed(drive)) ? ["sshkeys"] : [];
  const keep = (text: string, key: string): string => {
    if (data.secretKeys?.includes(key)) return WITHHELD;
    if (key === "smbios1") {
      const { uuid, ...texts } = optionsOf({ ...guest, config: { smbios1: text } }, key);
      const whole = named[key]?.length === 0 || Object.keys(texts).every((name) => named[key]?.includes(name));
      return whole ? text : `${uuid ? `uuid=${uuid},` : ""}serial=${WITHHELD}`;
    }
    const isText = factsOf(guest.kind, key).freeText || /^lxc\b/.test(key);
    return isText && !(key in named) && !needed.includes(key) ? WITHHELD : text;
  };
  const pending = mapValues(guest.pending, (text, key) => text && keep(text, key));
  return { ...guest, config: mapValues(guest.config, keep), pending, digest: "" };
}

export function withheldKeys({ config }: Guest): string[] {
  return Object.keys(config).filter((key) => config[key]?.endsWith(WITHHELD));
}

/** The keys whose values are write-only. */
export function secretKeysOf(keys: Wishes): string[] {
  return Object.entries(keys).flatMap(([key, wish]) => (!hasOptions(wish) && wish.writeOnly ? [key] : []));
}

/** For a plan: the kept reading with the texts that the configuration newly mentions, which are read again. */
export async function withMentionedTexts(job: Job | undefined, seen: Guest, desired: Desired): Promise<Guest> {
  const wanted = withheldKeys(seen).filter((key) => {
    const wish = desired.keys[key];
    return hasOptions(wish) ? Object.values(wish.options).some(claims) : claims(wish) && !wish?.writeOnly;
  });
  const now = job && wanted.length > 0 ? await unless(readConfig(job.api, seen), "unreachable", "absent") : undefined;
  if (!now) return seen;
  const fill = <T>(held: Readonly<Record<string, T>>, fresh: Readonly<Record<string, T>>): Record<string, T> =>
    mapValues(held, (text, key) => (wanted.includes(key) ? (fresh[key] ?? text) : text));
  return { ...seen, config: fill(seen.config, now.config), pending: fill(seen.pending, now.pending) };
}
