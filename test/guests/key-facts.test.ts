// The provider's table of keys against the simulator's own, through the API.
import { beforeAll, describe, expect, it } from "vitest";
import { isLive, keyChange } from "../../src/guest/diff/hotplug.ts";
import { emptyGuest } from "../../src/guest/guest.ts";
import { factsOf, KEYS } from "../../src/pve/formats/keys.ts";
import { connectTo } from "../support/client.ts";
import { clusterFor } from "../support/cluster.ts";
import { ARCHIVE, KEY, onServer } from "../support/guests.ts";

const COMMON = {
  cpulimit: "2",
  cpuunits: "200",
  description: "notes",
  hookscript: "shared1:snippets/hook.sh",
  onboot: "1",
  protection: "1",
  startup: "order=1",
  tags: "a",
};

/** One or more values for each row. A second guest with no hot-plug gets each as well. */
const SAMPLES = {
  qemu: {
    ...COMMON,
    ...{ acpi: "0", affinity: "0", agent: ["1", "0"], "allow-ksm": "0", "amd-sev": "std", arch: "x86_64", args: "-S" },
    ...{ audio0: "device=AC97", autostart: "1", balloon: ["0", "256"], bios: "ovmf", boot: "order=net0" },
    ...{ bootdisk: "scsi0", cicustom: "user=shared1:snippets/hook.sh", cipassword: "secret", citype: "nocloud" },
    ...{ ciupgrade: "0", ciuser: "ops", cores: "2", cpu: "host", efidisk0: "local-lvm:1", freeze: "1" },
    ...{ hostpci0: "0000:01:00.0", hotplug: ["disk", "disk,cpu"], hugepages: "2", ide1: "local-lvm:1" },
    ...{ "intel-tdx": "tdx,attestation=0", ipconfig0: "ip=dhcp", ivshmem: "size=4", keephugepages: "1" },
    ...{ keyboard: "de", kvm: "0", localtime: "1", machine: "q35", memory: "1024", migrate_downtime: "1" },
    ...{ migrate_speed: "1", name: "web", nameserver: "192.0.2.53", numa: "1", numa0: "cpus=0", ostype: "win11" },
    net0: ["virtio=BC:24:11:00:00:01,bridge=vmbr0,tag=5", "e1000=BC:24:11:00:00:01,bridge=vmbr0"],
    ...{ parallel0: "/dev/parport0", reboot: "0", rng0: "/dev/urandom", sata1: "local-lvm:1", scsi1: "local-lvm:1" },
    ...{ scsihw: "pvscsi", searchdomain: "example.com", serial0: ["socket", "/dev/ttyS0"], shares: "5" },
    ...{ smbios1: "uuid=11111111-1111-1111-1111-111111111111", smp: "2", sockets: "2" },
    ...{ spice_enhancements: "foldersharing=1", sshkeys: encodeURIComponent(KEY), startdate: "2030-01-01" },
    ...{ tablet: "0", tdf: "1", tpmstate0: "local-lvm:1", usb0: ["spice", "1234:5678"], vcpus: "1", vga: "qxl" },
    ...{ virtio1: "local-lvm:1", virtiofs0: "data", vmgenid: "0", vmstatestorage: "local-lvm", watchdog: "ib700" },
  },
  lxc: {
    ...COMMON,
    ...{ arch: "arm64", cmode: "shell", console: "0", cores: "2", debug: "1", dev0: "/dev/null" },
    ...{ entrypoint: "/bin/sh", env: "A=b", features: ["nesting=1", "keyctl=1"], hostname: "web", memory: "1024" },
    ...{ mp0: ["local-lvm:1,mp=/data", "/srv,mp=/data"], nameserver: "192.0.2.53", ostype: "alpine" },
    ...{ net0: "name=eth0,bridge=vmbr0", searchdomain: "example.com", swap: "64", timezone: "UTC", tty: "1" },
  },
};

/** These are not written as plain keys to a running guest. */
const NOT_WRITTEN = ["template", "unused#", "rootfs", "unprivileged"];

const BASES = {
  qemu: [{}, { hotplug: "0" }].map((more) => ({
    ostype: "l26",
    net0: "virtio=BC:24:11:00:00:01,bridge=vmbr0",
    ...more,
  })),
  lxc: [{ ostemplate: ARCHIVE, rootfs: "local-lvm:1", unprivileged: "1" }],
};

describe.each(["qemu", "lxc"] as const)("the table of %s keys", (kind) => {
  let cluster: Awaited<ReturnType<typeof clusterFor>>;
  let vmid = 100;
  beforeAll(async () => {
    const files = [{ name: "snippets/hook.sh", text: "#!/bin/sh\n" }];
    const shared = { id: "shared1", type: "dir", content: "images,rootdir,snippets", shared: true, files };
    cluster = await clusterFor({ timeScale: 0.0001, cluster: { extends: "lab", storages: [shared] } });
    await cluster.sim.call("POST", "/cluster/mapping/dir", { id: "data", map: ["node=pve,path=/srv"] });
  });

  it("has a sample for each row", () => {
    const sampled = Object.keys(SAMPLES[kind]).map((key) => (key in KEYS[kind] ? key : key.replace(/\d+$/, "#")));
    expect(Object.keys(KEYS[kind]).filter((row) => ![...sampled, ...NOT_WRITTEN].includes(row))).toEqual([]);
  });

  const rows = Object.entries(SAMPLES[kind]).flatMap(([key, values]) => [values].flat().map((value) => [key, value]));
  it.each(rows)("foresees what the server does with %s = %s", async (key, value) => {
    const { sim } = cluster;
    const { api } = connectTo(sim);
    for (const base of BASES[kind]) {
      const at = { kind, vmId: ++vmid, node: "pve" };
      await sim.call("POST", `/nodes/pve/${kind}`, { vmid, ...base });
      const server = onServer(sim, vmid);
      await server.call("POST", "/status/start");
      const config = Object.fromEntries(Object.entries(await server.config()).map(([name, held]) => [name, `${held}`]));
      const guest = { ...emptyGuest(at), config, running: true };

      const { rootOnly } = factsOf(kind, key);
      const foreseen = typeof rootOnly === "boolean" ? rootOnly : rootOnly(keyChange(guest, config, key, value));
      const byToken = api.write("PUT", `/nodes/pve/${kind}/${vmid}/config`, { [key]: value });
      const refused = await byToken.then(
        () => false,
        (error) => (error.code === "forbidden" ? true : Promise.reject(error)),
      );
      expect(refused, "only root@pam may").toBe(Boolean(foreseen));
      if (refused) await server.set({ [key]: value });
      expect((await server.pending()).includes(key), "it stays pending").toBe(!isLive(guest, key, value));
      await server.call("POST", "/status/stop");
    }
  });
});
