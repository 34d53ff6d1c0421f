// Bun has its own TLS and HTTP, so what the other files show under Node is shown here for the built executable.
import { writeFileSync } from "node:fs";
import type { RequestListener } from "node:http";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { identityFor } from "../../src/simulator/http/certificate.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { simulator } from "../support/cluster.ts";
import { tofu } from "../support/engine.ts";
import { drover } from "../support/programs.ts";
import { deadEndpoint, httpProxy, secureServer, socksProxy, website } from "../support/servers.ts";

const portOf = (endpoint: string) => Number(new URL(endpoint).port);

/** Doctor's errors: it connects as the provider does, for a tenth of an engine's cost. */
async function errorsOf(endpoint: string, variables: Record<string, string>, env = {}) {
  const all = Object.entries({ ENDPOINTS: endpoint, API_TOKEN: "a@pve!t=s", ...variables });
  const named = Object.fromEntries(all.map(([name, value]) => [`PROXMOX_VE_${name}`, value]));
  const { stdout } = await drover(["doctor", "--json"], { env: { ...named, ...env } });
  const errors = JSON.parse(stdout).findings.filter(({ status }) => status === "error");
  return errors.map(({ summary, detail }) => [summary, ...detail].join("\n")).join("\n");
}

function pemFile(text: string) {
  const file = join(scratchFolder(), "ca.pem");
  writeFileSync(file, text);
  return file;
}

describe("the executable", () => {
  it("trusts only the certificate that it is told to", async () => {
    const [sim, other] = [await simulator(), await identityFor("other.test")];
    const check = (variables: Record<string, string>, env = {}) =>
      errorsOf(sim.endpoint, { API_TOKEN: sim.token, ...variables }, env);
    const [ours, theirs] = [pemFile(sim.certificate), pemFile(other.cert)];
    const proxy = await socksProxy(portOf(sim.endpoint));

    expect(await check({})).toContain(`set fingerprint = "${sim.fingerprint}"`);
    expect(await check({}, { NODE_TLS_REJECT_UNAUTHORIZED: "0" })).toContain("is not trusted");
    expect(await check({ CA_FILE: theirs })).toContain("is not trusted");
    expect(await check({ FINGERPRINT: other.fingerprint })).toContain("does not match fingerprint");
    const renamed = { CA_FILE: ours, ENDPOINTS: "pve.test:8006" };
    expect(await check(renamed, { HTTPS_PROXY: `socks5://${proxy.address}`, NO_PROXY: "-" })).toContain(
      "not for pve.test",
    );
    expect(sim.requests).toEqual([]);

    expect(await check({ CA_FILE: ours })).toBe("");
    expect(await check({ FINGERPRINT: sim.fingerprint })).toBe("");
    expect(await check({}, { SSL_CERT_FILE: ours })).toBe("");
  });

  it("holds to min_tls, names a port without TLS, and tunnels through an HTTP proxy", async () => {
    const [sim, site] = [await simulator(), await website({})];
    const old = await secureServer(() => {}, { maxVersion: "TLSv1.2" });
    const proxy = await httpProxy(portOf(sim.endpoint));
    const login = { API_TOKEN: sim.token, FINGERPRINT: sim.fingerprint };

    expect(await errorsOf(old.endpoint, { INSECURE: "1", MIN_TLS: "1.3" })).toContain("below min_tls");
    expect(await errorsOf(site.url.replace("http", "https"), {})).toContain("does not speak TLS");
    expect(await errorsOf("pve.test:8006", login, { HTTPS_PROXY: proxy.address, NO_PROXY: "-" })).toBe("");
    expect(new Set(proxy.asked)).toEqual(new Set(["pve.test:8006"]));
  });

  it("keeps a connection for its reads, unpacks gzip, and reads again after a truncated reply", async () => {
    let count = 0;
    const server = await secureServer(({ url = "" }, reply) => {
      const data = url.endsWith("/version") ? { version: "9.0.0" } : url.endsWith("/nodes") ? [] : { "/": { a: 1 } };
      const body = gzipSync(JSON.stringify({ data }));
      reply.writeHead(200, { "content-encoding": "gzip", "content-length": body.length });
      if (++count === 3) reply.write(body.subarray(0, 9), () => reply.destroy());
      else reply.end(body);
    });

    expect(await errorsOf(server.endpoint, { FINGERPRINT: server.fingerprint })).toBe("");

    // Doctor's look at the certificate, then one connection for three reads, and a resumed one for the repeat.
    expect([count, server.resumed.slice(-2), server.resumed.length <= 3]).toEqual([4, [false, true], true]);
  });

  it.each<[string, RequestListener]>([
    ["plain", (_, reply) => reply.write(Buffer.alloc(33 * 2 ** 20))],
    ["packed", (_, reply) => reply.writeHead(200, { "content-encoding": "gzip" }).end(gzipSync(Buffer.alloc(2 ** 26)))],
  ])("refuses a huge reply, %s", async (_, handle) => {
    const { endpoint } = await secureServer(handle);
    expect(await errorsOf(endpoint, { INSECURE: "1" })).toContain("the limit is 32 MiB");
  });

  it("fails over, logs in by password and repeats an upload, with no secret in its log", async () => {
    const [dead, unset] = [await deadEndpoint(), { PROXMOX_VE_API_TOKEN: undefined, PROXMOX_VE_INSECURE: undefined }];
    const work = await tofu.workspace({ env: { ...unset, TF_LOG_PROVIDER: "TRACE" } });
    const { sim } = work;
    work.env.PROXMOX_VE_PASSWORD = `${sim.password}\n`;
    work.write({ "a.iso": Buffer.alloc(2 ** 22, "a"), "ca.pem": sim.certificate });
    sim.faults.add({ kind: "lost-reply", path: "*/upload" });
    sim.faults.add({ kind: "error", status: 401, path: "*/tasks/*" });

    const { stderr } = await work.apply(`
      provider "proxmox" {
        endpoints = ["${dead.endpoint}", "${sim.endpoint}api2/json"]
        username  = "root@pam"
        ca_file   = "ca.pem"
      }
      resource "proxmox_image" "a" {
        node    = "pve"
        storage = "local"
        path    = "a.iso"
      }`);

    expect(sim.file("local:iso/a.iso")?.equals(Buffer.alloc(2 ** 22, "a"))).toBe(true);
    expect(stderr).toMatch(/POST \/nodes\/pve\/storage\/local\/upload -> 200/);
    expect(stderr).not.toMatch(RegExp(`${sim.password}|PVE:root`));
  });
});
