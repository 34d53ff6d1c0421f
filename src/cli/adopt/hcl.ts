import { namesOf } from "../../objects/family.ts";
import { entriesOf, sections } from "../../provider/catalog.ts";
import { type Attributes, nestedAttributes } from "../../schema/attributes.ts";
import { isZero } from "../../schema/meaning.ts";
import { isList, isValues, type KnownValues, type Values } from "../../schema/values.ts";
import { SOURCE } from "../install/peers.ts";
import type { Files, Neighbours } from "./destination.ts";
import { type Expression, Expressions, type Linked, type Variable } from "./expressions.ts";
import { addressOf, type Item } from "./item.ts";
import { bodyLines, codeUnit, enclosed, type Member, memberLines, membersOf, quoted, type Syntax } from "./literal.ts";

/** Doubling the sign keeps `${` and `%{` literal, but HCL misreads that beside another such sign. */
export function hclText(text: string): string {
  return quoted(text).replace(/[$%]+\{/g, (run) => (run.length === 2 ? run[0] + run : run.replace(/[$%]/g, codeUnit)));
}

const HCL: Syntax = {
  quote: hclText,
  key: (name) =>
    /^(?!(for|null|true|false)$)[a-z_][\w-]*$/i.test(name) ? name : hclText(name).replace(/[\u0080-\ud7ff]/g, codeUnit),
  assign: " = ",
  end: "",
  aligned: true,
};

export const REQUIREMENT = `proxmox = { source = "${SOURCE}" }`;

function block(header: string, members: readonly Member[]): string {
  return enclosed(`${header} {`, memberLines(members, HCL), "}");
}

function sourceOf(expression: Expression): string {
  if (!("prefix" in expression)) return `var.${expression.name}`;
  const reference = `${addressOf(expression.item)}.${expression.attribute}`;
  return expression.prefix ? `"${expression.prefix}\${${reference}}"` : reference;
}

/** Paragraphs of arguments, and then one for each block. */
function body(attributes: Attributes, inputs: KnownValues, syntax: Syntax): string[] {
  const isBlock = (name: string): boolean => attributes[name]?.syntax === "block";
  const entries = Object.entries(inputs);
  const plain = Object.fromEntries(entries.filter(([name]) => !isBlock(name)));
  const blocks = entries
    .filter(([name]) => isBlock(name))
    .flatMap(([name, value]) => {
      const nested = (attributes[name] && nestedAttributes(attributes[name].type)) ?? {};
      const items = (isList(value) ? value : [value]).filter((item) => isValues(item));
      return items.flatMap((item) => ["", enclosed(`${name} {`, body(nested, item, syntax), "}")]);
    });
  const lines = bodyLines(membersOf(plain, syntax), syntax);
  return lines.length > 0 ? [...lines, ...blocks] : blocks.slice(1);
}

function resource(item: Linked, syntax: Syntax): string {
  const provider = item.provider ? [`provider = ${item.provider}`, ""] : [];
  const ignored = item.variables.filter(({ value }) => value === null).map(({ attribute }) => attribute);
  const lifecycle = [
    "",
    "# Proxmox never gives these secrets back. To send new ones, delete this block.",
    block("lifecycle", [["ignore_changes", `[${ignored.join(", ")}]`]]),
  ];
  const lines = [
    ...provider,
    ...body(item.declared.attributes, item.inputs, syntax),
    ...(ignored.length > 0 ? lifecycle : []),
  ];
  return enclosed(`resource "${item.type}" "${item.name}" {`, lines, "}");
}

function variable({ name, item, attribute, value }: Variable): string {
  const members: Member[] = [["description", hclText(`The ${attribute} of the ${item.noun} ${item.id}.`)]];
  if (value === null) members.push(["default", "null"]);
  return block(`variable "${name}"`, members);
}

function arrival(item: Item): string[] {
  const to: Member = ["to", addressOf(item)];
  if (item.from === undefined) return [block("import", [to, ["id", hclText(item.id)]])];
  return item.from === addressOf(item) ? [] : [block("moved", [["from", item.from], to])];
}

const fileOf = (paragraphs: readonly string[]): string => `${paragraphs.join("\n\n")}\n`;

/** What the folder's other files declare is not repeated. `settings` are the provider's arguments. */
function preamble(folder: Neighbours, settings: Values): string[] {
  const requirements = enclosed("terraform {", [enclosed("required_providers {", [REQUIREMENT], "}")], "}");
  return [
    ...(folder.hasRequirements ? [] : [requirements]),
    ...(folder.hasProvider || isZero(settings) ? [] : [block('provider "proxmox"', membersOf(settings, HCL))]),
  ];
}

function blocksOf(items: readonly Linked[], expressions: Expressions): string[] {
  const quote = (text: string): string => {
    const expression = expressions.behind(text);
    return expression ? sourceOf(expression) : hclText(text);
  };
  const arrivals = items.flatMap(arrival);
  return [
    ...items.flatMap(({ variables }) => variables.map(variable)),
    ...items.map((item) => resource(item, { ...HCL, quote })),
    ...(arrivals.length > 0 ? ["# The blocks below can be deleted after the first apply.", ...arrivals] : []),
  ];
}

export const ONE_FILE = "adopted.tf";

export function hclFile(items: readonly Item[], folder: Neighbours, settings: Values): Files {
  const expressions = new Expressions(items);
  const blocks = blocksOf(expressions.link({ withVariables: false }), expressions);
  return { [ONE_FILE]: fileOf([...preamble(folder, settings), ...blocks]) };
}

const PROVIDER_FILE = "adopted-provider.tf";
export const SECRETS_FILE = "adopted-secrets.auto.tfvars";

/** The types of each family's file. */
const FAMILIES = Object.entries(sections).map(([title, families]) => ({
  file: `adopted-${title.toLowerCase().replace(/\W+/g, "-")}.tf`,
  types: entriesOf(families, "resources").flatMap(namesOf),
}));

export const FAMILY_FILES: readonly string[] = [PROVIDER_FILE, SECRETS_FILE, ...FAMILIES.map(({ file }) => file)];

/** A file for each family that has items, and one with the values of the secrets that the server shows. */
export function hclFiles(
  items: readonly Item[],
  folder: Neighbours,
  settings: Values,
): { files: Files; variables: Variable[] } {
  const expressions = new Expressions(items);
  const linked = expressions.link({ withVariables: true });
  const variables = linked.flatMap((item) => item.variables);
  const shown = Object.fromEntries(
    variables.filter(({ value }) => value !== null).map(({ name, value }) => [name, value]),
  );
  const paragraphs: [string, string[]][] = [
    [PROVIDER_FILE, preamble(folder, settings)],
    ...FAMILIES.map(({ file, types }): [string, string[]] => [
      file,
      blocksOf(
        linked.filter(({ type }) => types.includes(type)),
        expressions,
      ),
    ]),
    [SECRETS_FILE, folder.isDestination ? membersOf(shown, HCL).map((member) => member.join(HCL.assign)) : []],
  ];
  const files = paragraphs.filter(([, each]) => each.length > 0).map(([file, each]) => [file, fileOf(each)]);
  return { files: Object.fromEntries(files), variables };
}
