import type { Type } from "../../schema/attributes.ts";
import { type PulumiPackage, pascalCase } from "../../schema/pulumi.ts";
import type { ProviderType } from "../../schema/resource.ts";
import { describe, type Entry, inputsOf, isRequiredInput, isRequiredOutput, modelOf, outputsOf } from "./model.ts";
import { isSecret, type Property, type Shape } from "./shape.ts";

type Spec = Record<string, unknown>;

/**
 * The package's schema, from which Pulumi writes an SDK for any language. It gives no defaults, because generated
 * SDKs would send them as if the program had.
 */
export async function packageSchema<P>(provider: ProviderType<P>, pkg: PulumiPackage): Promise<Spec> {
  const model = await modelOf(provider, pkg);
  const entries = [model.provider, ...model.resources, ...model.functions];
  const byToken = (list: readonly Entry[], spec: (entry: Entry) => Spec): Spec =>
    Object.fromEntries(list.map((entry) => [entry.member.token, spec(entry)]));
  const variables = properties(pkg, model.provider, inputsOf(model.provider.shape));
  return {
    name: pkg.name,
    version: pkg.version,
    description: provider.description,
    meta: pkg.moduleFormat ? { moduleFormat: pkg.moduleFormat } : undefined,
    language: Object.fromEntries(
      ["nodejs", "python", "go", "csharp"].map((name) => [name, { respectSchemaVersion: true }]),
    ),
    config: { variables },
    provider: {
      description: provider.description,
      inputProperties: variables,
      aliases: pkg.replaces ? [{ type: `pulumi:providers:${pkg.replaces}` }] : [],
    },
    resources: byToken(model.resources, (entry) => resourceSpec(pkg, entry)),
    functions: byToken(model.functions, (entry) => functionSpec(pkg, entry)),
    types: Object.fromEntries(
      entries.flatMap((entry) =>
        [...entry.objects.keys()].map((shape) => [
          objectToken(pkg, entry, shape),
          objectSpec(pkg, entry, shape.properties, isRequiredInput),
        ]),
      ),
    ),
  };
}

function resourceSpec(pkg: PulumiPackage, entry: Entry): Spec {
  const inputs = objectSpec(pkg, entry, inputsOf(entry.shape), isRequiredInput);
  return {
    description: entry.description,
    deprecationMessage: entry.deprecated,
    ...objectSpec(pkg, entry, outputsOf(entry), isRequiredOutput),
    inputProperties: inputs.properties,
    requiredInputs: inputs.required,
    aliases: entry.member.aliases.map((type) => ({ type })),
  };
}

function functionSpec(pkg: PulumiPackage, entry: Entry): Spec {
  const inputs = inputsOf(entry.shape);
  return {
    description: entry.description,
    deprecationMessage: entry.deprecated,
    inputs: inputs.length > 0 ? objectSpec(pkg, entry, inputs, isRequiredInput) : undefined,
    outputs: objectSpec(pkg, entry, entry.shape.properties, isRequiredOutput),
  };
}

function objectSpec(
  pkg: PulumiPackage,
  entry: Entry,
  list: readonly Property[],
  required: (each: Property) => boolean,
): Spec {
  return {
    type: "object",
    properties: properties(pkg, entry, list),
    required: list.filter(required).map(({ name }) => name),
  };
}

function properties(pkg: PulumiPackage, entry: Entry, list: readonly Property[]): Spec {
  const spec = (property: Property, name: string): Spec => ({
    ...typeSpec(
      property.textual ? { kind: "string" } : property.type,
      property.nested && objectToken(pkg, entry, property.nested),
    ),
    description: describe(entry.shape, property),
    secret: isSecret(property) || undefined,
    deprecationMessage: property.attribute.deprecated,
    willReplaceOnChanges: property.attribute.replace,
    // C# allows no member with the name of its class.
    language: pascalCase(name) === entry.name ? { csharp: { name: `${entry.name}Value` } } : undefined,
  });
  return Object.fromEntries(
    list.flatMap((each) => [each.name, ...each.synonyms].map((name) => [name, spec(each, name)])),
  );
}

function typeSpec(type: Type, object: string | undefined): Spec {
  switch (type.kind) {
    case "object":
      return { $ref: `#/types/${object}` };
    case "map":
      return { type: "object", additionalProperties: typeSpec(type.element, object) };
    case "list":
    case "set":
      return { type: "array", items: typeSpec(type.element, object) };
    case "number":
      return { type: type.integer ? "integer" : "number" };
    default:
      return { type: type.kind };
  }
}

function objectToken(pkg: PulumiPackage, { module, name, objects }: Entry, shape: Shape): string {
  const own = name + objects.get(shape);
  return `${pkg.name}:${pkg.moduleFormat ? `${module}/${own}` : module}:${own}`;
}
