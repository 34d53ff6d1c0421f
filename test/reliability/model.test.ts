import fc from "fast-check";
import { it } from "vitest";
import { life, play } from "./model/life.ts";
import { playRoll, roll } from "./model/roll.ts";

const seed = Number(process.env.DROVER_MODEL_SEED ?? 1);
const numRuns = Number(process.env.DROVER_MODEL_RUNS ?? 20);
const lives = fc.sample(life, { seed, numRuns, unbiased: true }).map((story, index) => [index, story] as const);

it.concurrent.each(lives)(`life %i of seed ${seed} ends as wanted, with nothing lost or orphaned`, (_, story) =>
  play(story),
);

const rolls = fc.sample(roll, { seed, numRuns: Math.ceil(numRuns / 4), unbiased: true });

it.concurrent.each(rolls.map((story, index) => [index, story] as const))(
  `roll %i of seed ${seed} loses no disk, and two further applies finish it`,
  (_, story) => playRoll(story),
);
