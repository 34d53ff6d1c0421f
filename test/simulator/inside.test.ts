/** What a simulated VM does with its seed, and what its agent says. */
import { describe, expect, it } from "vitest";
import { buildIso } from "../../src/pve/cidata/iso.ts";
import type { Behaviour, Simulator } from "../../src/simulator/index.ts";
import { simulator } from "../support/cluster.ts";
import { tokenRequest } from "../support/sim-http.ts";

const vm = (vmid = 100, node = "pve") => `/nodes/${node}/qemu/${vmid}`;

const RECIPE = `#cloud-boothook
#!/bin/sh
cat > /run/bake.sh <<'END'
cloud-init status --wait || exit
set -e
cloud-init clean --logs --seed
rm -f /etc/ssh/ssh_host_* /var/lib/dbus/machine-id
: > /etc/machine-id
systemctl poweroff
END
systemd-run --no-block --unit=bake -p After=cloud-final.service sh /run/bake.sh
`;

function mime(...parts: [type: string, text: string][]) {
  const encoded = parts.map(
    ([type, text]) =>
      `--edge\nContent-Type: ${type}\nContent-Transfer-Encoding: base64\n\n${Buffer.from(text).toString("base64")}\n`,
  );
  return `Content-Type: multipart/mixed; boundary="edge"\nMIME-Version: 1.0\n\n${encoded.join("")}--edge--\n`;
}

const pass = (sim: Simulator, ms = 3000) => sim.cluster.clock.sleep(ms);

/** Boots VM 100 from a seed on a read-only disk, and lets its cloud-init end. */
async function booted(files: Record<string, string>, behaviour: Partial<Behaviour> = {}) {
  const sim = await simulator({ cluster: { extends: "lab", behaviours: { "*": behaviour } }, timeScale: 0.001 });
  const seed = buildIso({ "meta-data": "instance-id: one\n", "user-data": "#cloud-config\n", ...files });
  sim.putFile("local:import/seed.raw", Buffer.from(seed));
  const disks = { scsi0: "local-lvm:1", scsi1: "local-lvm:0,import-from=local:import/seed.raw,ro=1" };
  await sim.call("POST", "/nodes/pve/qemu", { vmid: 100, agent: 1, ...disks });
  await sim.call("DELETE", "/nodes/pve/storage/local/content/local:import/seed.raw");
  await sim.call("POST", `${vm()}/status/start`);
  await pass(sim);
  return sim;
}

async function exec(sim: Simulator, ...command: string[]) {
  const { body } = await tokenRequest(sim, "POST", `${vm()}/agent/exec`, { command });
  return (await tokenRequest(sim, "GET", `${vm()}/agent/exec-status`, body.data)).body.data;
}

const read = async (sim: Simulator, file: string, path = vm()) =>
  (await sim.call<{ content: string }>("GET", `${path}/agent/file-read`, { file })).content;
const power = async (sim: Simulator) => (await sim.call<{ status: string }>("GET", `${vm()}/status/current`)).status;

describe("a seed on a disk", () => {
  it("is read with its base64 parts, after a snapshot, a clone, a move and a migration", async () => {
    const sim = await booted({ "user-data": mime(["text/cloud-config", "hostname: seeded"]) });
    expect(await read(sim, "/etc/hostname")).toBe("seeded\n");

    await sim.call("POST", `${vm()}/snapshot`, { snapname: "one" });
    await sim.call("POST", `${vm()}/snapshot/one/rollback`);
    await sim.call("POST", `${vm()}/clone`, { newid: 101 });
    await sim.call("POST", `${vm(101)}/migrate`, { target: "pve2" });
    await sim.call("POST", `${vm(101, "pve2")}/move_disk`, { disk: "scsi1", storage: "shared1", format: "qcow2" });
    await sim.call("POST", `${vm(101, "pve2")}/status/start`);

    expect(await read(sim, "/etc/hostname", vm(101, "pve2"))).toBe("seeded\n");
  });
});

describe("the agent", () => {
  it("gives cloud-init's status as the real one does", async () => {
    const disabled = await booted({}, { cloudInit: "disabled" });
    expect((await exec(disabled, "cloud-init", "status", "--wait", "--long"))["out-data"]).toBe(
      "status: disabled\nextended_status: disabled\nboot_status_code: disabled-by-generator\n" +
        "detail: Cloud-init disabled by cloud-init-generator\nerrors: []\nrecoverable_errors: {}\n",
    );

    const broken = await booted({ "user-data": "#cloud-config\nruncmd: [\n" });
    const status = await exec(broken, "cloud-init", "status", "--format", "json");
    expect([status.exitcode, JSON.parse(status["out-data"]).extended_status]).toEqual([2, "degraded done"]);

    const absent = await booted({}, { cloudInit: "absent" });
    const reply = await tokenRequest(absent, "POST", `${vm()}/agent/exec`, { command: "cloud-init" });
    expect([reply.status, reply.reason]).toEqual([596, "Broken pipe"]);
  });

  it("refuses most commands while the guest is frozen", async () => {
    const sim = await booted({}, { frozenMs: Infinity });
    const refusal = await tokenRequest(sim, "POST", `${vm()}/agent/exec`, { command: "true" });
    expect(refusal.reason).toBe("Agent error: Command guest-exec has been disabled: the command is not allowed");
    expect(await sim.call("GET", `${vm()}/agent/network-get-interfaces`)).toMatchObject({
      result: { error: { class: "CommandNotFound" } },
    });
    expect(await sim.call("POST", `${vm()}/agent/fsfreeze-thaw`)).toEqual({ result: 1 });
    expect(await exec(sim, "true")).toEqual({ exited: 1, exitcode: 0 });
  });

  it("runs the commands and has the files that a behaviour gives, also late", async () => {
    const late = (afterMs: number) => ({
      commands: { "probe *": { output: "up\n", afterMs } },
      files: { "/srv/token": { text: "secret", afterMs } },
    });
    const sim = await booted({}, late(1e9));
    expect(await exec(sim, "probe", "web")).toEqual({ exited: 1, exitcode: 1 });
    await expect(read(sim, "/srv/token")).rejects.toThrow("No such file");

    sim.faults.behave(100, late(1000));
    expect(await exec(sim, "probe", "web")).toMatchObject({ exitcode: 0, "out-data": "up\n" });
    expect(await read(sim, "/srv/token")).toBe("secret");
  });

  it.each([
    ["false; true", 0],
    ["set -e; false; true", 1],
    ["false || exit 3; true", 3],
    ["if false; then exit 1; elif true; then exit 2; else exit 3; fi", 2],
    ["echo a > /tmp/a && test -s /tmp/a && ! test -e /tmp/b", 0],
  ])("ends the script %j with %i", async (script, exitcode) => {
    expect(await exec(await booted({}), "sh", "-c", script)).toMatchObject({ exitcode });
  });
});

describe("a guest that is told to power off once cloud-init has succeeded", () => {
  const vendor = { "vendor-data": mime(["text/cloud-boothook", RECIPE]) };

  it("does, and leaves clones their own machine IDs and the agent that it installed", async () => {
    const user = "#cloud-config\npackages: [qemu-guest-agent]\nwrite_files: [{ path: /etc/baked, content: golden }]\n";
    const sim = await booted({ ...vendor, "user-data": user }, { agent: "absent" });
    expect(await power(sim)).toBe("stopped");

    await sim.call("PUT", `${vm()}/unlink`, { idlist: "scsi1", force: 1 });
    await sim.call("POST", `${vm()}/template`);
    for (const newid of [101, 102]) {
      await sim.call("POST", `${vm()}/clone`, { newid });
      await sim.call("POST", `${vm(newid)}/status/start`);
    }
    expect(await read(sim, "/etc/baked", vm(101))).toBe("golden");
    expect(await read(sim, "/etc/machine-id", vm(101))).not.toBe(await read(sim, "/etc/machine-id", vm(102)));
  });

  it.each<[string, Partial<Behaviour>, number]>([
    ["runcmd: [exit 1]", {}, 1],
    ["", { cloudInit: "error" }, 1],
    ["", { cloudInit: "degraded" }, 2],
  ])("stays on with %j and %j", async (user, behaviour, exitcode) => {
    const sim = await booted({ ...vendor, "user-data": `#cloud-config\n${user}` }, behaviour);
    expect(await exec(sim, "cloud-init", "status", "--wait")).toMatchObject({ exitcode });
  });

  it("hangs for as long as cloud-init runs", async () => {
    const sim = await booted(vendor, { cloudInit: "running" });
    expect(await power(sim)).toBe("running");
    sim.faults.behave(100, { cloudInit: "done" });
    await pass(sim);
    expect(await power(sim)).toBe("stopped");
  });

  it("is powered off by power_state even after a failure", async () => {
    const sim = await booted({ "user-data": "#cloud-config\npower_state: { mode: poweroff }" }, { cloudInit: "error" });
    expect(await power(sim)).toBe("stopped");
  });
});
