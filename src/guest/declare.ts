import type { GuestKey } from "../pve/formats/keys.ts";
import * as schema from "../schema/attributes.ts";
import type { Value, Values } from "../schema/values.ts";
import type { PartName } from "./parts/index.ts";

/* The declarations of `schema/attributes.ts`, for a guest: a field can be bound only to a key that has a row. */

/** What a field is bound to: a config key, a part, the cloud-init drive in whichever slot, or nothing. */
export type Binding = GuestKey | PartName | "cloudinit" | false;

export type KeyOptions<T = Value> = schema.Options<T> & { readonly api?: Binding };

type Declare<T> = (description: string, options?: KeyOptions<T>) => schema.Attribute;

export const text: Declare<string> = schema.text;
export const integer: Declare<number> = schema.integer;
export const decimal: Declare<number> = schema.decimal;
export const flag: Declare<boolean> = schema.flag;
export const textList: Declare<readonly string[]> = schema.textList;
export const textSet: Declare<readonly string[]> = schema.textSet;
export const textMap: Declare<Readonly<Record<string, string>>> = schema.textMap;

export function object(
  description: string,
  attributes: schema.Attributes,
  options?: KeyOptions<Values>,
): schema.Attribute {
  return schema.object(description, attributes, options);
}
