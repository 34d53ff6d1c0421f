import { droverPackage } from "../../compat/pulumi/packages.ts";
import { resourceShape, type Shape } from "../../engines/pulumi/shape.ts";
import { toInputs } from "../../engines/pulumi/translate.ts";
import { catalog } from "../../provider/catalog.ts";
import { camelCase, pascalCase } from "../../schema/pulumi.ts";
import type { Files } from "./destination.ts";
import { type Expression, Expressions, type Linked, type Variable } from "./expressions.ts";
import { addressOf, type Item } from "./item.ts";
import { bodyLines, enclosed, membersOf, quoted, type Syntax } from "./literal.ts";

const TYPESCRIPT: Syntax = {
  quote: quoted,
  key: (name) => (name === "__proto__" ? `[${quoted(name)}]` : /^[a-z_$][\w$]*$/i.test(name) ? name : quoted(name)),
  assign: ": ",
  end: ",",
  aligned: false,
};

export const PROJECT_FILES: Readonly<Record<string, string>> = {
  "Pulumi.yaml": "name: proxmox\nruntime: nodejs\ndescription: A Proxmox VE cluster.\n",
  "package.json": `${JSON.stringify({ name: "proxmox", private: true, dependencies: { "@pulumi/pulumi": "^3.150.0" } }, null, 2)}\n`,
};

export const PROGRAM_FILE = "index.ts";

const { resources } = droverPackage(catalog);

function classOf({ type, declared }: Item): { name: string; shape: Shape } {
  const member = resources.find((each) => each.type === type && each.token.startsWith("drover:index"));
  if (!member) throw new TypeError(`Pulumi has no class for ${type}`);
  return { name: member.token.split(":")[2] ?? "", shape: resourceShape(declared, member) };
}

function constantOf(item: Item): string {
  return camelCase(item.name.replace(/_(\d)/g, "$$$1")) + pascalCase(classOf(item).name);
}

function sourceOf(expression: Expression): string {
  if (!("prefix" in expression)) {
    const isText = expression.item.declared.attributes[expression.attribute]?.type.kind === "string";
    const getter = `${expression.value !== null ? "require" : "get"}Secret${isText ? "" : "Object<Record<string, string>>"}`;
    return `config.${getter}(${quoted(camelCase(expression.name))})`;
  }
  const { item, attribute, prefix } = expression;
  const reference = `${constantOf(item)}.${classOf(item).shape.byKey.get(attribute)?.name}`;
  const isText = item.declared.attributes[attribute]?.type.kind === "string";
  return prefix || (!isText && expression.asText) ? `pulumi.interpolate\`${prefix}\${${reference}}\`` : reference;
}

/** Each item after those that it refers to. */
function inOrder(items: readonly Linked[]): Linked[] {
  const waiting = new Map(items.map((item) => [addressOf(item), item]));
  const withNeeds = (address: string): Linked[] => {
    const item = waiting.get(address);
    waiting.delete(address);
    return item ? [...item.references.flatMap((each) => withNeeds(addressOf(each.item))), item] : [];
  };
  return items.map(addressOf).flatMap(withNeeds);
}

function statement(item: Linked, syntax: Syntax, isReferredTo: boolean): string {
  const { name, shape } = classOf(item);
  const members = membersOf(toInputs(shape, item.inputs, item.declared.legacy ?? false), syntax);
  const hidden = item.variables.filter(({ value }) => value === null);
  const ignored = hidden.map(({ attribute }) => quoted(shape.byKey.get(attribute)?.name ?? attribute));
  const options = `import: ${quoted(item.id)}${ignored.length > 0 ? `, ignoreChanges: [${ignored.join(", ")}]` : ""}`;
  const head = `${isReferredTo ? `const ${constantOf(item)} = ` : ""}new drover.${name}(${quoted(item.name)}, {`;
  return enclosed(head, bodyLines(members, syntax), `}, { ${options} });`);
}

export function typescriptFile(
  items: readonly Item[],
  withVariables: boolean,
): { files: Files; variables: Variable[] } {
  const expressions = new Expressions(items);
  const linked = inOrder(expressions.link({ withVariables }));
  const variables = linked.flatMap((item) => item.variables);
  const references = linked.flatMap((item) => item.references);
  const referredTo = new Set(references.map(({ item }) => addressOf(item)));
  const quote = (text: string): string => {
    const expression = expressions.behind(text);
    return expression ? sourceOf(expression) : quoted(text);
  };
  const needsPulumi = variables.length > 0 || references.some((each) => sourceOf(each).startsWith("pulumi."));
  const statements = [
    `${needsPulumi ? 'import * as pulumi from "@pulumi/pulumi";\n' : ""}import * as drover from "drover";`,
    ...(variables.length > 0 ? ["const config = new pulumi.Config();"] : []),
    "// The import options can be deleted after the first `pulumi up`.",
    ...linked.map((item) => statement(item, { ...TYPESCRIPT, quote }, referredTo.has(addressOf(item)))),
  ];
  return { files: { [PROGRAM_FILE]: `${statements.join("\n\n")}\n` }, variables };
}
