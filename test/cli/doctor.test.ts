import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { JOBS, needsOf } from "../../src/cli/doctor/privileges.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { connectTo } from "../support/client.ts";
import { simulator } from "../support/cluster.ts";
import { driver } from "../support/driver.ts";
import { ARCHIVE, allGuests, KEY, onServer, writes } from "../support/guests.ts";
import { drover, ROOT } from "../support/programs.ts";
import { pveum } from "../support/pveum.ts";
import { deadEndpoint } from "../support/servers.ts";

function doctor(sim: Simulator, args: string[] = [], env = {}) {
  const login = { PROXMOX_VE_ENDPOINT: sim.endpoint, PROXMOX_VE_API_TOKEN: sim.token };
  return drover(["doctor", ...args], { env: { ...login, PROXMOX_VE_FINGERPRINT: sim.fingerprint, ...env } });
}

describe("drover doctor", () => {
  it("reports on a sound cluster, and writes nothing there or here", async () => {
    const [sim, HOME] = [await simulator(), scratchFolder()];

    const { code, stdout } = await doctor(sim, [], { HOME });

    expect(stdout).not.toMatch(/^(warning|error)/m);
    expect(stdout).toMatch(/login +root@pam!test\n.*Proxmox VE 9.*\n.*pve, pve2, pve3/);
    expect(stdout).toMatch(/local-lvm +lvmthin +images,rootdir +\d+ GiB free +on pve, pve2, pve3/);
    expect(stdout).toContain("pveum acl modify /storage/shared1");
    expect(stdout).not.toContain(sim.token.split("=")[1]);
    expect([code, writes(sim), readdirSync(HOME)]).toEqual([0, [], []]);
  });

  it("names what is wrong with the endpoint, the certificate or the login, and fails", async () => {
    const [sim, dead] = [await simulator(), await deadEndpoint()];
    const cases: [object, RegExp][] = [
      [{ PROXMOX_VE_ENDPOINT: "" }, /error +endpoint +No endpoint/],
      [{ PROXMOX_VE_ENDPOINT: dead.endpoint }, /error +endpoint +Cannot reach/],
      [{ PROXMOX_VE_FINGERPRINT: "", PROXMOX_VE_API_TOKEN: "" }, RegExp(`error +certificate[^]*${sim.fingerprint}`)],
      [{ PROXMOX_VE_API_TOKEN: "" }, /ok +certificate.*\nerror +login +No credentials/],
      [{ PROXMOX_VE_API_TOKEN: "root@pam!test=wrong" }, /error +login +Proxmox refused the login/],
    ];
    for (const [env, expected] of cases) {
      const { code, stdout } = await doctor(sim, [], env);
      expect([code, stdout]).toEqual([1, expect.stringMatching(expected)]);
      expect(stdout).toContain("pveum user token add");
    }
    expect((await doctor(sim, ["--for", "nothing"])).code).toBe(2);
  });

  it("warns of an unchecked certificate, a node that is away and content that no storage takes", async () => {
    const sim = await simulator();
    for (const id of ["local", "shared1"]) await sim.call("PUT", `/storage/${id}`, { content: "iso,vztmpl" });
    sim.faults.setOnline("pve3", false);
    await sim.settle();

    const { code, stdout } = await doctor(sim, ["--insecure", "--json"]);

    const warnings = JSON.parse(stdout).findings.filter(({ status }) => status !== "ok");
    expect(code).toBe(0);
    expect(warnings).toMatchObject([
      { check: "certificate", detail: expect.arrayContaining([`PROXMOX_VE_FINGERPRINT=${sim.fingerprint}`]) },
      { check: "nodes", summary: "pve, pve2, pve3 (offline)" },
      { check: "storages", detail: ["pvesm set local --content iso,vztmpl,import"] },
    ]);
  });

  it("names the privileges that a token lacks, and fails for a job that was asked for", async () => {
    const sim = await simulator();
    const token = await pveum(sim, (await drover(["doctor", "--pve", "9", "--for", "read,guests"])).stdout);
    const bare = await sim.call<{ value: string }>("POST", "/access/users/drover@pve/token/bare");
    const env = { PROXMOX_VE_API_TOKEN: token };

    const [common, asked] = [await doctor(sim, [], env), await doctor(sim, ["--for", "guests,ha"], env)];
    const none = await doctor(sim, [], { PROXMOX_VE_API_TOKEN: `drover@pve!bare=${bare.value}` });

    expect(common.stdout).toMatch(/ok +privileges +Create.*\nwarning +privileges +Clone.*\n +Lacks VM.Clone on \/vms/);
    expect(asked.stdout).toMatch(/error +privileges .*HA\n +Lacks Sys.Audit, Sys.Console on \/\n/);
    expect(none.stdout).toMatch(/has none\n +A token with privilege separation/);
    expect([common.code, asked.code, none.code]).toEqual([0, 1, 1]);
  });

  it("agrees with the manual", async () => {
    const page = readFileSync(join(ROOT, "docs/permissions.md"), "utf8");
    expect(page).toContain((await drover(["doctor", "--pve", "9"])).stdout);
    for (const job of JOBS) {
      const row = page.split("\n").find((line) => line.startsWith(`| \`${job.name}\``));
      for (const { privilege } of [...needsOf(job, 8), ...needsOf(job, 9)])
        expect(row).toContain(privilege.replace(/Config\..*/, "Config.*"));
    }
  });
});

describe.each([8, 9] as const)("the token that it prints for version %i", (pve) => {
  async function open(...args: string[]) {
    const sim = await simulator({ pve });
    const token = await pveum(sim, (await doctor(sim, args)).stdout);
    const env = { PROXMOX_VE_API_TOKEN: token };
    expect((await doctor(sim, args, env)).stdout).not.toMatch(/^(warning|error)/m);
    sim.requests.length = 0;
    return { sim, token, cluster: await driver({ sim, env }) };
  }

  it("is enough to create, change, move and destroy guests, images and volumes", async () => {
    const { sim, cluster } = await open();
    const url = "https://images.example.com/debian.qcow2";
    const image = await cluster.create("proxmox_image", { node: "pve", storage: "local", url, download_by: "node" });
    const volume = cluster.resource("proxmox_volume");
    const [fresh, clone] = [cluster.resource("proxmox_vm"), cluster.resource("proxmox_vm")];
    const container = cluster.resource("proxmox_container");

    for (const [node, size] of Object.entries({ pve: "4G", pve2: "5G" })) {
      await volume.apply({ node: "pve", storage: "shared1", size });
      await Promise.all([
        fresh.apply({
          name: "fresh",
          node: "pve",
          memory: size,
          scsi_controller: "virtio-scsi-single",
          disks: { scsi0: { storage: "local-lvm", image: image.state.id, size }, scsi1: { volume: volume.state.id } },
          cdroms: { ide0: { file: "local:iso/tiny.iso" } },
          networks: { net0: { bridge: "vmbr1", vlan: 20 } },
          cloud_init: { user_data: `#cloud-config\nhostname: a${size}\n` },
        }),
        clone.apply({
          vm_id: 200,
          node,
          clone: { name: "debian" },
          cpu: { cores: 2 },
          tags: ["web"],
          networks: { net0: { ipv4: "dhcp" } },
          cloud_init: { user: "ops", ssh_keys: [KEY] },
          wait_for: { ipv4: true },
        }),
        container.apply({
          vm_id: 201,
          image: ARCHIVE,
          root_disk: { storage: "local-lvm", size },
          networks: { net0: { bridge: "vmbr0", ipv4: "dhcp" } },
        }),
      ]);
    }
    expect([(await onServer(sim, 200).row()).node, clone.state.ipv4_address]).toEqual(["pve2", expect.any(String)]);
    for (const each of [fresh, clone, container, volume, image]) {
      await each.expectEmptyPlan();
      await each.destroy();
    }

    expect(await allGuests(sim)).toEqual([]);
    expect(JSON.stringify(await sim.call("GET", "/nodes/pve/storage/shared1/content"))).not.toMatch(/data/);
    expect(new Set(sim.requests.map(({ user }) => user))).toEqual(new Set(["drover@pve!provider"]));
  });

  it("is enough for the other jobs, when they are named", async () => {
    const { sim, cluster, token } = await open("--for", "all");
    await sim.call("POST", "/cluster/mapping/usb", { id: "key", map: ["node=pve,id=1050:0407"] });

    const pool = await cluster.create("proxmox_pool", { poolid: "web" });
    const vm = await cluster.create("proxmox_vm", {
      ...{ vm_id: 100, node: "pve", clone: { name: "debian" }, pool: "web", startup: { order: 1 } },
      ...{ usb_devices: { usb0: { mapping: "key" } }, wait_for: { cloud_init: true } },
    });
    const { api } = connectTo(sim, { api_token: token });
    await api.task("POST", "/nodes/pve/qemu/100/snapshot", { snapname: "before" });
    await api.write("POST", "/cluster/ha/resources", { sid: "vm:100" });
    await vm.expectEmptyPlan();
    await vm.destroy();
    await pool.destroy();

    expect([await allGuests(sim), await sim.call("GET", "/pools")]).toEqual([[], []]);
    await expect(api.write("POST", "/storage", { storage: "more", type: "dir", path: "/a" })).rejects.toThrow("needs");
  });
});
