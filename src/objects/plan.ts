import { notePlanned, runOf } from "../guest/job.ts";
import type { Change, Operation } from "../schema/resource.ts";
import { equal, isKnown, type KnownValues, UNKNOWN, unknownAsNull, type Value, type Values } from "../schema/values.ts";
import { movedToTwin, requireTwins } from "../schema/write-only.ts";
import type { Connection } from "./connection.ts";
import type { Declaration } from "./declaration.ts";
import { justImported, writtenAttributes } from "./private-data.ts";
import { announceUse } from "./removal.ts";
import { fill } from "./template.ts";
import { requireVersion, requireVersions } from "./versions.ts";

/** The computed attributes that a configuration sets. Kept in private data, they tell "removed" from "never set". */
function writtenIn({ attributes, kept }: Declaration, config: Values): string[] {
  return Object.entries(attributes)
    .filter(
      ([, { computed, replace, api, default: fallback }]) =>
        computed && !replace && api !== false && fallback === undefined,
    )
    .map(([name]) => name)
    .filter((name) => (config[name] ?? null) !== null && !kept?.includes(name));
}

export function noteApplied(declaration: Declaration, config: Values, op: Operation<unknown>): void {
  writtenAttributes.write(op, writtenIn(declaration, config));
  justImported.write(op, undefined);
}

/** The computed attributes that the last apply set and that the configuration no longer does. */
export function droppedFrom(config: Values, op: Operation<unknown>): string[] {
  return (writtenAttributes.read(op) ?? []).filter((name) => (config[name] ?? null) === null);
}

export async function planObject(
  declaration: Declaration,
  change: Change,
  op: Operation<Connection | undefined>,
): Promise<void> {
  if (change.prior) {
    planDropped(declaration, change, change.prior, op);
    if (justImported.read(op)) adoptUnreadable(declaration, change, change.prior);
    spareDefaults(declaration, change, change.prior);
    spareTwins(change, change.prior);
    planId(declaration, change, change.prior);
  }
  requireTwins(declaration.attributes, change.config, change.replace.length > 0 ? null : change.prior, op);
  if (op.provider) {
    const api = op.provider.client.api(op);
    await requireVersion(api, declaration, `This ${declaration.noun}`);
    await requireVersions(api, declaration.attributes, change.config);
  }
  await declaration.plan?.(change, op);
  // A storage and a VNet go by `id`, a bridge by `name`, and a pool by one of the other two.
  const { id, name, pool_id, poolid } = change.planned;
  if (op.provider && !change.prior) notePlanned(runOf(op.provider.client), id, name, pool_id, poolid);
  if (change.prior && change.replace.length > 0) await announceUse(declaration, change.prior, op);
}

function planDropped({ attributes }: Declaration, change: Change, prior: KnownValues, op: Operation<unknown>): void {
  const resets = droppedFrom(change.config, op)
    .map((name): [string, Value] => [name, attributes[name]?.serverDefault ?? UNKNOWN])
    .filter(([name, value]) => prior[name] !== null && !equal(prior[name], value));
  if (resets.length === 0) return;
  const lost = Object.keys(attributes).filter(
    (name) => attributes[name]?.volatile && (change.config[name] ?? null) === null,
  );
  change.planned = { ...change.planned, ...Object.fromEntries([...lost.map((name) => [name, UNKNOWN]), ...resets]) };
}

/** Writing out what the server assumes anyway, or no longer doing so, replaces nothing. */
function spareDefaults({ attributes }: Declaration, change: Change, prior: KnownValues): void {
  change.replace = change.replace.filter(([step, ...deeper]) => {
    const name = String(step);
    const implied = attributes[name]?.serverDefault ?? null;
    return deeper.length > 0 || !equal(prior[name] ?? implied, change.planned[name] ?? implied);
  });
}

/** An import cannot learn what only creation is told, so the first value given for it replaces nothing. */
function adoptUnreadable({ attributes, unreadable }: Declaration, change: Change, prior: KnownValues): void {
  change.replace = change.replace.filter(([step]) => {
    const name = String(step);
    const secret = plainName(name);
    const hidden = attributes[secret]?.sensitive || unreadable?.includes(name);
    return !hidden || prior[name] !== null || prior[secret] !== null;
  });
}

/** Taking a secret out of the state, by giving it as write-only, replaces nothing. */
function spareTwins(change: Change, prior: KnownValues): void {
  change.replace = change.replace.filter(([step]) => !movedToTwin(prior, change.config, plainName(String(step))));
}

function plainName(name: string): string {
  return name.replace(/_wo_version$/, "");
}

/** An ID that is made of an attribute which can change in place changes with it. */
function planId(declaration: Declaration, change: Change, prior: KnownValues): void {
  const { id } = declaration.attributes;
  if (!id || id.required || (change.config.id ?? null) !== null || change.replace.length > 0) return;
  const settled = Object.entries(change.planned).map(([name, value]) => [name, isKnown(value) ? value : prior[name]]);
  const moved = fill(declaration.id, Object.fromEntries(settled)) !== fill(declaration.id, prior);
  const unsure =
    typeof declaration.id === "string" &&
    fill(declaration.id, unknownAsNull(change.planned)) !== fill(declaration.id, prior);
  if (moved || unsure) change.planned = { ...change.planned, id: UNKNOWN };
}
