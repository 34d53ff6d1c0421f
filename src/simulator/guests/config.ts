/** A guest's configuration file: values in force, pending changes and snapshots. VMs and containers share it. */
import { fail } from "../core/errors.ts";
import { sha1, sortedEntries, truthy } from "../core/text.ts";

export type Settings = Record<string, string>;

/** Plain data, so `structuredClone` gives a draft that can be dropped or stored. */
export interface GuestConfig {
  values: Settings;
  pending: Settings;
  /** Keys whose removal is pending, each with whether it is forced. */
  deletions: Record<string, boolean>;
  /** Each has the settings of its time, with `snaptime`, `parent` and its own `description`. */
  snapshots: Record<string, Settings>;
  /** A VM's cloud-init values that have changed since its image was built. */
  cloudinit: Settings;
}

export function newConfig(values: Settings): GuestConfig {
  return { values, pending: {}, deletions: {}, snapshots: {}, cloudinit: {} };
}

/** Covers the whole file, so a pending change, a snapshot or a lock alters it. */
export function digestOf({ values, pending, deletions, snapshots, cloudinit }: GuestConfig): string {
  return sha1(
    JSON.stringify([values, pending, deletions, snapshots, cloudinit].map((part) => sortedEntries<unknown>(part))),
  );
}

export function assertDigest(config: GuestConfig, sent: string | undefined): void {
  if (sent && sent !== digestOf(config)) fail("checksum mismatch (file change by other user?)");
}

export function assertUnprotected({ values }: GuestConfig, action: string): void {
  if (truthy(values.protection)) fail(`${action} - protection mode enabled`);
}

/** The settings as if pending changes had been applied. Like Proxmox, it still shows a deleted key whose value is 0. */
export function withPending({ values, pending, deletions }: GuestConfig): Settings {
  const merged = { ...values, ...pending };
  for (const key of Object.keys(deletions)) if (truthy(merged[key])) delete merged[key];
  return merged;
}

/** Drops pending changes that would change nothing. */
export function tidyPending({ values, pending, deletions }: GuestConfig): void {
  for (const [key, value] of Object.entries(pending)) if (values[key] === value) delete pending[key];
  for (const key of Object.keys(deletions)) if (values[key] === undefined) delete deletions[key];
}

/** The rows of `GET pending`. `present` gives a value its JSON type. */
export function pendingRows(
  config: GuestConfig,
  present: (key: string, value: string) => unknown,
): Record<string, unknown>[] {
  const { values, pending, deletions } = config;
  const rows = Object.keys({ ...values, ...pending, ...deletions }).map((key) => ({
    key,
    value: values[key] === undefined ? undefined : present(key, values[key]),
    pending: pending[key] === undefined ? undefined : present(key, pending[key]),
    delete: deletions[key] === undefined ? undefined : deletions[key] ? 2 : 1,
  }));
  return [...rows, { key: "digest", value: digestOf(config) }];
}

/** Lists a volume under the lowest free `unusedN`, unless it is listed already. */
export function addUnused({ values }: GuestConfig, volid: string): void {
  const keys = Array.from({ length: 256 }, (_, index) => `unused${index}`);
  if (keys.some((key) => values[key] === volid)) return;
  values[keys.find((key) => !values[key]) ?? fail("Too many unused volumes - please delete them first.")] = volid;
}
