import { expect, test } from "vitest";
import { PATIENT, pulumiStack } from "../support/pulumi.ts";

test("a bridge, a zone, a VNet and a subnet come into effect and go under Pulumi", PATIENT, async (context) => {
  const { stack, drover, sim } = await pulumiStack(context);
  const bridges = async () =>
    (await sim.call<{ iface: string }[]>("GET", "/nodes/pve/network", { type: "any_bridge" })).map(
      ({ iface }) => iface,
    );

  await stack.up(() => {
    const bridge = new drover.NetworkLinuxBridge("bridge", { nodeName: "pve", name: "vmbr2", vlanAware: true });
    const zone = new drover.SdnZoneVlan("zone", { resourceId: "lab", bridge: bridge.name });
    const vnet = new drover.SdnVnet("vnet", { resourceId: "net", zone: zone.id, tag: 20 });
    new drover.SdnSubnet("subnet", { vnet: vnet.id, cidr: "10.7.0.0/24" });
  });
  expect(await bridges()).toEqual(["vmbr0", "vmbr1", "vmbr2", "net"]);
  expect(await sim.call("GET", "/cluster/sdn/vnets/net/subnets", { running: 1 })).toHaveLength(1);
  await stack.expectEmptyPreview();

  await stack.destroy();
  expect(await bridges()).toEqual(["vmbr0", "vmbr1"]);
});
