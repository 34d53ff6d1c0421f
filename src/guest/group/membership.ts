/**
 * A member's record is one tag, such as `drover.group.web+require+max2+ready10000+wait3fa1`, since the cluster's list
 * has every guest's tags as they are now. What has its default is left out.
 */
import { createHash } from "node:crypto";
import type { Api } from "../../pve/api.ts";
import { splitList } from "../../schema/codecs.ts";
import { type Age, inventory } from "../cluster/inventory.ts";
import type { Location } from "../guest.ts";
import type { Wait } from "../intent.ts";

export const SPREADS = ["prefer", "require", "none"] as const;

export interface Membership {
  /** In lower case. */
  readonly name: string;
  readonly spread: (typeof SPREADS)[number];
  readonly maxUnavailable: number;
  readonly minReadyMilliseconds: number;
  /** Members with the same value wait for the same things, so that one can tell whether another is well. */
  readonly wait?: string;
}

/** A guest of a group, from the cluster's list. */
export interface Member extends Location {
  readonly name?: string;
  readonly tags: readonly string[];
  readonly membership: Membership;
}

export const GROUP_DEFAULTS = { spread: "prefer", maxUnavailable: 1, minReadyMilliseconds: 0 } as const;

const PREFIX = "drover.group.";

/** It is too short to give away a secret in a command. */
export function waitDigest(wait: Wait | undefined): string | undefined {
  if (!wait?.required) return undefined;
  const asked = [wait.families, wait.cards?.toSorted(), wait.cloudInit || undefined, wait.command];
  return createHash("sha256").update(JSON.stringify(asked)).digest("hex").slice(0, 4);
}

export function membershipTag({ name, spread, maxUnavailable, minReadyMilliseconds, wait }: Membership): string {
  const fields = [
    spread !== GROUP_DEFAULTS.spread && spread,
    maxUnavailable !== GROUP_DEFAULTS.maxUnavailable && `max${maxUnavailable}`,
    minReadyMilliseconds > 0 && `ready${minReadyMilliseconds}`,
    wait && `wait${wait}`,
  ];
  return [PREFIX + name, ...fields.filter(Boolean)].join("+");
}

export function membershipIn(tags: readonly string[]): Membership | undefined {
  const tag = tags.map((each) => each.toLowerCase()).find((each) => each.startsWith(PREFIX));
  const [name, ...fields] = tag?.slice(PREFIX.length).split("+") ?? [];
  if (!name) return undefined;
  const field = (key: string): string | undefined => fields.find((each) => each.startsWith(key))?.slice(key.length);
  return {
    name,
    spread: SPREADS.find((spread) => fields.includes(spread)) ?? GROUP_DEFAULTS.spread,
    maxUnavailable: Number(field("max")) || GROUP_DEFAULTS.maxUnavailable,
    minReadyMilliseconds: Number(field("ready")) || GROUP_DEFAULTS.minReadyMilliseconds,
    wait: field("wait"),
  };
}

/** The VMs and containers of a group that the login can see, by VMID. A template is none. */
export async function membersOf(api: Api, group: string, age: Age | "fresh"): Promise<Member[]> {
  const members = [...(await inventory(api, age)).guests].flatMap(([vmId, row]): Member[] => {
    if (!row.tags?.includes(PREFIX) || Number(row.template) === 1) return [];
    const tags = splitList(row.tags);
    const membership = membershipIn(tags);
    const kind = row.type === "lxc" ? "lxc" : "qemu";
    return membership?.name === group ? [{ kind, vmId, node: row.node, name: row.name, tags, membership }] : [];
  });
  return members.sort((a, b) => a.vmId - b.vmId);
}
