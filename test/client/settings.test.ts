import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { proxyFromEnvironment } from "../../src/net/proxy.ts";
import { settingsOf } from "../../src/provider/block/configure.ts";
import { Sources } from "../../src/provider/block/sources.ts";
import { urlOf } from "../../src/pve/client/settings.ts";
import type { Values } from "../../src/schema/values.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { connect, connectTo } from "../support/client.ts";
import { simulator } from "../support/cluster.ts";

type Env = Record<string, string>;

function settle(config: Values, env: Env = {}) {
  const warnings: string[] = [];
  const warn = (summary: string) => void warnings.push(summary);
  const settings = settingsOf(new Sources(config, env), { env, log() {} }, { warn, error: warn });
  return { ...settings, urls: settings.endpoints.map(urlOf), warnings };
}

const bpg = { endpoint: "https://a.test:8006", api_token: "a@pve!t=bpg" };
const telmate = { pm_api_url: "https://b.test:8006/api2/json", pm_api_token_id: "b@pve!t", pm_api_token_secret: "tm" };
const bpgEnv = { PROXMOX_VE_ENDPOINT: bpg.endpoint, PROXMOX_VE_API_TOKEN: bpg.api_token, PROXMOX_VE_INSECURE: "1" };
const telmateEnv = { PM_API_URL: telmate.pm_api_url, PM_API_TOKEN_ID: "b@pve!t", PM_API_TOKEN_SECRET: "tm" };
const PIN = "AB:".repeat(32).slice(0, -1);

describe("the endpoint", () => {
  it.each([
    ["https://a.test:8006/", ["https://a.test:8006/"]],
    ["HTTPS://A.test:8006/api2/json/\n", ["https://a.test:8006/"]],
    ["a.test:8006//api2/json", ["https://a.test:8006/"]],
    ["https://a.test:8006/#v1:0:18:4:::::::", ["https://a.test:8006/"]],
    ["a.test", ["https://a.test:8006/", "https://a.test:443/"]],
    ["https://a.test", ["https://a.test:443/", "https://a.test:8006/"]],
    ["https://a.test:443/pve/api2/json", ["https://a.test:443/pve/"]],
    ["2001:db8::1", ["https://[2001:db8::1]:8006/", "https://[2001:db8::1]:443/"]],
    ["[2001:db8::1]:8006", ["https://[2001:db8::1]:8006/"]],
  ])("%j means %j", (endpoint, urls) => expect(settle({ ...bpg, endpoint }).urls).toEqual(urls));

  it("may be several, in an argument or a variable", () => {
    const urls = ["https://a.test:1/", "https://b.test:2/"];
    expect(settle({ ...bpg, endpoint: null, endpoints: urls }).urls).toEqual(urls);
    expect(settle({}, { ...bpgEnv, PROXMOX_VE_ENDPOINT: "", PROXMOX_VE_ENDPOINTS: urls.join(", ") }).urls).toEqual(
      urls,
    );
  });
});

describe("the family", () => {
  it("is that of the endpoint, and an argument beats a variable", () => {
    expect(settle(telmate, bpgEnv)).toMatchObject({ login: { secret: "tm" }, trust: { insecure: false } });
    expect(settle(bpg, { ...telmateEnv, PM_TLS_INSECURE: "true" })).toMatchObject({
      urls: ["https://a.test:8006/"],
      login: { secret: "bpg" },
      trust: { insecure: false },
    });
    expect(settle({ username: "c@pve", password: "p" }, bpgEnv).login).toMatchObject({ kind: "password" });
    expect(settle({ insecure: false }, bpgEnv).trust.insecure).toBe(false);
    expect(settle({ fingerprint: PIN }, bpgEnv).trust).toEqual({ fingerprints: [PIN] });
  });

  it("is the one with credentials where both name the same server", () => {
    expect(settle({}, { ...telmateEnv, PROXMOX_VE_ENDPOINT: "b.test" }).login).toMatchObject({ secret: "tm" });
  });

  it("lends nothing to the other, and says so", () => {
    expect(() => settle({ pm_api_url: "b.test" }, bpgEnv)).toThrow(/PROXMOX_VE_API_TOKEN\) is set, but does not go/);
    expect(settle({ ...bpg, pm_tls_insecure: true }).warnings).toEqual(["pm_tls_insecure has no effect"]);
    expect(settle(telmate, { PROXMOX_VE_FINGERPRINT: PIN }).trust.fingerprints).toBeUndefined();
    expect(settle({ ...telmate, fingerprint: PIN }).trust.fingerprints).toEqual([PIN]);
  });

  it("cannot be both", () => {
    expect(() => settle({ ...bpg, ...telmate })).toThrow(/endpoint is https:\/\/a.test.*pm_api_url is https:\/\/b/);
    expect(() => settle({}, { ...bpgEnv, ...telmateEnv })).toThrow(/PROXMOX_VE_ENDPOINT.*PM_API_URL/);
  });
});

describe("variables", () => {
  it.each(["PROXMOX_VE", "PM_VE"])("are read with the prefix %s", (prefix) => {
    const env = (values: Env) =>
      Object.fromEntries(Object.entries({ ENDPOINT: "a.test", ...values }).map(([k, v]) => [`${prefix}_${k}`, v]));
    const password = { USERNAME: "a@pve", PASSWORD: " p ", OTP: "123 456", INSECURE: "TRUE", MIN_TLS: "1.3" };

    expect(settle({}, env(password))).toMatchObject({
      login: { user: "a@pve", password: " p ", code: "123456" },
      trust: { insecure: true, minVersion: "TLSv1.3" },
    });
    expect(settle({}, env({ AUTH_TICKET: "PVE:a@pve:AB::s", CSRF_PREVENTION_TOKEN: "c" })).login).toEqual({
      kind: "ticket",
      ticket: "PVE:a@pve:AB::s",
      csrf: "c",
    });
    const ssh = { API_TOKEN: bpg.api_token, SSH_USERNAME: "ops", TMPDIR: "/spool" };
    expect(connect({}, env(ssh))).toMatchObject({ tmpDir: "/spool", shell: { missing: expect.any(String) } });
    for (const way of [{ SSH_PASSWORD: "p" }, { SSH_PRIVATE_KEY: "k" }, { SSH_AGENT: "true", SSH_AUTH_SOCK: "/s" }])
      expect(connect({}, env({ ...ssh, ...way })).shell.missing).toBeUndefined();
    expect(connect({}, env(password)).shell.missing).toBeUndefined();
  });

  it("are read in Telmate's spelling", () => {
    const login = { PM_API_URL: "http://b.test:80", PM_USER: "b@pve", PM_PASS: "p", PM_OTP: "1", PM_TLS_INSECURE: "t" };
    const more = { PM_HTTP_HEADERS: "X-Key, 1,X-Other,2", PM_TIMEOUT: "7", PM_PROXY: "proxy.test:3128" };
    expect(settle({}, { ...login, ...more })).toMatchObject({
      login: { user: "b@pve", password: "p", code: "1" },
      trust: { insecure: true },
      headers: { "x-key": "1", "x-other": "2" },
      timeout: 7000,
      endpoints: [{ proxy: new URL("http://proxy.test:3128") }],
      maxTasks: undefined,
      warnings: ["The connection is not encrypted"],
    });
  });

  it.each([
    ["", "a.test", true],
    ["", "127.0.0.1", false],
    ["b.test, .TEST", "a.test", false],
    ["a.test:8006", "a.test", false],
    ["a.test", "aa.test", true],
    ["192.0.2.0/24", "192.0.2.9", false],
    ["192.0.2.0/24", "198.51.100.9", true],
  ])("with NO_PROXY=%j, %s has a proxy: %s", (no_proxy, host, expected) => {
    const proxy = proxyFromEnvironment({ secure: true, host, port: 8006 }, { HTTPS_PROXY: "proxy.test:1", no_proxy });
    expect(proxy !== undefined).toBe(expected);
  });
});

it.each<[Values, RegExp]>([
  [{ endpoint: null }, /No endpoint[\s\S]*PROXMOX_VE_ENDPOINT/],
  [{ endpoint: "http://a.test:8006" }, /Invalid endpoint\n.*write https/],
  [{ endpoint: "https://root:marker@a.test" }, /Invalid endpoint\nFound "https:\/\/\(hidden\)@a.test"/],
  [{ endpoint: "a.test:99999" }, /Invalid endpoint/],
  [{ api_token: null }, /No credentials[\s\S]*api_token/],
  [{ api_token: "marker" }, /Invalid api_token\n.*user@realm!name=secret/],
  [{ api_token: "a@pve!t" }, /secret of a@pve!t is missing/],
  [{ api_token: "a@pve!t=marker\nX-Other: 1" }, /holds a space or a line break/],
  [{ api_token: null, password: "marker" }, /Missing username/],
  [{ api_token: null, username: "a@pve!t", password: "marker" }, /Invalid username\n.*API token/],
  [{ api_token: null, username: "a", password: "p", totp_secret: "123456" }, /Invalid totp_secret\n.*goes in otp/],
  [{ api_token: null, auth_ticket: "marker", csrf_prevention_token: "c" }, /Invalid auth_ticket/],
  [{ fingerprint: "AB:CD" }, /Invalid fingerprint\n.*32 pairs/],
  [{ ca_file: "absent.pem" }, /Invalid ca_file\nabsent.pem cannot be read/],
  [{ ca_file: "package.json" }, /holds no certificate/],
  [{ min_tls: "2" }, /Invalid min_tls/],
  [{ pm_http_headers: "X-Key" }, /Invalid pm_http_headers/],
  [{ pm_proxy_server: "ftp://a.test" }, /Invalid pm_proxy_server/],
  [{ random_vm_ids: true, random_vm_id_start: 200, random_vm_id_end: 100 }, /Invalid random_vm_id_start/],
])("refuses %j, naming the argument and no secret", (config, expected) => {
  expect(() => connect({ ...bpg, ...config })).toThrow(expected);
  expect(() => connect({ ...bpg, ...config })).not.toThrow("marker");
});

it("writes each request to pm_log_file, without its secrets", async () => {
  const [sim, pm_log_file] = [await simulator(), join(scratchFolder(), "log")];
  const { api } = connectTo(sim, { pm_log_enable: true, pm_log_file });
  await api.write("POST", "/access/users", { userid: "a@pve", password: "marker-marker" });
  expect(readFileSync(pm_log_file, "utf8")).toMatch(
    /POST \/access\/users userid=\(hidden\) password=\(hidden\) -> 200/,
  );
});
