import { bothNames, type Family, shortName } from "../../objects/family.ts";

const ZONES = ["simple", "vlan", "qinq", "vxlan", "evpn"] as const;
const PROTOCOLS = ["openfabric", "ospf"] as const;

export const sdn: Family = {
  resources: [
    ...ZONES.map((type) => bothNames(`sdn_zone_${type}`, async () => (await import("./zones.ts")).zone(type))),
    bothNames("sdn_vnet", async () => (await import("./vnets.ts")).vnet),
    bothNames("sdn_subnet", async () => (await import("./subnets.ts")).subnet),
    ...PROTOCOLS.flatMap((protocol) => [
      bothNames(`sdn_fabric_${protocol}`, async () => (await import("./fabrics.ts")).fabric(protocol)),
      bothNames(`sdn_fabric_node_${protocol}`, async () => (await import("./fabrics.ts")).fabricNode(protocol)),
    ]),
    shortName("sdn_controller_evpn", async () => (await import("./controllers.ts")).evpnController),
    bothNames("sdn_applier", async () => (await import("./applier.ts")).applier),
  ],
  dataSources: [
    ...ZONES.map((type) => bothNames(`sdn_zone_${type}`, async () => (await import("./zones.ts")).zoneData(type))),
    bothNames("sdn_zones", async () => (await import("./zones.ts")).zones),
    bothNames("sdn_vnet", async () => (await import("./vnets.ts")).vnetData),
    bothNames("sdn_vnets", async () => (await import("./vnets.ts")).vnets),
    bothNames("sdn_subnet", async () => (await import("./subnets.ts")).subnetData),
    ...PROTOCOLS.flatMap((protocol) => [
      bothNames(`sdn_fabric_${protocol}`, async () => (await import("./fabrics.ts")).fabricData(protocol)),
      bothNames(`sdn_fabric_node_${protocol}`, async () => (await import("./fabrics.ts")).fabricNodeData(protocol)),
    ]),
    shortName("sdn_controller_evpn", async () => (await import("./controllers.ts")).evpnControllerData),
  ],
};
