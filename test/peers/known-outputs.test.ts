// The peers make an output unknown only for the power state or, in bpg's VM, a card. An unknown one replaces what depends on it.
import { expect, it } from "vitest";
import { formatPath, unknownPaths } from "../../src/schema/values.ts";
import { AGENT, address, CLONE, FROM_ARCHIVE, mount } from "../bpg/support.ts";
import { KEY } from "../support/guests.ts";
import { card, clone, container, disk, GUEST, LXC, lab, newer, VM } from "../telmate/support.ts";

const eth0 = { name: "eth0", bridge: "vmbr0" };
const dns = [{ servers: ["192.0.2.53"] }];
const data = { key: "0", slot: 0, storage: "local-lvm", mp: "/data" };

/** Each type's guest, and edits that are made one after another. */
const LIVES = {
  proxmox_virtual_environment_vm: [
    {
      node_name: "pve",
      ...{ ...CLONE, ...AGENT, network_device: [{}], cpu: [{}] },
      disk: [{ interface: "scsi0", size: 10 }],
      initialization: [address("192.0.2.5/24")],
    },
    { memory: [{ dedicated: 2048 }], cpu: [{ cores: 2, type: "host" }] },
    { name: "other", tags: ["a"], description: "edited", on_boot: false },
    { initialization: [{ ...address("192.0.2.5/24"), dns, user_account: [{ username: "ops", keys: [KEY] }] }] },
    { disk: [{ interface: "scsi0", size: 12, ssd: true }] },
    { network_device: [{ firewall: true }] },
  ],
  proxmox_virtual_environment_container: [
    {
      node_name: "pve",
      ...{ ...FROM_ARCHIVE, unprivileged: true, network_interface: [eth0], cpu: [{}] },
      initialization: [address("dhcp")],
      mount_point: [mount("/data", "1G")],
    },
    { memory: [{ dedicated: 1024 }], cpu: [{ cores: 2 }], tags: ["a"] },
    { console: [{ tty_count: 4 }], features: [{ nesting: true }] },
    { initialization: [{ ...address("dhcp"), dns, hostname: "other" }] },
    { disk: [{ datastore_id: "local-lvm", size: 6 }], mount_point: [mount("/data", "2G")] },
    { network_interface: [{ ...eth0, firewall: true, rate_limit: 10 }] },
  ],
  [VM]: [
    { ...clone, agent: 1, ipconfig0: "ip=192.0.2.5/24", disk: [disk("scsi0", "10G")], network: [card(0)] },
    { memory: 4096, cpu: [{ cores: 2 }] },
    { name: "other", tags: "a", description: "edited" },
    { nameserver: "192.0.2.53", ciuser: "ops", sshkeys: KEY },
    { disk: [disk("scsi0", "12G", { emulatessd: true })] },
    { network: [card(0, { firewall: true })] },
  ],
  [LXC]: [
    {
      ...{ ...container, start: true, network: [{ ...eth0, ip: "dhcp" }] },
      rootfs: [{ storage: "local-lvm", size: "2G" }],
      mountpoint: [{ ...data, size: "1G" }],
    },
    { memory: 1024, cores: 2, tags: "a", hostname: "other", nameserver: "192.0.2.53" },
    { rootfs: [{ storage: "local-lvm", size: "3G" }], mountpoint: [{ ...data, size: "2G" }] },
    { network: [{ ...eth0, ip: "dhcp", firewall: true }] },
  ],
  [GUEST]: [
    { ...newer, name: "web", network: [{ ...eth0, id: "net0", ipv4_dhcp: true }] },
    { memory: 1024, name: "other" },
    { root_mount: [{ storage: "local-lvm", size: "3G" }] },
    { network: [{ ...eth0, id: "net0", ipv4_dhcp: true, rate_limit: 1000 }] },
  ],
};

it.each(Object.entries(LIVES))(
  "everyday edits of a running %s leave nothing unknown",
  async (type, [first, ...edits]) => {
    const guest = await (await lab()).create(type, first);
    for (const edit of edits) {
      const { action, planned } = await guest.apply({ ...guest.config, ...edit });
      // The identity is no output of the peers', and a container's follows its name and cards.
      const unknown = unknownPaths({ ...planned, guest_identity: null }).map(formatPath);
      expect.soft([action, ...unknown], Object.keys(edit).join()).toEqual(["update"]);
    }
    await guest.expectEmptyPlan();
  },
);

it("a further card or disk leaves Telmate's address and boot order known, and the first card does not", async () => {
  const cluster = await lab();
  const vm = await cluster.create(VM, { ...clone, agent: 1, ipconfig0: "ip=dhcp", network: [card(0)] });
  const unknown = async (edit: object) =>
    unknownPaths((await vm.apply({ ...vm.config, ...edit })).planned).flatMap((path) =>
      path.length === 1 ? path : [],
    );
  const more = { network: [card(0), card(1)], ipconfig1: "ip=dhcp", disk: [disk("scsi1")] };
  const { default_ipv4_address, boot } = vm.state;
  expect(await unknown(more)).toEqual(["default_ipv6_address"]);
  expect(vm.state).toMatchObject({ default_ipv4_address, boot });
  expect(await unknown({ network: [card(0, { tag: 5 }), card(1)] })).toContain("default_ipv4_address");
  expect(await unknown({ disk: [disk("scsi1"), { slot: "ide0", type: "cdrom" }] })).toEqual(["boot"]);
  await vm.expectEmptyPlan();
});

it("a restart leaves the outputs of Telmate's VM with no agent known", async () => {
  const vm = await (await lab()).create(VM, { ...clone, agent: 0, ipconfig0: "ip=dhcp" });
  expect(unknownPaths((await vm.apply({ ...vm.config, memory: 4096 })).planned)).toEqual([]);
});

it("a further disk leaves bpg's boot order known", async () => {
  const cluster = await lab();
  const vm = await cluster.create("proxmox_virtual_environment_vm", { node_name: "pve", vm_id: 100, ...CLONE });
  const { planned } = await vm.apply({ ...vm.config, disk: [{ interface: "scsi1", size: 1 }] });
  expect([planned.boot_order, (await cluster.server.config()).boot]).toEqual([["scsi0"], "order=scsi0"]);
});
