import { describe, expect, it } from "vitest";
import { driver } from "../support/driver.ts";
import { contentsOf, IMAGES, stamp } from "../support/groups.ts";
import { allGuests, onServer, parts, tokenWith, writes } from "../support/guests.ts";

const VM = { name: "web", node: "pve", clone: { name: "debian" }, rollback_on_failure: true, wait_for: {} };
const FAILING = { cpu: { cores: 2 }, wait_for: { command: ["false"], timeout: "100ms" } };

async function made(config: object) {
  const cluster = await driver({ cluster: IMAGES, timeScale: 0.001 });
  const guest = await cluster.create("proxmox_vm", { ...VM, ...config });
  const { sim } = cluster;
  const fail = async (edit: object) => {
    const { text } = await guest.applyFailing({ ...VM, ...config, ...FAILING, ...edit });
    expect(text).toContain("was rolled back");
    return text;
  };
  return { cluster, sim, guest, server: onServer(sim, 100), fail };
}

describe("a rollback", () => {
  it("does not take a new disk for the deleted one whose name it got", async () => {
    const { server, fail } = await made({ on_disk_removal: "delete", disks: { scsi1: { size: "1G" } } });
    const before = await server.config();
    expect(await fail({ disks: { scsi2: { size: "1G" } } })).toContain("removed from scsi1 could not be put back");
    const after = await server.config();
    expect([after.scsi1, after.scsi2, after.description]).toEqual([undefined, before.scsi1, undefined]);
  });

  it("leaves each moved disk in its slot, though one has got the other's name", async () => {
    const on = (first: string, second: string, ssd: boolean) => ({
      disks: { scsi1: { size: "1G", storage: first, ssd }, scsi2: { size: "1G", storage: second, ssd } },
    });
    const { sim, fail } = await made(on("local-lvm", "shared1", false));
    await fail(on("shared1", "local-lvm", true));
    const { scsi1, scsi2 } = await onServer(sim, 100).config();
    expect([scsi1, scsi2]).toEqual([expect.stringMatching(/^shared1:/), expect.stringMatching(/^local-lvm:/)]);
  });

  it("takes a disk back from the slot that it was given to", async () => {
    const { sim, server, fail } = await made({ disks: { scsi1: { size: "1G" } } });
    stamp(sim, 100, "scsi1", "data");
    await fail({ disks: { scsi2: { volume: parts((await server.config()).scsi1)[""] } } });
    expect([contentsOf(sim, 100, "scsi1"), (await server.config()).scsi2]).toEqual(["data", undefined]);
  });

  it("does not make an inherited card ours by putting it back", async () => {
    const { guest, server, fail } = await made({});
    const before = await server.config();
    await fail({ networks: { net0: null, net1: { bridge: "vmbr1" } } });
    expect({ ...(await server.config()), digest: "" }).toEqual({ ...before, digest: "" });
    await guest.expectEmptyPlan(VM);
  });

  it("gives the address filter the old address back", async () => {
    const at = (ipv4: string) => ({ networks: { net0: { ipv4 } }, firewall: { ip_filter: true } });
    const { guest, server, fail } = await made(at("192.0.2.5/24"));
    await fail(at("192.0.2.6/24"));
    expect(await server.call("GET", "/firewall/ipset/ipfilter-net0")).toMatchObject([{ cidr: "192.0.2.5" }]);
    await guest.expectEmptyPlan({ ...VM, ...at("192.0.2.5/24") });
  });

  it("gives back a firewall that was made by hand, and leaves it alone afterwards", async () => {
    const { guest, server, fail } = await made({});
    await server.call("POST", "/firewall/rules", { type: "in", action: "ACCEPT", macro: "SSH", enable: 1 });
    await server.call("PUT", "/firewall/options", { enable: 1 });
    await fail({ firewall: { outbound: "drop", rules: [{ macro: "HTTP" }] } });
    const { digest: _, ...options } = await server.call("GET", "/firewall/options");
    expect([options, await server.call("GET", "/firewall/rules")]).toMatchObject([{ enable: 1 }, [{ macro: "SSH" }]]);
    expect(options).not.toHaveProperty("policy_out");
    await guest.expectEmptyPlan(VM);
  });
});

describe("a rebuild", () => {
  const REBUILT = { rebuild_on_source_change: true };

  it.each([
    ["has left a drained node", "pve2"],
    ["has stayed on a drained node", "pve"],
  ])("is made where the guest is, if that %s, and keeps it able to have snapshots", async (_, node) => {
    const { sim, guest, server } = await made(REBUILT);
    stamp(sim, 100, "scsi0", "old system");
    await server.set({ tags: "drover.drained+pve+100" });
    if (node !== "pve") await server.call("POST", "/migrate", { target: node, online: 1 });
    await sim.settle();
    await guest.apply({ ...VM, ...REBUILT, clone: { name: "next" } });
    expect([contentsOf(sim, 100, "scsi0"), (await server.row()).node]).toEqual([undefined, node]);
    expect((await server.config()).scsi0).toMatch(/^shared1:.*\.qcow2,/);
    await guest.expectEmptyPlan();
  });
});

it("restores a backup that was made while the guest bore Drover's note", async () => {
  const { cluster, sim, guest, server } = await made({});
  await server.set({ description: "Mine\n\n<!-- Drover is at work: vmid=100&creating=abc&added=scsi0 -->" });
  await sim.call("POST", "/nodes/pve/vzdump", { vmid: 100, storage: "local" });
  await guest.destroy();
  for (const vm_id of [100, 101]) {
    const back = await cluster.create("proxmox_vm", { vm_id, restore: { vm_id: 100, storage: "local" }, wait_for: {} });
    expect((await onServer(sim, vm_id).config()).description).toBe("Mine");
    await back.expectEmptyPlan();
  }
});

describe("where the datacenter restricts tags", () => {
  const [CLOSED, REGISTERED] = [{ "user-tag-access": "user-allow=none" }, { "registered-tags": "gold" }];
  const [AUDITOR, TENANT] = [{ "/": "PVEAdmin" }, { "/vms": "PVEAdmin", "/storage": "PVEAdmin", "/sdn": "PVEAdmin" }];
  const [GROUP, NEXT] = [{ group: { name: "web" } }, { clone: { name: "next" }, rebuild_on_source_change: true }];

  async function restricted(options: object, grants: Record<string, string>, config = {}) {
    const lab = await made(config);
    await onServer(lab.sim, 9001).set({ tags: "gold" });
    await lab.sim.call("PUT", "/cluster/options", options);
    const limited = await driver({ sim: lab.sim, env: await tokenWith(lab.sim, grants) });
    Object.assign(lab.guest, { driver: limited });
    return { ...lab, limited };
  }

  it.each([
    ["joining a group", CLOSED, AUDITOR, {}, GROUP],
    ["a member's restart", CLOSED, AUDITOR, GROUP, { ...GROUP, cpu: { cores: 2 } }],
    ["a rebuild", CLOSED, AUDITOR, {}, NEXT],
    ["a registered tag", REGISTERED, AUDITOR, {}, { tags: ["gold"] }],
    ["a tag that is in use and not allowed", REGISTERED, TENANT, {}, { tags: ["gold"] }],
  ])("the plan refuses %s", async (_, options, grants, config, edit) => {
    const { guest } = await restricted(options, grants, config);
    const { text } = await guest.planFailing({ ...VM, ...edit });
    expect(text).toMatch(/needs Sys.Modify on \/\. The datacenter's user-tag-access/);
    await guest.expectEmptyPlan();
  });

  it("the plan refuses a new member, and takes it once its tag is listed", async () => {
    const { sim, limited } = await restricted(CLOSED, AUDITOR);
    const [member, config] = [
      limited.resource("proxmox_vm"),
      { ...VM, ...GROUP, name: "new", vm_id: 200, wait_for: null },
    ];
    expect((await member.planFailing(config)).text).toMatch(/\[group\].*drover.group.web/s);
    await sim.call("PUT", "/cluster/options", {
      "user-tag-access": "user-allow=list,user-allow-list=drover.group.web",
    });
    await member.apply(config);
    expect((await onServer(sim, 200).config()).tags).toBe("drover.group.web");
    await member.expectEmptyPlan();
  });

  it("a login with Sys.Modify may use any", async () => {
    const { guest, server } = await restricted({ ...CLOSED, ...REGISTERED }, { "/": "Administrator" });
    await guest.apply({ ...VM, ...GROUP, tags: ["gold", "new"] });
    expect((await server.config()).tags).toMatch(/^drover.group.web.*;gold;new$/);
    await guest.expectEmptyPlan();
  });

  it("a login that cannot read the restriction is told at apply", async () => {
    const { guest } = await restricted(CLOSED, TENANT);
    expect((await guest.applyFailing({ ...VM, ...GROUP })).text).toContain("user-tag-access");
  });

  it("a guest is rebuilt from a template with a registered tag", async () => {
    const { sim, guest, server } = await restricted(REGISTERED, AUDITOR);
    stamp(sim, 100, "scsi0", "old");
    await guest.apply({ ...VM, ...NEXT });
    expect([contentsOf(sim, 100, "scsi0"), (await server.config()).tags]).toEqual([undefined, undefined]);
    expect((await allGuests(sim)).length).toBe(1);
    await guest.expectEmptyPlan();
  });
});

it.each([
  ["VM.Backup", { clone: { name: "next" }, backup: { storage: "local", before_destroy: true } }],
  ["VM.GuestAgent.Unrestricted", { cpu: { cores: 2 }, wait_for: { command: ["true"] } }],
])("finds that the login lacks %s before the guest goes down", async (privilege, edit) => {
  const { sim, guest } = await made({});
  const granted = Object.keys(await sim.call("GET", "/access/roles/PVEAdmin")).filter((each) => each !== privilege);
  await sim.call("POST", "/access/roles", { roleid: "Most", privs: granted.join(" ") });
  Object.assign(guest, { driver: await driver({ sim, env: await tokenWith(sim, { "/": "Most" }) }) });
  const edited = { ...VM, rebuild_on_source_change: true, ...edit };
  sim.requests.length = 0;
  expect((await guest.plan(edited)).text).toContain(`needs the privilege ${privilege}`);
  expect((await guest.applyFailing(edited)).errors[0]?.summary).toContain(privilege);
  expect(writes(sim)).toEqual([]);
});

it("keeps to the backup job that an imported guest brought, after that is replaced", async () => {
  const { cluster, sim } = await made({ vm_id: 100 });
  await sim.call("POST", "/cluster/backup", { id: "mine", vmid: "100", storage: "local", schedule: "01:00" });
  const guest = await cluster.import("proxmox_vm", "100");
  const at = (schedule: string) => ({ ...VM, vm_id: 100, backup: { storage: "local", schedule } });
  await guest.apply(at("01:00"));
  await guest.apply({ ...at("02:00"), clone: { vm_id: 9000 }, replace_on_source_change: true });
  expect(await sim.call("GET", "/cluster/backup")).toMatchObject([{ id: "mine", schedule: "02:00" }]);
  await guest.expectEmptyPlan();
});

it("says that a new address costs an imported VM its inline data", async () => {
  const at = (ipv4: string) => ({ networks: { net0: { ipv4 } } });
  const { cluster } = await made({ ...at("192.0.2.5/24"), cloud_init: { user_data: "#cloud-config\n{}\n" } });
  const guest = await cluster.import("proxmox_vm", "100");
  expect((await guest.apply(at("192.0.2.5/24"))).text).not.toContain("will lose");
  expect((await guest.plan(at("192.0.2.6/24"))).text).toContain("will lose its inline cloud-init data");
});
