import { expect, onTestFinished, test, vi } from "vitest";
import { simulator } from "../support/cluster.ts";
import { formOf, rawRequest, tokenRequest } from "../support/sim-http.ts";

const alice = { userid: "alice@pve", password: "example-password" };

const login = (sim, params) =>
  rawRequest(sim, "POST", "/access/ticket", { body: formOf({ username: alice.userid, ...params }) });
const versionWith = async (sim, ticket) =>
  (await rawRequest(sim, "GET", "/version", { headers: { Cookie: `PVEAuthCookie=${encodeURIComponent(ticket)}` } }))
    .status;

test("a second factor is asked for at login, works once, and is not asked for at renewal", async () => {
  const sim = await simulator({ cluster: "bare", timeScale: 0.001 });
  // The secret, the time and the code are a test vector of RFC 6238.
  vi.useFakeTimers({ toFake: ["Date"], now: 1_234_567_890_000 });
  onTestFinished(() => void vi.useRealTimers());
  const totp = "otpauth://totp/alice?secret=GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ&digits=8";
  await sim.call("POST", "/access/users", alice);
  await sim.call("POST", "/access/tfa/alice@pve", { type: "totp", description: "phone", totp, value: "89005924" });

  const partial = (await login(sim, { password: alice.password })).body.data;
  const answer = (code) => login(sim, { "tfa-challenge": partial.ticket, password: `totp:${code}` });

  expect(partial.NeedTFA).toBe(1);
  expect(await versionWith(sim, partial.ticket)).toBe(401);
  expect((await answer("12345678")).status).toBe(401);
  const { ticket } = (await answer("89005924")).body.data;
  expect((await answer("89005924")).status).toBe(401);
  expect(await versionWith(sim, (await login(sim, { password: ticket })).body.data.ticket)).toBe(200);
});

test("a separated token has what both it and its user were granted, and loses its entries when it goes", async () => {
  const sim = await simulator({ cluster: "bare" });
  await sim.call("POST", "/access/users", alice);
  await sim.call("POST", "/access/users/alice@pve/token/ci");
  await sim.call("PUT", "/access/acl", { path: "/vms", roles: "PVETemplateUser", users: alice.userid });
  await sim.call("PUT", "/access/acl", { path: "/", roles: "PVEAuditor", tokens: "alice@pve!ci" });

  expect(await sim.call("GET", "/access/permissions", { userid: "alice@pve!ci" })).toEqual({
    "/vms": { "VM.Audit": 1 },
  });
  await sim.call("DELETE", "/access/users/alice@pve/token/ci");
  expect(await sim.call("GET", "/access/acl")).toMatchObject([{ ugid: alice.userid }]);
});

test("a caller without Permissions.Modify hands on only what it has", async () => {
  const sim = await simulator({ cluster: "bare" });
  await sim.call("POST", "/access/users", alice);
  const { value } = await sim.call("POST", "/access/users/alice@pve/token/ci", { privsep: 0 });
  await sim.call("PUT", "/access/acl", { path: "/vms", roles: "PVEVMAdmin", users: alice.userid });
  const grant = (path, roles) =>
    tokenRequest({ ...sim, token: `alice@pve!ci=${value}` }, "PUT", "/access/acl", {
      path,
      roles,
      users: alice.userid,
    });

  expect((await grant("/vms/100", "PVEVMUser")).status).toBe(200);
  expect((await grant("/vms/101", "PVEAdmin")).body.message).toContain("requires 'Permissions.Modify' or superset");
  expect((await grant("/vms", "PVEVMUser")).reason).toBe("Permission check failed (/vms, Permissions.Modify)");
});

test.each([
  [8, "VM.Monitor", "VM.GuestAgent.Audit"],
  [9, "VM.GuestAgent.Audit", "VM.Monitor"],
] as const)("PVE %i knows %s and not %s", async (pve, known, unknown) => {
  const sim = await simulator({ cluster: "bare", pve });
  await sim.call("POST", "/access/roles", { roleid: "Mine", privs: known });
  await expect(sim.call("PUT", "/access/roles/Mine", { privs: unknown })).rejects.toThrow("invalid privilege");
  expect(await sim.call("GET", "/access/roles/Mine")).toEqual({ [known]: 1 });
});

test("a realm is synchronised from its directory, whose passwords then work", async () => {
  const directories = [{ server: "ldap.example", users: [{ name: "bob", password: "from-ldap", groups: ["ops"] }] }];
  const sim = await simulator({ cluster: { extends: "bare", directories } });
  const realm = { realm: "corp", type: "ldap", server1: "ldap.example", base_dn: "dc=example", password: "bind" };
  await expect(sim.call("POST", "/access/domains", realm)).rejects.toThrow("required option 'user_attr'");
  await sim.call("POST", "/access/domains", {
    ...realm,
    user_attr: "uid",
    "sync-defaults-options": "scope=both,full=1",
  });
  await sim.call("POST", "/access/users", { userid: "left@corp" });

  await sim.call("POST", "/access/domains/corp/sync");

  expect((await sim.call("GET", "/access/users")).map(({ userid }) => userid)).toEqual(["bob@corp", "root@pam"]);
  expect(await sim.call("GET", "/access/groups/ops-corp")).toEqual({ members: ["bob@corp"] });
  expect(await sim.call("GET", "/access/domains/corp")).not.toHaveProperty("password");
  expect((await login(sim, { username: "bob@corp", password: "from-ldap" })).status).toBe(200);
});

test("a pool change that fails half way changes nothing", async () => {
  const sim = await simulator({ cluster: "bare" });
  await sim.call("POST", "/pools", { poolid: "team" });
  await sim.call("POST", "/pools", { poolid: "team/web" });
  await expect(sim.call("PUT", "/pools", { poolid: "team/web", storage: "local,local" })).rejects.toThrow(
    "already a pool member",
  );
  expect(await sim.call("GET", "/pools", { poolid: "team/web" })).toEqual([{ poolid: "team/web", members: [] }]);
  await expect(sim.call("DELETE", "/pools/team")).rejects.toThrow("contains pool 'team/web'");
});
