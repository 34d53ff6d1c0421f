import { droverPackage } from "../../compat/pulumi/packages.ts";
import { resourceShape } from "../../engines/pulumi/shape.ts";
import { toInputs } from "../../engines/pulumi/translate.ts";
import { catalog } from "../../provider/catalog.ts";
import { provider } from "../../provider/provider.ts";
import { camelCase } from "../../schema/pulumi.ts";
import { textAt } from "../../schema/values.ts";
import type { Item } from "./item.ts";
import { bodyLines, enclosed, type Member, membersOf, quoted, type Syntax } from "./literal.ts";

const TYPESCRIPT: Syntax = {
  quote: quoted,
  key: (name) => (name === "__proto__" ? `[${quoted(name)}]` : /^[a-z_$][\w$]*$/i.test(name) ? name : quoted(name)),
  assign: ": ",
  end: ",",
  aligned: false,
};

export const PROJECT_FILES: Readonly<Record<string, string>> = {
  "Pulumi.yaml": "name: proxmox\nruntime: nodejs\ndescription: The guests and pools of a Proxmox VE cluster.\n",
  "package.json": `${JSON.stringify({ name: "proxmox", private: true, dependencies: { "@pulumi/pulumi": "^3.150.0" } }, null, 2)}\n`,
};

export async function typescriptFile(items: readonly Item[]): Promise<string> {
  const { resources } = droverPackage(catalog);
  const variables = new Map<string, string>();
  const statements = [
    'import * as drover from "drover";',
    "// The import options can be deleted after the first `pulumi up`.",
  ];
  for (const item of items) {
    const member = resources.find(({ type, token }) => type === item.type && token.startsWith("drover:index"));
    const type = await provider.resources[item.type]?.();
    if (!member || !type) throw new TypeError(`Pulumi has no class for ${item.type}`);
    const pool = variables.get(textAt(item.inputs, "pool") ?? "");
    const members = membersOf(toInputs(resourceShape(type, member), item.inputs, type.legacy ?? false), TYPESCRIPT).map(
      ([key, source]): Member => [key, key === "pool" && pool ? `${pool}.poolId` : source],
    );
    let head = `new drover.${member.token.split(":")[2]}(${quoted(item.name)}, {`;
    if (item.noun === "pool" && items.some(({ inputs }) => inputs.pool === item.id)) {
      const variable = `${camelCase(item.name.replace(/_(\d)/g, "$$$1"))}Pool`;
      variables.set(item.id, variable);
      head = `const ${variable} = ${head}`;
    }
    statements.push(enclosed(head, bodyLines(members, TYPESCRIPT), `}, { import: ${quoted(item.id)} });`));
  }
  return `${statements.join("\n\n")}\n`;
}
