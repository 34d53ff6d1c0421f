import { describe, expect, it } from "vitest";
import type { ClusterDescription } from "../../src/simulator/index.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { clusterFor } from "../support/cluster.ts";
import { describeEngines } from "../support/engine.ts";
import { leftByPeer } from "../support/peer-cases.ts";
import { hasPeers } from "../support/peer-schema.ts";
import { drover, writeFiles } from "../support/programs.ts";

const container = { ostemplate: "local:vztmpl/tiny.tar.gz", rootfs: "local-lvm:4", hostname: "ct-{vmid}" };
const cluster: ClusterDescription = {
  extends: "lab",
  setup: ["blue", "red"].map((poolid) => ({ method: "POST", path: "/pools", params: { poolid } })),
  guests: [
    {
      vmid: 100,
      count: 6,
      running: true,
      config: { name: "vm-{vmid}", pool: "red", scsi0: "local-lvm:8", net0: "virtio,bridge=vmbr0" },
    },
    { vmid: 200, count: 2, type: "lxc", config: container },
  ],
};

function resource(peer: string, type: string, name: string, instances: object[], more = {}) {
  return {
    mode: "managed",
    type,
    name,
    provider: `provider["registry.terraform.io/${peer}/proxmox"]`,
    instances,
    ...more,
  };
}
const at = (attributes: object, more = {}) => ({ schema_version: 0, attributes, ...more });
const bpg = (vmId: number, more = {}) => at({ id: `${vmId}`, vm_id: vmId, node_name: "pve" }, more);
const stateOf = (...resources: object[]) => ({
  version: 4,
  terraform_version: "1.9.0",
  serial: 1,
  lineage: "a",
  outputs: {},
  resources,
});

const VM = "proxmox_virtual_environment_vm";
const STATE = stateOf(
  resource("bpg", VM, "web", [bpg(100, { index_key: 0 }), bpg(101, { index_key: 1 })]),
  resource("bpg", VM, "this", [bpg(102, { index_key: 'a "${b}"' })], { module: 'module.site["eu"]' }),
  resource("bpg", "proxmox_vm", "experimental", [at({ id: 103, node_name: "pve" })]),
  resource("bpg", "proxmox_virtual_environment_container", "dns", [bpg(200)]),
  resource("bpg", "proxmox_virtual_environment_pool", "blue", [at({ id: "blue", pool_id: "blue", comment: "" })]),
  resource("telmate", "proxmox_vm_qemu", "db", [at({ id: "pve/qemu/104", vmid: 104, target_node: "pve" })]),
  resource("telmate", "proxmox_lxc", "dns", [at({ id: "pve/lxc/201", vmid: 201, target_node: "pve" })]),
  resource("telmate", "proxmox_pool", "all", [
    at({ id: "pools/red", poolid: "red", comment: "" }, { index_key: "red" }),
  ]),
);

describeEngines("drover adopt --from-state", (engine) => {
  it("moves the guests of both peers, out of lists and modules too, and writes nothing", async () => {
    const work = await engine.workspace({ cluster });
    work.seedState(STATE);
    const { code, stderr } = await drover(["adopt", "--from-state", "terraform.tfstate"], {
      cwd: work.dir,
      env: work.env,
    });
    expect([code, stderr]).toEqual([0, "Read 9 of 9\n"]);
    await work.command("fmt", "-check", "-diff");
    expect((await work.apply()).actions).toEqual({
      "proxmox_vm.web_0": "move",
      "proxmox_vm.web_1": "move",
      "proxmox_vm.site_eu_this_a_b": "move",
      "proxmox_vm.db": "move",
      "proxmox_container.dns_200": "move",
      "proxmox_container.dns_201": "move",
      "proxmox_pool.all_red": "move",
    });
    await work.expectEmptyPlan();
    expect(work.resource("proxmox_vm.experimental")).toMatchObject({ vm_id: 103, name: "vm-103" });
    expect(work.sim.requests.filter(({ method }) => method !== "GET")).toEqual([]);
  });
});

describe("drover adopt --from-state", () => {
  async function adopt(state: string | Buffer, ...args: string[]) {
    const [cwd, { env }] = [scratchFolder(), await clusterFor({ cluster })];
    writeFiles(cwd, { state });
    return drover(["adopt", "--from-state", "state", ...args], { cwd, env });
  }

  it("says what to do next, from a state that PowerShell saved", async () => {
    const { stdout } = await adopt(Buffer.from(`\uFEFF${JSON.stringify(STATE)}\r\n`, "utf16le"));
    expect(stdout).toMatch(/Delete the old blocks.*\n +proxmox_virtual_environment_vm\.web\n/);
    expect(stdout).toContain(
      "state replace-provider registry.terraform.io/telmate/proxmox drover.local/drover/proxmox",
    );
  });

  it("names what it cannot move, and what a plan would destroy", async () => {
    const state = stateOf(
      resource("bpg", VM, "spoilt", [at({ id: "100", name: "mail" }, { status: "tainted" })]),
      resource("bpg", VM, "gone", [bpg(999)]),
      resource("bpg", "proxmox_virtual_environment_user", "ops", [at({ id: "ops@pve" })]),
    );
    const { code, stdout } = await adopt(JSON.stringify(state), "--json");
    expect(code).toBe(1);
    expect(JSON.parse(stdout)).toMatchObject({
      resources: [{ name: "spoilt", id: "100" }],
      failed: [{ what: `${VM}.gone`, reason: expect.stringMatching(/999 is not in the cluster/) }],
      warnings: [
        expect.stringMatching(/spoilt is named mail in the state, but VM 100 is not/),
        expect.stringMatching(/spoilt is tainted/),
        expect.stringMatching(/gone is in the state.*destroys it/),
        expect.stringMatching(/user\.ops is in the state.*destroys it/),
      ],
    });
  });

  it.each([
    ['{"password": "marker-secret"', /^Error: state is not a state file\n[^\n]*state pull[^\n]*\n$/],
    ['{"encrypted_data": "x"}', /state is encrypted/],
    [JSON.stringify(stateOf()), /The state holds no guest/],
  ])("refuses %s", async (state, message) => {
    expect(await adopt(state)).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
  });
});

describe.skipIf(!hasPeers)("drover adopt --from-state, on the peers' recorded states", () => {
  it.each(["bpg-vm-image-cloudinit", "telmate-lxc"])("only moves the guests of %s", async (name) => {
    const work = await leftByPeer(name, "tofu");
    const args = ["adopt", "--from-state", "terraform.tfstate", "--json"];
    const { resources, skipped, failed } = JSON.parse((await drover(args, { cwd: work.dir, env: work.env })).stdout);
    expect([resources.length > 0, failed]).toEqual([true, []]);
    // The others would keep their blocks.
    for (const { what } of skipped) await work.command("state", "rm", what);
    const { actions } = await work.apply();
    expect(new Set(Object.values(actions))).toEqual(new Set(["move"]));
    expect(work.sim.requests.filter(({ method }) => method !== "GET")).toEqual([]);
  });
});

describe("drover adopt --state", () => {
  const web = JSON.stringify(stateOf(resource("bpg", VM, "web", [bpg(100)])));
  const block = `resource "${VM}" "web" {}\n`;

  async function adopt(files: Record<string, string>, ...args: string[]) {
    const [cwd, { env }] = [scratchFolder(), await clusterFor({ cluster })];
    writeFiles(cwd, { ...files, pulled: web });
    return drover(["adopt", "--vmid", "100,101", ...args], { cwd, env });
  }

  it.each<Record<string, string>>([
    { "main.tf": 'terraform {\r\n  backend "s3" {}\r\n}\r\n' },
    { "main.tf": "terraform {\n  cloud {\n  }\n}\n" },
    { "main.tf.json": '{"terraform": {"backend": {"pg": {}}}}' },
    { "terraform.tfstate": '{"encrypted_data": "AA=="}' },
  ])("is demanded beside %j", async (files) => {
    for (const args of [[], ["--out", "-"]]) {
      const { code, stdout, stderr } = await adopt(files, ...args);
      expect([code, stdout, stderr]).toEqual([1, "", expect.stringContaining("drover adopt --state -")]);
    }
  });

  it.each<Record<string, string>>([{ "main.tf": `terraform {\n  backend "s3" {}\n}\n${block}` }, {}])(
    "passes over what the state manages, beside %j",
    async (files) => {
      const { resources, skipped } = JSON.parse((await adopt(files, "--state", "pulled", "--json")).stdout);
      expect(resources).toMatchObject([{ id: "101" }]);
      expect(skipped).toEqual([{ what: "VM 100", reason: `${VM}.web manages it already` }]);
    },
  );

  it("is not needed with --no-state", async () => {
    const { stdout } = await adopt({ "main.tf": 'terraform {\n  backend "s3" {}\n}\n' }, "--no-state", "--json");
    expect(JSON.parse(stdout).resources).toHaveLength(2);
  });
});
