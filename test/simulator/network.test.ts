import { describe, expect, it } from "vitest";
import { simulator } from "../support/cluster.ts";
import { rawRequest } from "../support/sim-http.ts";

type Json = ReturnType<typeof JSON.parse>;

async function withVnet(pve: 8 | 9 = 9) {
  const sim = await simulator({ pve });
  await sim.call("POST", "/cluster/sdn/zones", { zone: "lab", type: "simple", nodes: "pve,pve2" });
  await sim.call("POST", "/cluster/sdn/vnets", { vnet: "net", zone: "lab" });
  const listed = async (node: string, type: string) =>
    (await sim.call<Json[]>("GET", `/nodes/${node}/network`, { type })).map(({ iface }) => iface);
  return { sim, listed };
}

describe("the simulator's networks", () => {
  it.each([8, 9] as const)("list a VNet once it is applied, on its zone's nodes, on PVE %i", async (pve) => {
    const { sim, listed } = await withVnet(pve);
    expect(await listed("pve", "any_bridge")).toEqual(["vmbr0", "vmbr1"]);
    await sim.call("PUT", "/cluster/sdn");
    expect(await listed("pve", "any_bridge")).toEqual(["vmbr0", "vmbr1", "net"]);
    expect(await listed("pve", "any_local_bridge")).toEqual(["vmbr0", "vmbr1"]);
    expect(await listed("pve3", "vnet")).toEqual([]);
  });

  it("apply a node's staged interfaces with the SDN configuration", async () => {
    const { sim } = await withVnet();
    await sim.call("POST", "/nodes/pve2/network", { iface: "vmbr9", type: "bridge", autostart: 1 });
    await sim.call("PUT", "/cluster/sdn");
    expect(await sim.call("GET", "/nodes/pve2/network/vmbr9")).toMatchObject({ active: 1 });
  });

  it("show and allow only what the caller has rights on", async () => {
    const { sim } = await withVnet();
    await sim.call("PUT", "/cluster/sdn");
    const token = await sim.call<Json>("POST", "/access/users/root@pam/token/few");
    for (const path of ["/sdn/zones/lab/net", "/sdn/zones/localnetwork/vmbr1/20"])
      await sim.call("PUT", "/access/acl", { path, roles: "PVESDNUser", tokens: token["full-tokenid"] });
    const headers = { Authorization: `PVEAPIToken=${token["full-tokenid"]}=${token.value}` };
    const ask = (method: string, path: string) => rawRequest(sim, method, path, { headers });

    const { body } = await ask("GET", "/nodes/pve/network?type=any_bridge");
    expect(body.data.map(({ iface }: Json) => iface)).toEqual(["vmbr1", "net"]);
    expect((await ask("GET", "/cluster/sdn/vnets/net")).status).toBe(200);
    for (const path of ["/cluster/sdn/vnets/net", "/cluster/sdn/zones/lab", "/nodes/pve/network/vmbr1"])
      expect((await ask("DELETE", path)).status, path).toBe(403);
  });

  it("have neither fabrics nor the lock on PVE 8", async () => {
    const { sim } = await withVnet(8);
    await expect(sim.call("GET", "/cluster/sdn/fabrics/all")).rejects.toThrow("not implemented");
    await expect(sim.call("POST", "/cluster/sdn/lock")).rejects.toThrow("not implemented");
  });
});
