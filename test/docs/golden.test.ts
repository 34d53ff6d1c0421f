import { it } from "vitest";
import { tofu } from "../support/engine.ts";
import { expectRollOut, golden } from "../support/golden.ts";

it("bakes the golden example, and rolls a changed bake out in one apply", async () => {
  const work = await tofu.workspace({ timeScale: 0.002 });
  work.write({ "golden.yaml": "" });
  await work.init(golden("main.tf"));
  await expectRollOut(work.sim, async (yaml) => {
    work.write({ "golden.yaml": yaml });
    await work.apply();
  });
  await work.expectEmptyPlan();
});
