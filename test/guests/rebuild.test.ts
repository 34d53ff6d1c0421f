import { describe, expect, it } from "vitest";
import { UNKNOWN } from "../../src/schema/values.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { driver } from "../support/driver.ts";
import { contentsOf, IMAGES, stamp } from "../support/groups.ts";
import { makeTemplate, onServer, parts, tokenWith, volumes, writes } from "../support/guests.ts";

const REBUILT = { name: "web", rebuild_on_source_change: true };
const DATA = { scsi1: { size: "1G" } };
const MOUNTS = { mounts: { mp0: { path: "/srv", size: "1G" } }, networks: { net0: { ipv4: "dhcp" } } };

/** Each is made from the first, and rebuilt from the second. `root` and `data` are slots. */
const VM = { type: "proxmox_vm", root: "scsi0", data: "scsi1" };
const CONTAINER = { type: "proxmox_container", root: "rootfs", data: "mp0" };
const image = (name: string) => ({ disks: { ...DATA, scsi0: { image: `local:import/${name}.qcow2`, size: "5G" } } });
const CASES = [
  {
    ...VM,
    what: "a template on another node",
    both: { node: "pve2", disks: DATA },
    from: { clone: { name: "debian" } },
    to: { clone: { name: "next" } },
  },
  {
    ...VM,
    what: "a linked template",
    both: { node: "pve", disks: DATA },
    from: { clone: { name: "debian" } },
    to: { clone: { name: "next", linked: true } },
  },
  { ...VM, what: "an image", both: { node: "pve" }, from: image("tiny"), to: image("next") },
  {
    ...CONTAINER,
    what: "an archive",
    both: MOUNTS,
    from: { image: "local:vztmpl/tiny.tar.gz" },
    to: { image: "local:vztmpl/debian-13.tar.zst" },
  },
  {
    ...CONTAINER,
    what: "a template",
    both: MOUNTS,
    from: { image: "local:vztmpl/tiny.tar.gz" },
    to: { clone: { name: "next-ct" } },
  },
];

async function made({ type, both, from, root, data }: (typeof CASES)[number], more = {}) {
  const cluster = await driver({ cluster: IMAGES, timeScale: 0.001 });
  const guest = await cluster.create(type, { ...REBUILT, ...both, ...from, ...more });
  const { sim } = cluster;
  stamp(sim, 100, root, "old system");
  stamp(sim, 100, data, "data");
  const holds = () => [root, data].map((slot) => contentsOf(sim, 100, slot));
  return { cluster, sim, guest, server: onServer(sim, 100), holds };
}

const vmIds = (sim: Simulator) => [...sim.cluster.guests.keys()].filter((id) => id < 9000 || id > 9999);

describe.each(CASES)("a rebuild of $type from $what", (kase) => {
  const { root, data, both, from, to } = kase;
  const [old, next] = [from, to].map((source) => ({ ...REBUILT, ...both, ...source }));

  it("is rolled back if the guest does not start, and then renews only the system", async () => {
    const { sim, guest, server, holds } = await made(kase);
    const [before, held] = [await server.config(), await volumes(sim)];
    sim.faults.add({ kind: "task-error", path: "*/status/start", message: "no boot" });
    expect((await guest.applyFailing(next)).text).toMatch(/no boot.*old settings and disks, and runs again/s);
    expect([holds(), await volumes(sim), vmIds(sim)]).toEqual([["old system", "data"], held, [100]]);
    expect({ ...(await server.config()), digest: "" }).toEqual({ ...before, digest: "" });
    await guest.expectEmptyPlan(old);

    sim.requests.length = 0;
    const plan = await guest.apply(next);
    expect(plan.text).toMatch(
      new RegExp(`will be rebuilt\nThe contents of ${root} .* will be lost. The data on ${data} stays`),
    );
    const after = await server.config();
    expect([holds(), await server.status(), vmIds(sim)]).toEqual([[undefined, "data"], "running", [100]]);
    const same = ({ digest, ostype, [root]: disk, ...rest }: Record<string, string>) => ({
      ...rest,
      size: parts(disk).size,
    });
    expect(same(after)).toEqual(same(before));
    if (kase.what === "an archive") expect([before.ostype, after.ostype]).toEqual(["alpine", "debian"]);
    expect(await volumes(sim)).toHaveLength(held.length);
    const calls = writes(sim).map((call) => call.split("/").at(-1));
    const down = calls.slice(calls.indexOf("shutdown"), calls.indexOf("start") + 1);
    expect(down).toEqual(["shutdown", "config", "start"]);
    await guest.expectEmptyPlan();
  });
});

describe("a rebuild", () => {
  const [kase] = CASES as [(typeof CASES)[number]];
  const [old, next] = [kase.from, kase.to].map((source) => ({ ...REBUILT, ...kase.both, ...source }));
  const FAILING = { wait_for: { command: ["false"], timeout: "200ms" } };

  it("keeps the old disk of a guest that fails its wait, for an edit that is undone or mended", async () => {
    const { sim, guest, holds } = await made(kase);
    const held = await volumes(sim);
    for (const attempt of [1, 2]) {
      await guest.applyFailing({ ...next, ...FAILING });
      expect([attempt, holds(), (await volumes(sim)).length]).toEqual([attempt, [undefined, "data"], held.length + 1]);
    }
    expect((await guest.apply(old)).text).toMatch(/will get its old disks back/);
    expect([holds(), await volumes(sim)]).toEqual([["old system", "data"], held]);
    await guest.applyFailing({ ...next, ...FAILING });
    await guest.apply(next);
    expect([holds(), (await volumes(sim)).length]).toEqual([[undefined, "data"], held.length]);
    await guest.expectEmptyPlan();
  });

  it("is announced for a source that is not known yet, and not made if that turns out the same", async () => {
    const { guest, holds } = await made(kase);
    const atPlan = { ...old, clone: { name: UNKNOWN } };
    expect((await guest.apply(old, { atPlan })).text).toMatch(/may be rebuilt/);
    expect(holds()).toEqual(["old system", "data"]);
    await guest.apply(next, { atPlan });
    expect(holds()).toEqual([undefined, "data"]);
  });

  it("backs the guest up first, leaves a stopped one stopped, and keeps a disk that a snapshot holds", async () => {
    const backup = { storage: "local", before_destroy: true };
    const more = {
      power: "stopped",
      backup,
      disks: { scsi0: { storage: "local-lvm" }, scsi1: { size: "1G", storage: "local-lvm" } },
    };
    const { sim, guest, server, holds } = await made(kase, more);
    await server.call("POST", "/snapshot", { snapname: "before" });
    await sim.settle();
    expect((await guest.apply({ ...next, ...more })).text).toMatch(/was backed up first.*A snapshot holds/s);
    expect([holds(), await server.status()]).toEqual([[undefined, "data"], "stopped"]);
    await guest.expectEmptyPlan();
  });

  it("is refused or warned of at plan where it cannot work", async () => {
    const { sim, guest } = await made(kase);
    await makeTemplate(sim, 9100, { name: "two", scsi0: "local-lvm:1", scsi1: "local-lvm:1", scsi2: "local-lvm:1" });
    await makeTemplate(sim, 9101, { name: "virtio", virtio0: "local-lvm:1" });
    sim.requests.length = 0;
    const refusals: [object, RegExp][] = [
      [{ rebuild_on_source_change: null }, /= true .*\n.*= false .*\n {2}rebuild_on_source_change = true/],
      [{ rebuild_on_source_change: UNKNOWN }, /rebuild_on_source_change is not known yet/],
      [{ replace_on_source_change: true }, /Remove one of the two/],
      [{ protection: true }, /cannot be rebuilt\nIt is protected/],
      [{ restart: "never" }, /would have to restart/],
      [{ node: "pve3" }, /also to move/],
      [{ clone: { name: "two" } }, /disk in scsi2, and a rebuild adds none/],
      [{ clone: { name: "virtio" }, disks: { ...DATA, virtio0: null } }, /has no disk in scsi0/],
      [{ clone: { name: "next", linked: true } }, /linked clone cannot go to pve2/],
    ];
    for (const [edit, error] of refusals) expect((await guest.planFailing({ ...next, ...edit })).text).toMatch(error);
    expect((await guest.applyFailing({ ...next, clone: { name: "nope" } })).text).toMatch(/Unless this run creates it/);
    expect(writes(sim)).toEqual([]);
  });

  it("renews each disk that came from the template, and no other, with a login for one pool", async () => {
    const cluster = await driver({ timeScale: 0.001 });
    const { sim } = cluster;
    const disk = "local-lvm:1";
    await sim.call("POST", "/pools", { poolid: "web" });
    await makeTemplate(sim, 9100, { pool: "web", scsi0: disk, scsi1: disk, efidisk0: disk });
    await makeTemplate(sim, 9101, { pool: "web", scsi0: disk, scsi1: disk, scsi2: disk, efidisk0: disk });
    Object.assign(cluster.env, await tokenWith(sim, { "/pool/web": "PVEAdmin", "/storage": "PVEDatastoreUser" }));
    const config = { ...REBUILT, node: "pve", pool: "web", clone: { vm_id: 9100 }, disks: { scsi2: { size: "1G" } } };
    const vm = await cluster.create("proxmox_vm", config);
    const slots = ["scsi0", "scsi1", "scsi2", "efidisk0"];
    for (const slot of slots) stamp(sim, 100, slot, "kept");
    await vm.apply({ ...config, clone: { vm_id: 9101 } });
    expect(slots.map((slot) => contentsOf(sim, 100, slot))).toEqual([undefined, undefined, "kept", "kept"]);
    await vm.expectEmptyPlan();
  });

  it.each([{}, { scsi1: "local-lvm:1" }])("renews only the boot disk of a restored VM, from %o", async (more) => {
    const cluster = await driver({ timeScale: 0.001 });
    const { sim } = cluster;
    await makeTemplate(sim, 9100, { name: "next", scsi0: "local-lvm:1", ...more });
    const base = { ...REBUILT, node: "pve", power: "stopped" };
    const backup = { storage: "local", before_destroy: true };
    await (await cluster.create("proxmox_vm", { ...base, clone: { name: "debian" }, disks: DATA, backup })).destroy();
    const vm = await cluster.create("proxmox_vm", { ...base, restore: { vm_id: 100, storage: "local" } });
    stamp(sim, 100, "scsi0", "old system");
    stamp(sim, 100, "scsi1", "data");
    await vm.apply(base);
    const { text } = await vm.apply({ ...base, clone: { name: "next" } });
    expect(text).toMatch(/The contents of scsi0 \([^)]*\) will be lost. The data on scsi1 stays./);
    expect(contentsOf(sim, 100, "scsi0")).not.toBe("old system");
    expect(contentsOf(sim, 100, "scsi1")).toBe("data");
    await vm.expectEmptyPlan();
  });

  it("is known again after a kill by a container with no card, and its scratch guest goes with a destroy", async () => {
    const { sim, guest } = await made(CASES[3], { networks: null });
    const { state, private: data, config } = guest;
    const edited = {
      ...config,
      ...CASES[3].to,
      wait_for: { ipv4: true, timeout: "200ms" },
      rollback_on_failure: false,
    };
    await guest.applyFailing(edited);
    Object.assign(guest, { state, private: data });
    sim.faults.add({ kind: "error", method: "DELETE", message: "refused", times: "always" });
    expect((await guest.applyFailing(edited)).text).toMatch(/has left disks or a scratch guest behind/);
    sim.faults.clear();
    await guest.destroy();
    expect([vmIds(sim), await volumes(sim)]).toEqual([[], []]);
  });

  it("is named by the plan that replaces a member", async () => {
    const member = {
      node: "pve",
      group: { name: "web" },
      rebuild_on_source_change: null,
      replace_on_source_change: true,
    };
    const { guest } = await made(kase, member);
    expect((await guest.plan({ ...next, ...member })).text).toMatch(/will not roll.*rebuild_on_source_change/s);
  });
});
