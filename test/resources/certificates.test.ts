import { X509Certificate } from "node:crypto";
import { describe, expect, it } from "vitest";
import { customCertificates } from "../../src/simulator/api/certificates/index.ts";
import { issue } from "../../src/simulator/api/certificates/x509.ts";
import { acme } from "../../src/simulator/model/acme.ts";
import { driver } from "../support/driver.ts";
import { describeLifeCycle, sample } from "../support/generated-life-cycle.ts";

const CUSTOM = "proxmox_virtual_environment_certificate";
const STAGING = "https://acme-staging-v02.api.letsencrypt.org/directory";
const [first, second, chain] = await Promise.all(
  ["a.test", "b.test", "ca.test"].map((name) => issue([name], Date.now())),
);
const custom = { node_name: "pve", certificate: first.pem, private_key: first.key };

const installed = async (sim, node = "pve") =>
  (await sim.call("GET", `/nodes/${node}/certificates/info`)).find(({ filename }) => filename === "pveproxy-ssl.pem");

async function registered(sim) {
  for (const name of ["default", "other"])
    await sim.call("POST", "/cluster/acme/account", { name, contact: "a@lab.test" });
  await sim.call("POST", "/cluster/acme/plugins", { id: "dns", type: "dns", api: "cf" });
}

describeLifeCycle("proxmox_acme_account", {
  asRoot: true,
  config: { contact: "ops@lab.test" },
  samples: {
    name: "renamed",
    contact: sample("a@lab.test, b@lab.test", {
      holds: { account: { contact: ["mailto:a@lab.test", "mailto:b@lab.test"] } },
    }),
    directory: sample(STAGING, {
      with: { tos: "https://lab.test/terms" },
      holds: { directory: STAGING, tos: "https://lab.test/terms" },
    }),
    eab_kid: sample("kid-1", { with: { eab_hmac_key: "aG1hYw" } }),
  },
  volatile: ["location", "createdAt"],
});

describeLifeCycle("proxmox_acme_dns_plugin", {
  config: { plugin: "dns", api: "cf", data: { CF_Token: "one" } },
  samples: {
    plugin: "renamed",
    api: "aws",
    // Data that appears where the state has none looks like write-only data, and is no drift.
    data: sample({ B: "x=y,z", A: "two\n" }, { holds: { data: "A=two\nB=x=y,z" } }).or(null, {
      stays: true,
      holds: expect.not.objectContaining({ data: expect.anything() }),
    }),
    disable: sample(true, { holds: { disable: 1 } }),
    validation_delay: 0,
  },
  clientSide: { digest: "A guard.", data_wo: "Tested below.", data_wo_version: "Tested below." },
});

describeLifeCycle("proxmox_acme_certificate", {
  setup: registered,
  config: { node_name: "pve", account: "default", domains: [{ domain: "pve.lab.test" }] },
  samples: {
    node_name: "pve2",
    account: "other",
    domains: [{ domain: "a.lab.test", plugin: "dns", alias: "alias.test" }, { domain: "b.lab.test" }],
  },
  clientSide: { force: "Tested below." },
  async view(sim, { node_name }) {
    const found = await installed(sim, node_name);
    return found && { san: found.san, ...(await sim.call("GET", `/nodes/${node_name}/config`)) };
  },
});

describeLifeCycle(CUSTOM, {
  config: custom,
  samples: {
    node_name: "pve2",
    certificate: sample(second.pem, { with: { private_key: second.key }, holds: { pem: second.pem } }),
    certificate_chain: sample(chain.pem, { holds: { pem: first.pem + chain.pem } }),
  },
  clientSide: { overwrite: "Tested below." },
  view: async (sim, { node_name }) => customCertificates(sim.cluster).get(node_name),
});

describe("a custom certificate", () => {
  it("is taken as editors save it, chain included, and its facts are told", async () => {
    const cluster = await driver();
    const saved = (pem: string) => `\uFEFFBag Attributes\n${pem}`.replaceAll("\n", "\r\n");
    const config = { ...custom, certificate: saved(first.pem + chain.pem), private_key: saved(first.key) };
    const certificate = await cluster.create(CUSTOM, config);
    expect(customCertificates(cluster.sim.cluster).get("pve")?.pem).toBe(first.pem + chain.pem);
    await certificate.expectEmptyPlan();
    const { fingerprint256, validTo } = new X509Certificate(first.pem);
    expect(certificate.state).toMatchObject({
      id: "pve_certificate",
      ssl_fingerprint: fingerprint256,
      subject_alternative_names: ["a.test"],
      expiration_date: new Date(validTo).toISOString().replace(".000", ""),
      public_key_size: 256,
    });
  });

  it("refuses a key that does not fit at plan, and another's place without overwrite", async () => {
    const cluster = await driver();
    const certificate = cluster.resource(CUSTOM);
    expect((await certificate.planFailing({ ...custom, private_key: second.key })).text).toContain(
      "Invalid private_key",
    );
    await cluster.sim.call("POST", "/nodes/pve/certificates/custom", { certificates: second.pem, key: second.key });
    expect((await certificate.applyFailing(custom)).text).toContain("Set overwrite = true");
    expect((await installed(cluster.sim)).pem).toBe(second.pem);
    await certificate.apply({ ...custom, overwrite: true });
    expect((await installed(cluster.sim)).pem).toBe(first.pem);
  });
});

describe("an ACME certificate", () => {
  const config = { node_name: "pve", account: "default", domains: [{ domain: "pve.lab.test" }] };

  it("replaces another only with force, which also orders anew", async () => {
    const cluster = await driver();
    await registered(cluster.sim);
    await cluster.create(CUSTOM, custom);
    const certificate = cluster.resource("proxmox_acme_certificate");
    expect((await certificate.applyFailing(config)).text).toContain("Set force = true");
    expect(await cluster.sim.call("GET", "/nodes/pve/config")).toEqual({});
    await certificate.apply({ ...config, force: true });
    const { fingerprint } = await installed(cluster.sim);
    await certificate.apply(config);
    expect(certificate.state.fingerprint).toBe(fingerprint);
    await certificate.apply({ ...config, force: true });
    expect(certificate.state.fingerprint).not.toBe(fingerprint);
  });

  it("leaves the node renewing what it has when an order fails", async () => {
    const cluster = await driver();
    await registered(cluster.sim);
    const certificate = await cluster.create("proxmox_acme_certificate", config);
    const before = await cluster.sim.call("GET", "/nodes/pve/config");
    const { text } = await certificate.applyFailing({ ...config, domains: [{ domain: "pve.invalid", plugin: "dns" }] });
    expect(text).toContain("validating challenge");
    expect(await cluster.sim.call("GET", "/nodes/pve/config")).toEqual(before);
    await certificate.expectEmptyPlan(config);
  });
});

describe("an ACME account", () => {
  it("says that a token cannot manage it", async () => {
    const { text } = await (await driver()).resource("proxmox_acme_account").applyFailing({ contact: "a@lab.test" });
    expect(text).toContain("root@pam logged in with a password");
  });

  it("is not replaced for new terms, and keeps a contact that the authority forgets", async () => {
    const cluster = await driver();
    const { sim, env } = cluster;
    Object.assign(env, {
      PROXMOX_VE_API_TOKEN: undefined,
      PROXMOX_VE_USERNAME: "root@pam",
      PROXMOX_VE_PASSWORD: sim.password,
    });
    const account = await cluster.create("proxmox_acme_account", { contact: "a@lab.test", tos: "https://lab.test/1" });
    expect((await account.apply({ contact: "a@lab.test", tos: "https://lab.test/2" })).action).toBe("update");
    acme(sim.cluster).accounts.get("default")?.account.contact.splice(0);
    await account.expectEmptyPlan();
    expect(await cluster.data("proxmox_acme_accounts")).toEqual({ accounts: ["default"] });
    expect(await cluster.data("proxmox_acme_account")).toMatchObject({
      tos: "https://lab.test/1",
      account: { status: "valid" },
    });
  });
});

describe("a DNS plugin", () => {
  it("keeps write-only data out of the state, and sends it again for a new version", async () => {
    const cluster = await driver();
    const config = (value: string, version: number) => ({
      plugin: "dns",
      api: "cf",
      data_wo: { KEY: value },
      data_wo_version: version,
    });
    const plugin = await cluster.create("proxmox_acme_dns_plugin", config("first-secret", 1));
    await plugin.expectEmptyPlan(config("second-secret", 1));
    await plugin.apply(config("second-secret", 2));
    await plugin.refresh();
    expect(JSON.stringify(plugin.state)).not.toContain("secret");
    expect(await cluster.data("proxmox_acme_plugin", { plugin: "dns" })).toMatchObject({
      type: "dns",
      data: { KEY: "second-secret" },
    });
    const { plugins } = await cluster.data("proxmox_acme_plugins");
    expect(plugins).toMatchObject([{ plugin: "dns", data: { KEY: "second-secret" } }, { plugin: "standalone" }]);
    expect((await plugin.planFailing({ ...config("x", 2), digest: "0".repeat(40) })).text).toContain("Remove digest");
  });
});
