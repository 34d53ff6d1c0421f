import { describe, expect, it } from "vitest";
import type { Params, WriteMethod } from "../../src/pve/api.ts";
import { connectTo, writes } from "../support/client.ts";
import { simulator } from "../support/cluster.ts";

const VM = "/nodes/pve/qemu/301";
const CONTENT = "/nodes/pve/storage/local-lvm/content";
const LATE = "volume 'local-lvm:vm-301-disk-0' does not exist";
const SLOW = "command 'zfs list' failed: got timeout";
const GROW = { disk: "scsi0", size: "20G" };

async function open() {
  const sim = await simulator();
  const { api } = connectTo(sim, {});
  await api.task("POST", "/nodes/pve/qemu", { vmid: 301, scsi0: "local-lvm:1" });
  await api.write("POST", CONTENT, { vmid: 999, filename: "vm-999-disk-0", size: "1G" });
  sim.requests.length = 0;
  return { sim, api };
}

type Case = [kind: "error" | "task-error", message: string, method: WriteMethod, path: string, params: Params];

describe("a failure that passes", () => {
  it.each<Case>([
    ["task-error", LATE, "PUT", `${VM}/resize`, GROW],
    ["task-error", SLOW, "PUT", `${VM}/resize`, GROW],
    ["task-error", "command 'ifreload -a' failed: exit code 89", "PUT", "/nodes/pve/network", {}],
    ["task-error", "timeout waiting on systemd", "POST", `${VM}/status/start`, {}],
    ["task-error", `clone failed: ${SLOW}`, "POST", `${VM}/clone`, { newid: 302 }],
    ["error", "storage 'nfs' is not online", "POST", "/nodes/pve/qemu", { vmid: 302 }],
    ["error", SLOW, "DELETE", VM, {}],
    ["task-error", "dataset is busy", "DELETE", `${CONTENT}/local-lvm:vm-999-disk-0`, {}],
  ])("is outlasted: %s %j of %s %s", async (kind, message, method, path, params) => {
    const { sim, api } = await open();
    sim.faults.add({ kind, method, message });
    await api.task(method, path, params);
    expect(writes(sim)).toHaveLength(2);
  });

  it.each<Case>([
    ["task-error", SLOW, "PUT", `${VM}/resize`, { disk: "scsi0", size: "+1G" }],
    ["task-error", "disk 'scsi1' does not exist", "PUT", `${VM}/resize`, GROW],
    ["task-error", "command 'ifreload -a' failed: exit code 1", "PUT", "/nodes/pve/network", {}],
    ["error", "VM quit/powerdown failed - got timeout", "POST", `${VM}/status/shutdown`, {}],
    ["error", SLOW, "POST", `${VM}/config`, { scsi1: "local-lvm:1" }],
    ["error", "hotplug problem - got timeout", "PUT", `${VM}/config`, { cores: 2, digest: "a" }],
    ["task-error", SLOW, "DELETE", VM, {}],
  ])("is final where a repeat is unsafe or vain: %s %j of %s %s", async (kind, message, method, path, params) => {
    const { sim, api } = await open();
    sim.faults.add({ kind, method, message });
    await expect(api.task(method, path, params)).rejects.toThrow(message);
    expect(writes(sim)).toHaveLength(1);
  });

  it("of a config write is outlasted under its digest, and given up after a few tries", async () => {
    const { sim, api } = await open();
    const { digest } = await api.get<{ digest: string }>(`${VM}/config`);
    sim.faults.add({ kind: "error", method: "PUT", message: SLOW, times: 5 });
    await expect(api.write("PUT", `${VM}/config`, { cores: 2, digest })).rejects.toThrow(SLOW);
    await api.write("PUT", `${VM}/config`, { cores: 2, digest });
    expect(await sim.call("GET", `${VM}/config`)).toMatchObject({ cores: 2 });
  });

  it("of a listing or of a new task's status is outlasted, and an agent's is not", async () => {
    const { sim, api } = await open();
    sim.faults.add({ kind: "error", path: CONTENT, message: SLOW });
    expect(await api.get(CONTENT, { vmid: 999 })).toHaveLength(1);
    sim.faults.add({ kind: "error", path: "*/status", status: 400, message: "Parameter verification failed." });
    await api.task("PUT", `${VM}/resize`, GROW);
    sim.faults.add({ kind: "error", path: "*/agent/*", message: "qmp command 'guest-ping' failed - got timeout" });
    await expect(api.get(`${VM}/agent/network-get-interfaces`)).rejects.toThrow("guest-ping");
  });
});
