/** The schedules of jobs: `[weekdays] [[year-]month-day] [[hour:]minute[:second]] [UTC]`, or one word. */

const WORDS = /^(?:minutely|hourly|daily|weekly|monthly|quarterly|semi-?annually|yearly|annually)$/;
const DAY = "(?:mon(?:day)?|tue(?:sday)?|wed(?:nesday)?|thu(?:rsday)?|fri(?:day)?|sat(?:urday)?|sun(?:day)?)";
const DAYS = `${DAY}(?:\\.\\.${DAY})?`;
const WEEKDAYS = new RegExp(`^${DAYS}(?:,${DAYS})* *`, "i");

/** The first number that is too high, for each component from the left. */
const DATE_LIMITS = [2200, 13, 32];
const TIME_LIMITS = [24, 60, 60];

/** `*`, or a list of values and ranges such as `8..17`. Each may have a repetition, as in `0/15`. */
function isComponent(text: string, limit: number): boolean {
  const isItem = (item: string): boolean => {
    const [, first, last = first, step = "0"] = /^(\d+)(?:\.\.(\d+))?(?:\/(\d+))?$/.exec(item) ?? [];
    return Number(first) <= Number(last) && Number(last) < limit && Number(step) < limit;
  };
  return /^\*(?:\/0*[1-9]\d*)?$/.test(text) ? isItem(text.replace("*", "0")) : text.split(",").every(isItem);
}

function fits(components: readonly string[], limits: readonly number[]): boolean {
  return components.length <= limits.length && components.every((text, index) => isComponent(text, limits[index] ?? 0));
}

function isEvent(text: string): boolean {
  const event = text.replace(/ *UTC$/, "");
  if (WORDS.test(event)) return true;
  const parts = event.replace(WEEKDAYS, "").split(/ +/).filter(Boolean);
  const date = parts[0]?.includes("-") ? (parts.shift() ?? "").split("-") : [];
  const time = parts.shift()?.split(":") ?? [];
  const isDate = fits(date, DATE_LIMITS.slice(-date.length));
  return event !== "" && parts.length === 0 && isDate && fits(time, time.length === 1 ? [60] : TIME_LIMITS);
}

/** The schedule as Proxmox takes it. It wants its words in lower case, and `UTC` in capitals. */
export function spellSchedule(text: string): string {
  return text.trim().replace(/\s+/g, " ").toLowerCase().replace(/utc$/, "UTC");
}

export function scheduleFault(text: string): string | undefined {
  if (text.length <= 128 && isEvent(spellSchedule(text))) return undefined;
  return `${JSON.stringify(text)} is not a schedule that Proxmox can parse. Write it like "02:00", "mon..fri 21:30", "*/6:00" or "weekly".`;
}
