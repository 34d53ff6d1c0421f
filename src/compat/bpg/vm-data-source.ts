/** bpg has a data source of the same name as Drover's `proxmox_vm`. One type takes both spellings. */
import type { DataSource } from "../../objects/connection.ts";
import { type Attribute, nestedAttributes, text, types } from "../../schema/attributes.ts";
import { isValues, textAt, unknownAsNull, type Values } from "../../schema/values.ts";
import { vm2DataSource as bpg } from "./experimental/vm2.ts";

const ARGUMENTS = ["id", "node_name", "timeouts"];

/** The native attribute, with the fields that only bpg's has. */
function widened(native: Attribute, theirs: Attribute): Attribute {
  if (native.type.kind !== "object") return native;
  const added = Object.entries(nestedAttributes(theirs.type) ?? {}).filter(
    ([name]) => !nestedAttributes(native.type)?.[name],
  );
  return { ...native, type: types.object({ ...native.type.attributes, ...Object.fromEntries(added.map(bpgOnly)) }) };
}

function bpgOnly([name, { type, description }]: [string, Attribute]): [string, Attribute] {
  return [name, { type, description: `${description} Only with \`id\`.`, output: !ARGUMENTS.includes(name) }];
}

function merged(native: Partial<Values>, theirs: Partial<Values>): Partial<Values> {
  const both = Object.entries(theirs).map(([name, value]) => {
    const ours = native[name];
    return [name, isValues(ours) && isValues(value) ? { ...ours, ...value } : value];
  });
  return { ...native, ...Object.fromEntries(both) };
}

export function inBothSpellings(native: DataSource): DataSource {
  const shared = Object.entries(bpg.attributes).map(([name, theirs]) => {
    const ours = native.attributes[name];
    return ours ? [name, widened(ours, theirs)] : bpgOnly([name, theirs]);
  });
  return {
    ...native,
    attributes: {
      ...native.attributes,
      ...Object.fromEntries(shared),
      id: text("Its VMID. Set in place of `vm_id`, it also gives the values as bpg/proxmox does.", {
        computed: true,
        conflicts: ["vm_id"],
        check: (id) => (/^\d+$/.test(id) ? undefined : `${JSON.stringify(id)} is not a VMID.`),
      }),
      node_name: text("Goes with `id`, as in bpg/proxmox. The VM is found on any node. To filter by node, set `node`."),
    },
    validate(config, report) {
      if (config.id !== null) return;
      if (config.node_name !== null)
        report.error("Invalid node_name", "It goes with id. Rename it to node.", ["node_name"]);
      else native.validate?.(config, report);
    },
    async read(config, op) {
      const id = textAt(config, "id");
      if (id === undefined) return native.read(config, op);
      const found = await native.read({ ...config, vm_id: Number(id) }, op);
      return merged(
        found,
        await bpg.read({ ...config, id: Number(id), node_name: unknownAsNull(found.current_node ?? null) }, op),
      );
    },
  };
}
