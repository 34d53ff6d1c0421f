import { describe, expect, it, vi } from "vitest";
import { UNKNOWN } from "../../src/schema/values.ts";
import { driver } from "../support/driver.ts";
import { fleet, MEMBER, watchDowntime } from "../support/groups.ts";
import { ARCHIVE, allGuests, onServer, writes } from "../support/guests.ts";

const BIGGER = { memory: "3G" };
const CHECKED = { ...MEMBER, wait_for: { command: ["healthy"], timeout: "2s" } };
const WELL = { commands: { healthy: {} } };
const ILL = { commands: { healthy: { exitCode: 1, output: "no quorum\n" } } };
const checked = (count: number, more = {}) =>
  fleet(count, { ...CHECKED, ...more }, { cluster: { extends: "lab", behaviours: { "web-*": WELL, bad: ILL } } });

describe("membership", () => {
  it("is on the server and in no state's tags, follows edits and imports, and is not inherited", async () => {
    const cluster = await driver();
    const config = { name: "web", ...MEMBER, tags: ["a"], group: { name: " Web ", min_ready: "0.5" } };
    const vm = await cluster.create("proxmox_vm", config);
    const server = onServer(cluster.sim, 100);
    expect((await server.config()).tags).toMatch(/^a;drover\.group\.web\+ready500\+wait\w{4}$/);
    expect(vm.state.tags).toEqual(["a"]);
    await vm.expectEmptyPlan();
    const imported = await cluster.import("proxmox_vm", "100");
    expect(imported.state).toMatchObject({ tags: ["a"], group: { name: "web", min_ready: "0.5s", spread: null } });

    await cluster.create("proxmox_vm_qemu", { name: "copy", target_node: "pve", clone_id: 100, vmid: 200 });
    expect(String((await onServer(cluster.sim, 200).config()).tags)).not.toMatch(/drover/);

    await server.set({ tags: "a;by-hand" });
    const untagged = { ...config, tags: null, group: { name: "db", spread: "none", max_unavailable: 2 } };
    await vm.apply(untagged, { atPlan: { ...untagged, group: UNKNOWN } });
    expect((await server.config()).tags).toMatch(/^drover\.group\.db\+none\+max2\+wait\w{4}$/);
    await server.set({ tags: `by-hand;${(await server.config()).tags}` });
    await vm.expectEmptyPlan();
    await vm.apply({ ...untagged, group: null });
    expect((await server.config()).tags).toBe("by-hand");
    await vm.expectEmptyPlan();
  });

  it.each([
    [{ group: { name: "my web" } }, /\[group.name\].*not a group's name/s],
    [{ group: { name: "web", max_unavailable: 0 } }, /\[group.max_unavailable\]/],
    [{ group: { name: "web", min_ready: "soon" } }, /\[group.min_ready\].*not a duration/s],
    [{ template: true }, /\[group\].*template cannot run/s],
    [{ tags: ["drover.group.web"] }, /\[tags\].*joined with group/s],
  ])("refuses %j", async (edit, error) => {
    const vm = (await driver()).resource("proxmox_vm");
    expect((await vm.planFailing({ ...MEMBER, ...edit })).text).toMatch(error);
  });
});

describe("spread", () => {
  const UNEVEN = { cluster: { extends: "lab", nodes: [{ name: "pve", memory: "512G" }] } };
  const nodesOf = async (sim: Parameters<typeof allGuests>[0]) => (await allGuests(sim)).map(({ node }) => node).sort();

  it("outweighs free memory, within a run and between runs", async () => {
    const { sim, apply, members } = await fleet(6, MEMBER, UNEVEN);
    expect(await nodesOf(sim)).toEqual(["pve", "pve", "pve2", "pve2", "pve3", "pve3"]);
    const index = members.findIndex(({ state }) => state.current_node === "pve3");
    await members[index]?.destroy();
    await apply({}, { only: [index] });
    expect(members[index]?.state.current_node).toBe("pve3");
  });

  it("with require refuses a fourth member and a move onto another, and tells the HA manager", async () => {
    const config = { ...MEMBER, ha: {}, group: { name: "web", spread: "require" } };
    const { sim, members, expectSettled } = await fleet(3, config, { ...UNEVEN, timeScale: 0.005 });
    const [first, second, third] = members as [(typeof members)[0], (typeof members)[0], (typeof members)[0]];
    const rules = () => sim.call("GET", "/cluster/ha/rules", { type: "resource-affinity" });
    expect(await nodesOf(sim)).toEqual(["pve", "pve2", "pve3"]);
    expect(await rules()).toMatchObject([{ affinity: "negative", resources: "vm:100,vm:101,vm:102" }]);
    await expectSettled();
    const fourth = await first.driver.resource("proxmox_vm").applyFailing({ ...config, name: "web-3" });
    expect(fourth.text).toMatch(/more members than nodes.*already has a member of group web/s);
    await first.applyFailing({ ...first.config, node: second.state.current_node });
    expect(await nodesOf(sim)).toEqual(["pve", "pve2", "pve3"]);
    await third.apply({ ...third.config, group: { name: "web" } });
    expect(await rules()).toMatchObject([{ resources: "vm:100,vm:101" }]);
    await second.destroy();
    expect(await rules()).toEqual([]);
    await third.expectEmptyPlan();
  });
});

describe("a roll", () => {
  it("keeps to max_unavailable and min_ready, and its waiting uses up no time-out", async () => {
    const group = { name: "web", max_unavailable: 2, min_ready: "1s" };
    const { sim, apply, members, expectSettled } = await fleet(8, { ...MEMBER, group });
    const plan = await members[0]?.plan({ ...members[0].config, ...BIGGER });
    expect(plan?.text).toMatch(/will be restarted.*will roll through group web, 2 at a time/s);
    const { stops, starts } = watchDowntime(sim);
    expect((await apply({ ...BIGGER, timeout: "3500ms" })).join("")).toBe("");
    expect(stops).toHaveLength(8);
    for (const [index, { at }] of stops.slice(2).entries()) expect(at - (starts[index]?.at ?? at)).toBeGreaterThan(990);
    const log = members[0].driver.log.join("\n");
    expect(log).toMatch(/waits for its turn in group web.*Turn 8 of this run/s);
    expect(log.match(/Watching that/g), "each member is watched once").toHaveLength(8);
    await expectSettled();
  });

  it("holds between runs that know nothing of each other, and for containers that move", async () => {
    const config = { image: ARCHIVE, node: "pve", group: { name: "web" } };
    const { sim, apply, expectSettled } = await fleet(4, config, { type: "proxmox_container" });
    const seen = watchDowntime(sim);
    const errors = await Promise.all([0, 1, 2, 3].map((index) => apply({ node: "pve2" }, { only: [index] })));
    expect([errors.flat().join(""), seen.stops.length, seen.most]).toEqual(["", 4, 1]);
    await expectSettled();
  });

  it("stops at a failure, rolls that member back, leaves the others untouched, and goes on next time", async () => {
    const { sim, apply, expectSettled } = await checked(4);
    sim.requests.length = 0;
    const errors = await apply({ ...BIGGER, name: "bad" });
    const failed = errors.findIndex((error) => /no quorum.*was rolled back/s.test(error));
    expect(errors.filter((error) => /left as it is\nThe roll of group web stopped/.test(error))).toHaveLength(3);
    const touched = writes(sim).filter((call) => !call.includes("/agent/"));
    expect(touched.filter((call) => !call.includes(`/${100 + failed}/`))).toEqual([]);
    expect((await allGuests(sim)).map(({ tags }) => tags).join()).not.toMatch(/unready/);
    expect((await apply(BIGGER)).join("")).toBe("");
    await expectSettled();
  });

  it("counts a member that is stopped or failing, and lets that one be mended", async () => {
    const { sim, apply, expectSettled } = await checked(3);
    await onServer(sim, 102).call("POST", "/status/stop");
    await sim.settle();
    sim.faults.behave(101, ILL);
    const seen = watchDowntime(sim);
    const [refused] = await apply(BIGGER, { only: [0] });
    expect(refused).toMatch(
      /may have 1 down, and VM 101 \(web-1\) fails wait_for.command; VM 102 \(web-2\) is stopped/,
    );
    expect(seen.stops).toEqual([]);
    const mended = apply(BIGGER, { only: [1] });
    await vi.waitFor(() => expect(seen.stops).toHaveLength(1), { interval: 5, timeout: 20_000 });
    sim.faults.behave(101, WELL);
    expect([...(await mended), ...(await apply(BIGGER))].join("")).toBe("");
    expect(seen.stops.map(({ vmid }) => vmid)).toEqual([101, 100]);
    await expectSettled();
  });

  it("has the next apply check a member that was left unwell, which another can do for it", async () => {
    const { sim, apply, members, expectSettled } = await checked(2, { rollback_on_failure: false });
    const edit = (index: number) => ({ ...BIGGER, name: index === 0 ? "bad" : "web-1" });
    expect((await apply(edit, { only: [0] }))[0]).toMatch(/no quorum/);
    expect((await members[0]?.plan())?.text).toMatch(/VM 100 \(bad\) will be checked/);
    sim.faults.behave("bad", WELL);
    expect((await apply(edit, { only: [1, 0], parallelism: 1 })).join("")).toBe("");
    expect((await onServer(sim, 100).config()).tags).not.toMatch(/unready/);
    await expectSettled();
  });

  it("fails a member that stops being well within min_ready", async () => {
    const { sim, apply } = await checked(1, { group: { name: "web", min_ready: "1s" } });
    const rolling = apply(BIGGER);
    await vi.waitFor(() => expect(sim.requests.at(-1)?.path).toMatch(/status\/reboot|tasks/), { interval: 2 });
    setTimeout(() => sim.faults.behave(100, ILL), 700);
    expect((await rolling)[0]).toMatch(/did not stay well for 1 s|did not succeed/);
  });

  it("ends the wait for a turn at Ctrl-C", async () => {
    const { sim, apply, members, expectSettled } = await fleet(3, MEMBER);
    const { starts } = watchDowntime(sim);
    const rolling = apply({ ...BIGGER, group: { name: "web", min_ready: "1h" } });
    await vi.waitFor(() => expect(starts).toHaveLength(1), { timeout: 20_000 });
    members[0]?.interrupt();
    expect((await rolling).filter(Boolean)).toHaveLength(3);
    expect((await apply(BIGGER)).join("")).toBe("");
    await expectSettled();
  });
});
