import { type Listed, listGuests } from "../../guest/cluster/inventory.ts";
import { observe } from "../../guest/cluster/observe.ts";
import { type Guest, isTemplate, label } from "../../guest/guest.ts";
import { nameKey } from "../../guest/intent.ts";
import { apiOf, type DataSource, defineDataSource } from "../../objects/connection.ts";
import type { Api } from "../../pve/api.ts";
import type { GuestKind } from "../../pve/formats/guest-config.ts";
import { blocks, field, flag, integer, text, textList, types } from "../../schema/attributes.ts";
import { splitList } from "../../schema/codecs.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { type KnownValues, objectsAt, textAt, textsAt, textsIfKnown, type Values } from "../../schema/values.ts";
import { itemsOf } from "./blocks/declare.ts";

const WHAT = { qemu: "VM", lxc: "container" };

/** The guest with the VMID, on whichever node it now is. */
export async function findGuest(
  api: Api,
  kind: GuestKind,
  vmId: number,
  node: string,
  attribute: string,
): Promise<Guest> {
  const guest = await observe(api, { kind, vmId, node }, "refresh");
  if (guest) return guest;
  throw new Problem(
    `There is no ${label({ kind, vmId })}`,
    `Neither ${node} nor any other node has it. Check the VMID.`,
    [attribute],
  );
}

export function guestDataSource(kind: GuestKind): DataSource {
  return defineDataSource({
    description: `One ${WHAT[kind]}, as bpg/proxmox describes it.`,
    legacy: true,
    attributes: {
      node_name: text("Its node. It is found on any other too.", { required: true }),
      vm_id: integer("Its VMID.", { required: true }),
      id: text("The VMID, as a text.", { computed: true }),
      name: text("Its name.", { output: true }),
      status: text("`running` or `stopped`.", { computed: true }),
      tags: textList("Its tags, sorted.", { output: true }),
      template: flag("Whether it is a template.", { computed: true }),
    },
    read: async ({ vm_id, node_name }, op) => {
      const guest = await findGuest(apiOf(op), kind, vm_id, node_name, "vm_id");
      return {
        id: String(vm_id),
        name: guest.config[nameKey(kind)] ?? "",
        status: guest.running ? "running" : "stopped",
        tags: splitList(guest.config.tags ?? "").sort(),
        template: isTemplate(guest),
      };
    },
  });
}

/** Go writes the flag for ignoring case inside the pattern. */
function compile(pattern: string): RegExp {
  return new RegExp(pattern.replace(/^\(\?i\)/, ""), pattern.startsWith("(?i)") ? "i" : "");
}

function passes(row: Values, filter: KnownValues): boolean {
  const value = String(row[textAt(filter, "name") ?? ""]);
  return (textsAt(filter, "values") ?? []).some((each) => (filter.regex ? compile(each).test(value) : each === value));
}

function rowOf({ name = "", node, status, tags, template, vmId }: Listed): Values {
  return { name, node_name: node, status, tags: [...tags].sort(), template, vm_id: vmId };
}

export function guestsDataSource(kind: GuestKind, list: "vms" | "containers"): DataSource {
  const row = types.object({
    name: text("Its name."),
    node_name: text("Its node."),
    status: text("`running` or `stopped`; `unknown` on a node that does not answer."),
    tags: textList("Its tags, sorted."),
    template: flag("Whether it is a template."),
    vm_id: integer("Its VMID."),
  });
  return {
    description: `The ${WHAT[kind]}s of the cluster, as bpg/proxmox lists them.`,
    legacy: true,
    attributes: {
      id: text("A constant.", { computed: true }),
      node_name: text("Keeps those on this node."),
      tags: textList("Keeps those that have all these tags."),
      filter: blocks("Keeps those that pass. All filters must.", {
        name: text("The field to look at.", { required: true, oneOf: ["name", "template", "status", "node_name"] }),
        values: textList("The values, of which one must match.", { required: true }),
        regex: flag("Takes the values as regular expressions."),
      }),
      [list]: field(types.list(row), "The guests, by node and then by VMID.", { output: true, syntax: "plain" }),
    },
    validate: (config, report) => {
      for (const [index, filter] of itemsOf(config.filter).entries()) {
        try {
          if (filter.regex === true) textsIfKnown(filter, "values")?.forEach(compile);
        } catch (error) {
          report.error(`Invalid filter[${index}].values`, error instanceof Error ? error.message : "", [
            "filter",
            index,
            "values",
          ]);
        }
      }
    },
    read: async (config, op) => {
      const node = textAt(config, "node_name")?.trim();
      const tags = (textsAt(config, "tags") ?? []).flatMap((tag) => splitList(tag.toLowerCase()));
      const guests = (await listGuests(apiOf(op), kind))
        .filter((guest) => !node || guest.node === node)
        .filter((guest) => tags.every((tag) => guest.tags.some((each) => each.toLowerCase() === tag)))
        .sort((a, b) => (a.node === b.node ? a.vmId - b.vmId : a.node < b.node ? -1 : 1));
      const filters = objectsAt(config, "filter");
      return { id: list, [list]: guests.map(rowOf).filter((each) => filters.every((filter) => passes(each, filter))) };
    },
  };
}
