const MILLISECONDS: Readonly<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const PART = /(\d+(?:\.\d+)?)(ms|s|m|h)/g;

/** Milliseconds from `90s`, `5m`, `1h30m` or a bare number of seconds. */
export function parseDuration(written: string): number | undefined {
  const text = written
    .toLowerCase()
    .replace(/\s/g, "")
    .replace(/^[\d.]+$/, "$&s");
  if (text === "" || text.replace(PART, "") !== "") return undefined;
  return [...text.matchAll(PART)].reduce(
    (sum, [, count, unit = ""]) => sum + Number(count) * (MILLISECONDS[unit] ?? 0),
    0,
  );
}

/** Why a text is not a duration, if it is not. */
export function durationFault(text: string): string | undefined {
  if (parseDuration(text) !== undefined) return undefined;
  return `${JSON.stringify(text)} is not a duration. Write a number with s, m or h, such as "90s" or "1h30m".`;
}
