import { boundKeys } from "../../guest/fields.ts";
import { drivesOf, type Guest } from "../../guest/guest.ts";
import type { Desired, OpenInput } from "../../guest/intent.ts";
import { partSettings } from "../../guest/parts/index.ts";
import type { Ownership } from "../../guest/private-data.ts";
import { hasOptions, type Setting, settingsIn } from "../../guest/wishes.ts";
import { isDrive } from "../../pve/formats/keys.ts";
import { type Attribute, type Attributes, nestedAttributes } from "../../schema/attributes.ts";
import { formatPath, isUnknown, type Path, unknownPaths, type Values } from "../../schema/values.ts";
import type { GuestDialect } from "./dialect.ts";

/** What an existing guest adds to the question. */
interface Past {
  previous(): Desired;
  readonly guest: Guest;
  readonly owned: Ownership;
}

/**
 * The unknown inputs that the intent does not account for. A plan assumes the worst of them, so a dialect that reads
 * an unknown input as unset cannot make the plan promise too little.
 */
export function openInputs(dialect: GuestDialect, config: Values, desired: Desired, past?: Past): OpenInput[] {
  const unknown = unknownPaths(config);
  if (unknown.length === 0) return [];
  const wished = new Set(unknownSettings(desired).map(({ path = [] }) => formatPath(path)));
  const isAccounted = (path: Path): boolean => {
    const along = declarationsAlong(dialect.attributes, path);
    const name = along.map(([step]) => step).join(".");
    const foreseen = dialect.foreseen.some((each) => `${name}.`.startsWith(`${each}.`));
    if (foreseen || along.some(([, { api }]) => api === false)) return true;
    // An unknown `absent` makes the wish of its whole device unknown.
    if (wished.has(formatPath(path.at(-1) === "absent" ? path.slice(0, -1) : path))) return true;
    const type = along.at(-1)?.[1].type;
    return type?.kind === "object" && Object.keys(type.attributes).every((inner) => isAccounted([...path, inner]));
  };
  const names = new Set(
    unknown.filter((path) => !isAccounted(leafOf(dialect.attributes, path))).map(([name]) => String(name)),
  );
  return [...names].map((name) => {
    const attribute = dialect.attributes[name];
    // The cloud-init drive has a storage too, and comes with other keys.
    const onlyDrives = !!attribute && holdsDrives(attribute) && boundKeys({ [name]: attribute }).every(isDrive);
    return { path: [name], onlyDrives, keys: past ? keysAtStake(name, onlyDrives, desired, past) : [] };
  });
}

function unknownSettings({ keys, parts }: Desired): Setting[] {
  const settings = Object.values(keys).flatMap((wish) => (hasOptions(wish) ? Object.values(settingsIn(wish)) : [wish]));
  return [...settings, ...partSettings(parts)].filter(({ value }) => isUnknown(value));
}

/** The attributes that a path passes through, by name. */
function declarationsAlong(attributes: Attributes, [step, ...rest]: Path): [string, Attribute][] {
  const attribute = attributes[String(step)];
  if (!attribute) return [];
  const inner = attribute.type.kind === "object" ? rest : rest.slice(1);
  return [[String(step), attribute], ...declarationsAlong(nestedAttributes(attribute.type) ?? {}, inner)];
}

/** One unknown item makes a list of texts unknown as a whole. The entries of `extra_config` each stand alone. */
function leafOf(attributes: Attributes, path: Path): Path {
  const [name, attribute] = declarationsAlong(attributes, path).at(-1) ?? [];
  const whole = attribute && !nestedAttributes(attribute.type) && (attribute.api || attribute.option);
  return whole && path.at(-1) !== name ? path.slice(0, -1) : path;
}

function holdsDrives(attribute: Attribute | undefined): boolean {
  const fields = Object.values((attribute && nestedAttributes(attribute.type)) ?? {});
  return fields.some(
    (field) => ["storage", "size", "volume", "file"].includes(field.option ?? "") || holdsDrives(field),
  );
}

/** The keys that the attribute named before, and for drives also those that no other attribute names. */
function keysAtStake(name: string, onlyDrives: boolean, desired: Desired, { previous, guest, owned }: Past): string[] {
  const namedBy = (key: string): unknown => (desired.keys[key] ?? previous().keys[key])?.path?.[0] ?? name;
  const drives = onlyDrives ? drivesOf(guest).flatMap(([key, { media }]) => (media === "disk" ? [key] : [])) : [];
  const dropped = Object.keys(owned).filter((key) => key in guest.config && !(key in desired.keys));
  return [...new Set([...drives, ...dropped])].filter((key) => namedBy(key) === name);
}
