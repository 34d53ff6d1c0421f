// Baked templates, and finding the newest by its tags.
import { describe, expect, it, vi } from "vitest";
import { bakeFault } from "../../src/guest/bake/check.ts";
import { multipart } from "../../src/pve/cidata/mime.ts";
import type { Values } from "../../src/schema/values.ts";
import { driver } from "../support/driver.ts";
import { allGuests, KEY, makeTemplate, onServer, powerCalls, tokenWith, writes } from "../support/guests.ts";
import { leftovers, seedOf } from "../support/seeds.ts";

const running = (command: string) => `#cloud-config\npackages: [qemu-guest-agent]\nruncmd:\n  - ${command}\n`;
const GOLDEN = {
  ...{ vm_id: 200, name: "golden", node: "pve", template: true, agent: { enabled: true } },
  disks: { scsi0: { storage: "shared1", image: "local:import/tiny.qcow2" } },
  networks: { net0: { bridge: "vmbr0", ipv4: "dhcp" } },
  bake: { user_data: running("echo one > /etc/one") },
};

async function lab(behaviour = {}) {
  const cluster = await driver({ timeScale: 0.001 });
  cluster.sim.faults.behave("*", { agent: "absent", ...behaviour });
  return { cluster, sim: cluster.sim, golden: cluster.resource("proxmox_vm"), server: onServer(cluster.sim, 200) };
}

describe("a bake", () => {
  it("makes templates in layers, whose clones have an agent and identities of their own", async () => {
    const { cluster, sim, golden, server } = await lab();
    const cloud_init = { user: "ops", password: "first-secret", ssh_keys: [KEY] };
    expect((await golden.apply({ ...GOLDEN, cloud_init, protection: true })).text).toBe("");
    expect(await server.config()).toMatchObject({ template: 1, protection: 1, ciuser: "ops" });
    const bake = { user_data_wo: running("echo two > /etc/two"), user_data_wo_version: 1 };
    const layer = await cluster.create("proxmox_vm", { vm_id: 201, template: true, clone: { vm_id: 200 }, bake });
    for (const vm_id of [202, 203])
      await cluster.create("proxmox_vm", { vm_id, clone: { vm_id: 201 }, wait_for: { ipv4: true } });

    const read = (file: string) =>
      Promise.all(
        [202, 203].map(async (id) => (await onServer(sim, id).call("GET", "/agent/file-read", { file })).content),
      );
    expect([await read("/etc/one"), await read("/etc/two")]).toEqual([
      ["one\n", "one\n"],
      ["two\n", "two\n"],
    ]);
    for (const file of ["/etc/machine-id", "/etc/ssh/ssh_host_ed25519_key.pub"])
      expect(new Set(await read(file)).size).toBe(2);
    expect([(await seedOf(sim, 201)).volume, await leftovers(sim)]).toEqual([expect.stringContaining("cloudinit"), []]);
    for (const each of [golden, layer]) await each.expectEmptyPlan();
  });

  it.each([
    ["fails", { agent: "ready", cloudInit: "error" }, /failed its bake.*Runparts: 1 failures/s],
    ["ends with warnings", { agent: "ready", cloudInit: "degraded" }, /failed its bake/],
    ["finds no seed", { agent: "ready", cloudInit: "disabled" }, /did not run cloud-init/],
    ["fails unheard", { cloudInit: "error" }, /within 0.3 s.*No guest agent answered/s],
    ["hangs", { agent: "ready", cloudInit: "running" }, /did not finish its bake/],
  ])("that %s makes no template, and is replaced even if it is not tainted", async (_, behaviour, message) => {
    const { sim, golden, server } = await lab(behaviour);
    const timeout = /within|finish/.test(message.source) ? "300ms" : "1m";
    const config = {
      ...GOLDEN,
      protection: true,
      cloud_init: { user: "ops", password: "first-secret", ssh_keys: [KEY] },
    };
    expect((await golden.applyFailing({ ...config, bake: { ...GOLDEN.bake, timeout } })).text).toMatch(message);
    expect([(await server.config()).template, await server.status()]).toEqual([undefined, "running"]);
    expect((await seedOf(sim)).text).not.toMatch(/AAAAC3/);

    sim.faults.behave("*", { cloudInit: "done" });
    golden.tainted = false;
    expect((await golden.apply(config)).action).toBe("replace");
    expect([(await server.config()).template, await leftovers(sim)]).toEqual([1, []]);
    await golden.expectEmptyPlan();
  });

  it("does not take a stop from outside for success", async () => {
    const { sim, golden, server } = await lab({ cloudInit: "running" });
    const failure = golden.applyFailing(GOLDEN);
    await vi.waitUntil(() => sim.requests.some(({ path }) => path.endsWith("/agent/exec")), { timeout: 60_000 });
    await server.call("POST", "/status/stop");
    expect((await failure).text).toMatch(/went off before its bake had ended/);
    expect((await server.config()).template).toBeUndefined();
  });

  it("does not take a reset from outside for success", async () => {
    const { sim, golden, server } = await lab({ cloudInit: "running" });
    const failure = golden.applyFailing(GOLDEN);
    await vi.waitUntil(() => sim.requests.some(({ path }) => path.endsWith("/agent/exec")), { timeout: 60_000 });
    await server.call("POST", "/status/reset");
    sim.faults.behave("*", { cloudInit: "done" });
    expect((await failure).text).toMatch(/was restarted during its bake.*qmreset of root@pam/s);
    expect((await server.config()).template).toBeUndefined();
  });

  it.each([
    ["poweroff", "1m", /went off before its bake had ended/],
    ["reboot", "500ms", /did not finish its bake.*reboot/s],
  ])("does not take a %s by a script that the plan cannot read for success", async (command, timeout, message) => {
    const { sim, golden, server } = await lab();
    const user_data = `${running("/opt/setup")}write_files: [{ path: /opt/setup, content: "#!/bin/sh\\n${command}" }]\n`;
    expect((await golden.applyFailing({ ...GOLDEN, bake: { user_data, timeout } })).text).toMatch(message);
    expect((await server.config()).template).toBeUndefined();
    await golden.apply(GOLDEN);
    expect([(await server.config()).template, await leftovers(sim)]).toEqual([1, []]);
    await golden.expectEmptyPlan();
  });

  it.each([
    ["stop", /went off before its bake had ended/],
    ["reboot", /went off before|was restarted during/],
  ])("does not take a %s whose task it cannot see for success", async (action, message) => {
    const { cluster, sim, golden, server } = await lab({ cloudInit: "running" });
    const grants = { "/vms": "PVEVMAdmin", "/storage": "PVEDatastoreAdmin", "/sdn": "PVESDNUser" };
    Object.assign(cluster.env, await tokenWith(sim, grants));
    const failure = golden.applyFailing(GOLDEN);
    await vi.waitUntil(() => sim.requests.some(({ path }) => path.endsWith("/agent/exec")), { timeout: 60_000 });
    await server.call("POST", `/status/${action}`);
    expect((await failure).text).toMatch(message);
    expect((await server.config()).template).toBeUndefined();
  });

  it("ends in a guest that ignores the request to shut down", async () => {
    const { golden, server } = await lab({ deaf: true });
    await golden.apply(GOLDEN);
    expect((await server.config()).template).toBe(1);
    await golden.expectEmptyPlan();
  });

  it("is rolled out to a clone with inline data, which keeps its seed", async () => {
    const { cluster, sim, golden } = await lab();
    await golden.apply(GOLDEN);
    await cluster.create("proxmox_vm", { ...GOLDEN, vm_id: 201, bake: { user_data: running("echo two > /etc/one") } });
    const cloud_init = { user_data: "#cloud-config\nruncmd: [echo own > /etc/own]\n" };
    const config = { vm_id: 202, cloud_init, rebuild_on_source_change: true, wait_for: { cloud_init: true } };
    const clone = await cluster.create("proxmox_vm", { ...config, clone: { vm_id: 200 } });
    await clone.apply({ ...config, clone: { vm_id: 201 } });
    const read = async (file: string) => (await onServer(sim, 202).call("GET", "/agent/file-read", { file })).content;
    expect([await read("/etc/one"), await read("/etc/own"), await leftovers(sim)]).toEqual(["two\n", "own\n", []]);
    await clone.expectEmptyPlan();
  });

  it("is repeated only for new user data", async () => {
    const { cluster, sim, golden } = await lab();
    await golden.apply(GOLDEN);
    const { user_data } = GOLDEN.bake;
    const actionOf = async (bake: Values | null) => (await golden.plan({ ...GOLDEN, bake })).action;
    expect(await actionOf({ user_data: user_data.replaceAll("\n", "\r\n"), timeout: "5m" })).toBe("update");
    expect(await actionOf({ user_data_wo: user_data, user_data_wo_version: 1 })).toBe("update");
    expect(await actionOf({ user_data: running("date") })).toBe("replace");
    sim.requests.length = 0;
    const imported = await cluster.import("proxmox_vm", "200");
    expect([(await imported.apply(GOLDEN)).action, powerCalls(sim)]).toEqual(["update", []]);
    await imported.expectEmptyPlan();
  });

  it("that changes leaves the old template to its linked clones", async () => {
    const { cluster, sim, golden } = await lab();
    await golden.apply(GOLDEN);
    const clone = await cluster.create("proxmox_vm", {
      vm_id: 201,
      clone: { vm_id: 200, linked: true },
      power: "stopped",
    });
    const edited = { ...GOLDEN, bake: { user_data: running("date") } };
    expect((await golden.plan(edited)).text).toMatch(/stays until its linked clones are gone.*201/s);
    sim.requests.length = 0;
    expect((await golden.applyFailing(edited)).errors[0].summary).toMatch(/stays until/);
    expect(writes(sim)).toEqual([]);
    await clone.destroy();
    await golden.apply(edited);
    await golden.expectEmptyPlan();
  });

  it.each([
    [{ template: null }, /Set template = true/],
    [{ os_type: "win11" }, /Windows cannot be baked/],
    [{ bake: {} }, /Set user_data or user_data_wo/],
    [{ bake: { user_data: "#cloud-config\nhostname:\tweb\n" } }, /not valid YAML/],
    [{ bake: { user_data: running("poweroff") } }, /\[bake.user_data\].*powers off/s],
  ])("is refused at plan with %j", async (change, message) => {
    expect((await (await lab()).golden.planFailing({ ...GOLDEN, ...change })).text).toMatch(message);
  });

  it("is refused at plan with no storage for its seed, and for a VM that exists", async () => {
    const { sim, golden } = await lab();
    const clone = { vm_id: 200, clone: { vm_id: 9000 }, power: "stopped" };
    const baked = { ...clone, template: true, bake: GOLDEN.bake };
    await sim.call("PUT", "/storage/local", { content: "iso" });
    await sim.call("PUT", "/storage/shared1", { content: "images" });
    expect((await golden.planFailing(baked)).text).toContain("pvesm set local");
    await golden.apply(clone);
    expect((await golden.planFailing(baked)).text).toContain("Only a new VM can be baked");
  });
});

describe("the user data of a bake", () => {
  it.each([
    "#cloud-config\npower_state: { mode: reboot }\n",
    '#cloud-config\n{"power_state": {"mode": "poweroff"}}',
    "#cloud-config\nvendor_data: { enabled: no }\n",
    ...["[shutdown, -h, now]", "apt-get -y upgrade && /sbin/reboot", "sudo systemctl --no-block poweroff"].map(running),
    ...["[sh, -c, 'halt -p']", "init 0", "cloud-init clean --logs", "cloud-init status --long --wait"].map(running),
    "#cloud-config\nbootcmd: [poweroff]\n",
    "#!/bin/sh\nif true; then poweroff; fi\n",
    "## template: jinja\n#cloud-config\nruncmd:\n{% if v1.distro %}\n  - [poweroff]\n{% endif %}\n",
    multipart(["#cloud-config\n{}\n", "#!/bin/sh\nreboot\n"], "b"),
    "#include\nhttps://example.com/a.yaml\n",
    "packages: [git]\n",
    "",
  ])("may not be %j", (text) => expect(bakeFault(text)).toBeDefined());

  it.each([
    ...["echo reboot", "systemctl mask reboot.target", "rm -f /run/reboot-required", "shutdown-guard --install"].map(
      running,
    ),
    "#cloud-config\n# power_state: {}\npackage_reboot_if_required: true\nwrite_files: [{path: /a, content: poweroff}]\n",
    "#!/bin/sh\n# reboot\ncat > /usr/bin/night <<'EOF'\npoweroff\nEOF\n",
    "## template: jinja\n#cloud-config\nhostname: {{ v1.distro }}\n",
    multipart(["#cloud-config\n{}\n", "#!/bin/sh\ndate\n"], "b"),
  ])("may be %j", (text) => expect(bakeFault(text)).toBeUndefined());
});

describe("clone.tags", () => {
  it.each([true, false])(
    "takes the newest template, even a copy of an older one (tasks are known: %s)",
    async (tasks) => {
      const { cluster, sim } = await lab({ agent: "ready" });
      const tags = "debian;Gold";
      await makeTemplate(sim, 9005, { scsi0: "shared1:1", tags, cores: 1 });
      await makeTemplate(sim, 9004, { scsi0: "shared1:1", tags, cores: 2 });
      const config = { vm_id: 200, clone: { tags: ["gold", "Debian"] }, power: "stopped" };
      if (!tasks) {
        sim.faults.add({
          kind: "error",
          path: "/nodes/pve/tasks",
          status: 403,
          message: "Permission check failed",
          times: 100,
        });
        vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 5000, shouldAdvanceTime: true });
      }
      await onServer(sim, 9005)
        .call("POST", "/clone", { newid: 9003, full: 1 })
        .then(() => sim.settle());
      await onServer(sim, 9003).set({ cores: 3 });
      await onServer(sim, 9003)
        .call("POST", "/template")
        .then(() => sim.settle());
      vi.useRealTimers();
      await makeTemplate(sim, 9006, { tags: "debian", cores: 4 });
      await sim.call("POST", "/nodes/pve/qemu", { vmid: 9007, tags, cores: 5 });

      const vm = await cluster.create("proxmox_vm", config);

      expect((await onServer(sim, 200).config()).cores).toBe(3);
      await makeTemplate(sim, 9008, { scsi0: "shared1:1", tags });
      await vm.expectEmptyPlan();
      expect((await vm.planFailing({ ...config, clone: { tags: ["debian"] } })).text).toContain(
        "clone cannot be changed",
      );
    },
  );

  it("names the tags that no template has, and makes nothing", async () => {
    const { sim, golden } = await lab();
    expect((await golden.applyFailing({ clone: { tags: ["gold"] } })).text).toMatch(/no template with the tags gold/);
    expect((await golden.planFailing({ clone: { tags: [] } })).text).toContain("at least one tag");
    expect(await allGuests(sim)).toEqual([]);
  });
});
