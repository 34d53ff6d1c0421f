import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, beforeEach, describe, expect, it, vi } from "vitest";
import { findBun } from "../../scripts/bun.mjs";
import { scratchFolder } from "../support/cleanup.ts";
import { needRecentTerraform, needTool, ROOT, succeed } from "../support/programs.ts";
import { Workspace } from "../support/workspace.ts";

let provider: string;

beforeAll(async () => {
  provider = join(scratchFolder(), "fixture");
  const entry = join(import.meta.dirname, "serve-fixture.ts");
  await succeed(findBun(ROOT).path, ["build", "--compile", "--bytecode", entry, "--outfile", provider]);
});

describe.each(["tofu", "terraform"] as const)("protocol 6 (%s)", (engine) => {
  let work: Workspace;
  let store: string;
  const held = (name: string) => JSON.parse(readFileSync(join(store, `${name}.json`), "utf8"));

  beforeEach(async (context) => {
    store = scratchFolder();
    work = new Workspace(await needTool(engine, context), provider, { FIXTURE_STORE: store });
  });

  it("carries every kind of value through create, read, update, replace and destroy", async () => {
    const config = (size: number, pool: string) => `
      resource "terraform_data" "late" { input = "x" }
      resource "proxmox_modern" "a" {
        name     = "a"
        big      = 18446744073709551617
        ratio    = 1 / 3
        tags     = ["é", "pre-\${terraform_data.late.output}"]
        password = "hunter2-secret"
        cpu      = { numa = terraform_data.late.output == "x" }
        disks    = { scsi0 = { size = ${size}, pool = "${pool}" }, scsi1 = null }
      }
      data "proxmox_modern" "a" { name = proxmox_modern.a.name }`;
    Object.assign(work.env, { TF_LOG_PROVIDER: "DEBUG" });
    const { stderr } = await work.apply(config(5_000_000_000, "p"));
    work.env.TF_LOG_PROVIDER = undefined;
    expect(stderr).toContain("Made a with (sensitive)");
    expect(held("a")).toMatchObject({
      password: "hunter2-secret",
      tags: ["pre-x", "é"],
      cpu: { cores: 1, numa: true },
      disks: { scsi0: { size: 5_000_000_000 }, scsi1: null },
    });
    expect(work.read("terraform.tfstate")).toContain("18446744073709551617");
    expect(work.read("terraform.tfstate")).not.toContain("hunter2");
    expect(work.resource("data.proxmox_modern.a").mode).toBe("plain");
    await work.expectEmptyPlan();

    await work.apply(config(2, "p"));
    expect(work.resource("proxmox_modern.a")).toMatchObject({ revision: 2, born: "a" });
    const { changes } = await work.plan(config(2, "q"));
    expect(changes["proxmox_modern.a"]?.replace_paths).toEqual([["disks", "scsi0", "pool"]]);
    expect((await work.destroy()).text).toMatch(/a will go.*born as a/s);
    expect(existsSync(join(store, "a.json"))).toBe(false);
  });

  it("serves blocks and the legacy rules over TCP, and moves a state with its private data", async () => {
    work.env.DROVER_PLUGIN_TRANSPORT = "tcp";
    const { text } = await work.apply(`resource "proxmox_legacy" "a" {
      name = "a"
      disk {}
      card { bridge = "b" }
    }`);
    expect(text).toContain("proxmox_legacy is deprecated");
    expect(held("a")).toMatchObject({ count_of: 3, disk: [{ size: 8 }], card: [{ bridge: "b" }] });
    await work.expectEmptyPlan();
    const { actions } = await work.apply(`
      resource "proxmox_modern" "a" { name = "a" }
      moved {
        from = proxmox_legacy.a
        to   = proxmox_modern.a
      }`);
    expect(actions).toEqual({ "proxmox_modern.a": "move" });
    expect(work.resource("proxmox_modern.a").born).toBe("a");
  });

  it("imports, and reads a peer's private data as empty", async () => {
    for (const name of "abc") writeFileSync(join(store, `${name}.json`), "{}");
    const peers = { a: "null", b: '{"schema_version":"1","e2bfb730":{"create":1200}}' };
    const resources = Object.entries(peers).map(([name, data]) => ({
      mode: "managed",
      type: "proxmox_modern",
      name,
      provider: 'provider["registry.terraform.io/bpg/proxmox"]',
      instances: [{ schema_version: 0, attributes: { name, dropped: 1 }, private: btoa(data) }],
    }));
    work.seedState({ version: 4, serial: 1, lineage: "x", resources });
    const { actions } = await work.apply(`
      ${[..."abc"].map((name) => `resource "proxmox_modern" "${name}" { name = "${name}" }`).join("\n")}
      import {
        to = proxmox_modern.c
        id = "c"
      }`);
    expect(actions).toEqual({ "proxmox_modern.c": "import" });
    expect(work.resource("proxmox_modern.b")).toMatchObject({ id: "id-b", born: "elsewhere", mode: "plain" });
  });

  it("points a diagnostic at its line", async () => {
    const { errors } = await work.planFailing(`resource "proxmox_legacy" "a" {
      name = "a"
      disk {}
      disk {
        size = 0
      }
    }`);
    expect(errors).toMatchObject([{ summary: "Invalid disk[1].size", code: expect.stringContaining("size = 0") }]);
  });

  it("plans while the provider's arguments are unknown", async () => {
    work.env.FIXTURE_STORE = "/nowhere";
    await work.apply(`
      resource "terraform_data" "store" { input = "${store}" }
      provider "proxmox" { store = terraform_data.store.output }
      resource "proxmox_modern" "a" { name = "a" }`);
    expect(held("a").name).toBe("a");
  });

  it.each(["SIGINT", "SIGTERM"] as const)("keeps what was created after an exception and after %s", async (signal) => {
    const running = work.startApply(`resource "proxmox_modern" "a" {
      for_each = toset(["bug", "hang"])
      name     = each.key
      mishap   = each.key
    }`);
    await running.printed(/apply_errored/);
    await vi.waitFor(() => held("hang"), 30_000);
    running.interrupt(signal);
    expect((await running.done).text).toMatch(/Internal error in Drover/);
    expect(Object.values(work.instances())).toMatchObject([
      { status: "tainted", attributes: { id: "id-bug" } },
      { status: "tainted", attributes: { id: "id-hang" } },
    ]);
  });
});

describe("protocol 6.10 (terraform)", () => {
  let work: Workspace;
  let store: string;

  beforeEach(async (context) => {
    store = scratchFolder();
    work = new Workspace(await needRecentTerraform(context), provider, { FIXTURE_STORE: store });
  });

  it("imports by identity", async () => {
    writeFileSync(join(store, "a.json"), "{}");
    await work.apply(`
      resource "proxmox_modern" "a" { name = "a" }
      import {
        to       = proxmox_modern.a
        identity = { name = "a" }
      }`);
    expect(work.instances()["proxmox_modern.a"].identity).toEqual({ name: "a" });
    await work.expectEmptyPlan();
  });

  it("shows an action's progress while it runs, and ends it at Ctrl-C", async () => {
    const running = work.startApply(`action "proxmox_wait" "a" {}`, "-invoke=action.proxmox_wait.a");
    await running.printed(/Waiting for ever/);
    running.interrupt();
    expect((await running.done).text).toMatch(/cancel/i);
  });
});
