// Each job's token, made by the printed commands, does that job on the server.
import { describe, expect, it } from "vitest";
import { readText } from "../../scripts/docs/catalog.ts";
import { JOBS, metOn, needsOf, type Permissions, tokenCommands } from "../../src/cli/doctor/privileges.ts";
import { namesOf } from "../../src/objects/family.ts";
import { sections } from "../../src/provider/catalog.ts";
import type { Values } from "../../src/schema/values.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { connectTo } from "../support/client.ts";
import { simulator } from "../support/cluster.ts";
import { driver } from "../support/driver.ts";
import { tofu } from "../support/engine.ts";
import { allGuests, writes } from "../support/guests.ts";
import { pveum } from "../support/pveum.ts";

const VE = "proxmox_virtual_environment";
const node_name = "pve";

const SAMPLES: Record<string, [string, Values][]> = {
  guests: [["proxmox_vm", { node: "pve", networks: { net0: { bridge: "vmbr0" } } }]],
  files: [["proxmox_volume", { node: "pve", storage: "local-lvm", size: "1G" }]],
  pools: [["proxmox_pool", { poolid: "web" }]],
  snapshots: [["proxmox_snapshot", { vm_id: 100, name: "before" }]],
  ha: [["proxmox_haresource", { resource_id: "vm:100" }]],
  replication: [["proxmox_replication", { id: "100-0", type: "local", target: "pve2" }]],
  backups: [["proxmox_backup_job", { id: "nightly", schedule: "02:00", storage: "local", all: true }]],
  firewall: [
    [`${VE}_firewall_alias`, { name: "office", cidr: "192.0.2.0/24" }],
    [`${VE}_firewall_rules`, { node_name, vm_id: 100, rule: [{ type: "in", action: "ACCEPT" }] }],
    ["proxmox_node_firewall", { node_name, enabled: true }],
  ],
  sdn: [
    ["proxmox_sdn_zone_simple", { id: "lab" }],
    ["proxmox_sdn_vnet", { id: "labnet", zone: "lab" }],
  ],
  networks: [["proxmox_network_linux_bridge", { node_name, name: "vmbr9" }]],
  storages: [["proxmox_storage_directory", { id: "more", path: "/srv/more" }]],
  nodes: [
    [`${VE}_time`, { node_name, time_zone: "Europe/Vienna" }],
    ["proxmox_metrics_server", { name: "stats", type: "graphite", server: "192.0.2.9", port: 2003 }],
  ],
  certificates: [["proxmox_acme_dns_plugin", { plugin: "dns", api: "cf" }]],
  hardware: [["proxmox_hardware_mapping_dir", { name: "media", map: [{ node: "pve", path: "/srv/media" }] }]],
  notifications: [["proxmox_notification_target_gotify", { name: "phones", server: "https://a.test", token: "abc" }]],
  users: [
    [`${VE}_user`, { user_id: "alice@pve" }],
    ["proxmox_user_token", { user_id: "alice@pve", token_name: "ci" }],
    [`${VE}_group`, { group_id: "ops" }],
    [`${VE}_role`, { role_id: "Viewer", privileges: ["VM.Audit"] }],
    ["proxmox_realm_openid", { realm: "sso", issuer_url: "https://id.test", client_id: "pve" }],
  ],
  grants: [["proxmox_acl", { path: "/vms/100", role_id: "PVEVMUser", user_id: "bob@pve" }]],
};

const jobsNamed = (...names: string[]) => JOBS.filter(({ name }) => names.includes(name));
const tokenFor = (sim: Simulator, jobs: typeof JOBS, pve: number) =>
  pveum(sim, tokenCommands(jobs, pve, "drover@pve", []).join("\n"));

it("has a job for each family of the reference", () => {
  const tried = Object.values(SAMPLES).flatMap((samples) => samples.map(([type]) => type));
  const lacking = Object.entries(sections).filter(
    ([title, families]) =>
      !/'s form/.test(title) &&
      !families.some(({ resources = [] }) => resources.flatMap(namesOf).some((type) => tried.includes(type))),
  );

  expect(lacking.map(([title]) => title)).toEqual([]);
});

describe.each([8, 9] as const)("on version %i, the token", (pve) => {
  it.each(Object.entries(SAMPLES))("for %s does that job", async (name, samples) => {
    const storages = [{ id: "tank", type: "zfspool", content: "images" }];
    const guests = [{ vmid: 100, config: { name: "a", scsi0: "tank:1" } }];
    const sim = await simulator({ pve, timeScale: 0.002, cluster: { extends: "lab", storages, guests } });
    await sim.call("POST", "/access/users", { userid: "bob@pve" });
    const jobs = jobsNamed("read", name);
    const api_token = await tokenFor(sim, jobs, pve);
    const cluster = await driver({ sim, env: { PROXMOX_VE_API_TOKEN: api_token } });
    const held = await connectTo(sim, { api_token }).api.get<Permissions>("/access/permissions");
    expect(jobs.flatMap((job) => needsOf(job, pve)).filter((need) => metOn(held, need).length === 0)).toEqual([]);

    const made = [];
    for (const [type, config] of samples) made.unshift(await cluster.create(type, config));

    for (const each of made) {
      expect((await each.expectEmptyPlan()).text).not.toContain("not refreshed");
      await each.destroy();
    }
  });

  it("for guests and backups backs one up and restores it, which that for guests alone stops at", async () => {
    const sim = await simulator({ pve, timeScale: 0.002 });
    const cluster = await driver({
      sim,
      env: { PROXMOX_VE_API_TOKEN: await tokenFor(sim, jobsNamed("read", "guests"), pve) },
    });
    const base = { node: "pve", disks: { scsi0: { size: "1G" } }, firewall: {} };
    const guest = await cluster.create("proxmox_vm", { ...base, backup: { storage: "local", before_destroy: true } });
    sim.requests.length = 0;
    expect((await guest.destroyFailing()).text).toContain("needs the privilege VM.Backup");
    expect(writes(sim)).toEqual([]);

    await sim.call("DELETE", "/access/users/drover@pve");
    for (const { roleid } of await sim.call("GET", "/access/roles"))
      if (roleid.startsWith("Drover")) await sim.call("DELETE", `/access/roles/${roleid}`);
    cluster.env.PROXMOX_VE_API_TOKEN = await tokenFor(sim, jobsNamed("read", "guests", "backups"), pve);
    await guest.destroy();
    await guest.apply({
      ...base,
      restore: { vm_id: 100, storage: "local" },
      backup: { storage: "local", schedule: "daily" },
    });
    await guest.expectEmptyPlan();
  });

  it("for the common jobs, printed with no connection, runs inline cloud-init and administers nothing", async () => {
    const work = await tofu.workspace({ pve });
    const common = JOBS.filter((job) => job.common);
    const api_token = await tokenFor(work.sim, common, pve);
    work.env.PROXMOX_VE_API_TOKEN = api_token;

    await work.init(readText("examples/cloud-image/main.tf"));
    await work.apply();
    expect(work.outputs().address).toMatch(/^\d+\./);
    await work.destroy();

    expect(await allGuests(work.sim)).toEqual([]);
    const { api } = connectTo(work.sim, { api_token });
    for (const [method, path, params] of [
      ["POST", "/storage", { storage: "more", type: "dir", path: "/srv/more" }],
      ["PUT", "/storage/local", { disable: true }],
      ["DELETE", "/storage/local", {}],
      ["PUT", "/nodes/pve/dns", { search: "a.test" }],
      ["POST", "/cluster/sdn/zones", { zone: "lab", type: "simple" }],
      ["POST", "/access/users", { userid: "a@pve" }],
    ] as const) {
      await expect(api.write(method, path, params), path).rejects.toMatchObject({ code: "forbidden" });
    }
  });
});

it("takes no grant on one storage for the right to define storages", () => {
  const held = { "/storage/local": { "Datastore.Allocate": 1 } };
  const met = (name: string) =>
    jobsNamed(name)
      .flatMap((job) => needsOf(job, 9))
      .flatMap((need) => metOn(held, need));

  expect([met("files"), met("storages")]).toEqual([["/storage/local"], []]);
});
