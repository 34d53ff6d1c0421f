// Generated from the schemas: a marker goes into each secret input of each resource, and must come out nowhere else.
import { describe, expect, it } from "vitest";
import { provider } from "../../src/provider/provider.ts";
import { type Attribute, type Attributes, nestedAttributes } from "../../src/schema/attributes.ts";
import { formatPath, type Path, type Values } from "../../src/schema/values.ts";
import { issue } from "../../src/simulator/api/certificates/x509.ts";
import { iso } from "../files/support.ts";
import { driver, Failure, type Report } from "../support/driver.ts";
import { ARCHIVE } from "../support/guests.ts";
import { seedOf } from "../support/seeds.ts";
import { website } from "../support/servers.ts";

type Json = ReturnType<typeof JSON.parse>;

const base64 = (text: string) => Buffer.from(text).toString("base64");
const pairs = await Promise.all(["a.test", "b.test"].map((name) => issue([name], Date.now())));
const MARKS = ["marker4f1c9first", "marker4f1c9again"];

const login = { id: "a1", server: "192.0.2.40", username: "pve@pbs", password: "a plain password" };
const lxc = { target_node: "pve", ostemplate: ARCHIVE, rootfs: [{ storage: "local-lvm", size: "1G" }] };

/** For each type with a secret input, a configuration beside which any of them can be set. */
const CONFIGS: Record<string, Values> = {
  proxmox_acme_account: { contact: "ops@lab.test", eab_kid: "a key's name", eab_hmac_key: "aG1hYw" },
  proxmox_acme_dns_plugin: { plugin: "dns", api: "cf" },
  proxmox_cluster_options: {},
  proxmox_image: { node: "pve", storage: "local" },
  proxmox_metrics_server: { name: "stats", type: "influxdb", server: "192.0.2.9", port: 8086 },
  proxmox_notification_target_gotify: { name: "phones", server: "https://gotify.lab.test" },
  proxmox_notification_target_smtp: {
    ...{ name: "relay", server: "mail.lab.test", username: "pve" },
    ...{ from_address: "pve@lab.test", mailto: ["ops@lab.test"] },
  },
  proxmox_notification_target_webhook: { name: "chat", url: "https://chat.lab.test/" },
  proxmox_realm_ldap: { realm: "corp", server1: "192.0.2.5", base_dn: "dc=test", bind_dn: "cn=pve,dc=test" },
  proxmox_realm_openid: { realm: "sso", issuer_url: "https://id.lab.test", client_id: "pve" },
  proxmox_storage_cephfs: { id: "a1" },
  proxmox_storage_rbd: { id: "a1" },
  proxmox_storage_cifs: { ...login, share: "pve" },
  proxmox_storage_pbs: { ...login, datastore: "main" },
  proxmox_virtual_environment_certificate: { node_name: "pve" },
  proxmox_virtual_environment_user: { user_id: "alice@pve" },
  proxmox_vm: { node: "pve", power: "stopped" },
  proxmox_container: { node: "pve", image: ARCHIVE, power: "stopped" },
};

/** The peers' guests keep the peers' schemas, and have no twins. */
const PEERS_GUESTS: Record<string, Values> = {
  proxmox_virtual_environment_vm: { node_name: "pve", started: false },
  proxmox_virtual_environment_container: {
    ...{ node_name: "pve", started: false, disk: [{ datastore_id: "local-lvm" }] },
    operating_system: [{ template_file_id: ARCHIVE }],
  },
  proxmox_vm_qemu: { name: "a", target_node: "pve", clone_id: 9000, power_state: "stopped" },
  proxmox_lxc: lxc,
  proxmox_lxc_guest: {
    ...{ name: "a", target_node: "pve", power_state: "stopped", root_mount: [{ storage: "local-lvm", size: "1G" }] },
    template: [{ storage: "local", file: ARCHIVE.replace(/.*\//, "") }],
  },
};

/** Its password is a login, which no marker can stand for. test/resources/cluster.test.ts follows it. */
const MEMBER = "proxmox_cluster_member";

interface Secret {
  readonly type: string;
  readonly path: Path;
  readonly attribute: Attribute;
  readonly siblings: Attributes;
}

function secretsIn(type: string, siblings: Attributes, base: Path = []): Secret[] {
  return Object.entries(siblings).flatMap(([name, attribute]): Secret[] => {
    const path = [...base, name];
    if (attribute.output) return [];
    if (attribute.sensitive || attribute.writeOnly) return [{ type, path, attribute, siblings }];
    const within = attribute.type.kind === "object" ? path : [...path, 0];
    return secretsIn(type, nestedAttributes(attribute.type) ?? {}, within);
  });
}

const secrets: Secret[] = [];
for (const [type, load] of Object.entries(provider.resources)) {
  // A long name that has a short one is the same type.
  const short = type.replace("_virtual_environment_", "_");
  if (type !== short && short in provider.resources && !(type in PEERS_GUESTS)) continue;
  secrets.push(...secretsIn(type, (await load()).attributes));
}
const titleOf = ({ type, path }: Secret) => `${type}.${formatPath(path)}`;

function put(values: Json, [step, ...rest]: Path, changes: Values): Json {
  if (step === undefined) return { ...values, ...changes };
  const inner = put(values?.[step], rest, changes);
  return typeof step === "number" ? [inner] : { ...values, [step]: inner };
}

/** The first or second secret for an attribute: the text to look for, and the configuration that holds it. */
function sampleOf({ type, path, attribute }: Secret, round: 0 | 1, site: string, form = String(path.at(-1))) {
  const plain = form.replace(/_wo$/, "");
  const { pem, key } = pairs[round] ?? expect.fail();
  const mark = MARKS[round] ?? "";
  const headers = base64(JSON.stringify({ a: mark }));
  const special: Record<string, { mark?: string; value: string; with?: Values }> = {
    private_key: { mark: key.split("\n")[2], value: key, with: { certificate: pem } },
    encryption_key: { value: JSON.stringify({ data: mark, fingerprint: `ab:0${round}` }) },
    opentelemetry_headers: { mark: headers, value: headers, with: { type: "opentelemetry" } },
    keyring: { value: `[client.admin]\n\tkey = ${mark}\n` },
    http_proxy: { value: `http://ops:${mark}@192.0.2.8:3128` },
    url: { value: `${site}/${mark}/a.iso` },
    user_data: { value: `#cloud-config\npassword: ${mark}\n`, with: path[0] === "bake" ? { template: true } : {} },
    vendor_data: { value: `#cloud-config\npassword: ${mark}\n` },
    network_config: { value: `version: 2\n# ${mark}\n` },
  };
  const sample = special[plain] ?? { value: attribute.type.kind === "map" ? { KEY: mark } : mark };
  const given = { [plain]: null, [form]: sample.value, ...(form !== plain && { [`${form}_version`]: round + 1 }) };
  const config: Values = put({ ...(CONFIGS[type] ?? PEERS_GUESTS[type]), ...sample.with }, path.slice(0, -1), given);
  return { mark: sample.mark ?? mark, config };
}

/** Whether a text holds a marker, even under layers of base64. */
function holds(value: unknown, mark: string): boolean {
  const text = typeof value === "string" ? value : JSON.stringify(value ?? null);
  const decoded = text.match(/[A-Za-z\d+/]{20,}/g)?.map((run) => Buffer.from(run, "base64").toString("latin1")) ?? [];
  return text.includes(mark) || decoded.some((each) => holds(each, mark));
}

async function open() {
  const site = await website(Object.fromEntries(MARKS.map((mark) => [`${mark}/a.iso`, iso(mark)])));
  const cluster = await driver();
  const root = { PROXMOX_VE_USERNAME: "root@pam", PROXMOX_VE_PASSWORD: cluster.sim.password };
  Object.assign(cluster.env, { PROXMOX_VE_API_TOKEN: undefined, ...root });
  cluster.warm = true;
  return { site, cluster, sim: cluster.sim };
}

const reportOf = (run: Promise<Report>) =>
  run.catch((error) => (error instanceof Failure ? error.report : Promise.reject(error)));

it("has a write-only twin and its version for every sensitive input", () => {
  const lacking = secrets.filter(({ type, path, attribute, siblings }) => {
    const twin = attribute.writeOnly ? String(path.at(-1)) : `${path.at(-1)}_wo`;
    return !(type in PEERS_GUESTS) && !(siblings[twin]?.writeOnly && siblings[`${twin}_version`]);
  });

  expect(lacking.map(titleOf)).toEqual([]);
  expect([...new Set(secrets.map(({ type }) => type))].sort()).toEqual(
    [MEMBER, ...Object.keys({ ...CONFIGS, ...PEERS_GUESTS })].sort(),
  );
});

const marked = secrets.filter(({ type }) => type !== MEMBER);

describe.each(marked.map((secret) => [titleOf(secret), secret] as const))("%s", (_, secret) => {
  const { type, path, attribute } = secret;

  it("is in no diagnostic, log or private data, even when the server repeats it", async () => {
    const { site, cluster, sim } = await open();
    const { mark, config } = sampleOf(secret, 0, site.url);
    const resource = cluster.resource(type);
    const created = await resource.apply(config);
    const seen: unknown[] = [created.text, created.private, resource.private];
    const next = sampleOf(secret, 1, site.url);
    const edit: Json = await reportOf(resource.plan(next.config));
    expect(holds(edit.private, next.mark)).toBe(false);
    const sent = sim.requests.find(({ method, params }) => method !== "GET" && holds(params, mark));
    seen.push((await resource.expectEmptyPlan()).text, attribute.writeOnly && resource.state);
    seen.push((await resource.destroy()).text);

    if (sent) {
      const repeated = Object.values(sent.params).filter((value) => holds(value, mark));
      const message = `cannot use '${repeated.flat().join("' or '")}'`;
      sim.faults.add({ kind: "error", method: sent.method, path: sent.path.replace(/\/\d+\//, "/*/"), message });
      const refusal = await resource.applyFailing(config);
      expect(refusal.text).toContain("cannot use");
      seen.push(refusal.text, resource.private);
    }
    const damaged = JSON.parse(JSON.stringify(config).replace(mark, `${mark}\\n: ,\\t*`));
    seen.push((await reportOf(cluster.resource(type).plan(damaged))).text);

    expect([...seen, ...cluster.log].filter((each) => holds(each, mark))).toEqual([]);
  });

  // The seed of a bake is gone when the apply ends.
  if (!attribute.twin || path[0] === "bake") return;

  it("takes over from the plain form, and is sent again only for a new version", async () => {
    const { site, cluster, sim } = await open();
    const isInline = /_(data|config)_wo$/.test(String(path.at(-1)));
    const arrived = async (mark: string) =>
      holds(
        isInline
          ? (await seedOf(sim, 100)).text.replace(/(?<=[\w+/]{76})\n/g, "")
          : [sim.requests.map(({ params }) => params), site.hits],
        mark,
      );
    const [first, second] = [sampleOf(secret, 0, site.url), sampleOf(secret, 1, site.url)];
    const resource = await cluster.create(type, sampleOf(secret, 0, site.url, attribute.twin?.of).config);
    expect(await arrived(first.mark)).toBe(true);

    expect((await resource.apply(first.config)).action).toBe("update");
    await resource.expectEmptyPlan();
    expect(holds(resource.state, first.mark)).toBe(false);
    if (attribute.twin?.of === "encryption_key") {
      expect((await resource.planFailing(second.config)).text).toContain("would delete its encryption key");
      resource.tainted = true;
    }
    resource.tainted ||= titleOf(secret) === "proxmox_container.password_wo";
    await resource.apply(second.config);

    expect([await arrived(second.mark), holds(resource.state, second.mark)]).toEqual([true, false]);
    await resource.expectEmptyPlan();
    const version = `${path.at(-1)}_version`;
    if (attribute.twin?.versionOptional) return;
    expect((await resource.planFailing(put(second.config, path.slice(0, -1), { [version]: null }))).text).toContain(
      `It needs ${version}`,
    );
  });
});

it("demands one form of a required secret, and refuses both", async () => {
  const storage = (await driver()).resource("proxmox_storage_cifs");
  const config = CONFIGS.proxmox_storage_cifs;

  expect((await storage.planFailing({ ...config, password: null })).text).toContain("Set password or password_wo");
  expect((await storage.planFailing({ ...config, password_wo: "b", password_wo_version: 1 })).text).toContain(
    "Remove one of the two",
  );
});
