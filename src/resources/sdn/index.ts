import type { Family } from "../../objects/connection.ts";
import { bothNames, shortName } from "../../objects/names.ts";
import type { Catalog } from "../../schema/resource.ts";

const ZONES = ["simple", "vlan", "qinq", "vxlan", "evpn"] as const;
const PROTOCOLS = ["openfabric", "ospf"] as const;

const each = <K, T>(kinds: readonly K[], catalog: (kind: K) => Catalog<T>): Catalog<T> =>
  Object.fromEntries(kinds.flatMap((kind) => Object.entries(catalog(kind))));

export const sdn: Family = {
  resources: {
    ...each(ZONES, (type) => bothNames(`sdn_zone_${type}`, async () => (await import("./zones.ts")).zone(type))),
    ...bothNames("sdn_vnet", async () => (await import("./vnets.ts")).vnet),
    ...bothNames("sdn_subnet", async () => (await import("./subnets.ts")).subnet),
    ...each(PROTOCOLS, (protocol) => ({
      ...bothNames(`sdn_fabric_${protocol}`, async () => (await import("./fabrics.ts")).fabric(protocol)),
      ...bothNames(`sdn_fabric_node_${protocol}`, async () => (await import("./fabrics.ts")).fabricNode(protocol)),
    })),
    ...shortName("sdn_controller_evpn", async () => (await import("./controllers.ts")).evpnController),
    ...bothNames("sdn_applier", async () => (await import("./applier.ts")).applier),
  },
  dataSources: {
    ...each(ZONES, (type) => bothNames(`sdn_zone_${type}`, async () => (await import("./zones.ts")).zoneData(type))),
    ...bothNames("sdn_zones", async () => (await import("./zones.ts")).zones),
    ...bothNames("sdn_vnet", async () => (await import("./vnets.ts")).vnetData),
    ...bothNames("sdn_vnets", async () => (await import("./vnets.ts")).vnets),
    ...bothNames("sdn_subnet", async () => (await import("./subnets.ts")).subnetData),
    ...each(PROTOCOLS, (protocol) => ({
      ...bothNames(`sdn_fabric_${protocol}`, async () => (await import("./fabrics.ts")).fabricData(protocol)),
      ...bothNames(`sdn_fabric_node_${protocol}`, async () => (await import("./fabrics.ts")).fabricNodeData(protocol)),
    })),
    ...shortName("sdn_controller_evpn", async () => (await import("./controllers.ts")).evpnControllerData),
  },
};
