import { flag, type KeyOptions, object, text } from "../../../guest/declare.ts";
import type { DeviceAttribute, DeviceSpec } from "../../../guest/fields.ts";
import { keyPrefix } from "../../../pve/formats/keys.ts";
import { parseSize, sizeFault, UNITS } from "../../../pve/formats/size.ts";
import { type Attribute, type Attributes, field, types } from "../../../schema/attributes.ts";
import { trimmedCodec } from "../../../schema/codecs.ts";
import { diskSizeCodec, memoryCodec } from "../codecs.ts";

function ranges(slots: readonly string[]): string {
  const prefixes = [...new Set(slots.map(keyPrefix))];
  return prefixes
    .map((prefix) => `\`${prefix}0\` to \`${slots.findLast((slot) => keyPrefix(slot) === prefix)}\``)
    .join(", ");
}

const absent = flag("Makes sure that the guest does not have it, as `null` does in a map.");

/** Devices keyed by slot, so that removing one never renumbers another and a module can build the map with a loop. */
export function devices(description: string, device: DeviceSpec, attributes: Attributes): DeviceAttribute {
  const slots = ranges(device.slots);
  const checkKey = (key: string): string | undefined =>
    device.slots.some((slot) => slot === key)
      ? undefined
      : `${JSON.stringify(key)} is not a slot. Use ${slots.replaceAll("`", "")}.`;
  const map = field(types.map(types.object({ ...attributes, absent })), `${description} The slots are ${slots}.`, {
    checkKey,
  });
  return { ...map, device };
}

/** A device of which a guest has at most one. */
export function device(
  description: string,
  spec: DeviceSpec,
  attributes: Attributes,
  options?: Pick<KeyOptions, "since">,
): DeviceAttribute {
  return { ...object(description, { ...attributes, absent }, options), device: spec };
}

/** A text that names something on the server. */
export function word(description: string, options: KeyOptions<string>): Attribute {
  return text(description, { codec: trimmedCodec, ...options });
}

export function diskSize(description: string): Attribute {
  const check = (size: string): string | undefined =>
    sizeFault(size, "G") ?? ((parseSize(size, "G") ?? 0) < UNITS.K ? "It must be at least 1K." : undefined);
  return text(`${description} It can grow but not shrink. A bare number means GiB.`, {
    option: "size",
    codec: diskSizeCodec,
    numeric: true,
    check,
  });
}

export function memorySize(description: string, least: number, options: KeyOptions<string>): Attribute {
  const check = (size: string): string | undefined => {
    const small = (parseSize(size, "M") ?? 0) < least * UNITS.M;
    return (
      sizeFault(size, "M") ??
      (small
        ? `${JSON.stringify(size)} is less than ${least}M. A bare number means MiB; for GiB write "${size}G".`
        : undefined)
    );
  };
  return text(`${description} A bare number means MiB.`, { codec: memoryCodec, numeric: true, check, ...options });
}
