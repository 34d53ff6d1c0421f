import { describe, expect, it } from "vitest";
import type { Simulator } from "../../src/simulator/index.ts";
import { driver } from "../support/driver.ts";
import { describeLifeCycle, sample } from "../support/generated-life-cycle.ts";

const USER = "proxmox_virtual_environment_user";
const GROUP = "proxmox_virtual_environment_group";
const ROLE = "proxmox_virtual_environment_role";

type Row = Record<string, unknown>;

const grants = (sim: Simulator) => sim.call<Row[]>("GET", "/access/acl");

async function people(sim: Simulator) {
  for (const groupid of ["ops", "dev"]) await sim.call("POST", "/access/groups", { groupid });
  for (const userid of ["ann@pve", "ben@pve"]) await sim.call("POST", "/access/users", { userid });
  await sim.call("POST", "/access/users/ann@pve/token/ci");
}

const withGrants = (path: string, key: string) => async (sim: Simulator, state: Row) => ({
  ...(await sim.call<Row>("GET", `${path}/${state[key]}`)),
  grants: await grants(sim),
});

const acl = sample([
  { path: "/vms", role_id: "PVEAuditor", propagate: true },
  { path: "/storage/local", role_id: "PVEDatastoreUser" },
]);

describeLifeCycle(USER, {
  asRoot: true,
  setup: people,
  view: withGrants("/access/users", "user_id"),
  config: { user_id: "carol@pve" },
  samples: {
    user_id: "dave@pam",
    password: "correct horse",
    enabled: sample(false, { holds: { enable: 0 } }),
    expiration_date: sample("2040-01-01T02:00:00+02:00", { holds: { expire: 2208988800 } }),
    first_name: sample("Carol", { holds: { firstname: "Carol" } }),
    last_name: sample("Öberg", { holds: { lastname: "Öberg" } }),
    email: "carol@example.test",
    comment: sample("Night shift: a & b\n", { holds: { comment: "Night shift: a & b" } }),
    keys: "cccccbcdefgh",
    groups: ["ops", "dev"],
    acl,
  },
});

describeLifeCycle(GROUP, {
  view: withGrants("/access/groups", "group_id"),
  config: { group_id: "ops" },
  samples: { group_id: "dev", comment: "Night shift", acl },
});

describeLifeCycle(ROLE, {
  config: { role_id: "Deployer", privileges: ["VM.Audit"] },
  samples: { role_id: "Builder", privileges: sample(["VM.Clone", "VM.Allocate"]).or([]) },
});

describeLifeCycle("proxmox_acl", {
  setup: people,
  view: async (sim, { path, role_id, user_id, group_id, token_id }) =>
    (await grants(sim)).find(
      (row) =>
        row.path === path.replace(/\/$/, "") &&
        row.roleid === role_id &&
        row.ugid === (user_id ?? group_id ?? token_id),
    ),
  config: { path: "/vms", role_id: "PVEAuditor", user_id: "ann@pve" },
  samples: {
    path: "/storage/local/",
    role_id: "PVEVMUser",
    propagate: sample(false, { holds: { propagate: 0 } }),
    user_id: "ben@pve",
    group_id: sample("ops", { with: { user_id: null }, holds: { type: "group" } }),
    token_id: sample("ann@pve!ci", { with: { user_id: null }, holds: { type: "token" } }),
  },
});

describeLifeCycle("proxmox_user_token", {
  setup: people,
  config: { user_id: "ann@pve", token_name: "deploy" },
  samples: {
    user_id: "ben@pve",
    token_name: "backup",
    comment: "Rotated yearly",
    expiration_date: sample("2040-01-01T00:00:00Z", { holds: { expire: 2208988800 } }),
    privileges_separation: sample(false, { holds: { privsep: 0 } }),
  },
});

const ldap = { realm: "corp", server1: "ldap.example.test", base_dn: "dc=example,dc=test" };

describeLifeCycle("proxmox_realm_ldap", {
  config: ldap,
  samples: {
    realm: "lab",
    comment: "Company directory",
    default: sample(true, { holds: { default: 1 } }),
    server1: "192.0.2.5",
    server2: "192.0.2.6",
    port: 1389,
    mode: "ldap+starttls",
    secure: sample(true, { holds: { secure: 1 } }),
    ssl_version: "tlsv1_3",
    verify: sample(true, { holds: { verify: 1 } }),
    ca_path: "/etc/ssl/corp.pem",
    cert_path: sample("/c.pem", { with: { cert_key_path: "/c.key" }, holds: { cert: "/c.pem", certkey: "/c.key" } }),
    base_dn: "ou=people,dc=example,dc=test",
    bind_password: sample("bind secret", { with: { bind_dn: "cn=reader,dc=example,dc=test" } }),
    user_attr: "sAMAccountName",
    case_sensitive: sample(false, { holds: { "case-sensitive": 0 } }),
    user_classes: "person,user",
    filter: "(memberOf=cn=staff)",
    group_dn: "ou=groups,dc=example,dc=test",
    group_classes: "groupOfNames",
    group_filter: "(cn=pve-*)",
    group_name_attr: "cn",
    sync_attributes: "email=mail,firstname=givenName",
    sync_defaults_options: sample("scope=both,full=1,enable-new=1", {
      holds: { "sync-defaults-options": "enable-new=1,remove-vanished=entry;properties,scope=both" },
    }),
  },
});

describeLifeCycle("proxmox_realm_openid", {
  config: { realm: "sso", issuer_url: "https://id.example.test", client_id: "pve" },
  samples: {
    realm: "login",
    comment: "Single sign-on",
    default: sample(true, { holds: { default: 1 } }),
    issuer_url: "https://auth.example.test",
    client_id: "cluster",
    client_key: "first secret",
    client_key_wo: sample("second secret", {
      with: { client_key_wo_version: 1 },
      holds: { "client-key": "second secret" },
    }),
    autocreate: sample(true, { holds: { autocreate: 1 } }),
    username_claim: "email",
    groups_claim: "roles",
    groups_autocreate: sample(true, { holds: { "groups-autocreate": 1 } }),
    groups_overwrite: sample(true, { holds: { "groups-overwrite": 1 } }),
    scopes: "email groups",
    prompt: "consent",
    acr_values: "mfa",
    audiences: "portal",
    query_userinfo: sample(false, { holds: { "query-userinfo": 0 } }),
  },
});

describe("inline grants", () => {
  it("leave a stand-alone grant alone, also when the last block goes", async () => {
    const cluster = await driver();
    const user = await cluster.create(USER, { user_id: "ann@pve", acl: [{ path: "/vms/", role_id: "PVEAuditor" }] });
    const apart = await cluster.create("proxmox_acl", { path: "/storage", role_id: "PVEAuditor", user_id: "ann@pve" });
    await user.expectEmptyPlan();
    await user.apply({ user_id: "ann@pve" });
    expect(await grants(cluster.sim)).toMatchObject([{ path: "/storage" }]);
    await apart.expectEmptyPlan();
  });
});

describe("a user", () => {
  it("keeps the server's mark of a second factor", async () => {
    const cluster = await driver();
    const user = await cluster.create(USER, { user_id: "ann@pve" });
    await cluster.sim.call("PUT", "/access/users/ann@pve", { keys: "x" });
    await user.expectEmptyPlan();
    await user.apply({ user_id: "ann@pve", comment: "New" });
    expect(await cluster.sim.call("GET", "/access/users/ann@pve")).toMatchObject({ keys: "x", comment: "New" });
  });

  it("is refused a new password at plan under a token", async () => {
    const user = await (await driver()).create(USER, { user_id: "ann@pve", password: "first secret" });
    const { text } = await user.planFailing({ user_id: "ann@pve", password: "second secret" });
    expect(text).toMatch(/\[password\] The password cannot be changed with an API token/);
  });

  it("is refused a password after an import under a token, unless it is ignored", async () => {
    const cluster = await driver();
    await cluster.sim.call("POST", "/access/users", { userid: "ann@pve", password: "first secret" });
    const user = await cluster.import(USER, "ann@pve");
    const config = { user_id: "ann@pve", password: "second secret" };
    expect((await user.planFailing(config)).text).toContain("ignore_changes");
    user.ignored = ["password"];
    await user.expectEmptyPlan(config);
  });

  it("changes another's password when the provider is not root", async () => {
    const cluster = await driver();
    const { sim, env } = cluster;
    await sim.call("POST", "/access/users", { userid: "admin@pve", password: "admin secret" });
    await sim.call("PUT", "/access/acl", { path: "/", roles: "Administrator", users: "admin@pve" });
    Object.assign(env, {
      PROXMOX_VE_API_TOKEN: undefined,
      PROXMOX_VE_USERNAME: "admin@pve",
      PROXMOX_VE_PASSWORD: "admin secret",
    });
    const user = await cluster.create(USER, { user_id: "ann@pve", password: "first secret" });
    await user.apply({ user_id: "ann@pve", password: "second secret" });
    const login = await sim.call("POST", "/access/ticket", { username: "ann@pve", password: "second secret" });
    expect(login).toMatchObject({ username: "ann@pve" });
  });

  it.each(["2040-01-01", "2040-02-30T00:00:00Z", "1960-01-01T00:00:00Z"])("is refused the expiry %s", async (time) => {
    const { text } = await (await driver()).resource(USER).planFailing({ user_id: "ann@pve", expiration_date: time });
    expect(text).toMatch(/\[expiration_date\].*\n.*RFC 3339/);
  });
});

describe("a token", () => {
  it("has a secret that works, even if the first answer is lost", async () => {
    const cluster = await driver();
    cluster.sim.faults.add({ kind: "lost-reply", method: "POST", path: "*/token/*" });
    const config = { user_id: "root@pam", token_name: "deploy", privileges_separation: false };
    const token = await cluster.create("proxmox_user_token", config);
    await token.apply({ ...config, comment: "Kept" });
    cluster.env.PROXMOX_VE_API_TOKEN = token.state.value;
    await token.expectEmptyPlan();
  });
});

describe("a role", () => {
  it.each([
    [9, "VM.Monitor", "only before Proxmox VE 9.0"],
    [8, "VM.GuestAgent.Audit", "needs Proxmox VE 9.0"],
  ] as const)("on PVE %i is refused %s at plan", async (pve, privilege, words) => {
    const { text } = await (await driver({ pve }))
      .resource(ROLE)
      .planFailing({ role_id: "R", privileges: [privilege] });
    expect(text).toContain(words);
  });
});

describe.each([8, 9] as const)("a realm's synchronisation on PVE %i", (pve) => {
  it("runs at each change, can be imported, and goes with its realm", async () => {
    const directories = [{ server: ldap.server1, users: [{ name: "eve", groups: ["staff"] }] }];
    const cluster = await driver({ pve, cluster: { extends: "bare", directories } });
    const realm = await cluster.create("proxmox_realm_ldap", ldap);
    const eve = () => cluster.sim.call("GET", "/access/users/eve@corp");
    const sync = await cluster.create("proxmox_realm_sync", { realm: "corp", scope: "users", dry_run: true });
    await expect(eve()).rejects.toThrow("no such user");
    await sync.apply({ realm: "corp", scope: "both", enable_new: false });
    expect(await eve()).toMatchObject({ enable: 0, groups: ["staff-corp"] });
    for (const removal of [{ remove_vanished: "acl;entry" }, { full: true, purge: true }]) {
      await cluster.sim.call("POST", "/access/users", { userid: "gone@corp" });
      await sync.apply({ realm: "corp", scope: "users", ...(removal as object) });
      await expect(cluster.sim.call("GET", "/access/users/gone@corp")).rejects.toThrow("no such user");
    }
    await sync.expectEmptyPlan();
    await (await cluster.import("proxmox_realm_sync", "corp")).expectEmptyPlan({ realm: "corp" });
    await realm.destroy();
    expect((await sync.plan()).action).toBe("create");
  });
});

describe("the access data sources", () => {
  it("tell what the server holds", async () => {
    const cluster = await driver();
    await people(cluster.sim);
    await cluster.sim.call("PUT", "/access/users/ann@pve", {
      groups: "ops",
      email: "ann@example.test",
      expire: 2208988800,
    });
    await cluster.sim.call("PUT", "/access/acl", {
      path: "/vms",
      roles: "PVEAuditor",
      users: "ann@pve",
      groups: "ops",
    });
    const held = [{ path: "/vms", role_id: "PVEAuditor", propagate: true }];
    expect(await cluster.data(USER, { user_id: "ann@pve" })).toMatchObject({
      id: "ann@pve",
      acl: held,
      groups: ["ops"],
      comment: "",
    });
    expect(await cluster.data(GROUP, { group_id: "ops" })).toMatchObject({ acl: held, members: ["ann@pve"] });
    expect(await cluster.data(`${USER}s`)).toMatchObject({
      user_ids: ["ann@pve", "ben@pve", "root@pam"],
      emails: ["ann@example.test", "", ""],
      enabled: [true, true, true],
      groups: [["ops"], [], []],
      expiration_dates: ["2040-01-01T00:00:00Z", "1970-01-01T00:00:00Z", "1970-01-01T00:00:00Z"],
    });
    expect(await cluster.data(`${GROUP}s`)).toEqual({ id: "groups", group_ids: ["dev", "ops"], comments: ["", ""] });
    const roles = await cluster.data(`${ROLE}s`);
    const at = roles.role_ids.indexOf("PVETemplateUser");
    expect([roles.privileges[at], roles.special[at]]).toEqual([["VM.Audit", "VM.Clone"], true]);
    expect((await cluster.dataFailing(ROLE, { role_id: "Nobody" })).text).toMatch(
      /\[role_id\] There is no role Nobody/,
    );
  });
});
