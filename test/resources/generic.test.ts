import { describe, expect, it } from "vitest";
import { encodeChange } from "../../src/objects/encode.ts";
import { type Declaration, decodeRow, encodeAll, leavesOf } from "../../src/objects/index.ts";
import { fillPath, unfill } from "../../src/objects/template.ts";
import { field, flag, integer, object, text, textList, types } from "../../src/schema/attributes.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { driver } from "../support/driver.ts";
import { describeEngines } from "../support/engine.ts";

const DIRECTORY = "proxmox_storage_directory";
const archive = { id: "archive", path: "/srv/archive" };

const writes = (sim: Simulator) => sim.requests.filter(({ method }) => method !== "GET");

describe("spelling", () => {
  const declaration: Declaration = {
    ...{ noun: "thing", description: "", id: "x", importExample: "x", path: "/thing" },
    repeated: ["skip"],
    defaultOptions: { migration: "type" },
    attributes: {
      port: integer("", { serverDefault: 25 }),
      on: flag("", { default: true }),
      kind: text("", { api: "migration", option: "type" }),
      network: text("", { api: "migration", option: "network" }),
      range: object("", { lower: integer(""), upper: integer("") }, { api: "next-id" }),
      keep: field(types.map(types.string), ""),
      skip: textList(""),
      map: field(types.set(types.object({ node: text(""), group: integer("", { option: "iommu" }) })), ""),
    },
  };
  const leaves = leavesOf(declaration.attributes);
  const values = {
    ...{ port: 587, on: false, kind: "secure", network: "192.0.2.0/24", range: { lower: 100, upper: null } },
    ...{ keep: { "keep-last": "3" }, skip: ["/a b", "/c,d"], map: [{ node: "pve", group: 4 }] },
  };
  const wire = {
    ...{ port: "587", on: "0", migration: "secure,network=192.0.2.0/24", "next-id": "lower=100" },
    ...{ keep: "keep-last=3", skip: ["/a b", "/c,d"], map: ["node=pve,iommu=4"] },
  };

  it("goes to the server and back", () => {
    expect(encodeAll(declaration, leaves, values)).toEqual(wire);
    expect(decodeRow(declaration, wire)).toEqual(values);
  });

  it("reads parsed property strings, and numbers and flags of any type", () => {
    const parsed = {
      migration: { type: "secure", network: "192.0.2.0/24" },
      "next-id": { lower: "100" },
      keep: { "keep-last": 3 },
    };
    expect(decodeRow(declaration, { ...wire, ...parsed, port: 587, on: false, stranger: 1 })).toEqual(values);
  });

  it.each([
    [{}, null, null],
    [{ port: 25 }, null, null],
    [{}, 25, 25],
    [{}, 587, null],
    [{ port: 25 }, 587, 25],
  ])("reads %j after %j as %j", (row, prior, expected) => {
    expect(decodeRow(declaration, row, { port: prior })).toMatchObject({ port: expected, on: true, range: null });
  });

  it("keeps the sub-options that it does not know, and deletes only what the server holds", () => {
    const changed = leaves.filter(({ name }) => ["network", "port", "keep"].includes(name));
    const wanted = { ...values, network: null, port: null, keep: null };
    const row = { migration: "type=secure,network=192.0.2.0/24,novel=1", port: 587 };
    expect(encodeChange(declaration, leaves, changed, wanted, row)).toEqual({
      migration: "secure,novel=1",
      delete: "port",
    });
  });

  it("lets no name leave its place in a path, and reads IDs back", () => {
    expect(fillPath("/pools/{id}", { id: "../access?x" })).toBe("/pools/..%2Faccess%3Fx");
    expect(unfill("{kind}/{network}:{port}", "a/10.0.0.0/8:25", declaration.attributes)).toEqual({
      kind: "a",
      network: "10.0.0.0/8",
      port: 25,
    });
  });
});

describe("a declared resource", () => {
  it("reads with one request, and sends only what changed", async () => {
    const cluster = await driver();
    const storage = await cluster.create(DIRECTORY, { ...archive, preallocation: "off" });
    cluster.sim.requests.length = 0;
    await storage.expectEmptyPlan();
    expect(cluster.sim.requests.map(({ path }) => path)).toEqual([
      "/nodes/localhost/certificates/info",
      "/storage/archive",
    ]);
    await storage.apply({ ...archive, disable: true });
    expect(writes(cluster.sim).map(({ params }) => params)).toEqual([
      { disable: "1", delete: "preallocation", digest: expect.any(String) },
    ]);
  });

  it("is not replaced for writing out the server's default", async () => {
    const config = { id: "nas", server: "192.0.2.40", export: "/pve" };
    const storage = await (await driver({ pve: 8 })).create("proxmox_storage_nfs", config);
    expect((await storage.apply({ ...config, snapshot_as_volume_chain: false })).action).toBe("update");
    await storage.expectEmptyPlan();
  });

  it("does not take over what exists, and names the import", async () => {
    const cluster = await driver();
    const storage = cluster.resource(DIRECTORY);
    expect((await storage.applyFailing({ ...archive, id: "shared1" })).text).toMatch(
      /already exists\nImport it with the ID "shared1"/,
    );
    expect([storage.state, writes(cluster.sim)]).toEqual([null, []]);
  });

  it.each([true, false])("looks before it repeats a write whose answer was lost (performed: %s)", async (performed) => {
    const cluster = await driver();
    for (const method of ["POST", "DELETE"]) cluster.sim.faults.add({ kind: "lost-reply", method, performed });
    const storage = await cluster.create(DIRECTORY, archive);
    await storage.expectEmptyPlan();
    await storage.destroy();
    expect(writes(cluster.sim)).toHaveLength(performed ? 2 : 4);
    await expect(cluster.sim.call("GET", "/storage/archive")).rejects.toThrow("does not exist");
  });

  it("works an update out afresh when its digest is stale", async () => {
    const cluster = await driver();
    const storage = await cluster.create(DIRECTORY, archive);
    const message = "update storage failed: detected modified configuration - file changed by other user? Try again.";
    cluster.sim.faults.add({ kind: "error", method: "PUT", message });
    await storage.apply({ ...archive, disable: true });
    expect(await cluster.sim.call("GET", "/storage/archive")).toMatchObject({ disable: 1 });
  });

  it("points the server's complaint at the attribute", async () => {
    const user = (await driver()).resource("proxmox_virtual_environment_user");
    const { text } = await user.applyFailing({ user_id: "ann@pve", email: "nobody" });
    expect(text).toMatch(/\[email\] The server refused email of the user ann@pve\nemail: .*valid email address/);
  });

  it("stays in the state when it is forbidden, or its node is down", async () => {
    const cluster = await driver();
    const storage = await cluster.create(DIRECTORY, archive);
    cluster.sim.faults.add({
      kind: "error",
      path: "/storage*",
      times: 2,
      status: 403,
      message: "Permission check failed",
    });
    expect((await storage.expectEmptyPlan()).text).toContain("Permission check failed");
    const pool = await cluster.create("proxmox_node_disk_zfs", {
      node_name: "pve2",
      name: "tank",
      raidlevel: "single",
      devices: ["/dev/sdb"],
    });
    cluster.sim.faults.setOnline("pve2", false);
    expect((await pool.expectEmptyPlan()).text).toContain("was not refreshed");
  });

  it("refuses to import a wrong ID, a missing object or one of another type", async () => {
    const cluster = await driver();
    const failing = async (type: string, id: string) => (await cluster.resource(type).importFailing(id)).text;
    expect(await failing("proxmox_user_token", "root@pam")).toContain('Write it like "ci@pve!deploy"');
    expect(await failing(DIRECTORY, "nosuch")).toContain("There is no directory storage nosuch");
    expect(await failing(DIRECTORY, "local-lvm")).toContain("has the type lvmthin, not dir");
  });
});

describeEngines("declared resources", (engine) => {
  it("move to their short names, import, unset what was computed, and keep write-only secrets out of the state", async () => {
    const work = await engine.workspace();
    const others = `
      resource "proxmox_realm_openid" "sso" {
        realm         = "sso"
        issuer_url    = "https://id.example.test"
        client_id     = "pve"
        client_key_wo = "never stored"
      }
      data "proxmox_datastores" "all" {
        node_name  = "pve"
        depends_on = [proxmox_realm_openid.sso]
      }`;
    const storage = (type: string, more = "") => `
      resource "${type}" "a" {
        id   = "archive"
        path = "/srv/archive"
        ${more}
        backups { keep_last = 2 }
      }`;
    await work.apply(others + storage("proxmox_virtual_environment_storage_directory", 'nodes = ["pve2"]'));
    expect(work.read("terraform.tfstate")).not.toContain("never stored");
    await work.sim.call("POST", "/access/groups", { groupid: "ops" });
    await work.apply(`${others + storage(DIRECTORY)}
      moved {
        from = proxmox_virtual_environment_storage_directory.a
        to   = ${DIRECTORY}.a
      }
      import {
        to = proxmox_virtual_environment_group.ops
        id = "ops"
      }
      resource "proxmox_virtual_environment_group" "ops" { group_id = "ops" }`);
    expect(await work.sim.call("GET", "/storage/archive")).not.toHaveProperty("nodes");
    expect(await work.sim.call("GET", "/access/domains/sso")).toMatchObject({ "client-key": "never stored" });
    expect(writes(work.sim).map(({ method }) => method)).toEqual(["POST", "POST", "PUT"]);
    await work.expectEmptyPlan();
  });
});
