import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { cleanUp } from "../support/cleanup.ts";
import { simulator } from "../support/cluster.ts";
import { rawRequest } from "../support/sim-http.ts";

const LOCAL = "/nodes/pve/storage/local";
const sha256 = (data) => ({
  "checksum-algorithm": "sha256",
  checksum: createHash("sha256").update(data).digest("hex"),
});

function qcow2(diskSize: number) {
  const header = Buffer.alloc(512);
  header.write("QFI\xfb", "latin1");
  header.writeBigUInt64BE(BigInt(diskSize), 24);
  return header;
}

/** Serves each buffer, and redirects to each text. */
async function webServer(files: Record<string, Buffer | string>) {
  const server = createServer(({ url = "" }, response) => {
    const file = files[url];
    if (typeof file === "string") response.writeHead(302, { location: file }).end();
    else response.writeHead(file ? 200 : 404, { "content-length": file?.length ?? 0 }).end(file);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  cleanUp(() => server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

async function upload(sim, path: string, content: string, filename: string, data: Buffer) {
  const head = `--b0und\r\nContent-Disposition: form-data; name="filename"; filename="${filename}"\r\n\r\n`;
  const body = Buffer.concat([Buffer.from(head), data, Buffer.from("\r\n--b0und--\r\n")]);
  const headers = { Authorization: `PVEAPIToken=${sim.token}`, "Content-Type": "multipart/form-data; boundary=b0und" };
  const reply = await rawRequest(sim, "POST", `${path}/upload?content=${content}`, { headers, body });
  await sim.settle();
  return reply.body.data;
}

describe("files", () => {
  test("an upload for another node is a task of the node contacted, and reads back there alone", async () => {
    const sim = await simulator();
    const data = Buffer.from([0, 13, 10, 255]);
    expect(await upload(sim, "/nodes/pve2/storage/local", "iso", "seed.iso", data)).toMatch(/^UPID:pve:/);
    expect(sim.file("local:iso/seed.iso", "pve2")).toEqual(data);
    expect(sim.file("local:iso/seed.iso", "pve")).toBeUndefined();
  });

  test("of a big image only the sizes are kept", async () => {
    const sim = await simulator();
    const data = Buffer.concat([qcow2(3 * 2 ** 30), Buffer.alloc(17 * 2 ** 20)]);
    await upload(sim, LOCAL, "import", "big.qcow2", data);
    expect(await sim.call("GET", `${LOCAL}/content/import/big.qcow2`)).toMatchObject({ size: 3 * 2 ** 30 });
    expect(await sim.call("GET", `${LOCAL}/content`)).toContainEqual(expect.objectContaining({ size: data.length }));
    expect(sim.file("local:import/big.qcow2")).toBeUndefined();
  });

  test("a URL on this machine is fetched, through redirects, verified and unpacked", async () => {
    const sim = await simulator();
    const packed = gzipSync("contents");
    const web = await webServer({ "/latest": "/a.gz", "/a.gz": packed, "/plain": Buffer.from("plain") });
    const download = (path, more) =>
      sim.call("POST", `${LOCAL}/download-url`, { url: web + path, content: "iso", filename: "a.iso", ...more });

    await expect(download("/missing", {})).rejects.toThrow("download failed: exit code 8");
    await expect(download("/latest", sha256("other"))).rejects.toThrow("checksum mismatch");
    await expect(download("/plain", { compression: "gz" })).rejects.toThrow("failed: exit code 1");
    await download("/latest", { compression: "gz", ...sha256(packed) });

    expect(String(sim.file("local:iso/a.iso"))).toBe("contents");
    expect(await sim.call("GET", "/nodes/pve/query-url-metadata", { url: `${web}/latest` })).toEqual({
      filename: "latest",
      size: packed.length,
    });
  });

  test("other URLs are pretended, as the cluster file declares them or else as a 2 GiB image", async () => {
    const urls = [
      { url: "https://images.example/gone/*", status: 404 },
      { url: "https://images.example/big.qcow2", diskSize: "10G", checksum: sha256("big").checksum },
    ];
    const sim = await simulator({ cluster: { extends: "bare", urls } });
    const download = (url, filename, more = {}) =>
      sim.call("POST", `${LOCAL}/download-url`, { url, content: "import", filename, ...more });
    const size = async (file) => (await sim.call("GET", `${LOCAL}/content/local:import/${file}`)).size;

    await download("https://images.example/any.img", "any.qcow2", sha256("whatever"));
    await expect(download(urls[1].url, "big.qcow2", sha256("other"))).rejects.toThrow("checksum mismatch");
    await download(urls[1].url, "big.qcow2", sha256("big"));

    expect([await size("any.qcow2"), await size("big.qcow2")]).toEqual([2 * 2 ** 30, 10 * 2 ** 30]);
    await expect(download("https://images.example/gone/a", "a.raw")).rejects.toThrow("exit code 8");
    await expect(download("https://host.invalid/a", "a.raw")).rejects.toThrow("exit code 4");
  });

  test("OCI images can be pulled on 9 alone", async () => {
    const pull = (sim) =>
      sim.call("POST", `${LOCAL}/oci-registry-pull`, { reference: "registry.example/library/nginx:1.27" });
    const sim = await simulator();
    await pull(sim);
    await expect(pull(sim)).rejects.toThrow("refusing to override existing file 'nginx_1.27.tar'");
    await expect(pull(await simulator({ pve: 8 }))).rejects.toMatchObject({ status: 501 });
  });
});

describe("definitions and volumes", () => {
  test.each([
    ["lvm", { vgname: "vg" }, { content: "images" }],
    ["lvmthin", { vgname: "vg", thinpool: "data" }, { content: "images,rootdir" }],
    ["zfspool", { pool: "tank", sparse: 1 }, { mountpoint: "/tank", content: "images,rootdir" }],
    ["nfs", { server: "nas.example", export: "/srv" }, { path: "/mnt/pve/new", shared: 1, content: "images" }],
    [
      "cifs",
      { server: "nas.example", share: "s", username: "u" },
      { path: "/mnt/pve/new", shared: 1, content: "images" },
    ],
    ["rbd", { pool: "vms" }, { shared: 1, content: "images" }],
    ["cephfs", {}, { path: "/mnt/pve/new", shared: 1, content: "backup" }],
  ])("%s gets its defaults", async (type, sent, added) => {
    const sim = await simulator({ cluster: "bare" });
    await sim.call("POST", "/storage", { storage: "new", type, ...sent });
    expect(await sim.call("GET", "/storage/new")).toEqual({
      storage: "new",
      type,
      digest: expect.any(String),
      ...sent,
      ...added,
    });
  });

  test("a backup server's secrets never read back, and its address is fixed", async () => {
    const sim = await simulator({ cluster: "bare" });
    const sent = { storage: "pbs", type: "pbs", server: "pbs.example", datastore: "d", password: "secret" };
    const { config } = await sim.call("POST", "/storage", { ...sent, "encryption-key": "autogen" });
    const stored = await sim.call("GET", "/storage/pbs");
    expect(stored.password).toBeUndefined();
    expect(stored["encryption-key"]).toBe(JSON.parse(config["encryption-key"]).fingerprint);
    await expect(sim.call("PUT", "/storage/pbs", { server: "b.example" })).rejects.toThrow("fixed parameter 'server'");
  });

  test("a volume is named for its owner and rounded to the extent", async () => {
    const sim = await simulator();
    const content = "/nodes/pve/storage/local-lvm/content";
    const allocate = (filename) => sim.call("POST", content, { vmid: 500, filename, size: "5M" });
    await expect(allocate("data")).rejects.toThrow("illegal name 'data' - should be 'vm-500-*'");
    const volid = await allocate("vm-500-data");
    expect(await sim.call("GET", content, { vmid: 500 })).toMatchObject([{ volid, size: 8 * 2 ** 20, format: "raw" }]);
    expect(await sim.call("DELETE", `${content}/${volid}`, { delay: 5 })).toBeNull();
    await expect(sim.call("GET", `${content}/${volid}`)).rejects.toThrow("no such logical volume pve/vm-500-data");
  });
});
