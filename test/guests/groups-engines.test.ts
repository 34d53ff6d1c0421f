import { expect, it } from "vitest";
import type { Simulator } from "../../src/simulator/index.ts";
import { describeEngines } from "../support/engine.ts";
import { contentsOf, IMAGES, stamp, watchDowntime } from "../support/groups.ts";
import { shown } from "../support/manual.ts";
import { PATIENT, pulumiStack } from "../support/pulumi.ts";

const [COUNT, MOST] = [14, 2];
const behaviours = { "web-*": { commands: { "systemctl is-active nginx": {} } } };
const SERVER = { cluster: { ...IMAGES, behaviours }, timeScale: 0.02 };

/** Each roll, with the engine's parallelism. `DROVER_EVERY_ROLL=1` has each engine make them all. */
const EVERY = [1, 10, 30].flatMap((slots) => [["restart", slots] as const, ["rebuild", slots] as const]);
const USUAL = {
  tofu: [
    ["restart", 10],
    ["rebuild", 1],
  ],
  terraform: [
    ["restart", 1],
    ["rebuild", 30],
  ],
  pulumi: [
    ["restart", 30],
    ["rebuild", 10],
  ],
};
const rollsOf = (engine: keyof typeof USUAL) => (process.env.DROVER_EVERY_ROLL ? EVERY : USUAL[engine]);

/** Makes each roll through `apply`, and asks the server what it saw. */
async function roll(sim: Simulator, engine: keyof typeof USUAL, apply) {
  const vmIds = [...sim.cluster.guests.keys()].filter((vmid) => vmid < 9000);
  const values = { memory: "2G", template: "debian" };
  for (const vmid of vmIds) stamp(sim, vmid, "scsi1", "data");
  for (const [kind, slots] of rollsOf(engine)) {
    if (kind === "restart") values.memory = values.memory === "2G" ? "1G" : "2G";
    else values.template = values.template === "debian" ? "next" : "debian";
    for (const vmid of vmIds) stamp(sim, vmid, "scsi0", "old system");
    const seen = watchDowntime(sim);
    await apply(values, slots, kind);
    expect([seen.stops.length, seen.starts.length]).toEqual([COUNT, COUNT]);
    expect(seen.most, `${kind} at ${slots}`).toBeLessThanOrEqual(Math.min(MOST, Number(slots)));
    const disks = vmIds.map((vmid) => [contentsOf(sim, vmid, "scsi0"), contentsOf(sim, vmid, "scsi1")]);
    expect(disks).toEqual(vmIds.map(() => [kind === "restart" ? "old system" : undefined, "data"]));
  }
}

describeEngines("the guide's group, with 14 members", (engine) => {
  it("never has more than max_unavailable down", PATIENT, async () => {
    const work = await engine.workspace(SERVER);
    const guide = shown("groups", "max_unavailable");
    await work.apply(guide.replace("count = 6", `count = ${COUNT}`).replace('"10s"', '"0s"'));
    await roll(work.sim, engine.name, async ({ memory, template }, slots) => {
      Object.assign(work.env, { TF_VAR_memory: memory, TF_VAR_template: template });
      expect((await work.apply(undefined, `-parallelism=${slots}`)).text).toMatch(
        /roll through group web, 2 at a time/,
      );
    });
    await work.expectEmptyPlan();
  });
});

it("rolls 14 members under Pulumi, shows its progress, and goes on after a failure", PATIENT, async (context) => {
  const { stack, drover, sim } = await pulumiStack(context, SERVER);
  const program =
    ({ memory, template }) =>
    () => {
      for (let index = 0; index < COUNT; index++) {
        new drover.Vm(`web-${index}`, {
          ...{ name: `web-${index}`, clone: { name: template }, memory, disks: { scsi1: { size: "1G" } } },
          group: { name: "web", maxUnavailable: MOST },
          waitFor: { command: ["systemctl", "is-active", "nginx"] },
          rebuildOnSourceChange: true,
        });
      }
    };
  await stack.up(program({ memory: "2G", template: "debian" }));
  let failures = 1;
  await roll(sim, "pulumi", async (values, slots, kind) => {
    if (kind === "rebuild" && failures-- > 0) {
      sim.faults.add({ kind: "task-error", path: "*/move_disk", message: "no space left", skip: 3 });
      expect((await stack.run(["up", `--parallel=${slots}`], program(values))).errors).toMatch(/no space left/);
    }
    const { progress } = await stack.up(program(values), `--parallel=${slots}`);
    expect(progress.join("\n")).toMatch(/Turn 2 of this run in group web/);
  });
  await stack.expectEmptyPreview();
});
