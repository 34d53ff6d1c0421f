import type { Api } from "../pve/api.ts";
import type { Attributes, StateOf } from "../schema/attributes.ts";
import { Problem } from "../schema/diagnostics.ts";
import type { Application, Operation } from "../schema/resource.ts";
import { isKnown, type KnownValues } from "../schema/values.ts";
import { validateTwins } from "../schema/write-only.ts";
import { readOrKeep } from "./absence.ts";
import { apiOf, type Connection, type Resource } from "./connection.ts";
import type { Declaration, Write } from "./declaration.ts";
import { decodeRow } from "./decode.ts";
import { droppedFrom, noteApplied, planObject } from "./plan.ts";
import { justImported } from "./private-data.ts";
import { fetchRow, importIdOf, onlyMentioned, stateOf, titleOf, withId } from "./read.ts";
import { planRemoval } from "./removal.ts";
import { namesIn, unfill } from "./template.ts";
import { requireVersion } from "./versions.ts";
import { blame, createObject, deleteObject, updateObject } from "./write.ts";

type Op = Operation<Connection>;

/** A resource that keeps its declaration, for data sources and tests to derive from. */
export interface ObjectResource extends Resource {
  readonly declaration: Declaration;
}

/** Makes a whole resource from a {@link Declaration}. */
export function defineObject<A extends Attributes>(
  typed: { readonly attributes: A } & Declaration<StateOf<A>>,
): ObjectResource {
  // The runtime holds every value to the attributes before a hook sees it.
  const declaration = typed as Declaration<object> as Declaration;
  const { description, attributes, legacy, deprecated, version, validate, upgrade, importExample } = declaration;
  return {
    ...{ declaration, description, attributes, legacy, deprecated, version, upgrade, importExample },
    validate(config, report) {
      validateTwins(attributes, config, report);
      validate?.(config, report);
    },
    identity: declaration.identity ?? identityOf(declaration),
    id: (state) => importIdOf(declaration, state),
    plan: (change, op) => planObject(declaration, change, op),
    planDelete: (prior, op) => planRemoval(declaration, prior, op),
    create: (change, op) => create(declaration, change, op),
    read: (prior, op) => read(declaration, prior, op),
    update: (change, op) => update(declaration, change, op),
    delete: async (prior, op) => {
      const write = writeOf(declaration, "delete", prior, prior, op);
      await perform(declaration, write, () => deleteObject(declaration, write));
    },
    import: (id, op) => importObject(declaration, id, op),
  };
}

function identityOf(declaration: Declaration): string[] | undefined {
  const template = declaration.importId ?? declaration.id;
  const names = namesIn(template);
  const fixed = names.length > 0 && names.every((name) => declaration.attributes[name]?.replace);
  return fixed && names.map((name) => `{${name}}`).join("/") === template ? names : undefined;
}

function apiFor(declaration: Declaration, kind: Write["kind"] | "read", state: KnownValues, op: Op): Api {
  const milliseconds = declaration.timeout?.(state, kind);
  return milliseconds === undefined ? apiOf(op) : apiOf(op).within(milliseconds);
}

function writeOf(
  declaration: Declaration,
  kind: Write["kind"],
  state: KnownValues,
  prior: KnownValues | null,
  op: Op,
): Write {
  return { kind, state, prior, api: apiFor(declaration, kind, state, op), op };
}

async function perform(declaration: Declaration, write: Write, work: () => Promise<boolean>): Promise<void> {
  const blamed = (): Promise<boolean> => work().catch((error) => Promise.reject(blame(declaration, write, error)));
  await (declaration.around ? declaration.around(blamed, write) : blamed());
}

async function create(declaration: Declaration, change: Application, op: Op): Promise<KnownValues> {
  const write = writeOf(declaration, "create", change.wanted, null, op);
  const { collection } = declaration;
  let state = withId(declaration, change.wanted);
  await perform(declaration, write, async () => {
    const wrote = collection ? true : await updateObject(declaration, write);
    if (collection)
      state = withId(declaration, Object.assign({}, state, await createObject(declaration, collection, write)));
    op.record(state);
    noteApplied(declaration, change.config, op);
    return wrote;
  });
  return readBack(declaration, change, state, write);
}

async function update(
  declaration: Declaration,
  change: Application & { prior: KnownValues },
  op: Op,
): Promise<KnownValues> {
  const { prior, planned, config } = change;
  const dropped = droppedFrom(config, op);
  const entries = Object.entries(change.wanted).map(([name, value]) => {
    if (dropped.includes(name)) return [name, null];
    // An unknown that the configuration did not give is the server's to choose, and no reason to unset anything.
    return [name, isKnown(planned[name]) || (config[name] ?? null) !== null ? value : prior[name]];
  });
  const intended = writeOf(declaration, "update", Object.fromEntries(entries), prior, op);
  const remains = await remainsOf(declaration, change, intended);
  if (!remains) return rebuild(declaration, change, intended);
  const write = { ...intended, prior: remains };
  await perform(declaration, write, () => updateObject(declaration, write));
  noteApplied(declaration, config, op);
  return readBack(declaration, change, withId(declaration, write.state), write);
}

function hasMoved({ home }: Declaration, prior: KnownValues, wanted: KnownValues): boolean {
  return home?.(prior) !== home?.(wanted);
}

/** The prior state, with the configured settings as the run has left them so far. Undefined if nothing is there to update. */
async function remainsOf(
  declaration: Declaration,
  { prior, config }: Application & { prior: KnownValues },
  { state, api }: Write,
): Promise<KnownValues | undefined> {
  if (hasMoved(declaration, prior, state)) return undefined;
  if (!declaration.home || !declaration.collection) return prior;
  const row = await fetchRow(declaration, prior, api);
  if (!row) return undefined;
  const held = Object.entries(decodeRow(declaration, row, prior));
  const told = held.filter(([name]) => (config[name] ?? null) !== null && !declaration.attributes[name]?.replace);
  return { ...prior, ...Object.fromEntries(told) };
}

/** The old one stays on the server until the new one is complete. */
async function rebuild(
  declaration: Declaration,
  change: Application & { prior: KnownValues },
  { state, op }: Write,
): Promise<KnownValues> {
  const { prior } = change;
  const made = await create(declaration, { ...change, wanted: state }, op);
  if (!hasMoved(declaration, prior, state)) return made;
  const removal = { ...writeOf(declaration, "delete", prior, prior, op), successor: state };
  await perform(declaration, removal, () => deleteObject(declaration, removal));
  return made;
}

/** Asks the server only if the plan has an unknown that it alone can fill. */
async function readBack(
  declaration: Declaration,
  change: Application,
  state: KnownValues,
  { api }: Write,
): Promise<KnownValues> {
  if (Object.entries(change.planned).every(([name, value]) => name === "id" || isKnown(value))) return state;
  const row = await fetchRow(declaration, state, api);
  if (row) return stateOf(declaration, row, state, api);
  throw new Problem(
    `The ${titleOf(declaration, state)} was written, but cannot be read back`,
    `Someone removed it meanwhile, or ${api.user} may not see it.`,
  );
}

function read(declaration: Declaration, prior: KnownValues, op: Op): Promise<Partial<KnownValues> | null> {
  const api = apiFor(declaration, "read", prior, op);
  return readOrKeep<KnownValues>(api, `The ${titleOf(declaration, prior)}`, async () => {
    const row = await fetchRow(declaration, prior, api);
    return row && onlyMentioned(declaration, await stateOf(declaration, row, prior, api), prior);
  });
}

async function importObject(declaration: Declaration, id: string, op: Op): Promise<KnownValues> {
  const template = declaration.importId ?? declaration.id;
  const parse = (): KnownValues | undefined =>
    typeof template === "string" ? unfill(template, id, declaration.attributes) : undefined;
  const given = declaration.parseId ? (declaration.parseId(id) as KnownValues | undefined) : parse();
  if (!given) {
    throw new Problem(
      `"${id}" is not the ID of any ${declaration.noun}`,
      `Write it like "${declaration.importExample}".`,
    );
  }
  const api = apiOf(op);
  await requireVersion(api, declaration, `This ${declaration.noun}`);
  const row = await fetchRow(declaration, given, api);
  if (!row)
    throw new Problem(`There is no ${declaration.noun} ${id}`, `An ID looks like "${declaration.importExample}".`);
  justImported.write(op, true);
  return stateOf(declaration, row, given, api);
}
