export const UNITS = { B: 1, K: 2 ** 10, M: 2 ** 20, G: 2 ** 30, T: 2 ** 40 } as const;

export type Unit = keyof typeof UNITS;

/** Bytes from `20G`, `20 GiB`, `1.5t` or a bare number in the given unit. Units are binary, as in Proxmox. */
export function parseSize(text: string, bare: Unit = "B"): number | undefined {
  const match = /^\s*(\d+(?:\.\d+)?|\.\d+)\s*(?:([KMGT])(?:i?B)?)?\s*$/i.exec(text);
  if (!match) return undefined;
  return Math.round(Number(match[1]) * UNITS[(match[2]?.toUpperCase() ?? bare) as Unit]);
}

/** Spells bytes as Proxmox does: in the largest unit that divides them exactly. */
export function formatSize(bytes: number): string {
  const unit = (["T", "G", "M", "K"] as const).find((each) => bytes > 0 && bytes % UNITS[each] === 0);
  return unit ? `${bytes / UNITS[unit]}${unit}` : String(bytes);
}

/** Why a text is not a size, if it is not. */
export function sizeFault(text: string, bare: Unit): string | undefined {
  if (parseSize(text, bare) !== undefined) return undefined;
  return `${JSON.stringify(text)} is not a size. Write a number with K, M, G or T, such as "20G"; a bare number means ${bare}iB.`;
}
