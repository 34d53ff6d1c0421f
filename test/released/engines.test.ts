// The release's state and stack under the real engines. README.md describes the fixtures.
import { readFileSync } from "node:fs";
import { expect, it } from "vitest";
import { describeEngines } from "../support/engine.ts";
import { allGuests, onServer, powerCalls } from "../support/guests.ts";
import { writeFiles } from "../support/programs.ts";
import { PATIENT, pulumiStack, writesTo } from "../support/pulumi.ts";
import { fixture, fixturePath } from "./fixtures.ts";
import { program } from "./program.ts";

describeEngines("a state that release 0.1.0 wrote", (engine) => {
  it("plans only the move of a seed, takes an edit, and is destroyed", async () => {
    const work = await engine.workspace({ cluster: fixturePath("terraform-cluster.json") });
    work.write({ "main.tf.json": readFileSync(fixturePath("main.tf.json")) });
    work.seedState(fixture("terraform.tfstate"));
    // Until a refresh, the engines show an update with no change for each type that has gained a sensitive attribute.
    const { changes } = await work.plan(undefined, "-refresh=false");
    const { "proxmox_vm.seeded": _seeded, ...others } = changes;
    for (const [address, { actions, before, after, after_unknown }] of Object.entries(others)) {
      expect(actions.join(), address).toMatch(/^(no-op|update)$/);
      expect(after, address).toEqual(before);
      expect(JSON.stringify(after_unknown), address).not.toContain("true");
    }
    expect((await work.apply()).actions).toEqual({ "proxmox_vm.seeded": "update" });
    await work.expectEmptyPlan();

    const edited = fixture("main.tf.json");
    edited.resource.proxmox_vm.clone.description = "Edited";
    work.write({ "main.tf.json": JSON.stringify(edited) });
    expect((await work.apply()).actions).toEqual({ "proxmox_vm.clone": "update" });
    expect((await onServer(work.sim, 102).config()).description).toBe("Edited");
    expect(powerCalls(work.sim)).toEqual([]);
    await work.expectEmptyPlan();

    await work.destroy();
    await work.sim.settle();
    expect(await allGuests(work.sim)).toEqual([]);
  });
});

it("a stack that release 0.1.0 wrote previews no change, takes an edit, and is destroyed", PATIENT, async (context) => {
  const { stack, sim, drover } = await pulumiStack(context, { cluster: fixturePath("pulumi-cluster.json") });
  const checkpoint = { stack: "organization/test/dev", latest: fixture("pulumi-deployment.json") };
  writeFiles(stack.dir, { ".pulumi/stacks/test/dev.json": JSON.stringify({ version: 3, checkpoint }) });
  await stack.expectEmptyPreview(() => program(drover));
  await stack.refresh();
  await stack.expectEmptyPreview();
  expect(writesTo(sim)).toEqual([]);

  const { actions } = await stack.up(() => program(drover, "Edited"));
  expect(actions).toEqual({ web: "update", cache: "update", bridged: "update" });
  for (const vmid of [201, 202, 203]) expect((await onServer(sim, vmid).config()).description.trim()).toBe("Edited");
  expect(powerCalls(sim)).toEqual([]);
  await stack.expectEmptyPreview();

  await stack.destroy();
  await sim.settle();
  expect(await allGuests(sim)).toEqual([]);
});
