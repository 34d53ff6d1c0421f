/** What the recordings of a join leave out: tokens, certificates, the node's own data, and a third node. */
import { describe, expect, it } from "vitest";
import { simulator } from "../support/cluster.ts";
import { tokenRequest } from "../support/sim-http.ts";

async function bareNodes() {
  const nodes = ["pve", "pve2", "pve3"].map((name) => ({ name, joined: false }));
  const sim = await simulator({ cluster: { extends: "lab", nodes }, timeScale: 0.001 });
  const { pve2, pve3 } = sim.unjoined;
  if (!pve2 || !pve3) throw new Error("The nodes are not served.");
  const via = (hostname: string, fingerprint = sim.fingerprint) => ({ hostname, fingerprint, password: sim.password });
  return { sim, pve2, pve3, via };
}

describe("a node that joins", () => {
  it("gives up its token and certificate for the cluster's, on the same port, and keeps its files", async () => {
    const { sim, pve2, via } = await bareNodes();
    expect((await tokenRequest(pve2, "GET", "/nodes")).body.data).toMatchObject([{ node: "pve2" }]);
    await pve2.call("POST", "/nodes/pve2/storage/local-lvm/content", {
      vmid: 999,
      filename: "vm-999-data",
      size: "4M",
    });
    await sim.call("POST", "/cluster/config", { clustername: "home" });

    await pve2.call("POST", "/cluster/config/join", via("192.0.2.10"));

    const trusting = { endpoint: pve2.endpoint, certificate: sim.certificate };
    await expect(tokenRequest(pve2, "GET", "/version")).rejects.toThrow(/certificate/);
    expect((await tokenRequest({ ...trusting, token: pve2.token }, "GET", "/version")).status).toBe(401);
    const volumes = await tokenRequest(
      { ...trusting, token: sim.token },
      "GET",
      "/nodes/pve2/storage/local-lvm/content",
    );
    expect(volumes.body.data).toMatchObject([{ volid: "local-lvm:vm-999-data" }]);
  });

  it("needs a cluster, may come through any member, comes only once, and can be removed", async () => {
    const { sim, pve2, pve3, via } = await bareNodes();
    await expect(pve2.call("POST", "/cluster/config/join", via("192.0.2.10"))).rejects.toThrow("Cluster join aborted!");
    await sim.call("POST", "/cluster/config", { clustername: "home" });
    await pve2.call("POST", "/cluster/config/join", via("192.0.2.10"));
    const { nodelist } = await sim.call<{ nodelist: { pve_addr: string; pve_fp: string }[] }>(
      "GET",
      "/cluster/config/join",
    );
    const second = via(nodelist[1]?.pve_addr ?? "", nodelist[1]?.pve_fp);

    await pve3.call("POST", "/cluster/config/join", second);
    await expect(pve3.call("POST", "/cluster/config/join", second)).rejects.toThrow("Check if node may join");
    await sim.call("POST", "/nodes/pve/qemu/9000/clone", { newid: 100, target: "pve3" });
    await sim.call("POST", "/nodes/pve3/qemu/100/status/start");

    await sim.call("DELETE", "/cluster/config/nodes/pve2");
    expect(await sim.call("GET", "/cluster/config/nodes")).toMatchObject([
      { name: "pve" },
      { name: "pve3", nodeid: "3" },
    ]);
  });
});
