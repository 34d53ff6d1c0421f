import type { Attributes } from "../../schema/attributes.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import { formatPath, isUnknown, type Path, type Values } from "../../schema/values.ts";
import { blockOf, isSection, isUnset, itemsOf } from "./blocks/declare.ts";

export function invalid(report: Reporter, path: Path, detail: string): void {
  report.error(`Invalid ${formatPath(path)}`, detail, path);
}

/** The rules that span attributes, for VMs and containers alike. */
export function validateCommon(attributes: Attributes, config: Values, report: Reporter): void {
  const taken = new Map<string, Path>();
  for (const [name, attribute] of Object.entries(attributes)) {
    if (!isSection(attribute) || !attribute.layout.slotBy) continue;
    const pairs = itemsOf(config[name]).map((item) => ({ item }));
    for (const [index, slot] of (attribute.layout.slots?.(pairs, { root: config, owned: {} }) ?? []).entries()) {
      const [path, rival] = [[name, index, attribute.layout.slotBy], taken.get(slot ?? "")];
      if (rival) invalid(report, path, `${formatPath(rival)} names ${slot} too. Give one of them another slot.`);
      else if (slot !== undefined) taken.set(slot, path);
    }
  }
  const initialization = blockOf(config, "initialization");
  const rival = taken.get(String(initialization?.interface).toLowerCase());
  if (rival)
    invalid(
      report,
      ["initialization", 0, "interface"],
      `${formatPath(rival)} names that slot too. Give one of them another.`,
    );
  for (const [index, card] of itemsOf(initialization?.ip_config).entries()) {
    for (const version of ["ipv4", "ipv6"]) {
      const { address, gateway } = blockOf(card, version) ?? {};
      if (isUnset(gateway) || isUnknown(gateway) || isUnknown(address) || String(address).includes("/")) continue;
      report.warn(
        "A gateway goes only with a static address",
        "Proxmox may then ignore or refuse the settings of this card. Give a static address, or remove the gateway.",
        ["initialization", 0, "ip_config", index, version, 0, "gateway"],
      );
    }
  }
}
