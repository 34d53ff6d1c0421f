import { create, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { type Attribute, type Attributes, nestedAttributes, type Type } from "../../schema/attributes.ts";
import {
  byKind,
  type Catalog,
  type DeclaredType,
  KINDS,
  type ProviderType,
  type ResourceType,
} from "../../schema/resource.ts";
import { mapValues } from "../../schema/values.ts";
import {
  type AttributeSchema,
  type BlockSchema,
  IdentitySchemasSchema,
  type NestedBlockSchema,
  Nesting,
  ProviderSchemaSchema,
  type TypeIdentitySchema,
  type TypeSchemaSchema,
} from "../gen/terraform/provider_pb.ts";

export const CAPABILITIES = { planDestroy: true, getProviderSchemaOptional: true, moveResourceState: true };

/** The two answers that describe every type, ready for the wire. The build makes them, so that no run has to. */
export interface Schemas {
  readonly provider: Uint8Array;
  readonly identities: Uint8Array;
}

export async function encodeSchemas<P>(provider: ProviderType<P>, prompts: readonly string[] = []): Promise<Schemas> {
  const attributes = mapValues(provider.attributes, (each, name) =>
    prompts.includes(name) ? { ...each, required: true } : each,
  );
  const schemas = byKind((): Record<string, MessageInitShape<typeof TypeSchemaSchema>> => ({}));
  for (const kind of KINDS) schemas[kind] = mapValues(await loadAll<Declared>(provider[kind]), schemaOf);
  const schema = create(ProviderSchemaSchema, {
    // A provider block has no plan, so nothing in it is computed.
    provider: schemaOf({ description: provider.description, attributes, legacy: true }),
    ...schemas,
    actions: mapValues(schemas.actions, (each) => ({ schema: each })),
    capabilities: CAPABILITIES,
  });
  const identified = Object.entries(await loadAll(provider.resources)).filter(([, type]) => type.identity?.length);
  const identities = create(IdentitySchemasSchema, {
    resources: mapValues(Object.fromEntries(identified), identitySchemaOf),
  });
  return { provider: toBinary(ProviderSchemaSchema, schema), identities: toBinary(IdentitySchemasSchema, identities) };
}

async function loadAll<T>(catalog: Catalog<T>): Promise<Record<string, T>> {
  return Object.fromEntries(
    await Promise.all(Object.entries(catalog).map(async ([name, load]) => [name, await load()])),
  );
}

type Declared = DeclaredType & { readonly version?: number };

/** What an attribute takes over from those around it. */
interface Context {
  readonly legacy: boolean;
  readonly output?: boolean;
  readonly writeOnly?: boolean;
  /** It is in a repeated block. Every run of an engine reads every description, so these have none. */
  readonly terse?: boolean;
}

function schemaOf(type: Declared): MessageInitShape<typeof TypeSchemaSchema> {
  return {
    version: BigInt(type.version ?? 0),
    block: blockOf(type, type.attributes, { legacy: type.legacy ?? false }),
  };
}

function blockOf(
  { description, deprecated }: Pick<Declared, "description" | "deprecated">,
  attributes: Attributes,
  context: Context,
): MessageInitShape<typeof BlockSchema> {
  const entries = Object.entries(attributes);
  return {
    ...(!context.terse && { description, markdown: true }),
    deprecated: Boolean(deprecated),
    attributes: entries.flatMap(([name, each]) => (each.syntax === "block" ? [] : attributeOf(name, each, context))),
    blocks: entries.flatMap(([name, each]) => (each.syntax === "block" ? nestedBlockOf(name, each, context) : [])),
  };
}

function nestedBlockOf(name: string, block: Attribute, context: Context): MessageInitShape<typeof NestedBlockSchema> {
  const minItems = block.minItems ?? (block.required ? 1 : 0);
  const maxItems = block.type.kind === "object" ? minItems : (block.maxItems ?? 0);
  const inner = {
    ...context,
    output: context.output || block.output,
    terse: context.terse || block.like !== undefined,
  };
  return {
    name,
    block: blockOf(block, nestedAttributes(block.type) ?? {}, inner),
    nesting: nestingOf(block.type),
    minItems: BigInt(minItems),
    maxItems: BigInt(maxItems),
  };
}

function attributeOf(name: string, attribute: Attribute, outer: Context): MessageInitShape<typeof AttributeSchema> {
  const output = Boolean(outer.output || attribute.output);
  const writeOnly = Boolean(outer.writeOnly || attribute.writeOnly);
  const required = !output && Boolean(attribute.required);
  const supplied = attribute.computed || (attribute.default !== undefined && !outer.legacy);
  const nested = attribute.syntax === "plain" ? undefined : nestedAttributes(attribute.type);
  const inner = { ...outer, output, writeOnly };
  return {
    name,
    ...(!outer.terse && { description: attribute.description, markdown: true }),
    required,
    optional: !output && !required,
    computed: output || (!required && !writeOnly && Boolean(supplied)),
    sensitive: Boolean(attribute.sensitive),
    deprecated: Boolean(attribute.deprecated),
    writeOnly,
    type: nested ? undefined : encodeType(attribute.type),
    nestedType: nested && {
      nesting: nestingOf(attribute.type),
      attributes: Object.entries(nested).map(([each, declared]) => attributeOf(each, declared, inner)),
    },
  };
}

function nestingOf({ kind }: Type): Nesting {
  if (kind === "list") return Nesting.LIST;
  if (kind === "set") return Nesting.SET;
  return kind === "map" ? Nesting.MAP : Nesting.SINGLE;
}

function encodeType(type: Type): Uint8Array {
  return Buffer.from(JSON.stringify(typeConstraint(type)));
}

function typeConstraint(type: Type): unknown {
  if (type.kind === "object") return ["object", mapValues(type.attributes, (each) => typeConstraint(each.type))];
  if ("element" in type) return [type.kind, typeConstraint(type.element)];
  return type.kind === "boolean" ? "bool" : type.kind;
}

/** The attributes that make up a resource's identity, in the order of its import ID. */
export function identityAttributes<P>({ identity = [], attributes }: ResourceType<P>): Attributes {
  return Object.fromEntries(
    identity.map((name) => {
      const attribute = attributes[name];
      if (!attribute) throw new TypeError(`The identity names ${name}, which is not an attribute.`);
      return [name, attribute];
    }),
  );
}

function identitySchemaOf<P>(type: ResourceType<P>): MessageInitShape<typeof TypeIdentitySchema> {
  const attributes = Object.entries(identityAttributes(type));
  return {
    attributes: attributes.map(([name, { type, description, required }]) => {
      const requiredForImport = Boolean(required) || attributes.length === 1;
      return { name, type: encodeType(type), description, requiredForImport, optionalForImport: !requiredForImport };
    }),
  };
}
