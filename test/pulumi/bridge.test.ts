import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { scratchFolder } from "../support/cleanup.ts";
import { drover as cli, ROOT, writeFiles } from "../support/programs.ts";
import { expectRestOfLife, PATIENT, pulumiStack, type Stack, vmConfig, writesTo } from "../support/pulumi.ts";

const require = createRequire(import.meta.url);
const pulumi = require("@pulumi/pulumi");

const V7_TOKEN = "proxmoxve:VM/virtualMachine:VirtualMachine";
const PASSWORD = "correct horse";

const cluster = {
  extends: "lab",
  storages: [
    {
      id: "local",
      type: "dir",
      content: "iso,vztmpl,import,snippets",
      files: [{ name: "iso/noble.img", size: "600M" }],
    },
    { id: "local-zfs", type: "zfspool", content: "images,rootdir", options: { pool: "rpool/data" } },
  ],
  guests: [
    {
      vmid: 667,
      template: true,
      config: {
        name: "template",
        scsi0: "local-lvm:4",
        ide2: "local-lvm:cloudinit",
        net0: "virtio,bridge=vmbr0",
        boot: "c",
        bootdisk: "scsi0",
      },
    },
  ],
} as const;

/** The two programs of the report "Can't get IPV4 addresses output". */
const CLONE = {
  nodeName: "pve",
  agent: { enabled: true },
  started: true,
  stopOnDestroy: true,
  clone: { full: true, vmId: 667, nodeName: "pve" },
  initialization: { ipConfigs: [{ ipv4: { address: "dhcp" } }] },
};
const IMAGE = {
  nodeName: "pve",
  agent: { enabled: true },
  bios: "ovmf",
  memory: { dedicated: 2048, floating: 1024 },
  efiDisk: { datastoreId: "local-zfs", type: "4m" },
  disks: [{ interface: "scsi0", datastoreId: "local-zfs", fileId: "local:iso/noble.img", size: 20 }],
  networkDevices: [{ bridge: "vmbr0" }],
  initialization: {
    datastoreId: "local-zfs",
    dns: { domain: "example.com", servers: ["192.0.2.53"] },
    ipConfigs: [{ ipv4: { address: "192.0.2.10/24", gateway: "192.0.2.1" } }],
    userAccount: { username: "ops", password: PASSWORD },
  },
};

const standIn = (stack: Stack, ...args: string[]) =>
  cli(["install", "--as", "proxmoxve", ...args], { env: { HOME: stack.dir, PULUMI_HOME: stack.home } });
/** Without SSH, only this login may fill a disk from an image under `iso/`. */
const ROOT_LOGIN = { username: "root@pam", insecure: true };
const NO_LOGIN = { PROXMOX_VE_ENDPOINT: undefined, PROXMOX_VE_API_TOKEN: undefined, PROXMOX_VE_INSECURE: undefined };

/** Leaves outputs as the bridge writes them: its own notes in place of ours, and null for an absent block. */
function asTheBridgeLeftIt(stack: Stack) {
  stack.edit((resources) => {
    for (const { type, inputs, outputs } of resources) {
      if (!type.startsWith("proxmoxve:")) continue;
      delete outputs.__drover;
      inputs.__defaults = ["name"];
      outputs.__meta = '{"e2bfb730-ecaa-11e6-8f88-34363bc7c4c0":{"create":1800000000000}}';
      outputs.__pulumi_raw_state_delta = { obj: { ps: {} } };
      for (const block of ["cdrom", "clone", "vga"]) outputs[block] ??= null;
    }
  });
}

describe("programs written for the bridged package", PATIENT, () => {
  test("the two reported programs give their addresses, with only the import line changed", async (context) => {
    const setting = await pulumiStack(context, { cluster, env: NO_LOGIN });
    const { stack, sim, drover: proxmox } = setting;
    const program = (options: (name: string) => object = () => ({})) => {
      const provider = new proxmox.Provider("pve", { endpoint: sim.endpoint, ...ROOT_LOGIN, password: sim.password });
      const vm = (name: string, args: object) =>
        new proxmox.vm.VirtualMachine(name, args, { provider, ...options(name) });
      return { clone: vm("simple-vm", CLONE).ipv4Addresses, image: vm("image-vm", IMAGE).ipv4Addresses };
    };
    expect((await stack.preview(program)).actions).toEqual({ "simple-vm": "create", "image-vm": "create" });
    await stack.up();
    const [clone, image] = ["simple-vm", "image-vm"].map((name) => stack.resources()[name].outputs.vmId);
    const { result } = await sim.call("GET", `/nodes/pve/qemu/${clone}/agent/network-get-interfaces`);
    const leased = result[1]["ip-addresses"].find((each) => each["ip-address-type"] === "ipv4")["ip-address"];
    expect(stack.outputs()).toEqual({ clone: [["127.0.0.1"], [leased]], image: [["127.0.0.1"], ["192.0.2.10"]] });
    expect((await vmConfig(sim, clone)).name).toMatch(/^simple-vm-[0-9a-f]{7}$/);
    expect(await vmConfig(sim, image)).toMatchObject({
      scsi0: expect.stringMatching(/^local-zfs:.*size=20G/),
      efidisk0: expect.stringMatching(/^local-zfs:/),
      balloon: 1024,
      nameserver: "192.0.2.53",
      cipassword: expect.any(String),
    });
    await expectRestOfLife(setting, program);
    for (const secret of [PASSWORD, sim.password]) expect(stack.stored()).not.toContain(secret);
  });

  test("the published SDK runs on the stand-in, and its stack moves to our SDK and on to the native VM", async (context) => {
    const { stack, sim, drover } = await pulumiStack(context, { cluster, env: NO_LOGIN });
    const published = require("@muhlba91/pulumi-proxmoxve");
    await standIn(stack);
    const login = Object.entries({ endpoint: sim.endpoint, ...ROOT_LOGIN }).flatMap(([key, value]) => [
      "--plaintext",
      `proxmoxve:${key}=${value}`,
    ]);
    await stack.command("config", "set-all", ...login, "--secret", `proxmoxve:password=${sim.password}`);
    // Version 7 is no longer published, so its class is stood in for by what it registers.
    const { warnings } = await stack.up(() => {
      new pulumi.CustomResource(V7_TOKEN, "seven", { ...CLONE, vmId: 701 }, { version: "7.13.0" });
      return { addresses: new published.VmLegacy("eight", { ...IMAGE, vmId: 801 }).ipv4Addresses };
    });
    expect(warnings.join("\n")).not.toMatch(/version/);
    expect(stack.outputs().addresses).toEqual([["127.0.0.1"], ["192.0.2.10"]]);
    asTheBridgeLeftIt(stack);
    await stack.expectEmptyPreview();

    sim.requests.length = 0;
    const moved = await stack.up(() => {
      new drover.vm.VirtualMachine("seven", { ...CLONE, vmId: 701 });
      return { addresses: new drover.VmLegacy("eight", { ...IMAGE, vmId: 801 }).ipv4Addresses };
    });
    expect(moved.actions).toEqual({});
    expect(stack.outputs().addresses).toEqual([["127.0.0.1"], ["192.0.2.10"]]);

    const native = await stack.up(() => {
      new drover.Vm("seven", { vmId: 701 });
      return { address: new drover.Vm("eight", { vmId: 801 }).ipv4Address };
    });
    expect([native.actions, stack.outputs()]).toEqual([
      { seven: "update", eight: "update" },
      { address: "192.0.2.10" },
    ]);
    await stack.expectEmptyPreview();
    expect(writesTo(sim)).toEqual([]);
    for (const secret of [PASSWORD, sim.password]) expect(stack.stored()).not.toContain(secret);
    await stack.destroy();
    expect([await vmConfig(sim, 701), await vmConfig(sim, 801)]).toEqual([undefined, undefined]);
  });
});

test(
  "a stack with an explicit provider moves with no replacement, and without the old plugin",
  PATIENT,
  async (context) => {
    const { stack, sim, drover } = await pulumiStack(context, { cluster, env: NO_LOGIN });
    const program = (proxmox, pools: readonly string[]) => () => {
      const provider = new proxmox.Provider("pve", { endpoint: sim.endpoint, apiToken: sim.token, insecure: true });
      const parent = new pulumi.ComponentResource("my:own:Site", "site", {}, { providers: [provider] });
      new proxmox.VmLegacy("web", { ...CLONE, started: false }, { parent });
      for (const poolId of pools) new proxmox.PoolLegacy(poolId, { poolId }, { provider });
    };
    await standIn(stack);
    await stack.up(program(require("@muhlba91/pulumi-proxmoxve"), ["kept", "dropped"]));
    asTheBridgeLeftIt(stack);
    await standIn(stack, "--uninstall");
    sim.requests.length = 0;
    expect((await stack.up(program(drover, ["kept"]))).actions).toEqual({ dropped: "delete" });
    expect(writesTo(sim)).toEqual([expect.stringMatching(/^DELETE \/pools/)]);
    expect(stack.stored()).not.toContain("pulumi:providers:proxmoxve");
    expect((await stack.refresh()).actions).toEqual({});
  },
);

test(
  "Pulumi's binder accepts the stand-in's schema, which has the tokens of the version asked for",
  PATIENT,
  async (context) => {
    const { stack } = await pulumiStack(context);
    await standIn(stack);
    for (const [version, token] of [
      ["7.13.0", V7_TOKEN],
      ["8.6.0", "proxmoxve:index/vmLegacy:VmLegacy"],
    ]) {
      const { resources } = JSON.parse(await stack.command("package", "get-schema", `proxmoxve@${version}`));
      expect(Object.keys(resources)).toContain(token);
    }
  },
);

test("install puts a bridged plugin aside, and uninstall brings it back", async () => {
  const home = scratchFolder();
  const plugin = (version: string, name = "proxmoxve") =>
    join(home, `.pulumi/plugins/resource-${name}-v${version}/pulumi-resource-${name}`);
  const head = (path: string) => readFileSync(path).subarray(0, 7).toString();
  writeFiles(home, {
    ".pulumi/plugins/resource-proxmoxve-v8.3.0/pulumi-resource-proxmoxve": "bridged",
    ".pulumi/plugins/resource-proxmoxve-v6.18.1/pulumi-resource-proxmoxve": "bridged",
    "node_modules/@muhlba91/pulumi-proxmoxve/package.json": '{ "version": "8.40.0" }',
  });
  const install = async (...args: string[]) =>
    expect((await cli(["install", ...args], { cwd: home, env: { HOME: home } })).code).toBe(0);
  const own = plugin(require(join(ROOT, "package.json")).version, "drover");
  await install("--as", "proxmoxve");
  await install("--as", "proxmoxve@9.0.0");
  for (const version of ["7.13.0", "8.3.0", "8.40.0", "9.0.0"]) expect(head(plugin(version))).toBe(head(own));
  expect(head(plugin("6.18.1"))).toBe("bridged");
  await install("--uninstall", "--as", "proxmoxve");
  expect([head(plugin("8.3.0")), existsSync(plugin("7.13.0")), existsSync(own)]).toEqual(["bridged", false, true]);
  await install("--uninstall");
  expect([head(plugin("8.3.0")), existsSync(own)]).toEqual(["bridged", false]);
});
