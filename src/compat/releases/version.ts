/** A release candidate comes before its release. Telmate's are counted, so `rc10` follows `rc9`. */
function partsOf(version: string): number[] {
  const [major = 0, minor = 0, patch = 0, candidate = Number.MAX_SAFE_INTEGER] =
    version.match(/\d+/g)?.map(Number) ?? [];
  return [major, minor, patch, candidate];
}

export function isBefore(version: string, other: string): boolean {
  const theirs = partsOf(other);
  const differences = partsOf(version).map((part, index) => part - (theirs[index] ?? 0));
  return (differences.find(Boolean) ?? 0) < 0;
}

export interface Release {
  readonly peer: "bpg" | "telmate";
  readonly version: string;
}

/** The engines start a provider from a folder that is named for its source and version. */
export function releaseAt(path: string): Release | undefined {
  const [, peer, version] = /[\\/](bpg|telmate)[\\/]proxmox[\\/](\d[\w.-]*)[\\/]\w+[\\/][^\\/]+$/.exec(path) ?? [];
  return version ? { peer: peer === "bpg" ? "bpg" : "telmate", version } : undefined;
}
