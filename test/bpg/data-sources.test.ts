import { expect, it } from "vitest";
import { CONTAINER, VM } from "./samples.ts";
import { lab, STOPPED } from "./support.ts";

it("finds and filters guests, also with a node offline", async () => {
  const { sim, cluster, vm, container } = await lab();
  await vm({ ...STOPPED, node_name: "pve2", name: "web-1", tags: ["web", "eu"] });
  await vm({ name: "db-1", tags: ["eu"] });
  await container({ ...STOPPED, tags: ["web"], initialization: [{ hostname: "cache" }] });
  await sim.settle();
  expect(await cluster.data(VM, { node_name: "pve", vm_id: 100 })).toMatchObject({
    id: "100",
    name: "web-1",
    tags: ["eu", "web"],
    status: "stopped",
    template: false,
  });
  expect((await cluster.data(CONTAINER, { node_name: "pve", vm_id: 102 })).name).toBe("cache");
  expect((await cluster.dataFailing(CONTAINER, { node_name: "pve", vm_id: 100 })).text).toContain(
    "There is no container 100",
  );
  expect((await cluster.data(`${CONTAINER}s`, { tags: ["web"] })).containers).toEqual([
    { name: "cache", node_name: "pve", status: "stopped", tags: ["web"], template: false, vm_id: 102 },
  ]);

  const ids = async (config = {}) => (await cluster.data(`${VM}s`, config)).vms.map(({ vm_id }) => vm_id);
  const filter = (name: string, values: string[], regex = false) => ({ filter: [{ name, values, regex }] });
  expect([
    await ids(),
    await ids({ tags: ["EU", "web"] }),
    await ids({ node_name: "pve", tags: ["eu"] }),
    await ids(filter("template", ["true"])),
    await ids(filter("name", ["(?i)^WEB", "^x"], true)),
    await ids(filter("status", ["running"])),
  ]).toEqual([[101, 9000, 100], [100], [101], [9000], [100], [101]]);
  expect((await cluster.dataFailing(`${VM}s`, filter("name", ["("], true))).text).toContain("Invalid filter[0].values");
  sim.faults.setOnline("pve2", false);
  await sim.settle();
  expect(await ids(filter("status", ["unknown"]))).toEqual([100]);
});

it("reads proxmox_vm in bpg's spelling too", async () => {
  const { cluster, vm } = await lab();
  await vm({ ...STOPPED, vga: [{ type: "qxl" }], cpu: [{ cores: 4, hotplugged: 2 }] });
  const theirs = await cluster.data(`${VM}2`, { id: 100, node_name: "pve" });
  expect(theirs).toMatchObject({ description: "", vga: { type: "qxl" }, cpu: { vcpus: 2 } });
  const both = await cluster.data("proxmox_vm", { id: "100", node_name: "pve" });
  expect(both).toMatchObject({ ...theirs, id: "100", vm_id: 100, cpu: { ...theirs.cpu, online: 2 } });
  expect((await cluster.dataFailing("proxmox_vm", { node_name: "pve" })).text).toContain("Rename it to node");
});
