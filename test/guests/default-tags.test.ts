import { expect, it } from "vitest";
import { driver } from "../support/driver.ts";
import { ARCHIVE, onServer, powerCalls } from "../support/guests.ts";

const GUESTS = {
  proxmox_vm: (tags) => ({ clone: { name: "debian" }, tags, group: { name: "web" } }),
  proxmox_container: (tags) => ({ image: ARCHIVE, root_disk: { storage: "local-lvm", size: "1G" }, tags }),
  proxmox_virtual_environment_vm: (tags) => ({ node_name: "pve", tags }),
  proxmox_virtual_environment_vm2: (tags) => ({ node_name: "pve", tags }),
  proxmox_vm_qemu: (tags) => ({ name: "a", target_node: "pve", tags: tags?.join(",") }),
  proxmox_lxc: (tags) => ({
    target_node: "pve",
    ostemplate: ARCHIVE,
    rootfs: [{ storage: "local-lvm", size: "1G" }],
    tags: tags?.join(";"),
  }),
};

it.each(Object.entries(GUESTS))(
  "%s has the provider's tags, and its own attribute never shows them",
  async (type, configOf) => {
    const cluster = await driver({ arguments: { default_tags: ["Managed", "prod"] } });
    const held = async () =>
      ((await onServer(cluster.sim, 100).config()).tags ?? "").split(";").filter((tag) => /^(?!drover\.)./.test(tag));
    const guest = await cluster.create(type, configOf(["own"]));
    expect(await held()).toEqual(["managed", "own", "prod"]);
    expect([guest.state.tags].flat()).toEqual(["own"]);
    await guest.expectEmptyPlan();

    // One that is also written stays when it stops being a default.
    await guest.apply(configOf(["own", "prod"]));
    cluster.sim.requests.length = 0;
    cluster.config = { default_tags: ["team"] };
    const { text } = await guest.plan();
    expect(text).toMatch(/will get team, and lose Managed/);
    await guest.apply();
    expect([await held(), powerCalls(cluster.sim)]).toEqual([["own", "prod", "team"], []]);
    await guest.expectEmptyPlan();

    const { tags } = await onServer(cluster.sim, 100).config();
    await onServer(cluster.sim, 100).set({ tags: tags.replace(";team", "") });
    await guest.apply();
    expect(await held()).toContain("team");

    cluster.config = {};
    await guest.apply();
    expect(await held()).toEqual(["own", "prod"]);
    await guest.expectEmptyPlan();
  },
);

it("leaves them out of an import, and refuses one that is no tag", async () => {
  const guests = [{ vmid: 100, config: { tags: "own;prod" } }];
  const cluster = await driver({ cluster: { extends: "lab", guests }, arguments: { default_tags: ["prod"] } });
  const guest = cluster.resource("proxmox_vm");
  await guest.import("100");
  expect(guest.state.tags).toEqual(["own"]);
  cluster.config = { default_tags: ["no/tag"] };
  expect((await guest.planFailing({})).text).toMatch(/default_tags.*is not a tag/s);
});
