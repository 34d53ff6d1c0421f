import * as pulumi from "@pulumi/pulumi";
import { expect, test } from "vitest";
import { digest, iso } from "../files/support.ts";
import { clusterFor } from "../support/cluster.ts";
import { onServer } from "../support/guests.ts";
import { PATIENT, pulumiStack, writesTo } from "../support/pulumi.ts";
import { website } from "../support/servers.ts";

test("a stack keeps its file, follows its own guest, and leaves another cluster alone", PATIENT, async (context) => {
  const [{ stack, drover, sim }, site] = await Promise.all([pulumiStack(context), website({ "a.iso": iso() })]);
  const program =
    (image: object, vm = {}) =>
    () => {
      const { id } = new drover.Image("image", { node: "pve", storage: "local", url: `${site.url}/a.iso`, ...image });
      const { vmId } = new drover.Vm("vm", { vmId: 3500, node: "pve", power: "stopped", description: id, ...vm });
      new drover.FirewallRules("rules", { nodeName: "pve", vmId, rule: [{ type: "in", action: "DROP" }] });
    };
  const user = (name: string) => ({ cloudInit: { user: name, onChange: "replace", storage: "local-lvm" } });
  await stack.up(program({}, user("ops")));

  await stack.failing("up", program({ checksum: digest(iso("other")) }, user("ops")));
  expect(digest(sim.file("local:iso/a.iso"))).toBe(digest(iso()));

  await stack.up(program({ fileName: "b.iso" }, user("deploy")));
  expect([sim.file("local:iso/a.iso"), digest(sim.file("local:iso/b.iso"))]).toEqual([undefined, digest(iso())]);
  const { description } = await sim.call<{ description: string }>("GET", "/nodes/pve/qemu/3500/config");
  expect(description.trim()).toBe("local:iso/b.iso");
  expect(await sim.call("GET", "/nodes/pve/qemu/3500/firewall/rules")).toHaveLength(1);
  await stack.expectEmptyPreview();

  const other = await clusterFor({});
  Object.assign(stack.env, other.env);
  for (const command of ["preview", "destroy"] as const)
    expect((await stack.failing(command)).errors).toContain("leads to another cluster");
  expect(writesTo(other.sim)).toEqual([]);
});

test("an update does no more than its preview showed", PATIENT, async (context) => {
  const { stack, drover, sim } = await pulumiStack(context);
  const server = onServer(sim, 3500);
  const vm = (description: string) => void new drover.Vm("vm", { vmId: 3500, node: "pve", description });
  await stack.up(() => vm("old"));

  const stoppedAfterThePreview = async () => {
    if (!pulumi.runtime.isDryRun()) await server.call("POST", "/status/stop");
    vm("new");
  };
  const { errors } = await stack.run(["up", "--skip-preview=false"], stoppedAfterThePreview);
  expect(errors).toContain("is not as the plan found it");
  expect([await server.status(), (await server.config()).description.trim()]).toEqual(["stopped", "old"]);

  await stack.up(() => vm("new"), "--skip-preview=false");
  expect([await server.status(), (await server.config()).description.trim()]).toEqual(["running", "new"]);
});
