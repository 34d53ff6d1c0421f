import { isBefore } from "../../compat/releases/version.ts";

export const SOURCE = "drover.local/drover/proxmox";

/** A short source such as `bpg/proxmox` means the first under Terraform, and the second under OpenTofu. */
const REGISTRIES: readonly string[] = ["registry.terraform.io", "registry.opentofu.org"];

export function sourcesOf(peer: string): string[] {
  return REGISTRIES.map((host) => `${host}/${peer}`);
}

/** Whether Drover takes the configurations of a version. It does from the oldest that it offers on. */
export function serves(source: string, version: string): boolean {
  const [oldest] = PEERS[source.split("/").slice(-2).join("/")]?.() ?? [];
  return oldest !== undefined && !isBefore(version, oldest);
}

function range(first: number, last: number): number[] {
  return Array.from({ length: last - first + 1 }, (_, index) => first + index);
}

function patches(release: string, last: number): string[] {
  return range(0, last).map((patch) => `${release}.${patch}`);
}

/** The minor releases of bpg that had more than one patch. */
// biome-ignore format: a table
const BPG_LAST_PATCH: Readonly<Record<number, number>> = {
  18: 2, 24: 2, 30: 3, 32: 2, 43: 3, 46: 6, 48: 4, 66: 3, 73: 2, 78: 2, 83: 2,
};

/**
 * The versions under which Drover stands in for each peer, oldest first. Telmate 3 has only release candidates, which
 * no range matches, so a module that pins none gets 2.9.14, as it does from the registry.
 */
export const PEERS: Readonly<Record<string, () => string[]>> = {
  "bpg/proxmox": () => range(17, 120).flatMap((minor) => patches(`0.${minor}`, BPG_LAST_PATCH[minor] ?? 1)),
  "telmate/proxmox": () => [
    ...patches("2.6", 9),
    ...patches("2.7", 4),
    ...patches("2.8", 0),
    ...patches("2.9", 14),
    ...range(1, 10).map((candidate) => `3.0.1-rc${candidate}`),
    ...range(1, 12).map((candidate) => `3.0.2-rc${String(candidate).padStart(2, "0")}`),
  ],
};
