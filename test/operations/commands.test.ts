import { expect, it, vi } from "vitest";
import { clusterFor } from "../support/cluster.ts";
import { fleet, MEMBER, watchDowntime } from "../support/groups.ts";
import { onServer, powerCalls, writes } from "../support/guests.ts";
import { shown } from "../support/manual.ts";
import { cleanEnv, drover, executable, start } from "../support/programs.ts";
import { cluster } from "./cluster.ts";

async function setUp() {
  const { sim, env } = await clusterFor({ cluster });
  sim.requests.length = 0;
  return { sim, env, run: (...args: string[]) => drover(args, { env }) };
}

it("runs the guide's commands", async () => {
  const { sim, run } = await setUp();
  const lines = shown("operations", "drover backup").match(/(?<=^drover ).*/gm) ?? [];
  for (const line of lines) expect(await run(...line.split(" ")), line).toMatchObject({ code: 0 });
  expect(writes(sim).map((call) => call.split("/").at(-1))).toEqual(["vzdump", "snapshot", "exec", "reboot"]);
});

it("restarts guests by name or VMID, once each, and leaves a stopped one off", async () => {
  const { sim, run } = await setUp();
  const { code, stdout, stderr } = await run("restart", "WEB-1", "100", "102", "box", "--json");
  expect([
    code,
    JSON.parse(stdout)
      .restarted.map(({ vm_id }) => vm_id)
      .sort(),
  ]).toEqual([0, [100, 110]]);
  expect(stderr).toContain("VM 102 (twin) is stopped");
  expect(powerCalls(sim).sort()).toEqual(["reboot", "shutdown", "start"]);
  const states = await Promise.all([100, 102, 110].map((vmid) => onServer(sim, vmid).status()));
  expect(states).toEqual(["running", "stopped", "running"]);
});

it("restarts a group as a roll, and halts it at the first member that does not come back", async () => {
  const behaviours = { "web-*": { commands: { "sh -c ready": {}, "sh -c never": { exitCode: 1 } } } };
  const config = { ...MEMBER, group: { name: "web", max_unavailable: 2 } };
  const { sim, expectSettled } = await fleet(5, config, { cluster: { extends: "lab", behaviours } });
  const { env } = await clusterFor({ sim });
  const seen = watchDowntime(sim);
  const rolled = await drover(["restart", "--group", "Web", "--wait-command", "ready"], { env });
  expect([rolled.code, rolled.stderr, seen.starts.length, seen.most <= 2]).toEqual([0, "", 5, true]);
  await expectSettled();

  const halted = await drover(["restart", "--group", "web", "--wait-command", "never", "--timeout", "3s"], { env });
  expect([halted.code, seen.starts.length, halted.stderr.match(/was left as it is/g)?.length]).toEqual([1, 7, 3]);
  const mended = await drover(["restart", "--group", "web"], { env });
  expect([mended.code, mended.stderr]).toEqual([0, expect.stringContaining("wait_for of group web is not applied")]);
  await expectSettled();
});

it.each([
  [["restart", "web-1", "twin"], 1, /2 guests are named twin\nThey are 101 on pve2, 102 on pve/],
  [["restart", "web-1", "debian"], 1, /VM 9000 \(debian\) is a template/],
  [["restart", "--group", "none"], 1, /There is no group none/],
  [["restart"], 2, /either guests or --group/],
  [["snapshot", "nobody", "first"], 1, /no guest named nobody/],
  [["snapshot", "555", "first"], 1, /There is no guest 555/],
  [["snapshot", "100", "two words"], 2, /2 to 40 letters/],
  [["snapshot", "plain", "first"], 1, /cannot have snapshots/],
  [["snapshot", "box", "first", "--include-memory"], 1, /Only a VM's can/],
  [["backup", "100", "--storage", "local-lvm"], 1, /cannot be backed up to local-lvm\n.*: local/],
  [["backup", "100", "--storage", "local", "--timeout", "soon"], 2, /not a duration/],
  [["exec", "box", "--", "true"], 1, /container 110 \(box\) has no agent/],
  [["exec", "plain", "--", "true"], 1, /Turn `agent` on/],
  [["exec", "102", "--", "true"], 1, /is not running/],
])("refuses %j before any write", async (args, expected, message) => {
  const { sim, run } = await setUp();
  const { code, stderr } = await run(...args);
  expect(stderr).toMatch(message);
  expect([code, writes(sim)]).toEqual([expected, []]);
});

it("takes a snapshot, and replaces none", async () => {
  const { sim, run } = await setUp();
  expect(await run("snapshot", "web-1", "first", "--description", "a, b=c", "--include-memory")).toMatchObject({
    code: 0,
  });
  expect(await run("snapshot", "web-1", "first")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("already has"),
  });
  const [first] = await onServer(sim, 100).call("GET", "/snapshot");
  expect(first).toMatchObject({ name: "first", description: expect.stringContaining("a, b=c"), vmstate: 1 });
});

it("prints a backup's ID, prunes no other, and names the disks that it leaves out", async () => {
  const { sim, run } = await setUp();
  await sim.call("PUT", "/storage/local", { "prune-backups": "keep-last=1" });
  const first = await run("backup", "web-1", "--storage", "Local");
  expect(first.stderr).toContain("leaves out scsi1");
  const second = await vi.waitFor(
    async () => JSON.parse((await run("backup", "100", "--storage", "local", "--json")).stdout),
    20_000,
  );
  const held = await sim.call("GET", "/nodes/pve/storage/local/content", { content: "backup" });
  expect(held.map(({ volid }) => volid).sort()).toEqual([first.stdout.trim(), second.id]);
});

it("hands on a program's output and exit code, and runs it once", async () => {
  const { sim, run } = await setUp();
  expect(await run("exec", "web-1", "--", "check", "--json", "a b")).toMatchObject({
    code: 3,
    stdout: "Grüße\n",
    stderr: "two faults\n",
  });
  expect(writes(sim)).toEqual(["POST /nodes/pve/qemu/100/agent/exec"]);
  const { stdout } = await run("exec", "--json", "100", "--", "echo", "$HOME; a");
  expect(JSON.parse(stdout)).toMatchObject({ exit_code: 0, stdout: "$HOME; a\n" });
  expect(await run("exec", "100", "--", "absent")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("no such program"),
  });
});

it("does not start a program again that a restart has cut short", async () => {
  const { sim, run } = await setUp();
  const running = run("exec", "100", "--", "slow");
  await vi.waitFor(() => expect(writes(sim)).toHaveLength(1), 30_000);
  await onServer(sim, 100).call("POST", "/status/reset");
  expect(await running).toMatchObject({ code: 1, stderr: expect.stringContaining("It is not known how slow ended") });
  expect(writes(sim).filter((call) => call.endsWith("/exec"))).toHaveLength(1);
});

it("ends at its time limit, and with 130 at Ctrl-C", async () => {
  const { sim, env, run } = await setUp();
  expect(await run("exec", "100", "--timeout", "2s", "--", "slow")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("goes on as process"),
  });
  sim.requests.length = 0;
  const running = start(await executable(), ["exec", "100", "--", "slow"], { env: { ...cleanEnv(), ...env } });
  await vi.waitFor(() => expect(writes(sim)).toHaveLength(1), 30_000);
  running.interrupt();
  expect(await running.exit).toMatchObject({ code: 130, stderr: expect.stringContaining("Interrupted") });
});
