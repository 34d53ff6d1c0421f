import { readdirSync, writeFileSync } from "node:fs";
import { gzipSync } from "node:zlib";
import { describe, expect, it, vi } from "vitest";
import { UNKNOWN, type Values } from "../../src/schema/values.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { writes } from "../support/client.ts";
import { type DriverOptions, driver } from "../support/driver.ts";
import { tofu } from "../support/engine.ts";
import { deadEndpoint, secureServer, website } from "../support/servers.ts";
import { digest, filler, iso, listed, localFile, pack, qcow2 } from "./support.ts";

const TYPE = "proxmox_image";
const place = { node: "pve", storage: "local" };

async function open(files: Parameters<typeof website>[0] = {}, options: DriverOptions = {}) {
  const tmp = scratchFolder();
  const [site, cluster] = await Promise.all([website(files), driver({ arguments: { tmp_dir: tmp }, ...options })]);
  const from = (name: string, more: Values = {}) => ({ ...place, url: `${site.url}/${name}`, ...more });
  return { site, cluster, sim: cluster.sim, from, tmp, image: cluster.resource(TYPE) };
}

describe("fetching", () => {
  it.for([8, 9] as const)("has the node download what it can, on version %i", async (pve) => {
    const { site, sim, from, image } = await open({ "a.qcow2": qcow2() }, { pve });

    const plan = await image.apply(from("a.qcow2", { checksum: `SHA512:${digest(qcow2(), "sha512")}\n` }));

    expect(plan.planned).toMatchObject({ id: "local:import/a.qcow2", content: "import" });
    expect(digest(sim.file(image.state.id))).toBe(digest(qcow2()));
    expect(site.hits).toEqual(["node GET /a.qcow2"]);
    await image.expectEmptyPlan();
    await image.destroy();
    expect(await listed(sim)).not.toHaveProperty(["local:import/a.qcow2"]);
  });

  it.for(["gz", "xz", "zst", "bz2"] as const)(
    "unpacks %s on the way, and refuses half a file",
    async (ending, { skip }) => {
      const whole = qcow2();
      // Parallel packers write several streams in a row.
      const parts = [whole.subarray(0, 100_000), whole.subarray(100_000)].map((part) => pack(ending, part) ?? skip());
      const packed = Buffer.concat(parts);
      const files = { [`a.img.${ending}`]: packed, [`cut.qcow2.${ending}`]: packed.subarray(0, -2000) };
      const { cluster, sim, from, image, tmp } = await open(files);

      const plan = await image.apply(from(`a.img.${ending}`, { checksum: digest(packed) ?? "" }));
      const cut = cluster.resource(TYPE);

      expect(plan.planned.id).toBe("local:import/a.qcow2");
      expect(digest(sim.file(image.state.id))).toBe(digest(whole));
      await image.expectEmptyPlan();
      expect((await cut.applyFailing(from(`cut.qcow2.${ending}`))).text).toMatch(/\[url\] Cannot unpack/);
      expect([cut.state, sim.file("local:import/cut.qcow2"), readdirSync(tmp)]).toEqual([null, undefined, []]);
    },
  );

  it.for([
    ["noble.img", qcow2(), {}, "import/noble.qcow2"],
    ["plain.img", filler("raw"), {}, "import/plain.raw"],
    ["boot.img", iso(), {}, "iso/boot.img"],
    ["noble.img", qcow2(), { content: "iso" }, "iso/noble.img"],
    ["latest", qcow2(), { file_name: "mine" }, "import/mine.qcow2"],
    ["My%20Tools.ISO?key=1", iso(), {}, "iso/My_Tools.ISO"],
    ["rootfs.tar.xz", filler("tar"), {}, "vztmpl/rootfs.tar.xz"],
    ["rootfs.tgz", filler("tar"), {}, "vztmpl/rootfs.tar.gz"],
  ] as const)("names %s by what it is", async ([name, bytes, more, expected]) => {
    const { sim, from, image } = await open({ [name.replace(/\?.*/, "")]: bytes });
    expect((await image.apply(from(name, more))).planned.id).toBe(`local:${expected}`);
    expect(digest(sim.file(`local:${expected}`))).toBe(digest(bytes));
    await image.expectEmptyPlan();
  });

  it("finds the format of an .img that only the node can reach", async () => {
    const url = `${(await deadEndpoint()).endpoint}noble.img`;
    const { image } = await open({}, { cluster: { extends: "lab", urls: [{ url, text: "not a qcow2" }] } });
    await image.apply({ ...place, url });
    expect(image.state.id).toBe("local:import/noble.raw");
    await image.expectEmptyPlan();
  });

  it("lets the node unpack an ISO", async () => {
    const { site, sim, from, image } = await open({ "a.iso.gz": gzipSync(iso()) });
    await image.apply(from("a.iso.gz"));
    expect([digest(sim.file("local:iso/a.iso")), site.hits]).toEqual([
      digest(iso()),
      ["node GET /a.iso.gz", "client GET /a.iso.gz"],
    ]);
  });

  it("uploads a local file to another node, with progress, and again after a lost reply", async () => {
    const { cluster, sim, image } = await open();
    const bytes = filler("large", 2 ** 21);
    sim.faults.add({ kind: "lost-reply", path: "*/upload" });

    await image.apply({ ...place, node: "pve2", path: localFile("a.raw", bytes) });

    expect(digest(sim.file("local:import/a.raw", "pve2"))).toBe(digest(bytes));
    expect(cluster.log.join("\n")).toContain("Uploading a.raw: 2 of 2 MiB");
  });

  it("downloads it here when the node may not, through redirects", async () => {
    const { site, sim, from, image, cluster } = await open({ "a.iso": "/mirror/b", "mirror/b": iso() });
    const denied = { status: 403, message: "Permission check failed" };
    sim.faults.add({ kind: "error", path: "*/download-url", times: 2, ...denied });

    await cluster.resource(TYPE).applyFailing(from("a.iso", { download_by: "node" }));
    await image.apply(from("a.iso"));

    expect(site.hits).toEqual(["client GET /a.iso", "client GET /mirror/b"]);
    expect(digest(sim.file("local:iso/a.iso"))).toBe(digest(iso()));
  });

  it("checks the web server's certificate unless told not to", async () => {
    const { image, sim } = await open();
    const { endpoint } = await secureServer((_, reply) => reply.end(iso()));
    const config = { ...place, url: `${endpoint}a.iso?token=marker`, download_by: "client" };

    const { text } = await image.applyFailing(config);
    await image.apply({ ...config, insecure: true });

    expect(text).toMatch(/certificate is not trusted/);
    expect(text).not.toContain("marker");
    expect(digest(sim.file("local:iso/a.iso"))).toBe(digest(iso()));
  });

  it("downloads once when the reply is lost", async () => {
    const { site, sim, from, image } = await open({ "a.iso": iso() });
    sim.faults.add({ kind: "lost-reply", path: "*/download-url" });
    await image.apply(from("a.iso"));
    expect([image.state.size, site.hits.filter((hit) => hit.startsWith("node")).length]).toEqual([iso().length, 1]);
  });

  it("stops the node's download at Ctrl-C", async () => {
    const { sim, from, image } = await open({ "a.iso": iso() });
    sim.faults.add({ kind: "slow-task", path: "*/download-url", ms: 6_000_000 });

    const failing = image.applyFailing(from("a.iso"));
    await vi.waitUntil(() => sim.requests.some(({ path }) => path.endsWith("/status")), { timeout: 60_000 });
    image.interrupt();
    await failing;
    await sim.settle();

    expect([image.state, sim.file("local:iso/a.iso")]).toEqual([null, undefined]);
  });
});

describe("refusals", () => {
  it.for(["node", "client"])("stores nothing with a wrong checksum or a missing file (%s)", async (download_by) => {
    const { sim, from, image } = await open({ "a.iso": iso() });
    const before = await listed(sim);

    const wrong = await image.applyFailing(from("a.iso", { download_by, checksum: digest(qcow2()) ?? "" }));
    const missing = await image.applyFailing(from("b.iso", { download_by }));

    expect(wrong.text).toMatch(/checksum mismatch/i);
    expect(missing.text).toContain("404");
    expect([image.state, await listed(sim)]).toEqual([null, before]);
  });

  it("names the attribute and the remedy, before any write", async () => {
    const { sim, from, image } = await open({ "a.iso": iso() });
    const cases: [Values, RegExp][] = [
      [place, /\[url\] The image has no source/],
      [{ ...place, url: "ftp://a/b.iso" }, /\[url\][\s\S]*https:\/\//],
      [{ ...place, path: "absent.iso" }, /\[path\] Cannot read absent.iso/],
      [from("a.zip"), /\[url\] Proxmox cannot use a.zip/],
      [from("a.iso", { checksum: "sha256:abc" }), /\[checksum\][\s\S]*64 hexadecimal/],
      [from("a.iso", { file_name: "../a.iso" }), /\[file_name\][\s\S]*Leave out any folder/],
      [from("a.iso", { content: "vztmpl" }), /\[file_name\][\s\S]*\.tar\.gz/],
      [from("a.iso", { node: "nope" }), /\[node\][\s\S]*pve, pve2, pve3/],
      [from("a.iso", { storage: "local-lvm" }), /\[storage\][\s\S]*does not take iso[\s\S]*local, shared1/],
      [from("a.iso", { file_name: "tiny.iso" }), /already exists[\s\S]*pve\/local:iso\/tiny.iso/],
      [from("a.iso.xz", { download_by: "node" }), /\[download_by\]/],
    ];
    for (const [config, expected] of cases) expect((await image.applyFailing(config)).text).toMatch(expected);
    expect([image.state, writes(sim)]).toEqual([null, []]);
  });

  it("gives the server's answer to an upload that it refuses early", async () => {
    const server = await secureServer(({ method, url = "" }, reply) => {
      const data = url.endsWith("/resources")
        ? [{ type: "node", node: "pve" }]
        : [{ storage: "local", content: "iso" }];
      if (method === "GET" && !url.includes("%3A")) return void reply.end(JSON.stringify({ data }));
      const message = method === "GET" ? "does not exist" : "No space left on device";
      reply.writeHead(500, message, { connection: "close" }).end(JSON.stringify({ data: null, message }));
    });
    const { image } = await open({}, { env: { PROXMOX_VE_ENDPOINT: server.endpoint } });

    const { text } = await image.applyFailing({ ...place, path: localFile("a.iso", Buffer.alloc(2 ** 25)) });

    expect(text).toContain("No space left on device");
  });
});

describe("changes", () => {
  it("leaves new bytes at the source alone, until asked", async () => {
    const { site, sim, from, image } = await open({ "a.iso": iso() });
    await image.apply(from("a.iso"));
    site.files["a.iso"] = filler("newer", 400_000);
    await image.expectEmptyPlan();

    const pinned = from("a.iso", { checksum: digest(site.files["a.iso"]) ?? "" });
    expect(await image.apply(pinned)).toMatchObject({ action: "update", planned: { id: "local:iso/a.iso" } });
    expect(sim.file("local:iso/a.iso")).toHaveLength(400_000);

    const mirrored = { ...pinned, url: `${site.url}/mirror/a.iso`, follow_source: true, timeout: "5m" };
    site.files["mirror/a.iso"] = site.files["a.iso"];
    expect((await image.apply(mirrored)).action).toBe("update");
    await image.expectEmptyPlan();
  });

  it("follows a URL or a local file on request", async () => {
    const { site, sim, cluster, from } = await open({ "a.iso": iso() });
    const path = localFile("b.iso", iso());
    const sources = [from("a.iso"), { ...place, path }];
    const images = await Promise.all(sources.map((each) => cluster.create(TYPE, { ...each, follow_source: true })));
    for (const image of images) await image.expectEmptyPlan();

    site.files["a.iso"] = filler("newer", 400_000);
    writeFileSync(path, site.files["a.iso"]);

    for (const image of images) {
      expect((await image.apply()).text).toContain("There are new bytes");
      expect(sim.file(image.state.id)).toHaveLength(400_000);
      await image.expectEmptyPlan();
    }
  });

  it("fetches a file again that was deleted or overwritten, and keeps one whose node is away", async () => {
    const { sim, from, image } = await open({ "a.iso": iso() });
    await image.apply(from("a.iso", { node: "pve2" }));

    sim.faults.setOnline("pve2", false);
    await sim.settle();
    expect((await image.expectEmptyPlan()).text).toContain("was not refreshed");
    sim.faults.setOnline("pve2", true);
    await sim.settle();
    sim.putFile("local:iso/a.iso", Buffer.from("other"), "pve2");
    expect((await image.apply()).changed).toContain("stored_at");
    await image.expectEmptyPlan();
    await sim.call("DELETE", "/nodes/pve2/storage/local/content/local:iso/a.iso");
    expect((await image.apply()).action).toBe("create");
    expect(digest(sim.file("local:iso/a.iso", "pve2"))).toBe(digest(iso()));
  });

  it("plans with a URL that is known only at apply", async () => {
    const { from, image } = await open({ "a.img": qcow2() });
    await image.apply(from("a.img"), { atPlan: { ...place, url: UNKNOWN } });
    expect(image.state.id).toBe("local:import/a.qcow2");
  });

  it("takes an imported file, or bpg's download, for the configuration's without fetching it", async () => {
    const { site, sim, cluster, from } = await open({ "a.img": qcow2() });
    const bpg = { node_name: "pve", datastore_id: "local", content_type: "iso", url: `${site.url}/a.img` };
    const moved = await cluster.create("proxmox_download_file", bpg);
    await moved.move(TYPE);
    const imported = await cluster.import(TYPE, "pve/local:import/tiny.qcow2");
    sim.requests.length = 0;

    expect((await moved.apply(from("a.img"))).action).toBe("update");
    expect((await imported.apply(from("tiny.img"))).action).toBe("update");

    await Promise.all([moved.expectEmptyPlan(), imported.expectEmptyPlan()]);
    expect(writes(sim)).toEqual([]);
    expect((await cluster.resource(TYPE).importFailing("local:iso/tiny.iso")).text).toContain("on several nodes");
  });
});

describe("the executable", () => {
  it("unpacks every format and uploads it whole", async ({ skip }) => {
    const endings = ["gz", "xz", "zst", "bz2"] as const;
    const files = Object.fromEntries(endings.map((each) => [`${each}.img.${each}`, pack(each, qcow2()) ?? skip()]));
    files["sha256.img.xz"] = pack("xz", qcow2(), "--check=sha256") ?? skip();
    const site = await secureServer(({ url = "" }, reply) => reply.end(files[url.slice(1)]));
    const work = await tofu.workspace();
    const large = filler("large", 2 ** 23);
    work.write({ "large.iso": large });

    await work.apply(`
      resource "proxmox_image" "packed" {
        for_each = toset(${JSON.stringify(Object.keys(files))})
        node     = "pve"
        storage  = "local"
        url      = "${site.endpoint}\${each.key}"
        insecure = true
      }
      resource "proxmox_image" "large" {
        node     = "pve"
        storage  = "shared1"
        path     = "large.iso"
        checksum = filesha256("large.iso")
      }`);

    for (const each of [...endings, "sha256"])
      expect(digest(work.sim.file(`local:import/${each}.qcow2`))).toBe(digest(qcow2()));
    expect(digest(work.sim.file("shared1:iso/large.iso"))).toBe(digest(large));
    await work.expectEmptyPlan();
  });
});
