import { createHash } from "node:crypto";
import type { Drive } from "../../pve/formats/guest-config.ts";
import { splitList } from "../../schema/codecs.ts";
import { addressingOf, cardsOf, drivesOf, type Guest, optionsOf } from "../guest.ts";
import type { Seed } from "../intent.ts";
import type { PrivateData, SeedAlias } from "../private-data.ts";

/** The most inline data of one kind that a seed takes; Proxmox sets the same limit on a snippet. */
export const MAX_SEED_BYTES = 2 ** 20;

export const SEED_PARTS = ["userData", "vendorData", "networkConfig"] as const;

const ISO = /:iso\/drover-\d+-cidata-([0-9a-f]{12})\.iso$/;

/** Whether a volume is a seed as Drover 0.1.0 stored it, this VM's or its template's. */
export function isSeedIso(volume: string): boolean {
  return ISO.test(volume);
}

/** Whether a drive holds inline data, in either form. */
export function isSeed(drive: Drive | undefined): boolean {
  return drive !== undefined && (drive.media === "seed" || isSeedIso(drive.volume));
}

export function seedsOf(guest: Guest): [string, Drive][] {
  return drivesOf(guest).filter(([, { media }]) => media === "seed");
}

export function isWindows({ config }: Guest): boolean {
  return config.ostype?.startsWith("w") ?? false;
}

/** Unless it is told otherwise, Cloudbase-Init reads only a config drive. */
export function seedFormat(guest: Guest): "cidata" | "config2" {
  return isWindows(guest) && guest.config.citype !== "nocloud" ? "config2" : "cidata";
}

/** The disk's serial number marks it as a seed, and tells what is on it. That follows it into clones, snapshots and backups. */
export function seedSerial(guest: Guest, instanceId: string): string {
  return `${seedFormat(guest)}-${instanceId}`;
}

/** The instance ID of the seed that the guest has. */
export function heldInstanceId(guest: Guest): string | undefined {
  const inIso = drivesOf(guest).flatMap(([, { volume }]) => ISO.exec(volume)?.[1] ?? []);
  return seedsOf(guest)[0]?.[1].serial?.split("-")[1] ?? inIso[0];
}

/** All that goes on a seed. The password is hashed, unless it is for Windows. */
export interface SeedContents {
  readonly settings: Settings;
  readonly seed: Seed;
  readonly password?: string;
  readonly instanceId: string;
}

/** What Proxmox's own drive would have told the guest, which the seed must carry in its place. */
export interface Settings {
  readonly name: string;
  readonly user?: string;
  readonly keys: readonly string[];
  readonly upgrade: boolean;
  readonly nameservers: readonly string[];
  readonly domains: readonly string[];
  /** The DNS settings with the node's in place of those that the guest lacks. */
  readonly resolver?: Pick<Settings, "nameservers" | "domains">;
  readonly cards: readonly { slot: string; mac: string; addressing: Readonly<Record<string, string>> }[];
}

export function decodeSshKeys(stored: string): string[] {
  const text = Buffer.from(
    stored.replace(/%([0-9a-f]{2})/gi, (_, hex) => String.fromCharCode(Number.parseInt(hex, 16))),
    "latin1",
  );
  return text
    .toString()
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
}

export function settingsOf(guest: Guest): Settings {
  const { name, ciuser, sshkeys, ciupgrade, nameserver, searchdomain } = guest.config;
  return {
    name: name ?? `VM${guest.vmId}`,
    user: ciuser,
    keys: decodeSshKeys(sshkeys ?? ""),
    upgrade: ciupgrade === "1",
    nameservers: splitList(nameserver ?? ""),
    domains: splitList(searchdomain ?? ""),
    cards: cardsOf(guest)
      .map((card) => ({ ...card, addressing: addressingOf(guest, card.slot) }))
      .filter(({ addressing }) => Object.keys(addressing).length > 0),
  };
}

/** What stands for a part of the data: its text, or the version of one that is write-only. */
export function revisionOf(seed: Seed | undefined, part: (typeof SEED_PARTS)[number]): string | undefined {
  return seed?.revisions?.[part] ?? seed?.[part];
}

/** Changes whenever the guest's data or settings do. Any change to what it covers gives every guest new host keys. */
function fingerprint(guest: Guest, seed: Seed, data: PrivateData): string {
  const password = "cipassword" in guest.config && (data.passwordEpoch ?? 0);
  const texts = SEED_PARTS.map((part) => revisionOf(seed, part));
  const parts = [optionsOf(guest, "smbios1").uuid, ...texts, settingsOf(guest), password];
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 12);
}

export function instanceIdOf(guest: Guest, seed: Seed, data: PrivateData): string {
  const own = fingerprint(guest, seed, data);
  return data.seedAlias?.fingerprint === own ? data.seedAlias.instanceId : own;
}

/** What keeps the instance ID of a guest whose data only becomes write-only. */
export function aliasFor(guest: Guest, seed: Seed, data: PrivateData, heldId?: string): SeedAlias | undefined {
  if (!seed.formerly || instanceIdOf(guest, seed.formerly, data) !== heldId) return undefined;
  return { fingerprint: fingerprint(guest, seed, data), instanceId: heldId };
}

/** Text as cloud-init needs it: a byte-order mark hides `#cloud-config`; a carriage return or blank line breaks `#!/bin/sh`. */
export function mendText(text: string): string {
  return text
    .replace(/^\uFEFF/, "")
    .replace(text.includes("\n") ? /\r\n/g : /\r/g, "\n")
    .replace(/^\s*\n(?= *#)/, "");
}
