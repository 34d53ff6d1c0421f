import type { Declaration } from "../../objects/declaration.ts";
import type { Item } from "./item.ts";

export function declarationOf(type: object): Declaration | undefined {
  return "declaration" in type ? (type.declaration as Declaration) : undefined;
}

/** The attributes that may hold a secret, which are those with a write-only twin. */
function secretNames({ declared }: Item): string[] {
  return Object.values(declared.attributes).flatMap(({ twin }) => twin?.of ?? []);
}

/** Of some the server tells a part, such as the names in a map. */
function isHidden({ declared, inputs }: Item, name: string): boolean {
  const { attributes, unreadable } = declarationOf(declared) ?? {};
  return Boolean(attributes?.[name]?.sensitive) && (!(name in inputs) || Boolean(unreadable?.includes(name)));
}

/** The secrets that the server shows. */
export function shownSecrets(item: Item): string[] {
  return secretNames(item).filter((name) => name in item.inputs && !isHidden(item, name));
}

/** The secrets that an object may have, and that the server never gives back. A guest keeps its own without a word. */
export function hiddenSecrets(item: Item): string[] {
  const { omit = [] } = declarationOf(item.declared)?.adopt || {};
  return secretNames(item).filter((name) => isHidden(item, name) && !omit.includes(name));
}
