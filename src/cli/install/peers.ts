export const SOURCE = "drover.local/drover/proxmox";

/** A short source such as `bpg/proxmox` means the first under Terraform, and the second under OpenTofu. */
export const REGISTRIES: readonly string[] = ["registry.terraform.io", "registry.opentofu.org"];

function range(first: number, last: number): number[] {
  return Array.from({ length: last - first + 1 }, (_, index) => first + index);
}

function patches(release: string, last: number): string[] {
  return range(0, last).map((patch) => `${release}.${patch}`);
}

/** The minor releases of bpg that had more than one patch. */
// biome-ignore format: a table
const BPG_LAST_PATCH: Readonly<Record<number, number>> = {
  4: 6, 5: 3, 6: 4, 18: 2, 24: 2, 30: 3, 32: 2, 43: 3, 46: 6, 48: 4, 66: 3, 73: 2, 78: 2, 83: 2,
};

/** The versions under which Drover stands in for each peer: all that were released, so that any constraint is met. */
export const PEERS: Readonly<Record<string, () => string[]>> = {
  "bpg/proxmox": () => range(4, 120).flatMap((minor) => patches(`0.${minor}`, BPG_LAST_PATCH[minor] ?? 1)),
  "telmate/proxmox": () => [
    ...patches("2.6", 9),
    ...patches("2.7", 4),
    ...patches("2.8", 0),
    ...patches("2.9", 14),
    ...range(1, 10).map((candidate) => `3.0.1-rc${candidate}`),
    ...range(1, 12).map((candidate) => `3.0.2-rc${String(candidate).padStart(2, "0")}`),
    // Never released, but a range such as "~> 3.0" matches no release candidate.
    ...patches("3.0", 2),
  ],
};
