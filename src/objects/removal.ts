import type { Operation } from "../schema/resource.ts";
import type { KnownValues } from "../schema/values.ts";
import type { Connection } from "./connection.ts";
import type { Declaration } from "./declaration.ts";
import { announceUsers } from "./in-use.ts";
import { titleOf } from "./read.ts";

type Planning = Operation<Connection | undefined>;

export async function announceUse(declaration: Declaration, prior: KnownValues, op: Planning): Promise<void> {
  if (declaration.usedAs) await announceUsers(`The ${titleOf(declaration, prior)}`, declaration.usedAs(prior), op);
}

export async function planRemoval(declaration: Declaration, prior: KnownValues, op: Planning): Promise<void> {
  await declaration.planDelete?.(prior, op);
  await announceUse(declaration, prior, op);
}
