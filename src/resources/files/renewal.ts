/**
 * The engines destroy before they create, so a wrong checksum or a dead link would cost the old file. Whatever would
 * replace a file is therefore planned as an update, which stores the new file first.
 */

import { isShared, storagesOn } from "../../guest/cluster/inventory.ts";
import { apiOf, type Connection, type Resource } from "../../objects/connection.ts";
import { announceUsers, fileUse } from "../../objects/in-use.ts";
import { text } from "../../schema/attributes.ts";
import { diagnose } from "../../schema/diagnostics.ts";
import type { Application, Change, Operation } from "../../schema/resource.ts";
import {
  equal,
  isUnknown,
  type KnownValues,
  mapValues,
  UNKNOWN,
  unknownAsNull,
  type Values,
} from "../../schema/values.ts";
import { deleteStored, type Spelling, splitId } from "./content.ts";
import { placeOf } from "./life.ts";
import { storedSize, uploadedDigest } from "./private-data.ts";
import { fileKey, notePredecessor } from "./succession.ts";

type Planning = Operation<Connection | undefined>;

const storedAt = text("When Drover stored the file. A plan that shows it as unknown stores the file anew.", {
  output: true,
});

const now = (): string => new Date().toISOString().replace(/\.\d+Z$/, "Z");

/** Makes a resource that is one file keep the old file until the new one is there. */
export function newBeforeOld(names: Spelling, type: Resource): Resource {
  return {
    ...type,
    description: `${type.description}\n\nA replacement is planned as an update, so that the old file stays until the new one is stored and checked.`,
    attributes: { ...type.attributes, stored_at: storedAt },
    referredToById: true,
    async plan(change, op) {
      await type.plan?.(change, op);
      if (change.prior && change.replace.length > 0) await planRenewal(names, type, change, change.prior, op);
      if (!change.prior) op.announce([placeName(names, unknownAsNull(change.planned))]);
    },
    planDelete: (prior, op) => announceUse(names, prior, op),
    // The engines do replace a file that is tainted or named in `-replace`. It stays until its successor overwrites it.
    async checkReplacement(_successor, prior, op) {
      if (op.announced?.includes(placeName(names, prior))) spared(op).add(placeName(names, prior));
    },
    async delete(prior, op) {
      if (!spared(op).has(placeName(names, prior))) await type.delete(prior, op);
    },
    create: async (change, op) => ({ ...(await create(names, type, change, op)), stored_at: now() }),
    async update(change, op) {
      return isUnknown(change.planned.stored_at) ? renew(names, type, change, op) : (type.update?.(change, op) ?? {});
    },
  };
}

const sparedByRun = new WeakMap<Connection, Set<string>>();

/** The files whose deletion was left to their successors. */
function spared({ provider }: Operation<Connection>): Set<string> {
  const places = sparedByRun.get(provider) ?? new Set<string>();
  sparedByRun.set(provider, places);
  return places;
}

const placeName = (names: Spelling, values: KnownValues): string => fileKey(placeOf(values, names), false);

async function create(names: Spelling, type: Resource, change: Application, op: Operation<Connection>) {
  if (!spared(op).delete(placeName(names, change.wanted))) return type.create(change, op);
  const { id, node } = notePredecessor(op, placeOf(change.wanted, names));
  return type.create(change, op).catch((error: unknown) => {
    op.warn(
      `The old file ${id} was not deleted`,
      `It may no longer be in the state. To manage it again, import ${node}/${id}.`,
    );
    throw error;
  });
}

async function announceUse(names: Spelling, prior: KnownValues, op: Planning): Promise<void> {
  const { node, id } = placeOf(prior, names);
  // A guest copies what it takes from any other kind of file.
  if (!["iso", "snippets"].includes(splitId(id).folder)) return;
  const shared = op.provider && isShared(await storagesOn(op.provider.client.api(op), node), splitId(id).storage);
  await announceUsers(id, fileUse(id, shared ? undefined : node), op);
}

async function planRenewal(
  names: Spelling,
  type: Resource,
  change: Change,
  prior: KnownValues,
  op: Planning,
): Promise<void> {
  const { config } = change;
  const planned = mapValues(type.attributes, (attribute, name) => {
    const supplied = (attribute.computed || attribute.output) && attribute.default === undefined;
    return supplied && (config[name] ?? null) === null ? UNKNOWN : (change.planned[name] ?? null);
  });
  const anew: Change = { prior: null, config, planned, replace: [] };
  await type.plan?.(anew, op);
  change.planned = { ...anew.planned, stored_at: UNKNOWN };
  change.replace = [];
  if (["id", names.node].some((name) => !equal(prior[name], anew.planned[name]))) await announceUse(names, prior, op);
}

async function renew(
  names: Spelling,
  type: Resource,
  change: Application & { readonly prior: KnownValues },
  op: Operation<Connection>,
): Promise<Partial<Values>> {
  const { prior, wanted } = change;
  // Until the new file is whole, the state stays that of the old one.
  let leftover: KnownValues | undefined;
  op.record = (state) => {
    leftover = unknownAsNull(state);
  };
  const old = notePredecessor(op, placeOf(prior, names));
  const [size, digest] = [storedSize.read(op), uploadedDigest.read(op)];
  const made = await type.create(change, op).catch(async (error: unknown) => {
    // The next plan must find the same reason to fetch it.
    storedSize.write(op, size);
    uploadedDigest.write(op, digest);
    // The failure to report is the first one.
    if (leftover && !old.overwritten)
      await deleteStored(apiOf(op).aftermath(), placeOf({ ...wanted, ...leftover }, names)).catch(() => undefined);
    throw error;
  });
  if (!old.overwritten) {
    await type.delete(prior, op).catch((error: unknown) => {
      const { summary, detail } = diagnose(error);
      op.warn(
        `The old file ${prior.id} was not deleted`,
        `It is no longer in the state.\n${summary}\n${detail}`.trim(),
      );
    });
  }
  return { ...mapValues(prior, () => null), ...made, stored_at: now() };
}
