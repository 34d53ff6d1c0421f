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

/** Lives of seed 4 that each reach a rare path. A change to what the features draw gives these numbers other lives. */
const RARE = [81, 282, 414, 608, 754, 1100, 1179, 1255, 1400, 1914, 1981];
const ofSeed4 = fc.sample(life, { seed: 4, numRuns: 2000, unbiased: true });

it.concurrent.each(RARE)("rare life %i ends as wanted", (index) => play(ofSeed4[index]));

const rolls = fc.sample(roll, { seed, numRuns: Math.ceil(numRuns / 4), unbiased: true });

it.concurrent.each(rolls.map((story, index) => [index, story] as const))(
  `roll %i of seed ${seed} loses no disk, and two further applies finish it`,
  (_, story) => playRoll(story),
);
