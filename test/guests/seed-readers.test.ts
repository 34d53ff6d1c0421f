// Seeds from an apply, as xorriso unpacks them and as cloud-init's own reader and merger take them.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { onPath } from "../../src/cli/files.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { driver } from "../support/driver.ts";
import { KEY, makeTemplate, onServer, parts } from "../support/guests.ts";
import { succeed, writeFiles } from "../support/programs.ts";
import { askCloudInit, cloudInit, seedOf } from "../support/seeds.ts";

const xorriso = onPath("xorriso");

async function unpack(bytes: Buffer) {
  const folder = scratchFolder();
  const [iso, out] = [join(folder, "seed.iso"), join(folder, "out")];
  writeFiles(folder, { "seed.iso": bytes });
  const said = await succeed(xorriso, ["-osirrox", "on", "-indev", iso, "-pvd_info", "-extract", "/", out]);
  await succeed("chmod", ["-R", "u+w", out]);
  return { out, label: /Volume Id\s*: (\S+)/.exec(said)?.[1] };
}

/** The first stage of a boot, with all its paths in a folder beside the seed. */
const FIRST_STAGE = `
import os
from cloudinit import helpers, stages
from cloudinit.distros import ug_util
from cloudinit.net import network_state
from cloudinit.sources.DataSourceNoCloud import DataSourceNoCloud
def read(folder):
    paths = {"cloud_dir": folder + "-lib", "run_dir": folder + "-run"}
    for path in paths.values(): os.makedirs(path)
    base = {"system_info": {"distro": "debian", "paths": paths, "default_user": {"name": "debian"}}, "vendor_data": {"enabled": True}}
    init = stages.Init()
    init._read_cfg = lambda _: helpers.ConfigMerger(helpers.Paths(paths, init.datasource), init.datasource, base_cfg=base).cfg
    source = DataSourceNoCloud({"datasource": {"NoCloud": {"fs_label": None}}}, init.distro, init.paths)
    source.seed_dirs = [folder]
    assert source._get_data()
    init.datasource = source
    init._reset()
    init.instancify()
    init.update()
    init.consume_data()
    users, _ = ug_util.normalize_users_groups(init.cfg, init.distro)
    network = network_state.parse_net_config_data(source.network_config)
    return {
        "config": init.cfg, "users": list(users), "keys": source.get_public_ssh_keys(), "instance": source.get_instance_id(),
        "cards": list(network.iter_interfaces()), "dns": [network.dns_nameservers, network.dns_searchdomains],
    }`;

const AWKWARD = "Grüße 東京 🙂 \\u6771 'a' \"b\" #c: %{d} $e";
const networks = { net0: { ipv4: "192.0.2.10/24", gateway4: "192.0.2.1", ipv6: "2001:db8::10/64" } };

describe.skipIf(!xorriso)("a seed", () => {
  it.skipIf(!cloudInit)("adds to what Proxmox's drive would give, in any language", async () => {
    const cluster = await driver();
    const { sim } = cluster;
    const hash = "$5$marker$4f1c9AbCdEfGhIjKlMnOpQrStUvWxYz0123456789AB";
    await sim.call("PUT", "/nodes/pve/dns", { search: "lab.example", dns1: "192.0.2.53" });
    const inherited = { ciuser: "no", cipassword: hash, net0: "virtio=12:34:56:12:34:56,bridge=vmbr0" };
    await makeTemplate(sim, 9001, { scsi0: "local-lvm:1", ...inherited });
    const files = (path: string) => `write_files: [{path: ${path}, content: ${JSON.stringify(AWKWARD)}}]`;
    const cloud_init = {
      ssh_keys: [`${KEY} ops@büro: #1\r\n`],
      user_data: `\uFEFF#cloud-config\r\nssh_authorized_keys: [ssh-ed25519 AAAAother]\r\n${files("/etc/motd")}\r\n`,
      vendor_data: `#cloud-config\nfinal_message: ${JSON.stringify(AWKWARD)}\n${files("/etc/overridden")}\n`,
    };
    const config = { vm_id: 200, name: "0123", node: "pve", clone: { vm_id: 9001 }, power: "stopped" };
    const vm = await cluster.create("proxmox_vm", { ...config, networks, cloud_init });
    const seed = await seedOf(sim);
    const { out, label } = await unpack(seed.bytes);

    const [read] = askCloudInit(FIRST_STAGE, [out]);

    expect([label, read.instance, read.users]).toEqual(["cidata", seed.instanceId, ["no"]]);
    expect(read.keys).toEqual([`${KEY} ops@büro: #1`]);
    expect(read.config).toMatchObject({
      hostname: "0123",
      password: hash,
      ssh_authorized_keys: ["ssh-ed25519 AAAAother"],
      final_message: AWKWARD,
      write_files: [{ path: "/etc/motd", content: AWKWARD }],
    });
    expect(read.dns).toEqual([["192.0.2.53"], ["lab.example"]]);
    expect(read.cards).toMatchObject([
      {
        mac_address: parts((await onServer(sim, 200).config()).net0).virtio.toLowerCase(),
        subnets: [
          { address: "192.0.2.10", prefix: 24, gateway: "192.0.2.1" },
          { address: "2001:db8::10", prefix: 64 },
        ],
      },
    ]);
    await vm.expectEmptyPlan();
  });

  it("is a config drive for Windows, unless NoCloud is asked for", async () => {
    const cluster = await driver();
    await cluster.sim.call("PUT", "/nodes/pve/dns", { search: "lab.example", dns1: "192.0.2.53" });
    const user_data = `rem cmd\necho ${AWKWARD}\n`;
    const cloud_init = { user: "Admin", password: "pässwort-1", ssh_keys: [KEY], user_data };
    const config = { vm_id: 200, name: "win", node: "pve", clone: { vm_id: 9000 }, power: "stopped", os_type: "win11" };
    const vm = cluster.resource("proxmox_vm");
    expect((await vm.apply({ ...config, networks, cloud_init })).text).toBe("");
    const { out, label } = await unpack((await seedOf(cluster.sim)).bytes);
    const read = (name: string) => readFileSync(join(out, "openstack/latest", name), "utf8");

    expect([label, read("user_data")]).toEqual(["config-2", user_data]);
    expect(JSON.parse(read("meta_data.json"))).toMatchObject({
      ...{ hostname: "win", admin_pass: "pässwort-1", meta: { admin_username: "Admin" } },
      public_keys: { "key-0": KEY },
    });
    expect(JSON.parse(read("network_data.json")).networks[0]).toMatchObject({
      ...{ link: "eth0", type: "ipv4", ip_address: "192.0.2.10/24" },
      routes: [{ gateway: "192.0.2.1" }],
      services: [{ type: "dns", address: "192.0.2.53" }],
    });
    const vendor = await vm.plan({ ...vm.config, cloud_init: { ...cloud_init, vendor_data: "#cloud-config\n{}\n" } });
    expect(vendor.text).toContain("Windows will ignore the vendor data");

    await vm.apply({ ...vm.config, cloud_init: { ...cloud_init, type: "nocloud" } });
    expect((await unpack((await seedOf(cluster.sim)).bytes)).label).toBe("cidata");
    await vm.expectEmptyPlan();
  });
});
