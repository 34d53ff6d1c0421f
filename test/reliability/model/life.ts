// Random lives of one guest. Each step has a configuration, changes from outside, and a fault or a cancellation at a
// random request. To add to them, write a `feature` in a file of its own and list it here.

import fc from "fast-check";
import { startSimulator } from "../../../src/simulator/index.ts";
import { attached } from "./attached.ts";
import { disks } from "./disks.ts";
import { fates } from "./fates.ts";
import type { Feature } from "./feature.ts";
import { outside } from "./outside.ts";
import { peers } from "./peers.ts";
import { protection } from "./protection.ts";
import { settings } from "./settings.ts";
import { withStory } from "./story.ts";
import { FORMS, maybe, run, StaleLock, World } from "./world.ts";

/** Their hooks are called in this order. */
const FEATURES: Record<string, Feature> = {
  outside,
  fates,
  settings,
  peers,
  disks,
  attached,
  protection,
};

const drawn = Object.fromEntries(Object.entries(FEATURES).map(([name, { step }]) => [name, step]));

export const life = fc.record({
  form: fc.constantFrom(...FORMS),
  named: fc.boolean(),
  fixedVmId: maybe(null, 150),
  steps: fc.array(fc.record({ ...drawn, run }), { minLength: 2, maxLength: 3 }),
  end: run,
});

async function live(world: World, { steps, end }) {
  const joined = Object.entries(FEATURES).flatMap(([name, each]) => {
    const hooks = each.join(world);
    return hooks ? [{ name, ...hooks }] : [];
  });
  for (const { setUp } of joined) await setUp?.();
  for (const step of steps) {
    for (const { name, before } of joined) await before?.(step[name]);
    world.sim.requests.length = 0;
    const config = joined.reduce((so, { name, configure }) => configure?.(step[name], so) ?? so, {});
    await world.converge(config, step.run);
    for (const { name, expect } of joined) await expect?.(step[name], config);
    for (const { expectAlways } of joined) await expectAlways?.();
  }
  world.sim.requests.length = 0;
  await world.converge(null, end);
  for (const { expectAlways } of joined) await expectAlways?.();
}

/** Plays one life on a cluster of its own. A failure shows the life and its requests. */
export async function play(story) {
  const sim = await startSimulator({ timeScale: 0.0001 });
  try {
    await live(new World(sim, story.form, story.named, story.fixedVmId), story);
  } catch (error) {
    if (error instanceof StaleLock) return;
    throw withStory(error, story, sim);
  } finally {
    await sim.close();
  }
}
