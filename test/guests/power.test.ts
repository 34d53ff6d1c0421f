import { describe, expect, it, vi } from "vitest";
import { driver } from "../support/driver.ts";
import { ARCHIVE, onServer, powerCalls } from "../support/guests.ts";

const CLONE = { name: "web", node: "pve", clone: { name: "debian" } };

describe("restarts", () => {
  it("restarts once for many changes, and not for those that someone else left pending", async () => {
    const cluster = await driver();
    const vm = await cluster.create("proxmox_vm", CLONE);
    const server = onServer(cluster.sim, 100);
    await server.set({ keyboard: "de" });
    cluster.sim.requests.length = 0;
    await vm.apply({ ...CLONE, tags: ["a"] });
    expect([powerCalls(cluster.sim), vm.state.pending]).toEqual([[], ["keyboard"]]);
    await vm.apply({ ...CLONE, cpu: { cores: 3 }, memory: "3G", disks: { sata1: { size: "1G" } } });
    expect([powerCalls(cluster.sim), await server.pending()]).toEqual([["reboot"], []]);
    await vm.expectEmptyPlan();
  });

  it("withdraws a container's pending value when its attribute is removed", async () => {
    const cluster = await driver();
    const config = { image: ARCHIVE, node: "pve", restart: "never" };
    const ct = await cluster.create("proxmox_container", config);
    const server = onServer(cluster.sim, 100);
    await ct.apply({ ...config, dns_servers: ["192.0.2.53"] });
    expect(await server.pending()).toEqual(["nameserver"]);
    await ct.apply(config);
    expect([await server.pending(), (await server.config()).nameserver]).toEqual([[], undefined]);
    await ct.expectEmptyPlan();
  });

  it("stops and starts a guest that ignores the request, and says so", async () => {
    const cluster = await driver({ timeScale: 0.001 });
    const config = { name: "deaf", shutdown_timeout: "2s" };
    const vm = await cluster.create("proxmox_vm", config);
    expect((await vm.apply({ ...config, cpu: { cores: 2 } })).text).toMatch(/ignored the request to restart/);
    const server = onServer(cluster.sim, 100);
    expect([await server.status(), await server.pending()]).toEqual(["running", []]);
  });

  it("starts a VM that someone stopped, and turns one into a template", async () => {
    const cluster = await driver();
    const vm = await cluster.create("proxmox_vm", CLONE);
    const server = onServer(cluster.sim, 100);
    await server.call("POST", "/status/stop");
    await vm.apply();
    expect([await server.status(), vm.state.ipv4_address]).toEqual(["running", expect.stringMatching(/^\d/)]);
    await vm.apply({ ...CLONE, template: true });
    expect([(await server.config()).template, vm.state.volumes.scsi0]).toEqual([
      1,
      "shared1:100/base-100-disk-0.qcow2",
    ]);
    await vm.expectEmptyPlan();
  });
});

describe("waits", () => {
  async function waiting(behaviour: object) {
    const cluster = await driver();
    cluster.sim.faults.behave("web", behaviour);
    return { sim: cluster.sim, vm: cluster.resource("proxmox_vm") };
  }

  it("takes IPv6 for a guest whose cards ask only for that", async () => {
    const { vm } = await waiting({ dhcp: "ipv6", dhcpMs: 3000 });
    const { warnings } = await vm.apply({ ...CLONE, networks: { net0: { ipv6: "dhcp" } } });
    expect([warnings, vm.state.ipv4_address, vm.state.ipv6_address]).toEqual([[], null, expect.stringMatching(/:/)]);
  });

  it("waits for each named card", async () => {
    const { vm } = await waiting({ dhcpMs: 20_000 });
    const networks = { net0: { ipv4: "192.0.2.9/24" }, net1: { ipv4: "dhcp" } };
    await vm.apply({ ...CLONE, networks, wait_for: { ipv4: true, networks: ["net0", "net1"] } });
    expect([vm.state.ipv4_address, vm.state.interfaces.net1.ipv4_addresses.length]).toEqual(["192.0.2.9", 1]);
  });

  it("keeps a VM whose wait ran out in the state, and names untaint", async () => {
    const { vm } = await waiting({ agent: "dead" });
    const { text } = await vm.applyFailing({ ...CLONE, wait_for: { ipv4: true, timeout: "200ms" } });
    expect(text).toMatch(/did not report an IPv4 address[\s\S]*agent never answered[\s\S]*in the state/);
    expect([vm.tainted, vm.state.vm_id, vm.state.status]).toEqual([true, 100, "running"]);
  });

  it("shows cloud-init's errors and warnings", async () => {
    const config = { ...CLONE, wait_for: { cloud_init: true } };
    const failed = await (await waiting({ cloudInit: "error" })).vm.applyFailing(config);
    expect(failed.text).toMatch(/cloud-init failed in VM 100[\s\S]*status: error/);
    expect((await (await waiting({ cloudInit: "degraded" })).vm.apply(config)).text).toMatch(/finished with warnings/);
  });

  it.each([
    [{ cloudInit: "absent" }, /VM 100 \(web\) cannot run cloud-init[\s\S]*no such program/],
    [{ cloudInit: "disabled" }, /cloud-init did not run in VM 100[\s\S]*status: disabled/],
  ] as const)("fails at once where cloud-init will never end: %o", async (behaviour, message) => {
    const { vm } = await waiting(behaviour);
    expect((await vm.applyFailing({ ...CLONE, wait_for: { cloud_init: true } })).text).toMatch(message);
  });

  it("tells an agent that refuses commands from one whose guest is frozen for a backup", async () => {
    const config = { ...CLONE, wait_for: { cloud_init: true } };
    const message = "Agent error: Command guest-exec has been disabled: the command is not allowed";
    const refusing = await waiting({});
    refusing.sim.faults.add({ kind: "error", path: "*/agent/exec", message, times: 100 });
    expect((await refusing.vm.applyFailing(config)).text).toMatch(/set up to refuse guest-exec/);

    const frozen = await waiting({ frozenMs: 600_000 });
    const asked = (): number => frozen.sim.requests.filter(({ path }) => path.endsWith("/fsfreeze-status")).length;
    const applied = frozen.vm.apply(config);
    await vi.waitUntil(() => asked() > 3, { timeout: 60_000 });
    await frozen.sim.call("POST", "/nodes/pve/qemu/100/agent/fsfreeze-thaw");
    expect((await applied).text).toBe("");
  });
});

it("does not blame the guest for a restart that the server refuses, nor cut its power", async () => {
  const cluster = await driver();
  const config = (cores: number) => ({ shutdown_timeout: "10s", cpu: { cores } });
  const vm = await cluster.create("proxmox_vm", config(1));
  const message = "hookscript error for 100 on pre-stop: exit code 1";
  cluster.sim.faults.add({ kind: "task-error", method: "POST", path: "*/status/reboot", message });
  cluster.sim.requests.length = 0;
  const { text } = await vm.applyFailing(config(2));
  expect([text.includes(message), /ignored|did not shut down/.test(text)]).toEqual([true, false]);
  expect(powerCalls(cluster.sim)).toEqual(["reboot"]);
});

it("shows a static address while the agent is silent, and a new one once it has booted with it", async () => {
  const cluster = await driver();
  cluster.sim.faults.behave("*", { agent: "dead" });
  const at = (ipv4: string) => ({ clone: { name: "debian" }, networks: { net0: { ipv4 } }, wait_for: {} });
  const vm = await cluster.create("proxmox_vm", at("192.0.2.9/24"));
  expect(vm.state.ipv4_address).toBe("192.0.2.9");
  await vm.apply(at("192.0.2.10/24"));
  expect(vm.state.ipv4_address).toBe("192.0.2.9");
  await vm.apply({ ...at("192.0.2.10/24"), memory: "3G" });
  await vm.refresh();
  expect([vm.state.ipv4_address, powerCalls(cluster.sim)]).toEqual(["192.0.2.10", ["start", "reboot"]]);
  await vm.expectEmptyPlan();
});
