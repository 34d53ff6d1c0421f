import { execFileSync } from "node:child_process";
import { readFileSync, utimesSync, writeFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { onPath } from "../../src/cli/files.ts";
import { writes } from "../support/client.ts";
import { driver } from "../support/driver.ts";
import { tofu } from "../support/engine.ts";
import { website } from "../support/servers.ts";
import { digest, filler, iso, listed, localFile, pack, qcow2 } from "./support.ts";

const bpg = { node_name: "pve", datastore_id: "local" };
const telmate = { pve_node: "pve", storage: "local" };

async function open() {
  const [site, cluster] = await Promise.all([website({ "a.iso": iso() }), driver()]);
  return { site, cluster, sim: cluster.sim, url: `${site.url}/a.iso` };
}

describe("proxmox_download_file", () => {
  const TYPE = "proxmox_download_file";

  it("follows its URL only when overwrite is written out, and keeps its ID meanwhile", async () => {
    const { site, cluster, sim, url } = await open();
    const config = { ...bpg, content_type: "iso", url };
    const file = await cluster.create("proxmox_virtual_environment_download_file", config);
    expect(file.state).toMatchObject({ id: "local:iso/a.iso", file_name: "a.iso", size: iso().length });
    await file.move(TYPE);
    site.files["a.iso"] = filler("newer", 400_000);

    await file.expectEmptyPlan();
    const plan = await file.apply({ ...config, overwrite: true });

    expect(plan).toMatchObject({ action: "update", planned: { id: "local:iso/a.iso" } });
    expect(sim.file("local:iso/a.iso")).toHaveLength(400_000);
    await file.expectEmptyPlan();
    sim.putFile("local:iso/a.iso", Buffer.from("other"));
    expect((await file.plan(config)).changed).toContain("stored_at");
    expect((await file.plan({ ...config, overwrite: false })).changed).toEqual(["overwrite"]);
  });

  it("takes a stranger's name only with overwrite_unmanaged, or by import", async () => {
    const { cluster, sim, url } = await open();
    const config = { ...bpg, content_type: "iso", url, file_name: "tiny.iso" };
    const file = cluster.resource(TYPE);

    expect((await file.applyFailing(config)).text).toContain("overwrite_unmanaged = true");
    const imported = await cluster.import(TYPE, "pve/local:iso/tiny.iso");
    await imported.apply(config);
    await imported.expectEmptyPlan();
    expect([file.state, writes(sim)]).toEqual([null, []]);

    await file.apply({ ...config, overwrite_unmanaged: true });
    expect(digest(sim.file("local:iso/tiny.iso"))).toBe(digest(iso()));
  });

  it("unpacks what the node cannot", async ({ skip }) => {
    const { site, cluster, sim } = await open();
    site.files["a.qcow2.xz"] = pack("xz", qcow2()) ?? skip();
    const source = { url: `${site.url}/a.qcow2.xz`, decompression_algorithm: "xz" };

    const file = await cluster.create(TYPE, { ...bpg, content_type: "import", ...source, overwrite: true });

    expect(digest(sim.file("local:import/a.qcow2"))).toBe(digest(qcow2()));
    await file.expectEmptyPlan();
  });

  it("refuses a wrong ending or half a checksum at plan", async () => {
    const { cluster, url } = await open();
    const plan = async (more: object) =>
      (await cluster.resource(TYPE).planFailing({ ...bpg, content_type: "iso", url, ...more })).text;
    expect(await plan({ file_name: "a.qcow2" })).toMatch(/\[file_name\][\s\S]*\.iso or \.img/);
    expect(await plan({ checksum: digest(iso()) })).toContain("[checksum_algorithm]");
    expect(await plan({ checksum: digest(iso()), checksum_algorithm: "md5" })).toContain("32 hexadecimal");
  });
});

describe("proxmox_virtual_environment_file", () => {
  const TYPE = "proxmox_virtual_environment_file";

  it("uploads a local file again when its bytes change, and not when only its time does", async () => {
    const { cluster, sim } = await open();
    const path = localFile("a.iso", iso());
    const file = await cluster.create(TYPE, { ...bpg, source_file: [{ path }] });
    expect(file.state).toMatchObject({ id: "local:iso/a.iso", content_type: "iso", file_size: iso().length });

    utimesSync(path, 1, 1);
    await file.expectEmptyPlan();
    writeFileSync(path, iso("other"));

    expect((await file.apply()).changed).toContain("stored_at");
    expect(digest(sim.file("local:iso/a.iso"))).toBe(digest(iso("other")));
    await file.expectEmptyPlan();
    await file.destroy();
    expect(sim.file("local:iso/a.iso")).toBeUndefined();
  });

  it("relays a URL, checked, and overwrites only as told", async () => {
    const { cluster, sim, url } = await open();
    const source = { path: url, file_name: "tiny.iso", checksum: digest(iso()) ?? "" };
    const file = cluster.resource(TYPE);

    const kept = await file.applyFailing({ ...bpg, source_file: [source], overwrite: false });
    const wrong = await file.applyFailing({ ...bpg, source_file: [{ ...source, checksum: digest(qcow2()) ?? "" }] });
    expect(kept.text + wrong.text).toMatch(/already exists[\s\S]*Checksum mismatch/);
    expect([file.state, writes(sim)]).toEqual([null, []]);

    expect((await file.apply({ ...bpg, source_file: [source] })).text).toContain("was overwritten");
    expect(digest(sim.file("local:iso/tiny.iso"))).toBe(digest(iso()));
    await file.expectEmptyPlan();
  });

  it("pads a text to its size", async () => {
    const { cluster, sim } = await open();
    await cluster.create(TYPE, { ...bpg, source_raw: [{ file_name: "a.img", data: "é", resize: 5 }] });
    expect(sim.file("local:iso/a.img")?.toString()).toBe("é   ");
  });

  it("keeps a file that is replaced under create_before_destroy", async () => {
    const work = await tofu.workspace();
    const hcl = (data: string) => `
      resource "${TYPE}" "a" {
        node_name    = "pve"
        datastore_id = "local"
        source_raw {
          file_name = "a.img"
          data      = "${data}"
        }
        lifecycle { create_before_destroy = true }
      }`;
    await work.apply(hcl("old"));

    await work.apply(hcl("new"));

    expect(work.sim.file("local:iso/a.img")?.toString()).toBe("new");
    await work.destroy();
    expect(work.sim.file("local:iso/a.img")).toBeUndefined();
  });
});

describe("proxmox_oci_image", () => {
  const config = { ...bpg, reference: "registry.example.com/library/alpine:3.22" };

  it("is pulled, imported and deleted", async () => {
    const { cluster, sim } = await open();
    const id = "local:vztmpl/alpine_3.22.tar";
    const image = await cluster.create("proxmox_oci_image", config);
    expect(image.state).toMatchObject({ id, size: (await listed(sim))[id] });
    await image.expectEmptyPlan();

    const imported = await cluster.import("proxmox_virtual_environment_oci_image", `pve/${id}`);
    expect((await imported.apply(config)).action).toBe("update");
    await imported.destroy();
    expect(await listed(sim)).not.toHaveProperty([id]);
  });

  it("is refused at plan on version 8", async () => {
    const cluster = await driver({ pve: 8 });
    expect((await cluster.resource("proxmox_oci_image").planFailing(config)).text).toContain("9.1");
  });
});

describe("the data sources", () => {
  it("find one file, or several", async () => {
    const { cluster } = await open();
    const one = { ...bpg, content_type: "iso", file_name: "tiny.iso" };
    const names = async (filter: object) =>
      (await cluster.data("proxmox_files", { ...bpg, ...filter })).files.map(({ file_name }) => file_name);

    expect(await cluster.data("proxmox_file", one)).toMatchObject({ id: "local:iso/tiny.iso", file_size: 358_400 });
    expect((await cluster.dataFailing("proxmox_file", { ...one, file_name: "b" })).text).toContain("can see: tiny.iso");
    expect(await names({ content_type: "snippets" })).toEqual(["hook.sh", "user.yaml"]);
    expect(await names({ file_name_regex: "(?i)^TINY\\.[iq]" })).toEqual(["tiny.qcow2", "tiny.iso"]);
  });
});

describe("Telmate's files", () => {
  it("relay an ISO, and import it", async () => {
    const { cluster, sim, url } = await open();
    const config = { ...telmate, url, filename: "b.iso", checksum: digest(iso(), "md5") ?? "" };
    const file = await cluster.create("proxmox_storage_iso", config);
    expect(digest(sim.file(file.state.id))).toBe(digest(iso()));
    await file.expectEmptyPlan();

    const imported = await cluster.import("proxmox_storage_iso", "pve/local:iso/b.iso");
    expect((await imported.apply(config)).action).toBe("update");
    await imported.destroy();
    expect((await file.plan()).action).toBe("create");
  });

  it("make a cloud-init disk that another program reads, under an ID that an edit keeps", async ({ skip }) => {
    const { cluster, sim } = await open();
    const config = { ...telmate, name: "web", user_data: "#cloud-config\n", network_config: "version: 2\n" };
    const disk = await cluster.create("proxmox_cloud_init_disk", config);
    await disk.expectEmptyPlan();

    const plan = await disk.apply({ ...config, user_data: "\uFEFF#cloud-config\nhostname: é\n" });

    expect(plan).toMatchObject({ action: "update", planned: { id: "local:iso/tf-ci-web.iso" } });
    const bytes = sim.file(disk.state.id) ?? Buffer.alloc(0);
    expect(disk.state.sha256).toBe(digest(bytes));
    const path = localFile("seed.iso", bytes);
    const extract = ["-osirrox", "on", "-indev", path, "-extract", "/", `${path}.d`];
    execFileSync(onPath("xorriso") ?? skip("xorriso is not installed"), extract, { stdio: "ignore" });
    const read = (name: string) => readFileSync(`${path}.d/${name}`, "utf8");
    expect(["user-data", "meta-data", "network-config"].map(read)).toEqual([
      "#cloud-config\nhostname: é\n",
      "",
      "version: 2\n",
    ]);
  });
});
