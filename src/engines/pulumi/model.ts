import { type Member, type PulumiPackage, pascalCase } from "../../schema/pulumi.ts";
import type { ProviderType } from "../../schema/resource.ts";
import { reword } from "./report.ts";
import { type Property, resourceShape, type Shape, shapeOf } from "./shape.ts";

/** A whole package with every type loaded and every nested object named: what the schema and the SDK are written from. */
export interface Model {
  readonly pkg: PulumiPackage;
  readonly provider: Entry;
  readonly resources: readonly Entry[];
  readonly functions: readonly Entry[];
}

export interface Entry {
  readonly member: Member;
  /** `index`, or a path such as `sdn/zone`. */
  readonly module: string;
  readonly name: string;
  readonly description: string;
  readonly deprecated?: string;
  readonly shape: Shape;
  /** The name of each object nested in it, after the prefix that the entry gives them all. */
  readonly objects: ReadonlyMap<Shape, string>;
}

type Declaration = { readonly description: string; readonly deprecated?: string };

export async function modelOf<P>(provider: ProviderType<P>, pkg: PulumiPackage): Promise<Model> {
  const listed = (members: readonly Member[]): Member[] => members.filter(({ unlisted }) => !unlisted);
  const taken = new Set(listed([...pkg.resources, ...pkg.functions]).map(({ token }) => keyOf(locate(pkg, token))));
  const entry = (member: Member, { description, deprecated }: Declaration, shape: Shape): Entry => {
    const { module, name } = locate(pkg, member.token);
    const claim = (suffix: string): string => {
      const key = keyOf({ module, name: pascalCase(name) + suffix });
      if (taken.has(key)) return claim(`${suffix}Value`);
      taken.add(key);
      return suffix;
    };
    return {
      member,
      module,
      name,
      description: reword(shape, description),
      deprecated,
      shape,
      objects: new Map(objectsIn(shape, "", claim)),
    };
  };
  const self = {
    ...pkg.provider,
    token: `${pkg.name}:index:Provider`,
    type: "",
    aliases: [],
    twins: [],
    predecessors: [],
    formerNames: [],
  };
  const model = {
    pkg,
    provider: entry(self, provider, shapeOf(provider.attributes, self)),
    resources: [] as Entry[],
    functions: [] as Entry[],
  };
  for (const member of listed(pkg.resources)) {
    const type = await provider.resources[member.type]?.();
    if (!type) continue;
    const imports = type.importExample ? `\n\nImport it by an ID such as \`${type.importExample}\`.` : "";
    model.resources.push(
      entry(member, { ...type, description: type.description + imports }, resourceShape(type, member)),
    );
  }
  for (const member of listed(pkg.functions)) {
    const type = await provider.dataSources[member.type]?.();
    if (type) model.functions.push(entry(member, type, shapeOf(type.attributes, member)));
  }
  return model;
}

function locate({ moduleFormat }: PulumiPackage, token: string): { module: string; name: string } {
  const [, module = "index", name = ""] = token.split(":");
  return { module: (moduleFormat && new RegExp(moduleFormat).exec(module)?.[1]) || module, name };
}

const keyOf = ({ module, name }: { module: string; name: string }): string => `${module}:${name}`.toLowerCase();

function objectsIn(shape: Shape, prefix: string, claim: (suffix: string) => string): [Shape, string][] {
  return shape.properties.flatMap(({ key, type, nested }) => {
    if (!nested) return [];
    const word = type.kind === "object" ? key : key.replace(/ies$/, "y").replace(/(?<!s)s$/, "");
    const suffix = claim(prefix + pascalCase(word));
    return [[nested, suffix], ...objectsIn(nested, suffix, claim)];
  });
}

/** The properties that a resource shows. Its `id` is Pulumi's own. */
export function outputsOf({ shape }: Entry): Property[] {
  return shape.properties.filter(({ name }) => name !== "id");
}

export function inputsOf(shape: Shape): Property[] {
  return shape.properties.filter(({ input }) => input);
}

export function isRequiredInput({ attribute, autonamed, synonyms }: Property): boolean {
  return (
    Boolean(attribute.required || attribute.minItems) &&
    !attribute.computed &&
    !autonamed &&
    synonyms.length === 0 &&
    (attribute.required || attribute.syntax === "block")
  );
}

/** By Pulumi's convention, what the provider computes counts as present. */
export function isRequiredOutput({ attribute, autonamed, computed }: Property): boolean {
  return (
    !attribute.writeOnly &&
    Boolean(attribute.required || attribute.minItems || attribute.default !== undefined || computed || autonamed)
  );
}

/** A property's description, with its choices and its default. */
export function describe(root: Shape, { attribute, autonamed }: Property): string {
  const code = (value: unknown): string => `\`${JSON.stringify(value)}\``;
  return [
    reword(root, attribute.description),
    attribute.oneOf && `One of ${attribute.oneOf.map(code).join(", ")}.`,
    attribute.default !== undefined && attribute.default !== "" && `Defaults to ${code(attribute.default)}.`,
    autonamed && "If omitted, it is made from the resource's name.",
    attribute.replace && "A change replaces the resource.",
  ]
    .filter(Boolean)
    .join(" ");
}
