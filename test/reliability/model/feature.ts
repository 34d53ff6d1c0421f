import type fc from "fast-check";
import type { World } from "./world.ts";

/** What a feature does in one life. `drawn` is what its `step` gave for the step at hand. */
export interface Hooks<Drawn> {
  setUp?(): Promise<unknown>;
  /** Happens outside Drover, before the step's first run. */
  before?(drawn: Drawn): Promise<unknown>;
  /** Adds to the configuration, which the features before it have made. */
  configure?(drawn: Drawn, config): object;
  /** Asks the server once the step's plan is empty. */
  expect?(drawn: Drawn, config): Promise<unknown>;
  /** Asks the server after each step, and after the destroy. */
  expectAlways?(): Promise<unknown>;
}

/** One thing that happens in lives. Each is a file of its own, listed in `life.ts`. */
export interface Feature<Drawn = unknown> {
  readonly step: fc.Arbitrary<Drawn>;
  /** Called once for each life. Undefined leaves the feature out of it, as for a dialect that lacks it. */
  join(world: World): Hooks<Drawn> | undefined;
}

export const feature = <Drawn>(declared: Feature<Drawn>) => declared;
