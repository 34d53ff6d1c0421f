// Text that the configuration does not mention, or gives as write-only, is in neither the state nor its private data.
import { expect, it } from "vitest";
import { driver } from "../support/driver.ts";
import { ARCHIVE, asRoot, KEY, onServer, powerCalls, writes } from "../support/guests.ts";

const MARK = "marker4f1c9";
const CONTAINER = { vm_id: 200, node: "pve", image: ARCHIVE };
const SERIAL = Buffer.from(MARK).toString("base64");
const VM_TEXTS = {
  args: `-name ${MARK}`,
  smbios1: `base64=1,serial=${SERIAL}`,
  sshkeys: encodeURIComponent(`${KEY} ${MARK}`),
};

it.each([
  ["proxmox_container", CONTAINER, { env: `PASSWORD=${MARK}`, entrypoint: `/bin/${MARK}` }],
  ["proxmox_vm", { vm_id: 200, node: "pve", clone: { vm_id: 9000 } }, VM_TEXTS],
])("keeps no text that someone else wrote on a %s", async (type, config, texts) => {
  const cluster = await driver();
  Object.assign(cluster.env, asRoot(cluster.sim));
  const guest = await cluster.create(type, config);
  await onServer(cluster.sim, 200).set({ description: MARK, ...texts });
  if (type === "proxmox_container") cluster.sim.putLxcLines(200, [["lxc.environment", `KEY=${MARK}`]]);
  await guest.refresh();
  const plan = await guest.apply({ ...config, tags: ["edited"] });
  expect(JSON.stringify([plan.private, guest.private, guest.state])).not.toMatch(new RegExp(`${MARK}|${SERIAL}`));
  expect((await onServer(cluster.sim, 200).config()).description).toContain(MARK);
  await guest.expectEmptyPlan();
});

it("plans no restart when the configuration begins to name the environment that a container has", async () => {
  const cluster = await driver();
  const container = await cluster.create("proxmox_container", { ...CONTAINER, power: "stopped" });
  await onServer(cluster.sim, 200).set({ env: "A=1" });
  await container.apply({ ...CONTAINER, power: "running" });
  cluster.sim.requests.length = 0;
  expect((await container.apply({ ...CONTAINER, environment: { A: "1" } })).text).toBe("");
  expect(writes(cluster.sim)).toEqual([]);
});

it("sends a write-only environment for a new version or after its loss, and removes it with its line", async () => {
  const cluster = await driver();
  const server = onServer(cluster.sim, 200);
  const config = (value: string, version: number) => ({
    ...CONTAINER,
    environment_wo: { A: value },
    environment_wo_version: version,
  });
  const container = await cluster.create("proxmox_container", config("first", 1));
  await container.apply({ ...config(MARK, 1), tags: ["edited"] });
  expect([(await server.config()).env, powerCalls(cluster.sim)]).toEqual(["A=first", ["start"]]);
  expect((await container.apply(config(MARK, 2))).text).toMatch(/be restarted/);
  await server.set({ delete: "env" });
  await container.apply();
  await container.expectEmptyPlan();
  expect((await server.config({ current: 1 })).env).toBe(`A=${MARK}`);
  expect(JSON.stringify([container.private, container.state])).not.toContain(MARK);
  await container.apply(CONTAINER);
  expect((await server.config()).env).toBeUndefined();
  await container.expectEmptyPlan();
});
