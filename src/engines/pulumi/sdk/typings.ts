import type { Type } from "../../../schema/attributes.ts";
import { pascalCase } from "../../../schema/pulumi.ts";
import { describe, type Entry, inputsOf, isRequiredInput, isRequiredOutput, type Model, outputsOf } from "../model.ts";
import type { Property, Shape } from "../shape.ts";

/** The SDK's declarations, in syntax that the TypeScript 3.8 of Pulumi's own runner can read. */

type Side = "input" | "output";

/** A name under which an entry is exported. Types keep the module's letter case, as in the bridge's SDK. */
export interface Place {
  readonly module: readonly string[];
  readonly name: string;
}

const stepsOf = (module: string): string[] => (module === "index" ? [] : module.split("/"));

export function pathOf({ module, name }: Place): string {
  return [...module.map((step) => step.toLowerCase()), name].join(".");
}

/** An entry's own place, then its former ones. */
export function placesOf({ module, name, member }: Entry): [Place, ...Place[]] {
  const former = member.formerNames.map((each) => each.split(":"));
  return [
    { module: stepsOf(module), name },
    ...former.map(([at = "", as = ""]) => ({ module: stepsOf(at), name: as })),
  ];
}

const indent = (lines: readonly string[]): string[] => lines.map((line) => `  ${line}`);
const block = (head: string, lines: readonly string[]): string[] => [`${head} {`, ...indent(lines), "}"];

function comment(text: string, deprecated?: string): string[] {
  const lines = (deprecated ? `${text}\n\n@deprecated ${deprecated}` : text).replaceAll("*/", "*\\/").split("\n");
  return lines.length === 1 ? [`/** ${lines[0]} */`] : ["/**", ...lines.map((line) => ` * ${line}`.trimEnd()), " */"];
}

function namespace(steps: readonly string[], lines: readonly string[]): string[] {
  if (steps.length === 0 || lines.length === 0) return [...lines];
  return block(`export namespace ${steps.join(".")}`, lines);
}

function objectName(side: Side, { module, name }: Place, suffix: string | undefined): string {
  return ["types", side, ...module, pascalCase(name) + suffix].join(".");
}

function typeOf(entry: Entry, property: Property, side: Side, type: Type = property.type): string {
  const within = (element: Type, nullable = ""): string => {
    const inner = typeOf(entry, property, side, element);
    return side === "input" ? `pulumi.Input<${inner}${nullable}>` : inner;
  };
  const { oneOf, numeric } = property.attribute;
  switch (type.kind) {
    case "object":
      return objectName(side, placesOf(entry)[0], property.nested && entry.objects.get(property.nested));
    case "map":
      return `{ [key: string]: ${within(type.element, type.element.kind === "object" ? " | null" : "")} }`;
    case "list":
    case "set":
      return `${within(type.element)}[]`;
    case "string":
      if (side === "output") return "string";
      // The last member offers the choices in an editor, and still takes a string from elsewhere.
      if (oneOf) return [...oneOf.map((choice) => JSON.stringify(choice)), "(string & {})"].join(" | ");
      return numeric ? "string | number" : "string";
    default:
      if (property.textual) return side === "input" ? "string | number" : "string";
      return type.kind;
  }
}

function members(
  entry: Entry,
  properties: readonly Property[],
  line: (property: Property, name: string) => string,
): string[] {
  return properties.flatMap((property) =>
    [property.name, ...property.synonyms].flatMap((name) => [
      ...comment(describe(entry.shape, property), property.attribute.deprecated),
      line(property, name),
    ]),
  );
}

function inputInterface(entry: Entry, name: string, shape: Shape): string[] {
  const line = (property: Property, key: string): string => {
    const type = typeOf(entry, property, "input");
    return isRequiredInput(property) ? `${key}: pulumi.Input<${type}>;` : `${key}?: pulumi.Input<${type} | undefined>;`;
  };
  return block(`export interface ${name}`, members(entry, inputsOf(shape), line));
}

function outputInterface(entry: Entry, name: string, shape: Shape): string[] {
  const line = (property: Property, key: string): string =>
    `${key}${isRequiredOutput(property) ? "" : "?"}: ${typeOf(entry, property, "output")};`;
  return block(`export interface ${name}`, members(entry, shape.properties, line));
}

function argsParameter(shape: Shape, type: string): string {
  return `args${inputsOf(shape).some(isRequiredInput) ? "" : "?"}: ${type}`;
}

function classMembers(entry: Entry, properties: readonly Property[]): string[] {
  const line = (property: Property, key: string): string =>
    `readonly ${key}: pulumi.Output<${typeOf(entry, property, "output")}${isRequiredOutput(property) ? "" : " | undefined"}>;`;
  return [`static isInstance(value: any): value is ${entry.name};`, ...members(entry, properties, line)];
}

function resource(entry: Entry): string[] {
  const { name, shape } = entry;
  const options = "opts?: pulumi.CustomResourceOptions";
  return [
    ...comment(entry.description, entry.deprecated),
    ...block(`export class ${name} extends pulumi.CustomResource`, [
      `constructor(name: string, ${argsParameter(shape, `${name}Args`)}, ${options});`,
      ...comment("Looks up one that exists, without managing it."),
      `static get(name: string, id: pulumi.Input<pulumi.ID>, state?: ${name}State, ${options}): ${name};`,
      ...classMembers(entry, outputsOf(entry)),
    ]),
    ...inputInterface(entry, `${name}Args`, shape),
    `export type ${name}State = Partial<${name}Args>;`,
  ];
}

function lookup(entry: Entry): string[] {
  const { name, shape } = entry;
  const title = pascalCase(name);
  const args = inputsOf(shape).length > 0 ? `${argsParameter(shape, `${title}Args`)}, ` : "";
  const doc = comment(entry.description, entry.deprecated);
  return [
    ...doc,
    `export function ${name}(${args}opts?: pulumi.InvokeOptions): Promise<${title}Result>;`,
    ...doc,
    `export function ${name}Output(${args}opts?: pulumi.InvokeOutputOptions): pulumi.Output<${title}Result>;`,
    ...inputInterface(entry, `${title}Args`, shape),
    `export type ${title}OutputArgs = ${title}Args;`,
    ...outputInterface(entry, `${title}Result`, shape),
  ];
}

function provider(entry: Entry): string[] {
  const texts = entry.shape.properties.filter(({ type }) => type.kind === "string");
  return [
    ...comment(entry.description),
    ...block("export class Provider extends pulumi.ProviderResource", [
      "constructor(name: string, args?: ProviderArgs, opts?: pulumi.ResourceOptions);",
      ...classMembers(entry, texts),
    ]),
    ...inputInterface(entry, "ProviderArgs", entry.shape),
  ];
}

/** What a former name stands for: the values, with suffixes to its name, and the types, with suffixes to its title. */
const KINDS = {
  resource: { declare: resource, values: [""], types: ["", "Args", "State"] },
  function: { declare: lookup, values: ["", "Output"], types: ["Args", "OutputArgs", "Result"] },
  provider: { declare: provider, values: [], types: [] },
} as const;

function declarations(entry: Entry, kind: keyof typeof KINDS): string[] {
  const { declare, values, types } = KINDS[kind];
  const [own, ...former] = placesOf(entry);
  const lower = ({ module }: Place): string[] => module.map((step) => step.toLowerCase());
  const title = (place: Place): string => pathOf({ ...place, name: pascalCase(place.name) });
  const synonyms = (place: Place): string[] => [
    ...values.flatMap((suffix) => [
      ...comment(`Another name for \`${pathOf(own)}${suffix}\`.`),
      `export const ${place.name}${suffix}: typeof ${pathOf(own)}${suffix};`,
    ]),
    ...types.map((suffix) => `export type ${pascalCase(place.name)}${suffix} = ${title(own)}${suffix};`),
  ];
  return [
    ...namespace(lower(own), declare(entry)),
    ...former
      .filter((place, index) => ![own, ...former.slice(0, index)].map(pathOf).includes(pathOf(place)))
      .flatMap((place) => namespace(lower(place), synonyms(place))),
    ...objects(entry, "input", inputInterface),
    ...(kind === "function" && entry.member.bridged ? argsNames(entry) : []),
    ...objects(entry, "output", outputInterface),
  ];
}

function objects(entry: Entry, side: Side, declare: typeof inputInterface): string[] {
  const [own, ...former] = placesOf(entry);
  const all = [...entry.objects];
  const synonyms = (place: Place): string[] =>
    all.map(([, suffix]) => `export type ${pascalCase(place.name)}${suffix} = ${objectName(side, own, suffix)};`);
  return [
    ...namespace(
      ["types", side, ...own.module],
      all.flatMap(([shape, suffix]) => declare(entry, pascalCase(own.name) + suffix, shape)),
    ),
    ...former
      .filter((place) => objectName(side, place, "") !== objectName(side, own, ""))
      .flatMap((place) => namespace(["types", side, ...place.module], synonyms(place))),
  ];
}

/** The bridge's SDK has a second name for each object that a function takes. */
function argsNames(entry: Entry): string[] {
  const [own] = placesOf(entry);
  const line = (suffix: string): string =>
    `export type ${pascalCase(own.name)}${suffix}Args = ${objectName("input", own, suffix)};`;
  return namespace(["types", "input", ...own.module], [...entry.objects.values()].map(line));
}

export function typings(model: Model): string {
  return [
    'import * as pulumi from "@pulumi/pulumi";',
    ...comment(
      "Puts the plugin in Pulumi's cache, and returns its path. The first resource does so for `PULUMI_HOME`;\n" +
        "call it yourself for an inline program whose workspace has a `pulumiHome` of its own.",
    ),
    "export function installPlugin(pulumiHome?: string): string;",
    ...declarations(model.provider, "provider"),
    ...model.resources.flatMap((entry) => declarations(entry, "resource")),
    ...model.functions.flatMap((entry) => declarations(entry, "function")),
    "",
  ].join("\n");
}
