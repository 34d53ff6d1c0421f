import { isZero } from "../../schema/meaning.ts";
import { textAt, type Values } from "../../schema/values.ts";
import { SOURCE } from "../install/peers.ts";
import { addressOf, type Item, POOL_TYPE } from "./item.ts";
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

function resource(item: Item, pools: readonly Item[]): string {
  const pool = pools.find(({ id }) => id === textAt(item.inputs, "pool"));
  const reference = pool && `${addressOf(pool)}.${pool.type === POOL_TYPE ? "pool_id" : "poolid"}`;
  const members = membersOf(item.inputs, HCL).map(
    ([key, source]): Member => [key, (key === "pool" && reference) || source],
  );
  const provider = item.provider ? [`provider = ${item.provider}`, ""] : [];
  return enclosed(`resource "${item.type}" "${item.name}" {`, [...provider, ...bodyLines(members, HCL)], "}");
}

function arrival(item: Item): string[] {
  const to: Member = ["to", addressOf(item)];
  if (item.from === undefined) return [block("import", [to, ["id", hclText(item.id)]])];
  return item.from === addressOf(item) ? [] : [block("moved", [["from", item.from], to])];
}

/** `settings` are the provider's arguments. What the folder's other files declare is not repeated. */
export function hclFile(
  items: readonly Item[],
  folder: { hasRequirements: boolean; hasProvider: boolean },
  settings: Values,
): string {
  const pools = items.filter(({ noun }) => noun === "pool");
  const arrivals = items.flatMap(arrival);
  return `${[
    ...(!folder.hasRequirements
      ? [enclosed("terraform {", [enclosed("required_providers {", [REQUIREMENT], "}")], "}")]
      : []),
    ...(folder.hasProvider || isZero(settings) ? [] : [block('provider "proxmox"', membersOf(settings, HCL))]),
    ...items.map((item) => resource(item, pools)),
    ...(arrivals.length > 0 ? ["# The blocks below can be deleted after the first apply.", ...arrivals] : []),
  ].join("\n\n")}\n`;
}
