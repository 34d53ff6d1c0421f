import { bootOrder } from "../pve/formats/guest-config.ts";
import { isDrive } from "../pve/formats/keys.ts";
import type { Properties } from "../pve/formats/property-string.ts";
import { sameText } from "../schema/meaning.ts";
import type { Path, Unknown } from "../schema/values.ts";
import { isUnknown } from "../schema/values.ts";

/** What one key or sub-option must be. */
export interface Setting {
  /** Null: it must be absent. Unknown only while planning. */
  readonly value: string | null | Unknown;
  /** The attribute that asks for it, for diagnostics. */
  readonly path?: Path;
  /** What the server assumes when it is absent. */
  readonly fallback?: string;
  /** Whether the server's text satisfies the wanted one. Without it they must be equal. */
  readonly same?: (wanted: string, actual: string) => boolean;
  /** It is a default: any value that the server holds will do, and the key does not become ours. */
  readonly tentative?: boolean;
  /** Narrows "any value" of a tentative setting. */
  readonly tolerates?: (actual: string) => boolean;
  /** The value is kept in no state or private data. */
  readonly writeOnly?: boolean;
  readonly since?: string;
  readonly until?: string;
}

/** Whether what the server holds already means what is wanted. An absent value means its fallback. */
export function satisfied(setting: Setting, actual: string | undefined): boolean {
  if (isUnknown(setting.value)) return false;
  const [wanted, held] = [setting.value ?? setting.fallback, actual ?? setting.fallback];
  if (wanted === undefined || held === undefined) return wanted === held;
  const tolerated = setting.tentative && (setting.tolerates?.(held) ?? true);
  return sameText(wanted, held) || tolerated || (setting.same?.(wanted, held) ?? false);
}

/** Whether a setting makes its key ours. */
export function claims(setting: Setting | undefined): boolean {
  return setting !== undefined && setting.value !== null && !setting.tentative;
}

/** What the volume in a drive must be. With nothing set, the one that is there will do. */
export interface DriveWish {
  /** An existing volume or host path, which is only ever attached and detached. */
  readonly volume?: Setting;
  /** Where a new one is allocated, and where one that exists is moved. */
  readonly storage?: Setting;
  /** In bytes. */
  readonly size?: Setting;
  readonly format?: Setting;
  /** Fills it when it is new. */
  readonly image?: Setting;
}

const DRIVE_FIELDS: readonly string[] = ["volume", "storage", "size", "format", "image"] satisfies (keyof DriveWish)[];

/** Whether a name, under that key, is one of {@link DriveWish} and no sub-option. */
export function isDriveField(key: string, name: string | undefined): name is keyof DriveWish {
  return DRIVE_FIELDS.includes(name ?? "") && isDrive(key);
}

/** What a key that is a property string must hold. Sub-options that are not named are kept. */
export interface OptionsWish {
  /** A CD-ROM's medium is the sub-option `file`. */
  readonly options: Readonly<Record<string, Setting>>;
  readonly drive?: DriveWish;
  /** Sub-options that it must have, used where neither we nor the server name them. */
  readonly initial?: Properties;
  /** Sub-options that a drive gets only when it is allocated. */
  readonly whenNew?: Properties;
  /** The drive's format is met by any volume on a storage that has no formats to choose from. */
  readonly formatIfPossible?: boolean;
  /** Set for drives. */
  readonly media?: "disk" | "cdrom";
  readonly path?: Path;
  readonly since?: string;
}

export type Wish = Setting | OptionsWish;

export function hasOptions(wish: Wish | undefined): wish is OptionsWish {
  return wish !== undefined && "options" in wish;
}

export type Wishes = Readonly<Record<string, Wish>>;

export function driveWish(wish: Wish | undefined): DriveWish {
  return (hasOptions(wish) && wish.drive) || {};
}

/** The wish with some of its drive's fields replaced, or taken out by undefined. */
export function withDrive(wish: OptionsWish, drive: DriveWish): OptionsWish {
  const entries = Object.entries({ ...wish.drive, ...drive }).filter(([, setting]) => setting !== undefined);
  return { ...wish, drive: Object.fromEntries(entries) };
}

/** Its sub-options and its drive's fields, by name. */
export function settingsIn(wish: OptionsWish): Readonly<Record<string, Setting>> {
  return { ...wish.options, ...wish.drive };
}

/** The text that a setting asks for, unless it asks for none or is not known yet. */
export function textOfSetting(setting: Setting | undefined): string | undefined {
  return typeof setting?.value === "string" ? setting.value : undefined;
}

/** The known text that a key, or one of its sub-options, is to have. */
export function wishedText(wish: Wish | undefined, option?: string): string | undefined {
  if (hasOptions(wish)) return textOfSetting(wish.options[option ?? ""]);
  return option === undefined ? textOfSetting(wish) : undefined;
}

/** The devices to boot from, if the wishes name them and they are known. */
export function wishedBootOrder({ boot }: Wishes): string[] | undefined {
  const text = wishedText(boot);
  return text === undefined ? undefined : bootOrder({ boot: text });
}

/** The known text of one of a drive's fields. */
export function driveText(wish: Wish | undefined, field: keyof DriveWish): string | undefined {
  return textOfSetting(driveWish(wish)[field]);
}
