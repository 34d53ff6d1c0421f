/** Calendar events, the schedules of jobs: `[weekdays] [[year-]month-day] [[hour:]minute[:second]]`, here in UTC. */
import { fail } from "./errors.ts";
import { text } from "./params.ts";

const DAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const WORDS = new Map([
  ["minutely", "*:*"],
  ["hourly", "*:0"],
  ["daily", "0:0"],
  ["weekly", "mon"],
  ["monthly", "*-01"],
  ["yearly", "01-01"],
  ["annually", "01-01"],
  ["quarterly", "1/3-01"],
  ["semiannually", "1/6-01"],
  ["semi-annually", "1/6-01"],
]);

type Test = (value: number) => boolean;

/** A list of values, ranges (`8..17`) and repetitions (`0/15`). Undefined if it is malformed. */
function component(list: string, min: number, max: number): Test | undefined {
  const ranges = list.split(",").map((item) => {
    const [, from, to, step] = /^(?:\*|(\d+)(?:\.\.(\d+))?)(?:\/([1-9]\d*))?$/.exec(item) ?? [undefined, "NaN"];
    const first = Number(from ?? min);
    return { first, last: Number(to ?? (step || from === undefined ? max : first)), step: Number(step ?? 1) };
  });
  if (!ranges.every(({ first, last }) => first >= min && last <= max && first <= last)) return undefined;
  return (value) =>
    ranges.some(({ first, last, step }) => value >= first && value <= last && (value - first) % step === 0);
}

function parse(event: string): { onDay: (day: Date) => boolean; hour: Test; minute: Test } {
  const bad = (): never => fail(`invalid calendar event '${event}' - unable to parse calendar event`);
  const spelled = event
    .trim()
    .toLowerCase()
    .replace(/\s+utc$/, "");
  const parts = (WORDS.get(spelled) ?? spelled).split(/\s+/);
  const take = (pattern: RegExp): string | undefined => (pattern.test(parts[0] ?? "") ? parts.shift() : undefined);
  const dayNumber = (name: string): string => String(DAYS.findIndex((day) => day === name || day.slice(0, 3) === name));
  const weekdays = take(/^[a-z]/)?.replace(/[a-z]+/g, dayNumber) ?? "*";
  const [day = "", month = "", year = "*"] = (take(/-/) ?? "*-*").split("-").reverse();
  const time = (take(/./) ?? "0:0").split(":");
  const [hours = "", minutes = "", seconds = "0"] = time.length === 1 ? ["*", ...time] : time;
  if (spelled === "" || parts.length > 0 || time.length > 3) bad();
  const test = (list: string, min: number, max: number): Test => component(list, min, max) ?? bad();
  const [onWeekday, inYear] = [test(weekdays, 0, 6), test(year, 1970, 2200)];
  const [inMonth, onDate] = [test(month, 1, 12), test(day, 1, 31)];
  test(seconds, 0, 59);
  return {
    onDay: (at) =>
      onWeekday((at.getUTCDay() + 6) % 7) &&
      inYear(at.getUTCFullYear()) &&
      inMonth(at.getUTCMonth() + 1) &&
      onDate(at.getUTCDate()),
    hour: test(hours, 0, 23),
    minute: test(minutes, 0, 59),
  };
}

export const calendarEvent = text({ format: (value) => void parse(value), maxLength: 128 });

/** The first minute of the event after a time, both in seconds since the epoch. It looks eight years ahead. */
export function nextEvent(event: string, after: number): number | undefined {
  const { onDay, hour, minute } = parse(event);
  const today = after - (after % 86_400);
  for (let day = today; day < today + 8 * 366 * 86_400; day += 86_400) {
    if (!onDay(new Date(day * 1000))) continue;
    for (let at = 0; at < 1440; at++) {
      if (day + at * 60 > after && hour(Math.floor(at / 60)) && minute(at % 60)) return day + at * 60;
    }
  }
  return undefined;
}
