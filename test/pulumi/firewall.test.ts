import { expect, test } from "vitest";
import { PATIENT, pulumiStack } from "../support/pulumi.ts";

test("a rule list and a backup job live their life under Pulumi", PATIENT, async (context) => {
  const { stack, drover, sim } = await pulumiStack(context);
  const program =
    (...ports: string[]) =>
    () => {
      const rule = ports.map((dport) => ({ type: "in", action: "ACCEPT", proto: "tcp", dport }));
      new drover.FirewallRules("rules", { nodeName: "pve", vmId: 9000, rule });
      new drover.BackupJob("job", {
        resourceId: "nightly",
        schedule: "daily",
        storage: "local",
        all: true,
        pruneBackups: { "keep-last": String(ports.length) },
      });
    };
  const held = async () => (await sim.call("GET", "/nodes/pve/qemu/9000/firewall/rules")).map(({ dport }) => dport);

  await stack.up(program("22", "80"));
  expect((await stack.up(program("443", "80", "22"))).actions).toEqual({ rules: "update", job: "update" });
  expect(await held()).toEqual(["443", "80", "22"]);
  expect(await sim.call("GET", "/cluster/backup/nightly")).toMatchObject({ "prune-backups": { "keep-last": "3" } });
  await stack.expectEmptyPreview();
  await stack.destroy();
  expect([await held(), await sim.call("GET", "/cluster/backup")]).toEqual([[], []]);
});
