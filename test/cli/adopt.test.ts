import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { hclText } from "../../src/cli/adopt/hcl.ts";
import type { ClusterDescription, Simulator } from "../../src/simulator/index.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { clusterFor } from "../support/cluster.ts";
import { describeEngines, tofu } from "../support/engine.ts";
import { drover, type RunOptions, writeFiles } from "../support/programs.ts";
import { HOSTILE, VARIED_FLEET } from "./varied-fleet.ts";

const container = { ostemplate: "local:vztmpl/tiny.tar.gz", rootfs: "local-lvm:4" };
const SMALL: ClusterDescription = {
  extends: "lab",
  setup: ["blue", "red"].map((poolid) => ({ method: "POST", path: "/pools", params: { poolid } })),
  guests: [
    {
      vmid: 100,
      running: true,
      config: { name: "web-1", tags: "web", pool: "blue", cores: 1, onboot: 0, memory: 2048 },
    },
    { vmid: 101, node: "pve2", config: { name: "web-2", tags: "web;prod" } },
    { vmid: 200, node: "pve2", type: "lxc", config: { ...container, hostname: "dns", tags: "prod", pool: "red" } },
  ],
};

const writes = ({ requests }: Simulator) => requests.filter(({ method }) => method !== "GET");
const adopt = (work: { dir: string; env: RunOptions["env"] }, ...args: string[]) =>
  drover(["adopt", ...args], { cwd: work.dir, env: work.env });

async function folder(cluster = SMALL) {
  return { dir: scratchFolder(), ...(await clusterFor({ cluster })) };
}

describe("drover adopt", () => {
  it("takes 200 varied guests to a formatted file whose plan only imports, and writes nothing", async () => {
    const work = await tofu.workspace({ cluster: VARIED_FLEET });
    const { code, stdout, stderr } = await adopt(work);
    expect(stderr).toMatch(/^(Read \d+ of 203\n){3,}$/);
    expect([code, stdout.split("\n")[0]]).toEqual([0, "Wrote 140 VMs, 60 containers, 3 pools to adopted.tf"]);
    expect(
      work.sim.requests.length,
      "a config and a firewall's switch each, a container's ID map, and a few lists",
    ).toBeLessThan(2 * 203 + 60 + 17);
    expect(statSync(join(work.dir, "adopted.tf")).mode & 0o077).toBe(0);
    expect(work.read("adopted.tf")).not.toMatch(/marker-secret|\*\*\*|null/);
    await work.command("fmt", "-check", "-diff");

    const { actions, text } = await work.planActions();
    expect(Object.entries(actions).filter(([, action]) => action !== "import")).toEqual([]);
    expect([Object.keys(actions).length, text]).toEqual([203, ""]);
    expect(writes(work.sim)).toEqual([]);
    for (const each of HOSTILE) expect(work.read("adopted.tf")).toContain(hclText(each));
  });

  it("leaves out defaults, and refers to the pool", async () => {
    const { stdout } = await adopt(await folder(), "--pool", "blue", "--out", "-");
    expect(stdout).toContain(`resource "proxmox_vm" "web_1" {
  name   = "web-1"
  vm_id  = 100
  tags   = ["web"]
  node   = "pve"
  pool   = proxmox_virtual_environment_pool.blue.pool_id
  memory = "2G"
}`);
    expect(stdout).toMatch(/^terraform \{.*id = "100"\n\}\n$/s);
  });

  it.each([
    ["--node PVE2", "101 200"],
    ["--tag Web", "100 101"],
    ["--tag web --tag prod --node pve2", "101 200"],
    ["--tag web --node pve2", "101"],
    ["--pool blue,red", "blue red 100 200"],
    ["--vmid 9000,101-299", "101 9000 200"],
  ])("filters by %s", async (args, ids) => {
    const { resources } = JSON.parse((await adopt(await folder(), "--json", ...args.split(" "))).stdout);
    expect(resources.map(({ id }: { id: string }) => id).join(" ")).toBe(ids);
  });

  it.each([
    ["--node pve9", 1, /no node pve9\n.*pve, pve2, pve3/],
    ["--vmid 999", 1, /no guest 999/],
    ["--tag web --node pve3", 1, /No guest passes the filters/],
    ["--vmid web", 2, /neither a VMID nor a range/],
    ["--pulumi --from-state x", 2, /cannot be used with/],
    ["--from-state missing.tfstate", 1, /^Error: .*missing\.tfstate.*\n$/],
  ])("refuses %s, and writes no file", async (args, code, message) => {
    const work = await folder();
    expect(await adopt(work, ...args.split(" "))).toMatchObject({
      code,
      stdout: "",
      stderr: expect.stringMatching(message),
    });
    expect(readdirSync(work.dir)).toEqual([]);
  });

  it("takes the server from options, and hands it on to the provider", async () => {
    const work = await tofu.workspace({
      cluster: SMALL,
      env: { PROXMOX_VE_ENDPOINT: undefined, PROXMOX_VE_INSECURE: undefined },
    });
    await adopt(work, "--endpoint", work.sim.endpoint, "--fingerprint", work.sim.fingerprint, "--vmid", "101");
    expect((await work.planActions()).actions).toEqual({ "proxmox_vm.web_2": "import" });
  });

  it("needs only an auditor, and says so to a login that sees nothing", async () => {
    const work = await folder();
    const token = await work.sim.call<Record<string, string>>("POST", "/access/users/root@pam/token/audit");
    work.env.PROXMOX_VE_API_TOKEN = `${token["full-tokenid"]}=${token.value}`;
    expect(await adopt(work)).toMatchObject({ code: 1, stderr: expect.stringMatching(/sees no guest.*VM\.Audit/) });
    await work.sim.call("PUT", "/access/acl", { path: "/", roles: "PVEAuditor", tokens: token["full-tokenid"] });
    expect((await adopt(work)).stdout).toMatch(/^Wrote 3 VMs, 1 container, 2 pools/);
  });

  it("replaces a file only when told to", async () => {
    const work = await folder();
    writeFiles(work.dir, { "adopted.tf": "# mine" });
    expect(await adopt(work)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/adopted\.tf exists\n.*--force/),
    });
    expect(readFileSync(join(work.dir, "adopted.tf"), "utf8")).toBe("# mine");
    expect((await adopt(work, "--force")).code).toBe(0);
    expect(readFileSync(join(work.dir, "adopted.tf"), "utf8")).toContain("web_1");
    expect(statSync(join(work.dir, "adopted.tf")).mode & 0o077).toBe(0);
  });

  it("writes the rest when a node is down, and says what is missing", async () => {
    const work = await folder();
    work.sim.faults.setOnline("pve2", false);
    const { code, stdout } = await adopt(work, "--json");
    const reason = expect.stringMatching(/pve2 is offline/);
    expect(JSON.parse(stdout)).toMatchObject({
      failed: [
        { what: "VM 101", reason },
        { what: "container 200", reason },
      ],
    });
    expect([code, existsSync(join(work.dir, "adopted.tf"))]).toEqual([1, true]);
  });

  it("never gives a guest a second resource, nor a new address, in a folder that manages it", async () => {
    const work = await tofu.workspace({ cluster: SMALL });
    await adopt(work, "--vmid", "100", "--out", "first.tf");
    await work.apply();
    await adopt(work, "--vmid", "200", "--out", "second.tf");
    await work.sim.call("PUT", "/nodes/pve2/qemu/101/config", { name: "web-1" });
    expect((await adopt(work, "--vmid", "100-200")).stderr).toMatch(/VM 100: proxmox_vm.web_1 manages.*container 200/s);
    expect((await work.apply()).actions).toEqual({
      "proxmox_container.dns": "import",
      "proxmox_vm.web_1_101": "import",
    });

    await work.sim.call("PUT", "/nodes/pve2/qemu/101/config", { name: "renamed" });
    await adopt(work, "--vmid", "101", "--force");
    await work.expectEmptyPlan();
    expect((await adopt(work, "--vmid", "9000", "--force")).stderr).toMatch(/web_1_101 is in the state.*destroys it/);
  });
});

describeEngines("a text in adopted configuration", (engine) => {
  it("comes back as it was", async () => {
    const unit = fc.constantFrom(...'$$%%{{}"\\\n\r\t~nu 0é🐑\0\x7f\ufeff\ufffd');
    const texts = fc.sample(fc.string({ unit, maxLength: 8 }), { seed: 1, numRuns: 3000 });
    const work = await engine.workspace({ cluster: "bare" });
    writeFiles(work.dir, { "main.tf": `output "texts" {\n  value = [${texts.map(hclText).join(", ")}]\n}\n` });
    await work.apply();
    expect(work.outputs().texts).toEqual(texts);
  });
});
