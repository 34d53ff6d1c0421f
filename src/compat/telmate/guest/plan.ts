import { hasOptions, type Setting, satisfied, settingsIn, type Wishes } from "../../../guest/wishes.ts";
import { touches } from "../../../resources/guests/changes.ts";
import type { Forecast } from "../../../resources/guests/dialect.ts";
import { isZero, sameMeaning } from "../../../schema/meaning.ts";
import type { Change } from "../../../schema/resource.ts";
import { equal, isKnown, isUnknown, UNKNOWN, type Value, valueAt, withValue } from "../../../schema/values.ts";
import type { Fields } from "./declare.ts";
import { decoded, isEchoedBlock } from "./read.ts";
import { heldBy, isInUse, isWritten, type Member, survey } from "./survey.ts";

/**
 * Undoes two habits of the peers' SDK that the core keeps: a written `false` or `0` is planned as the prior null, and a
 * computed value is taken from whichever block stood at the same index.
 */
export function restoreWritten(fields: Fields, change: Change): void {
  const { config } = change;
  for (const { field, path, value, inSet } of survey(fields, change.planned).members) {
    const given = valueAt(config, ...path);
    if (inSet) continue;
    if (value === null) change.planned = withValue(change.planned, path, given);
    else if (given === null && field.computed) change.planned = withValue(change.planned, path, null);
  }
}

/** Telmate's state has blocks of defaults that nobody wrote. Dropping one would unset keys to no purpose. */
export function keepBlocksOfDefaults(fields: Fields, change: Change): void {
  const { members, devices } = survey(fields, change.prior ?? {});
  const telling = [...members.filter(isInUse), ...devices].map(({ path }) => path[0]);
  for (const name of new Set(members.flatMap(({ path }) => (path.length > 1 ? [String(path[0])] : [])))) {
    if (telling.includes(name) || !equal(change.config[name], [])) continue;
    change.planned = { ...change.planned, [name]: valueAt(change.prior, name) };
  }
}

/** Whether the devices that the guest is to have are not known yet. */
export function hasUnknownBlocks(fields: Fields, { config, planned }: Change): boolean {
  return survey(fields, planned).vague.some(([name]) => !isKnown(config[String(name)]));
}

/** Marks what the server, or the template, will decide for a new guest. */
export function planCreation(fields: Fields, change: Change, cloned: boolean): void {
  for (const member of survey(fields, change.planned).members) {
    const { field, path, key } = member;
    const inherited = cloned && key && field.default !== undefined && (path.length === 1 || field.sticky);
    if ((field.computed || field.derive || inherited) && !isWritten(member, change.config)) {
      change.planned = withValue(change.planned, path, UNKNOWN);
    }
  }
  for (const name of Object.keys(fields).filter((each) => isEchoedBlock(fields[each]))) {
    if (isZero(change.config[name])) change.planned = { ...change.planned, [name]: UNKNOWN };
  }
}

function settingOfMember(wishes: Wishes, { key = "", field: { option } }: Member): Setting | undefined {
  const wish = wishes[key];
  return hasOptions(wish) ? settingsIn(wish)[option ?? ""] : wish;
}

/** Makes the plan show a change only where the server will have one. Devices are matched by slot. */
export function planUpdate(fields: Fields, change: Change, forecast: Forecast, wishes: Wishes): void {
  const { config } = change;
  const prior = survey(fields, change.prior ?? {});
  const priorValues = new Map(prior.members.map(({ id, value }) => [id, value]));
  const renews = (slot: string): boolean => !(slot in forecast.guest.config) || touches(forecast.changes.volumes, slot);
  const planned = (member: Member): Value => {
    const { field, value, key, device } = member;
    const before = device && !device.slot ? undefined : priorValues.get(member.id);
    const setting = settingOfMember(wishes, member);
    const held = key && heldBy(forecast.guest, { key, option: field.option });
    const met = setting !== undefined && satisfied(setting, held);
    const reported = field.derive && !key;
    if (!reported && (isWritten(member, config) || (!key && valueAt(config, ...member.path) !== null))) {
      const stands = met && before !== undefined && isInUse({ field, value: before });
      return stands && (!field.same || sameMeaning(field, before, value)) ? before : value;
    }
    if (field.derive) return before === undefined || renews(device?.slot ?? "") ? UNKNOWN : before;
    if (device && !device.slot) return field.computed || key === undefined ? UNKNOWN : value;
    if (!key && isInUse(member)) return value;
    if (isUnknown(setting?.value)) return equal(before, value) ? value : UNKNOWN;
    if (before !== undefined) return met || !setting ? before : value;
    if (field.computed) return UNKNOWN;
    return !setting && field.default !== undefined && key && key in forecast.guest.config
      ? decoded(field, held)
      : value;
  };
  for (const member of survey(fields, change.planned).members) {
    change.planned = withValue(change.planned, member.path, planned(member));
  }
  for (const [name, field] of Object.entries(fields)) {
    if (field.syntax !== "block" || field.api === false || !isZero(config[name]) || !isKnown(config[name])) continue;
    const inside = prior.members.filter(({ path }) => path[0] === name);
    const hasDevices = prior.devices.some(({ path }) => path[0] === name);
    const changes = inside.some(({ key }) => key && forecast.difference.keys.includes(key));
    if (!changes && (!hasDevices || field.echoed))
      change.planned = { ...change.planned, [name]: change.prior?.[name] ?? [] };
    else if (field.echoed && !hasDevices) change.planned = { ...change.planned, [name]: UNKNOWN };
  }
}

/** The devices that leave the configuration or the state. */
export function keptDevices(fields: Fields, change: Change, { intent }: Forecast): string[] {
  const { devices } = survey(fields, change.planned);
  return survey(fields, change.prior ?? {})
    .devices.filter(({ media }) => media !== "ignored" && !(media === "cloudinit" && intent.desired.cloudInit))
    .flatMap(({ slot }) => (slot && !devices.some((each) => each.slot === slot) ? [slot] : []));
}

/** Whether a state that Drover has not written yet lacks something that a later run will need. */
export function hasNews(fields: Fields, { prior, config, planned }: Change, imported: boolean): boolean {
  return Object.entries(fields).some(([name, { api, remembered, replace }]) => {
    const [before = null, after = null] = [prior?.[name], planned[name]];
    if (equal(before, after) || (isZero(before) && isZero(after) && isKnown(after))) return false;
    return remembered || (api === false && !replace && !imported && before !== null && config[name] !== null);
  });
}
