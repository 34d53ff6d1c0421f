import type { Attribute, Attributes, Type } from "../../schema/attributes.ts";
import { camelCase, type Naming } from "../../schema/pulumi.ts";

/** An attribute as Pulumi sees it. */
export interface Property {
  readonly key: string;
  readonly name: string;
  /** Further names that programs may set and read it by. */
  readonly synonyms: readonly string[];
  readonly attribute: Attribute;
  /** A list of at most one object, which is just that object here. */
  readonly single: boolean;
  /** The attribute's type, less the list of a `single`. */
  readonly type: Type;
  /** A program may set it. */
  readonly input: boolean;
  /** The provider may give it a value, or it lies within an output. */
  readonly computed: boolean;
  /** It is made up from the resource's name when a program omits it. */
  readonly autonamed: boolean;
  /** A number that programs see as a string, as the bridge has it for an `id`. */
  readonly textual: boolean;
  /** The shape of the objects within it, however deep its collections go. */
  readonly nested: Shape | undefined;
}

export interface Shape {
  readonly properties: readonly Property[];
  readonly byKey: ReadonlyMap<string, Property>;
  /** By name and by synonym. */
  readonly byName: ReadonlyMap<string, Property>;
}

/** The shape of a function's or the provider's attributes, or of a nested object's. */
export function shapeOf(attributes: Attributes, naming: Naming, inOutput = false): Shape {
  return indexed(Object.entries(attributes).map(([key, each]) => propertyOf(key, each, attributes, naming, inOutput)));
}

/** A resource's `id` belongs to Pulumi, so one that users set takes another name. */
export function resourceShape(type: { attributes: Attributes; legacy?: boolean }, naming: Naming): Shape {
  const adapt = (property: Property): Property => {
    const { key, attribute, input } = property;
    if (key === "name") return { ...property, autonamed: naming.bridged && input && attribute.type.kind === "string" };
    if (key !== "id") return property;
    // The peers' SDK declares an optional `id` on everything, which means nothing when it is set.
    if (!input || (type.legacy && !attribute.required)) return { ...property, input: false };
    const [name = "resourceId", ...synonyms] = naming.idNames;
    return { ...property, name, synonyms, textual: naming.bridged && attribute.type.kind === "number" };
  };
  return indexed(shapeOf(type.attributes, naming).properties.map(adapt));
}

function indexed(properties: readonly Property[]): Shape {
  return {
    properties,
    byKey: new Map(properties.map((each) => [each.key, each])),
    byName: new Map(properties.flatMap((each) => [each.name, ...each.synonyms].map((name) => [name, each]))),
  };
}

function propertyOf(
  key: string,
  attribute: Attribute,
  siblings: Attributes,
  naming: Naming,
  inOutput: boolean,
): Property {
  const { type } = attribute;
  const output = inOutput || Boolean(attribute.output);
  const element = type.kind === "list" || type.kind === "set" ? type.element : undefined;
  const single = element?.kind === "object" && attribute.maxItems === 1;
  const pluralized = naming.bridged && element && !single && !(plural(key) in siblings);
  const within = attributesWithin(type);
  return {
    key,
    name: camelCase(pluralized ? plural(key) : key),
    synonyms: [],
    attribute,
    single,
    type: single ? element : type,
    input: !attribute.output,
    computed: output || Boolean(attribute.computed),
    autonamed: false,
    textual: false,
    nested: within && shapeOf(within, naming, output),
  };
}

function attributesWithin(type: Type): Attributes | undefined {
  if (type.kind === "object") return type.attributes;
  return "element" in type ? attributesWithin(type.element) : undefined;
}

export function plural(name: string): string {
  return name.endsWith("s") ? name : `${name.replace(/([^aeiou])y$/, "$1ie")}s`;
}

export function isSecret({ attribute }: Property): boolean {
  return Boolean(attribute.sensitive || attribute.writeOnly);
}
