// bpg's guests beside their templates, images, pools and networks.
import { describe, expect, it } from "vitest";
import { filler, qcow2 } from "../files/support.ts";
import { ARCHIVE, KEY, keysLike, makeTemplate, parts } from "../support/guests.ts";
import { website } from "../support/servers.ts";
import { CONTAINER, VM } from "./samples.ts";
import { disk, lab, mount, STOPPED } from "./support.ts";

const TEMPLATE = { ...STOPPED, clone: [{ vm_id: 9001 }] };

describe("a clone", () => {
  it("keeps its template's user and search domain beside keys and servers of its own", async () => {
    const { sim, cluster, vm, on, edit } = await lab();
    const theirs = { ciuser: "debian", searchdomain: "lab.example" };
    await makeTemplate(sim, 9001, { ...theirs, ide2: "local-lvm:cloudinit" });
    const initialization = [{ user_account: [{ keys: [KEY, null] }], dns: [{ servers: ["192.0.2.53"] }] }];
    const guest = await vm({ ...TEMPLATE, initialization });
    await guest.expectEmptyPlan();
    expect(await on(guest).config()).toMatchObject({ ...theirs, sshkeys: encodeURIComponent(KEY) });
    // With no private data, the state is what bpg would have left.
    await cluster.seed(VM, guest.state).expectEmptyPlan(guest.config);
    await edit(guest, { initialization: [{}] });
    expect(keysLike(await on(guest).config(), /^(?:ci|search|ssh|nameserver)/)).toEqual(["ciuser", "searchdomain"]);
  });

  it("takes over the mount point at the same path, and keeps the others", async () => {
    const { sim, cluster, on, edit } = await lab();
    const volumes = { rootfs: "local-lvm:4", mp0: "local-lvm:1,mp=/a", mp1: "local-lvm:1,mp=/b" };
    await makeTemplate(sim, 9001, { ostemplate: ARCHIVE, unprivileged: 1, ...volumes }, "pve", "lxc");
    const guest = await cluster.create(CONTAINER, { ...TEMPLATE, mount_point: [mount("/c", "2G"), mount("/b", "3G")] });
    const mounts = async () => {
      const config = await on(guest).config();
      return keysLike(config, /^(?:mp|unused)/).map((key) => `${parts(config[key]).mp} ${parts(config[key]).size}`);
    };
    expect(await mounts()).toEqual(["/a 1G", "/b 3G", "/c 2G"]);
    await guest.expectEmptyPlan();

    const inherited = { path: "/a", size: "1G", volume: parts((await on(guest).config()).mp0)[""] };
    const taken = cluster.seed(CONTAINER, { ...guest.state, mount_point: [...guest.state.mount_point, inherited] });
    expect((await taken.expectEmptyPlan(guest.config)).text).toContain("mp0 stays on container");
    await edit(Object.assign(taken, { config: guest.config }), { description: "edited" });
    expect(await mounts()).toEqual(["/a 1G", "/b 3G", "/c 2G"]);
  });
});

it("moves a disk to another bus by its path, and a VM to another node as its local ISO comes out", async () => {
  const { vm, on, edit } = await lab();
  const guest = await vm({ disk: [disk("scsi1", 2)], cdrom: [{ file_id: "local:iso/tiny.iso" }] });
  const { path_in_datastore } = guest.state.disk[0];
  await edit(guest, { disk: [disk("virtio1", 2, { path_in_datastore })] });
  const config = await on(guest).config();
  expect([keysLike(config, /^(?:scsi|unused)\d/), parts(config.virtio1)[""]]).toEqual([
    [],
    `local-lvm:${path_in_datastore}`,
  ]);
  await edit(guest, { node_name: "pve2", cdrom: [{ file_id: "none" }], disk: [disk("virtio1", 2)] });
  expect([(await on(guest).row()).node, parts((await on(guest).config()).ide3)[""]]).toEqual(["pve2", "none"]);
});

it("is not disturbed by new bytes behind its image's URL, nor by the loss of the file", async () => {
  const [{ sim, cluster, vm }, site] = await Promise.all([lab(), website({ "latest.qcow2": qcow2() })]);
  const image = await cluster.create("proxmox_virtual_environment_download_file", {
    node_name: "pve",
    datastore_id: "local",
    content_type: "import",
    url: `${site.url}/latest.qcow2`,
  });
  const { id } = image.state;
  const guest = await vm({
    ...STOPPED,
    disk: [disk("scsi0", 1, { file_id: id }), disk("scsi1", 1, { import_from: id })],
  });
  site.files["latest.qcow2"] = filler("newer", 400_000);
  await image.expectEmptyPlan();
  await sim.call("DELETE", `/nodes/pve/storage/local/content/${encodeURIComponent(id)}`);
  await sim.settle();
  expect(await image.plan()).toMatchObject({ action: "create", planned: { id } });
  await guest.expectEmptyPlan();
});

it("starts on a VNet that was just made, and leaves its pool to a stand-alone membership", async () => {
  const { sim, cluster, vm, container, on, edit } = await lab();
  await cluster.create("proxmox_virtual_environment_sdn_zone_simple", { id: "lab" });
  await cluster.create("proxmox_virtual_environment_sdn_vnet", { id: "labnet", zone: "lab" });
  await sim.call("POST", "/pools", { poolid: "web" });
  const guests = [
    await vm({ network_device: [{ bridge: "labnet" }] }),
    await container({ network_interface: [{ name: "eth0", bridge: "labnet" }] }),
  ];
  for (const guest of guests) {
    const { vm_id } = guest.state;
    const member = await cluster.create("proxmox_virtual_environment_pool_membership", { pool_id: "web", vm_id });
    await guest.expectEmptyPlan();
    await edit(guest, { description: "edited" });
    await member.expectEmptyPlan();
    expect([(await on(guest).row()).pool, await on(guest).status()]).toEqual(["web", "running"]);
  }
});

it("finds a mount point's slot in a state of bpg's that is not refreshed", async () => {
  const { cluster, container, on, edit } = await lab();
  const guest = await container({ ...STOPPED, mount_point: [mount("/a", "1G"), mount("/b", "2G")] });
  await edit(guest, { mount_point: [mount("/b", "2G")] });
  const taken = cluster.seed(CONTAINER, guest.state);
  await taken.apply({ ...guest.config, mount_point: [mount("/b", "3G")] }, { refresh: false });
  const config = await on(guest).config();
  expect([keysLike(config, /^mp/), parts(config.mp1).size]).toEqual([["mp1"], "3G"]);
  await taken.expectEmptyPlan();
});

it("says that an image comes too late for a disk, and keeps a boot disk until the boot order names another", async () => {
  const { vm, on, edit } = await lab();
  // The token may not write `arch`, and need not.
  const guest = await vm({ ...STOPPED, cpu: [{ architecture: "x86_64" }], disk: [disk("scsi0", 1)] });
  const filled = { disk: [disk("scsi0", 1, { import_from: "local:import/tiny.qcow2" })] };
  expect((await guest.planFailing({ ...guest.config, ...filled })).text).toContain("import_from cannot be changed");
  const swapped = { ...guest.config, disk: [disk("virtio0", 1)] };
  expect((await guest.plan(swapped)).text).toContain("scsi0 stays on VM 100");
  await edit(guest, { ...swapped, boot_order: ["virtio0"] });
  const { boot, scsi0, unused0 } = await on(guest).config();
  expect([boot, scsi0, unused0]).toEqual(["order=virtio0", undefined, "local-lvm:vm-100-disk-0"]);
});
