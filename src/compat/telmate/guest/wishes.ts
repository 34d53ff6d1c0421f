import { addOption, settingOf, type WishDraft } from "../../../guest/fields.ts";
import type { Ownership, PrivateData } from "../../../guest/private-data.ts";
import { hasOptions, type Setting, type Wishes } from "../../../guest/wishes.ts";
import { atLeast, type Version } from "../../../pve/api.ts";
import { isDevice } from "../../../pve/formats/keys.ts";
import { codecOf } from "../../../schema/codecs.ts";
import { isKnown, UNKNOWN, type Value, type Values, valueAt } from "../../../schema/values.ts";
import {
  type Device,
  type Group,
  heldBy,
  isInUse,
  isWritten,
  type Member,
  owns,
  type Survey,
  textOf,
} from "./survey.ts";

/** What decides the meaning of an omitted argument. */
export interface Circumstances {
  readonly config: Values;
  /** Null when the guest is to be created. */
  readonly prior: Survey | null;
  readonly owned: Ownership;
  readonly data: PrivateData;
  readonly cloned: boolean;
  readonly version?: Version;
}

/**
 * The wishes of a plan. Values come from the plan and never from the configuration, which says only what was written:
 * at apply the engines send it without regard to `ignore_changes`.
 */
export function wishesOf(plan: Survey, given: Circumstances): Wishes {
  const wishes: WishDraft = {};
  const devices = plan.devices.filter((device) => isWanted(device, given));
  for (const { slot = "", path, media, initial, whenNew } of devices) {
    wishes[slot] = {
      options: {},
      path,
      initial,
      whenNew,
      media: media === "disk" || media === "cdrom" ? media : undefined,
    };
  }
  for (const group of plan.groups) {
    const setting = !group.device || devices.includes(group.device) ? settingFor(group, given) : undefined;
    if (setting && group.option !== undefined) addOption(wishes, group.key, group.option, setting);
    else if (setting) wishes[group.key] = setting;
  }
  for (const { slot = "", refine } of devices) {
    const wish = wishes[slot];
    if (refine && hasOptions(wish)) wishes[slot] = refine(wish);
  }
  return { ...wishes, ...undecided(plan, wishes, given) };
}

/** The plan may show a device that the configuration lacks, as it does an inherited EFI disk. */
function isWanted({ slot, media, path }: Device, { config, owned }: Circumstances): boolean {
  if (slot === undefined || media === "ignored" || media === "cloudinit") return false;
  return valueAt(config, ...path) !== null || slot in owned;
}

/** Blocks that are not known yet may hold whatever they held, and whatever the boot order names. */
function undecided({ vague }: Survey, wishes: Wishes, { config, prior }: Circumstances): Wishes {
  const names = vague.map(([name]) => name).filter((name) => !isKnown(config[String(name)]));
  if (names.length === 0) return {};
  const had = prior?.members.flatMap(({ key, path }) => (key && names.includes(path[0]) ? [key] : [])) ?? [];
  const keys = [...had.filter((key) => !isDevice(key) || !(key in wishes)), ...("boot" in wishes ? ["boot"] : [])];
  return Object.fromEntries(keys.map((key) => [key, { value: UNKNOWN, path: wishes[key]?.path }]));
}

function settingFor(group: Group, given: Circumstances): Setting | undefined {
  const written = group.members.filter((member) => isWritten(member, given.config));
  if (written.length === 0) return omitted(group, given);
  const setting = spoken(group, written);
  return isPeersAbsence(group, setting, given) ? undefined : setting;
}

/** The setting that some members of a group spell out. */
export function spoken(group: Group, members: readonly Member[]): Setting {
  const chosen = members.find(({ field, value }) => !isKnown(value) || textOf(field, value) !== "") ?? members[0];
  if (!chosen) return { value: null };
  const setting = settingOf(chosen.field, chosen.value, chosen.path);
  if (!chosen.field.token) return setting;
  const tokens = group.members.filter(({ field }) => field.token);
  const texts = tokens.map(({ field, value }) => textOf(field, value)).filter(Boolean);
  const same = (a: string, b: string): boolean =>
    tokens.every(({ field }) => codecOf(field).decode(a) === codecOf(field).decode(b));
  const value = tokens.every((each) => isKnown(each.value)) ? texts.join(group.option ? ";" : ",") || null : UNKNOWN;
  return { ...setting, value, same, fallback: "" };
}

/** Telmate does not always send a 0, and reads it back where the server has nothing. That is no change of the user's. */
function isPeersAbsence(group: Group, { value }: Setting, { prior, owned, data }: Circumstances): boolean {
  if (value !== "0" || owns(owned, group) || (data.seen && heldBy(data.seen, group) !== undefined)) return false;
  const ids = group.members.map(({ id }) => id);
  return prior?.members.some((each) => ids.includes(each.id) && textOf(each.field, each.value) === "0") ?? false;
}

/** What a group asks for when none of it is written. */
function byDefault(group: Group): Setting {
  const kept = group.members.filter(isInUse);
  if (kept.length > 0) return spoken(group, kept);
  const assumed = ({ field }: Member): Value => (field.implied === undefined ? (field.default ?? null) : field.implied);
  const members = group.members.map((member) => ({ ...member, value: assumed(member) }));
  return spoken({ ...group, members }, members);
}

/**
 * A new guest or device takes Telmate's defaults, though a clone first keeps what its template has. From then on an
 * omitted argument counts only if it is ours, so that nothing inherited or imported is reset.
 */
function omitted(group: Group, { prior, owned, data, cloned, version }: Circumstances): Setting | undefined {
  const { members, device } = group;
  const { seen } = data;
  if (members.some(({ field: { derive, since } }) => derive || (since && !(version && atLeast(version, since))))) {
    return undefined;
  }
  if (members.some(({ field }) => field.sticky)) {
    const held = seen && owns(owned, group) ? heldBy(seen, group) : undefined;
    return held === undefined ? undefined : { value: held, tentative: true };
  }
  const setting = byDefault(group);
  const inherits = cloned && members.every(({ path }) => path.length === 1);
  const added = device && !prior?.devices.some(({ slot }) => slot === device.slot) && !seen?.config[group.key];
  if (!prior || added) {
    // What the server assumes anyway is not sent, since each key takes a privilege.
    const needless = setting.value === null || setting.value === setting.fallback;
    if (!inherits) return needless ? { ...setting, value: null } : setting;
    return needless ? undefined : { ...setting, fallback: undefined, tentative: true };
  }
  const shown = members.some(({ field }) => field.default !== undefined && field.implied === undefined);
  return owns(owned, group) || (shown && data.created && !inherits) ? setting : undefined;
}

/**
 * What a state of Telmate's makes ours: the settings that it holds, and the devices of a guest that is no clone.
 * A clone's devices may be its template's.
 */
export function ownedInState({ groups, devices }: Survey, { seen }: PrivateData, isOurs: (device: Device) => boolean) {
  const ours = devices.filter((each) => each.media !== "ignored" && each.media !== "cloudinit" && isOurs(each));
  const owned: Record<string, string[]> = Object.fromEntries(ours.map(({ slot }) => [slot, []]));
  for (const group of groups) {
    const { key, option, device } = group;
    const members = group.members.filter(({ field }) => !field.echoed && !field.computed);
    const texts = members.map(({ field, value }) => textOf(field, value)).filter(Boolean);
    const held = seen ? heldBy(seen, group) !== undefined : texts.some((text) => text !== "0");
    if (texts.length === 0 || !held || (device && !ours.includes(device))) continue;
    owned[key] = option === undefined ? [] : [...(owned[key] ?? []), option];
  }
  return owned;
}
