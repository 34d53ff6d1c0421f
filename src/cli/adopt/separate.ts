/** Leaves to the state's separate firewall, HA and backup resources what they manage already. */
import { entriesAt, type KnownValues, numberAt, type Path, textAt, textsAt } from "../../schema/values.ts";
import type { Item } from "./item.ts";
import type { Instance } from "./state.ts";

/** The guest's attribute that would manage the same as a resource, if there is one. */
function rivalOf({ type, attributes }: Instance, vmId: string): Path | undefined {
  const inScope = String(numberAt(attributes, "vm_id") || numberAt(attributes, "container_id")) === vmId;
  const name = textAt(attributes, "name")?.trim().toLowerCase() ?? "";
  const rivals: Readonly<Record<string, Path | false>> = {
    firewall_options: inScope && ["firewall"],
    firewall_rules: inScope && ["firewall", "rules"],
    firewall_alias: inScope && ["firewall", "aliases", name],
    firewall_ipset: inScope && ["firewall", "ip_sets", name],
    haresource: textAt(attributes, "resource_id")?.replace(/.*:/, "") === vmId && ["ha"],
    backup_job: textsAt(attributes, "vmid")?.join() === vmId && ["backup"],
  };
  return rivals[type.replace(/^proxmox_(?:virtual_environment_)?/, "")] || undefined;
}

function without(values: KnownValues, [step, ...rest]: Path): KnownValues {
  const kept = Object.entries(values).flatMap(([name, value]) => {
    if (name !== step) return [[name, value]];
    return rest.length > 0 ? [[name, without(Object.fromEntries(entriesAt(value)), rest)]] : [];
  });
  return Object.fromEntries(kept);
}

export function besideSeparate(item: Item, instances: readonly Instance[]): Item {
  const rivals = item.noun === "pool" ? [] : instances.map((instance) => rivalOf(instance, item.id));
  const inputs = rivals.reduce((left, path) => (path ? without(left, path) : left), item.inputs);
  return { ...item, inputs };
}
