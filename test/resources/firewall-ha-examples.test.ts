import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { tofu } from "../support/engine.ts";
import { ROOT } from "../support/programs.ts";

function examples(types: RegExp) {
  const folder = join(ROOT, "examples", "resources");
  return readdirSync(folder)
    .filter((type) => types.test(type))
    .map((type) => readFileSync(join(folder, type, "resource.tf"), "utf8"))
    .join("\n");
}

it("applies the examples, and gives a rebuilt VM its rules back", async () => {
  const work = await tofu.workspace({ timeScale: 0.002 });
  const rules = () => {
    const { current_node, vm_id } = work.resource("proxmox_vm.bastion");
    return work.sim.call("GET", `/nodes/${current_node}/qemu/${vm_id}/firewall/rules`);
  };
  await work.apply(examples(/firewall|_ha(rule|resource)|replication|backup_job|snapshot/));
  const before = await rules();
  expect(before).toMatchObject([
    { dport: "22", enable: 1 },
    { action: "DROP", enable: 1 },
  ]);
  await work.apply(
    undefined,
    ...["bastion", "wiki", "mail", "ledger", "resolver[0]"].map((name) => `-replace=proxmox_vm.${name}`),
  );
  expect(await rules()).toEqual(before);
  await work.expectEmptyPlan();
  await work.destroy();
  for (const path of ["ha/resources", "ha/rules", "replication", "backup", "firewall/groups", "firewall/refs"]) {
    expect(await work.sim.call("GET", `/cluster/${path}`), path).toEqual([]);
  }
});
