import type { Area } from "../core/route.ts";
import { clusterArea } from "./cluster/index.ts";
import { haArea } from "./ha/index.ts";
import { nodesArea } from "./nodes/index.ts";

/** Every simulated part of the API. */
export const areas: readonly Area[] = [
  clusterArea,
  nodesArea,
  haArea,
  // One line for each area.
];
