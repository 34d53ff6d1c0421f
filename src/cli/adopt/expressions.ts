/** Puts references and variables in the place of an item's literals, whatever the language. */
import { randomUUID } from "node:crypto";
import type { Attribute, Attributes } from "../../schema/attributes.ts";
import { isList, type KnownValue, type KnownValues, mapValues } from "../../schema/values.ts";
import { mapObjects } from "./inputs.ts";
import type { Item } from "./item.ts";
import { hiddenSecrets, shownSecrets } from "./secrets.ts";

export interface Reference {
  readonly item: Item;
  readonly attribute: string;
  /** The text before the name, such as `/pool/`. */
  readonly prefix: string;
  /** It stands in for a text, though it may be a number. */
  readonly asText: boolean;
}

export interface Variable {
  readonly name: string;
  readonly item: Item;
  readonly attribute: string;
  /** What the server holds. Null if it never gives it back. */
  readonly value: KnownValue;
}

export type Expression = Reference | Variable;

export interface Linked extends Item {
  readonly references: readonly Reference[];
  readonly variables: readonly Variable[];
}

/** A guest's alias or IP set has a name that only that guest knows. */
const ownerOf = ({ state }: Item): KnownValue => state.vm_id || state.container_id || null;

const nodeOf = ({ state }: Item): KnownValue => state.node_name ?? state.current_node ?? state.node ?? null;

/** The inputs of the items that it gives hold a placeholder text for each expression, which no real value can equal. */
export class Expressions {
  readonly #byPlaceholder = new Map<string, Expression>();
  readonly #byName = new Map<string, { item: Item; attribute: string }[]>();
  readonly #variableNames = new Set<string>();

  constructor(private readonly items: readonly Item[]) {
    for (const item of items) {
      for (const [attribute, { names }] of Object.entries(item.declared.attributes)) {
        if (!names || (names !== "guest" && ownerOf(item))) continue;
        const key = `${names} ${item.state[attribute]}`;
        this.#byName.set(key, [...(this.#byName.get(key) ?? []), { item, attribute }]);
      }
    }
  }

  /** The expression that a text stands for, if it is a placeholder. */
  behind(text: string): Expression | undefined {
    return this.#byPlaceholder.get(text);
  }

  link({ withVariables }: { readonly withVariables: boolean }): Linked[] {
    return this.items.map((item) => {
      const references: Reference[] = [];
      const inputs = this.#refer(item, item.declared.attributes, item.inputs, references);
      const secrets = withVariables ? [...shownSecrets(item), ...hiddenSecrets(item)] : [];
      const variables = secrets.map((attribute) => this.#variable(item, attribute));
      const hidden = Object.fromEntries(variables.map((each) => [each.attribute, this.#placeholder(each)]));
      return { ...item, inputs: { ...inputs, ...hidden }, references, variables };
    });
  }

  #placeholder(expression: Expression): string {
    const text = randomUUID();
    this.#byPlaceholder.set(text, expression);
    return text;
  }

  #variable(item: Item, attribute: string): Variable {
    const usual = `${item.name}_${attribute}`;
    const name = this.#variableNames.has(usual) ? `${item.type.replace("proxmox_", "")}_${usual}` : usual;
    this.#variableNames.add(name);
    const value = shownSecrets(item).includes(attribute) ? (item.inputs[attribute] ?? null) : null;
    return { name, item, attribute, value };
  }

  #refer(from: Item, attributes: Attributes, inputs: KnownValues, found: Reference[]): KnownValues {
    return mapValues(inputs, (value, name) => {
      const attribute = attributes[name];
      if (!attribute) return value;
      if (!attribute.refersTo)
        return mapObjects(attribute, value, (nested, object) => this.#refer(from, nested, object, found));
      const one = (each: KnownValue): KnownValue => {
        const reference = this.#resolve(from, attribute, each);
        if (reference) found.push(reference);
        return reference ? this.#placeholder(reference) : each;
      };
      return isList(value) ? value.map(one) : one(value);
    });
  }

  #resolve(from: Item, { refersTo = [] }: Attribute, value: KnownValue): Reference | undefined {
    const text = String(value);
    for (const form of refersTo) {
      const [prefix = "", kind] = form.split(/[{}]/);
      const named = text.startsWith(prefix) ? this.#byName.get(`${kind} ${text.slice(prefix.length)}`) : undefined;
      // Each node has interfaces of its own.
      const found = named?.find(({ item }) => item !== from && (kind !== "interface" || nodeOf(item) === nodeOf(from)));
      if (found) return { ...found, prefix, asText: typeof value === "string" };
    }
    return undefined;
  }
}
