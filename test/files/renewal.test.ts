// The old file stays until the new one is stored and checked, in every dialect.
import { writeFileSync } from "node:fs";
import { describe, expect, it } from "vitest";
import type { Values } from "../../src/schema/values.ts";
import { driver } from "../support/driver.ts";
import { describeEngines } from "../support/engine.ts";
import { website } from "../support/servers.ts";
import { digest, iso, listed, localFile } from "./support.ts";

const PAGE = Buffer.from("\uFEFF\r\n<!DOCTYPE html>\n<html><body>Sign in to continue.</body></html>\n");
const ID = "shared1:iso/a.iso";

interface Wanted {
  readonly url: string;
  readonly name?: string;
  readonly node?: string;
  readonly checksum?: string;
}

const image = (download_by: string) => (wanted: Wanted) => {
  const { url, name = "a.iso", node = "pve", checksum = null } = wanted;
  return { node, storage: "shared1", url, file_name: name, checksum, download_by };
};

const DIALECTS: [title: string, type: string, configOf: (wanted: Wanted) => Values][] = [
  ["an image that the node fetches", "proxmox_image", image("node")],
  ["an image that this machine fetches", "proxmox_image", image("client")],
  [
    "bpg's download",
    "proxmox_download_file",
    ({ url, name = "a.iso", node = "pve", checksum }) => ({
      ...{ node_name: node, datastore_id: "shared1", content_type: "iso", url, file_name: name },
      ...(checksum && { checksum, checksum_algorithm: "sha256" }),
    }),
  ],
  [
    "bpg's file",
    "proxmox_virtual_environment_file",
    ({ url, name = "a.iso", node = "pve", checksum = "" }) => ({
      ...{ node_name: node, datastore_id: "shared1", overwrite: false },
      source_file: [{ path: url, file_name: name, checksum }],
    }),
  ],
  [
    "Telmate's ISO",
    "proxmox_storage_iso",
    ({ url, name = "a.iso", node = "pve", checksum = null }) => ({
      ...{ pve_node: node, storage: "shared1", url, filename: name, checksum },
    }),
  ],
];

describe.each(DIALECTS)("%s", (_, type, configOf) => {
  async function open() {
    const files = { "old.iso": iso("old"), "new.iso": iso("new"), "page.iso": PAGE };
    const [site, cluster] = await Promise.all([website(files), driver()]);
    const names = async () => Object.keys(await listed(cluster.sim, "shared1")).filter((id) => id.includes(":iso/"));
    return { cluster, sim: cluster.sim, names, at: (name: string) => `${site.url}/${name}.iso` };
  }

  it("outlasts a wrong checksum, a dead link and a web page, and then gives way", async () => {
    const { cluster, sim, names, at } = await open();
    const file = await cluster.create(type, configOf({ url: at("old") }));
    const before = file.state;

    for (const name of ["a.iso", "b.iso"]) {
      for (const wrong of [{ url: at("new"), checksum: digest(PAGE) }, { url: at("gone") }, { url: at("page") }]) {
        await file.applyFailing(configOf({ ...wrong, name }));
        expect([await names(), digest(sim.file(ID)), file.state]).toEqual([[ID], digest(iso("old")), before]);
      }
    }

    await file.apply(configOf({ url: at("new"), checksum: digest(iso("new")) }));
    expect([await names(), digest(sim.file(ID))]).toEqual([[ID], digest(iso("new"))]);
    await file.apply(configOf({ url: at("old"), name: "b.iso" }));
    expect([await names(), file.state.id]).toEqual([["shared1:iso/b.iso"], "shared1:iso/b.iso"]);
    await file.apply(configOf({ url: at("old"), name: "b.iso", node: "pve2" }));
    expect(await names()).toEqual(["shared1:iso/b.iso"]);
    await file.expectEmptyPlan();
    await file.destroy();
    expect(await names()).toEqual([]);
  });

  it("outlasts a taint whose successor cannot be fetched", async () => {
    const { cluster, sim, at } = await open();
    const file = await cluster.create(type, configOf({ url: at("old") }));
    file.tainted = true;
    await file.apply(configOf({ url: at("new") }));
    await file.expectEmptyPlan();
    file.tainted = true;
    expect((await file.applyFailing(configOf({ url: at("gone") }))).text).toContain("was not deleted");
    expect(digest(sim.file(ID))).toBe(digest(iso("new")));
  });

  it("is no web page, and takes no stranger's name", async () => {
    const { cluster, sim, names, at } = await open();
    const file = cluster.resource(type);
    expect((await file.applyFailing(configOf({ url: at("page") }))).text).toContain("is a web page");
    expect([await names(), file.state]).toEqual([[], null]);

    await file.apply(configOf({ url: at("old") }));
    sim.putFile("shared1:iso/b.iso", iso("theirs"));
    expect((await file.applyFailing(configOf({ url: at("old"), name: "b.iso" }))).text).toContain("already exists");
    expect([await names(), digest(sim.file("shared1:iso/b.iso"))]).toEqual([
      [ID, "shared1:iso/b.iso"],
      digest(iso("theirs")),
    ]);
  });
});

it("keeps an OCI image whose successor cannot be pulled", async () => {
  const cluster = await driver();
  const config = { node_name: "pve", datastore_id: "shared1", file_name: "app.tar" };
  const image = await cluster.create("proxmox_oci_image", { ...config, reference: "registry.example.com/app:1" });
  const templates = async () => Object.keys(await listed(cluster.sim, "shared1")).filter((id) => id.includes("vztmpl"));
  await image.applyFailing({ ...config, reference: "registry.invalid/app:2" });
  expect(await templates()).toEqual(["shared1:vztmpl/app.tar"]);
  await image.apply({ ...config, reference: "registry.example.com/app:2" });
  expect(await templates()).toEqual(["shared1:vztmpl/app.tar"]);
  await image.expectEmptyPlan();
});

it("uploads an edited file at the next apply, if the first attempt failed", async () => {
  const cluster = await driver();
  const path = localFile("a.iso", iso("old"));
  const config = { node_name: "pve", datastore_id: "shared1", source_file: [{ path }] };
  const file = await cluster.create("proxmox_virtual_environment_file", config);
  writeFileSync(path, iso("new"));
  cluster.sim.faults.add({ kind: "error", path: "*/upload", status: 500, message: "No space left", times: 1 });
  await file.applyFailing();
  await file.apply();
  expect(digest(cluster.sim.file(ID))).toBe(digest(iso("new")));
  await file.expectEmptyPlan();
});

describeEngines("a file that gets a new name", (engine) => {
  it("takes the guest that has it along, in one apply", async () => {
    const work = await engine.workspace();
    work.write({ "a.iso": iso() });
    const hcl = (name: string) => `
      resource "proxmox_image" "a" {
        node      = "pve"
        storage   = "local"
        path      = "a.iso"
        file_name = "${name}"
      }
      resource "proxmox_vm" "a" {
        vm_id  = 3500
        node   = "pve"
        power  = "stopped"
        cdroms = { ide2 = { file = proxmox_image.a.id } }
      }`;
    await work.apply(hcl("a.iso"));
    await work.apply(hcl("b.iso"));
    expect((await work.sim.call("GET", "/nodes/pve/qemu/3500/config")).ide2).toContain("local:iso/b.iso");
    expect([work.sim.file("local:iso/a.iso"), digest(work.sim.file("local:iso/b.iso"))]).toEqual([
      undefined,
      digest(iso()),
    ]);
    await work.expectEmptyPlan();
  });
});
