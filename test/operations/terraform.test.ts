// The examples of the actions, the list resources and the ephemeral resource, under the engines that have them.
import { expect, it, vi } from "vitest";
import { readText } from "../../scripts/docs/catalog.ts";
import { recentTerraform, tofu } from "../support/engine.ts";
import { onServer, powerCalls, writes } from "../support/guests.ts";
import { cluster, KUBECONFIG } from "./cluster.ts";

const action = (name: string) => readText(`examples/actions/proxmox_guest_${name}/action.tf`);
const list = (name: string) => readText(`examples/list-resources/proxmox_${name}/list-resource.tfquery.hcl`);

it("invokes each action that stands alone", async (context) => {
  const work = await recentTerraform(context, { cluster });
  const web = onServer(work.sim, 100);
  const invoke = (address: string) => work.apply(undefined, `-invoke=action.proxmox_guest_${address}`);
  work.write({ "power.tf": action("power"), "snapshot.tf": action("snapshot"), "exec.tf": action("exec") });
  work.sim.requests.length = 0;

  expect((await invoke("exec.reload")).stdout).toContain("reloaded");
  await invoke("snapshot.before_upgrade");
  expect((await web.call("GET", "/snapshot"))[0].name).toMatch(/^before-\d{8}-\d{6}$/);
  await invoke("power.restart");
  expect([powerCalls(work.sim), await web.status()]).toEqual([["reboot"], "running"]);
  work.write({ "power.tf": action("power").replace("restarted", "stopped") });
  await invoke("power.restart");
  expect(await web.status()).toBe("stopped");
  work.write({ "power.tf": action("power").replace("restarted", "running") });
  await invoke("power.restart");
  expect(await web.status()).toBe("running");

  work.write({ "exec.tf": action("exec").replace("systemctl", "check") });
  const { text } = await work.applyFailing(undefined, "-invoke=action.proxmox_guest_exec.reload");
  expect(text).toMatch(/check ended with 3 in VM 100 \(web-1\): Grüße\ntwo faults/);
});

it("backs a VM up before its update, and holds the update back if that fails", async (context) => {
  const work = await recentTerraform(context);
  const db = onServer(work.sim, 200);
  await work.apply(action("backup"));
  const renamed = action("backup").replace('name  = "db"', 'name  = "db"\n  description = "new"');

  const { warnings, errors } = await work.applyFailing(renamed.replace('"local"', '"local-lvm"'));
  for (const shown of [warnings, errors]) expect(shown[0]?.detail).toContain("cannot be backed up to local-lvm");
  expect((await db.config()).description).toBeUndefined();

  await work.apply(renamed);
  expect(await work.sim.call("GET", "/nodes/pve/storage/local/content", { content: "backup" })).toMatchObject([
    { vmid: 200 },
  ]);
  expect((await db.config()).description).toContain("new");
  await work.expectEmptyPlan();
});

it("writes configuration from a query, which only imports", async (context) => {
  const work = await recentTerraform(context, { cluster });
  work.write({ "main.tf": 'provider "proxmox" {}', "guests.tfquery.hcl": list("vm") + list("container") });
  work.sim.requests.length = 0;
  await work.command("query", "-generate-config-out=guests.tf");
  const { actions, changes } = await work.plan();
  expect(Object.values(actions)).toEqual(["import", "import", "import"]);
  expect(
    Object.values(changes)
      .map(({ after }) => after.vm_id)
      .sort(),
  ).toEqual([100, 101, 110]);
  await work.apply();
  await work.expectEmptyPlan();
  expect(writes(work.sim)).toEqual([]);

  work.write({ "guests.tfquery.hcl": list("vm").replace("1000", "1") });
  expect((await work.start("query", "-json").done).text).toContain("Only 1 of 2 VMs are listed");
  work.write({ "guests.tfquery.hcl": list("vm").replace('["web"]', '["wbe"]') });
  expect((await work.start("query", "-json").done).text).toContain("There is no tag wbe");
});

it("opens a file as an ephemeral resource, and keeps it out of the state and the plan", async () => {
  const work = await tofu.workspace({ cluster });
  const { stdout } =
    await work.apply(`${readText("examples/ephemeral-resources/proxmox_guest_file/ephemeral-resource.tf")}
    resource "proxmox_virtual_environment_user" "ci" {
      user_id             = "ci@pve"
      password_wo         = local.kubeconfig.user
      password_wo_version = 1
    }`);
  expect(
    await work.sim.call("POST", "/access/ticket", { username: "ci@pve", password: "Grüße-secret" }),
  ).toHaveProperty("ticket");
  expect(stdout + work.read("terraform.tfstate")).not.toContain("secret");
});

it("reads a file as a data source, and waits for one that comes later", async () => {
  const work = await tofu.workspace({ cluster });
  const file = (name: string, path: string, more = "") => `data "proxmox_guest_file" "${name}" {
    vm_id = 100
    path  = "${path}"
    ${more}
  }\n`;
  const { errors } = await work.planFailing(file("now", "/absent") + file("later", "/absent", 'wait = "2s"'));
  expect(errors.map(({ summary }) => summary)).toEqual(Array(2).fill("VM 100 (web-1) has no file /absent"));

  work.sim.requests.length = 0;
  const running = work.startApply(file("text", "/etc/rancher/k3s/k3s.yaml") + file("bytes", "/late", 'wait = "1m"'));
  await vi.waitFor(
    () => expect(work.sim.requests.filter(({ path }) => path.endsWith("file-read")).length).toBeGreaterThan(2),
    60_000,
  );
  await onServer(work.sim, 100).call("POST", "/agent/file-write", { file: "/late", content: "/wD+", encode: 0 });
  expect((await running.done).errors).toEqual([]);
  expect(work.resource("data.proxmox_guest_file.text").content).toBe(KUBECONFIG);
  expect(work.resource("data.proxmox_guest_file.bytes")).toMatchObject({ content: null, content_base64: "/wD+" });
  const exposed = `${file("text", "/etc/hostname")}output "a" { value = data.proxmox_guest_file.text.content }`;
  expect((await work.planFailing(exposed)).text).toContain("Output refers to sensitive values");
});
