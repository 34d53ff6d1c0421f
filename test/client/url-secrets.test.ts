import { describe, expect, it } from "vitest";
import { classify } from "../../src/pve/client/classify.ts";
import { holdsCredentials } from "../../src/pve/formats/url.ts";
import type { Values } from "../../src/schema/values.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { qcow2 } from "../files/support.ts";
import { connect } from "../support/client.ts";
import { driver } from "../support/driver.ts";
import { website } from "../support/servers.ts";

const MARK = "marker4f1c9";
const api_token = "ci@pve!a=00000000-0000-0000-0000-000000000000";

describe("a refused setting", () => {
  it.each<Values>([
    ...["/x", "?x", "#x", ",x", " x", "@x", ""].map((sign) => ({ endpoint: `https://ops:${MARK}${sign}@127.0.0.1/` })),
    { endpoint: `https://ops:1/${MARK}@127.0.0.1/` },
    { endpoint: `${MARK}@127.0.0.1` },
    { endpoint: `http://127.0.0.1:1/?token=${MARK}` },
    { endpoint: `http://127.0.0.1:1/?mail=a@b&token=${MARK}` },
    { endpoints: [`https://ops:${MARK},x@127.0.0.1/`] },
    { endpoint: `https://127.0.0.1:1/?token=${MARK}`, pm_api_url: `https://127.0.0.1:2/#${MARK}` },
    { endpoint: "127.0.0.1", pm_proxy_server: `http://ops:1/${MARK}@127.0.0.1:1` },
  ])("is not repeated with its secret: %j", (config) => {
    expect(() => connect({ api_token, ...config })).toThrow(/^(Invalid|Two different)/);
    expect(() => connect({ api_token, ...config })).not.toThrow(MARK);
  });
});

it("hides the URLs in a task's log", () => {
  const log = [`downloading http://ops:${MARK}/x@a.test/b to c`, `Location: https://b.test/c?sig=${MARK} [following]`];

  const { message } = classify({ what: "It", reason: log[0] ?? "", log, user: "a@pve", writes: true });

  expect(message).toContain("Location: https://b.test/c?(hidden) [following]");
  expect(message).not.toContain(MARK);
});

it("takes a query for a credential unless it only chooses a file", () => {
  const queries = ["", "?download=1&arch=amd64", "?t=1", "?X-Amz-Signature=1", "?download&abc"];

  expect(queries.filter((query) => holdsCredentials(`https://a.test/b${query}`))).toEqual(queries.slice(2));
});

async function taskLogs(sim: Simulator) {
  const tasks = await sim.call<{ upid: string }[]>("GET", "/nodes/pve/tasks");
  const logs = tasks.map(({ upid }) => sim.call("GET", `/nodes/pve/tasks/${encodeURIComponent(upid)}/log`));
  return JSON.stringify(await Promise.all(logs));
}

const bpg = { node_name: "pve", datastore_id: "local", content_type: "iso" };
const DIALECTS: Record<string, (url: string) => Values> = {
  proxmox_image: (url) => ({ node: "pve", storage: "local", url, follow_source: true }),
  proxmox_download_file: (url) => ({ ...bpg, url, overwrite: true }),
  proxmox_virtual_environment_file: (path) => ({ ...bpg, source_file: [{ path }] }),
  proxmox_storage_iso: (url) => ({
    pve_node: "pve",
    storage: "local",
    filename: url.match(/\w+\.iso/)?.[0] ?? "",
    url,
  }),
};

describe.each(Object.entries(DIALECTS))("the credentials in the URL of a %s", (type, configFor) => {
  it("reach the web server, and no request to the node, message or log", async () => {
    const [site, cluster] = await Promise.all([website({ "a.iso": qcow2(), "b.iso": qcow2() }), driver()]);
    const loggedIn = (login: string) => site.url.replace("//", `//${login}@`);
    const said: string[] = [];

    for (const url of [`${loggedIn(`ops:${MARK}%`)}/a.iso`, `${site.url}/b.iso?t=${MARK}`]) {
      const file = cluster.resource(type);
      said.push((await file.apply(configFor(url))).text, (await file.expectEmptyPlan()).text);
    }
    for (const url of [`${loggedIn(`ops:${MARK}`)}/gone.iso?t=${MARK}`, `${loggedIn(`ops:${MARK}/x`)}/c.iso`]) {
      said.push((await cluster.resource(type).applyFailing(configFor(url))).text);
    }

    expect(site.hits).toContain(`client GET /b.iso?t=${MARK}`);
    expect(JSON.stringify([said, cluster.log, cluster.sim.requests, await taskLogs(cluster.sim)])).not.toContain(MARK);
  });
});

it.each(["proxmox_image", "proxmox_download_file"])("%s gives them to the node only when told to", async (type) => {
  const [site, cluster] = await Promise.all([website({}), driver()]);
  const config = DIALECTS[type]?.(`${site.url}/a.iso?t=${MARK}`);

  const spared = await cluster.resource(type).applyFailing(config);
  const told = await cluster.resource(type).applyFailing({ ...config, download_by: "node" });

  expect(spared.text).toContain('set download_by = "node"');
  expect(told.warnings[0]?.summary).toContain("will stay in the node's task log");
  expect(site.hits).toContain(`node GET /a.iso?t=${MARK}`);
  expect(told.text).not.toContain(MARK);
});

it.each<[string, Values]>([
  ["proxmox_acme_account", { contact: "a@lab.test", directory: `ftp://ops:${MARK}@a.test/` }],
  ["proxmox_oci_image", { node_name: "pve", datastore_id: "local", reference: `ops:${MARK}@a.test/alpine:3` }],
])("%s refuses an address without quoting its login", async (type, config) => {
  const { text } = await (await driver()).resource(type).planFailing(config);

  expect(text).toContain("(hidden)@a.test/");
  expect(text).not.toContain(MARK);
});

it("hides the provider's extra headers when a gateway repeats them", async () => {
  const cluster = await driver({ arguments: { pm_http_headers: `X-Gateway-Token,${MARK}` } });
  cluster.sim.faults.add({ kind: "error", path: "/version", message: `bad token ${MARK}` });

  expect((await cluster.dataFailing("proxmox_version")).text).toContain("bad token (sensitive)");
});
