const MILLISECONDS: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const PART = /(\d+(?:\.\d+)?)(ms|s|m|h)/g;
/** The longest that a timer can wait, which is over 24 days. */
const LONGEST = 2 ** 31 - 1;

/** Milliseconds from `90s`, `5m`, `1h30m` or a bare number of seconds. */
export function parseDuration(written: string): number | undefined {
  const text = written
    .toLowerCase()
    .replace(/\s/g, "")
    .replace(/^[\d.]+$/, "$&s");
  if (text === "" || text.replace(PART, "") !== "") return undefined;
  const parts = [...text.matchAll(PART)].map(([, count, unit = ""]) => Number(count) * (MILLISECONDS[unit] ?? 0));
  return Math.min(LONGEST, Math.round(parts.reduce((sum, part) => sum + part, 0)));
}

/** Why a text is no time limit, if it is none. A limit of zero would run out at once. */
export function durationFault(text: string): string | undefined {
  if (parseDuration(text)) return undefined;
  return `${JSON.stringify(text)} is not a duration above zero. Write one such as "90s", "5m" or "1h30m".`;
}
