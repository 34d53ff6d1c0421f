import { createHash } from "node:crypto";
import { splitList } from "../../schema/codecs.ts";
import { addressingOf, cardsOf, type Guest, optionsOf } from "../guest.ts";
import type { Seed } from "../intent.ts";
import type { PrivateData } from "../private-data.ts";

/** The most inline data of one kind that a seed takes; Proxmox sets the same limit on a snippet. */
export const MAX_SEED_BYTES = 2 ** 20;

/** Whether a volume is a seed ISO of ours, this VM's or its template's. */
export function isSeed(volume: string): boolean {
  return /:iso\/drover-\d+-cidata-[0-9a-f]{12}\.iso$/.test(volume);
}

/** What Proxmox's own drive would have told the guest, which the seed must carry in its place. */
export interface Settings {
  readonly name: string;
  readonly user?: string;
  readonly keys: readonly string[];
  readonly upgrade: boolean;
  readonly nameservers: readonly string[];
  readonly domains: readonly string[];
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

/** Changes whenever anything that the guest would read does. It names the ISO, and is cloud-init's instance ID. */
export function seedFingerprint(guest: Guest, seed: Seed, data: PrivateData): string {
  const password = "cipassword" in guest.config && (data.passwordEpoch ?? 0);
  const parts = [
    optionsOf(guest, "smbios1").uuid,
    seed.userData,
    seed.vendorData,
    seed.networkConfig,
    settingsOf(guest),
    password,
  ];
  return createHash("sha256").update(JSON.stringify(parts)).digest("hex").slice(0, 12);
}

export function seedFileName(guest: Guest, seed: Seed, data: PrivateData): string {
  return `drover-${guest.vmId}-cidata-${seedFingerprint(guest, seed, data)}.iso`;
}

/** Text as cloud-init needs it: a byte-order mark hides `#cloud-config`; a carriage return or blank line breaks `#!/bin/sh`. */
export function mendText(text: string): string {
  return text
    .replace(/^\uFEFF/, "")
    .replace(text.includes("\n") ? /\r\n/g : /\r/g, "\n")
    .replace(/^\s*\n(?= *#)/, "");
}
