import { bootOrder, parseDrive, parseOptions } from "../../pve/formats/guest-config.ts";
import type { KeyChange } from "../../pve/formats/key-facts.ts";
import { factsOf, keyPrefix } from "../../pve/formats/keys.ts";
import type { Guest } from "../guest.ts";

/** The config as a running guest has it, without what is pending. */
export function inForce({ config, pending }: Guest): Record<string, string> {
  const entries = Object.entries({ ...config, ...pending });
  return Object.fromEntries(entries.filter((entry): entry is [string, string] => entry[1] !== null));
}

/** A change, as the table of keys looks at it. `unknown` names the sub-options that are not known yet; none if it is all. */
export function keyChange(
  { kind }: Guest,
  config: Readonly<Record<string, string>>,
  key: string,
  next: string | undefined,
  unknown?: readonly string[],
): KeyChange {
  const [before, after] = [config[key], next].map((text) =>
    text === undefined ? undefined : parseOptions(kind, key, text),
  );
  const opaque = unknown?.length === 0;
  const differing = Object.keys({ ...before, ...after }).filter((name) => before?.[name] !== after?.[name]);
  const changed = [...differing, ...(unknown ?? [])];
  return {
    before,
    after,
    next,
    config,
    unknown: opaque,
    changes: (...names) => opaque || changed.some((name) => names.includes(name)),
    changesOnly: (...names) => !opaque && changed.every((name) => names.includes(name)),
  };
}

/** Whether a running guest is expected to take a change at once. */
export function isLive(guest: Guest, key: string, next: string | undefined, unknown?: readonly string[]): boolean {
  const { live } = factsOf(guest.kind, key);
  const config = inForce(guest);
  if (live === true || (next === config[key] && !unknown)) return true;
  if (live === false) return false;
  const change = keyChange(guest, config, key, next, unknown);
  const unplugs = change.changes("file") && change.before?.media !== "cdrom";
  return live(change) && !(unplugs && isUnplugRefused(guest, key));
}

/** Whether the volume in a slot is one that the guest gets only at its next start. */
export function isPendingVolume({ kind, config, pending }: Guest, key: string): boolean {
  const [now, next] = [pending[key], config[key]];
  if (now === undefined || next === undefined) return false;
  return now === null || parseDrive(kind, key, now).volume !== parseDrive(kind, key, next).volume;
}

/** The server does not leave the removal of a boot disk pending: it fails the call. */
export function isUnplugRefused(guest: Guest, key: string): boolean {
  const text = guest.config[key];
  if (guest.kind !== "qemu" || text === undefined || !["scsi", "virtio"].includes(keyPrefix(key))) return false;
  const boot = "boot" in guest.pending ? (guest.pending.boot ?? "") : (guest.config.boot ?? "");
  return bootOrder({ ...guest.config, boot }).includes(key);
}
