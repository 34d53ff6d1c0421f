/** A view shows a resource as an earlier release of a peer spelled it, and hands all the work to the present dialect. */
import type { Connection, Resource } from "../../objects/connection.ts";
import { type Attributes, nestedAttributes, types } from "../../schema/attributes.ts";
import type { Application, Operation } from "../../schema/resource.ts";
import { equal, isList, isValues, type KnownValues, type Value, type Values } from "../../schema/values.ts";

/** One way in which a release differs. Each function gives only the attributes that it changes. */
export interface Difference {
  /** The blocks that it lies in, outermost first. */
  readonly within?: readonly string[];
  declare(present: Attributes): Attributes;
  /** `index` is the block's place in its list. */
  toPresent?(old: Values, index: number): Values;
  /** `like` is the same block as the engine last saw it, whose spelling is to be kept. */
  toOld?(present: Values, like: Values): Values;
  /** What the release assumed for an omitted argument. The dialect takes it as written. */
  readonly defaults?: Values;
}

type Patch = (block: Values, like: Values, index: number) => Values | undefined;

function declareWithin(attributes: Attributes, difference: Difference, [name, ...rest]: readonly string[]): Attributes {
  if (name === undefined) return { ...attributes, ...difference.declare(attributes) };
  const block = attributes[name];
  const nested = block && nestedAttributes(block.type);
  if (!block || !nested) throw new TypeError(`There is no block ${name}.`);
  const object = types.object(declareWithin(nested, difference, rest));
  const type = "element" in block.type ? { ...block.type, element: object } : object;
  return { ...attributes, [name]: { ...block, type } };
}

function patchWithin(block: Values, like: Value, path: readonly string[], patch: Patch, index = 0): Values {
  const [name, ...rest] = path;
  const model = isValues(like) ? like : {};
  if (name === undefined) return { ...block, ...patch(block, model, index) };
  const [inner, models = null] = [block[name], model[name]];
  if (isValues(inner)) return { ...block, [name]: patchWithin(inner, models, rest, patch) };
  if (!isList(inner)) return block;
  const each = (item: Value, place: number): Value =>
    isValues(item) ? patchWithin(item, isList(models) ? (models[place] ?? null) : null, rest, patch, place) : item;
  return { ...block, [name]: inner.map(each) };
}

export class View {
  constructor(readonly differences: readonly Difference[]) {}

  attributes(present: Attributes): Attributes {
    return this.differences.reduce((all, each) => declareWithin(all, each, each.within ?? []), present);
  }

  toPresent(old: KnownValues): KnownValues;
  toPresent(old: Values): Values;
  toPresent(old: Values): Values {
    return this.#patch(old, null, (each) => (block, _, index) => each.toPresent?.(block, index));
  }

  configToPresent(old: KnownValues): KnownValues;
  configToPresent(old: Values): Values;
  configToPresent(old: Values): Values {
    const omitted = (block: Values, defaults: Values = {}): Values =>
      Object.fromEntries(Object.entries(defaults).filter(([name]) => block[name] === null));
    return this.toPresent(this.#patch(old, null, (each) => (block) => omitted(block, each.defaults)));
  }

  toOld(present: Values, like: Values): Values {
    return this.#patch(present, like, (each) => (block, model) => each.toOld?.(block, model));
  }

  #patch(values: Values, like: Value, patchOf: (difference: Difference) => Patch): Values {
    return this.differences.reduce((all, each) => patchWithin(all, like, each.within ?? [], patchOf(each)), values);
  }
}

/** The state is stored in the release's own shape, so that the release can open it again. */
export function viewResource(present: Resource, differences: readonly Difference[]): Resource {
  const view = new View(differences);
  const applied = (change: Application, op: Operation<Connection>): Application => {
    const { record } = op;
    op.record = (state) => record(view.toOld(state, change.planned));
    return {
      wanted: view.toPresent(change.wanted),
      planned: view.toPresent(change.planned),
      config: view.configToPresent(change.config),
      written: change.written && view.configToPresent(change.written),
    };
  };
  const old = (result: Partial<Values>, like: Values): Values => view.toOld(withoutGaps(result), like);
  return {
    ...present,
    attributes: view.attributes(present.attributes),
    validate: (config, report) => present.validate?.(view.configToPresent(config), report),
    async plan(change, op) {
      const prior = change.prior && view.toPresent(change.prior);
      const config = view.configToPresent(change.config);
      const inner = { prior, config, planned: view.toPresent(change.planned), replace: change.replace };
      await present.plan?.(inner, op);
      const unchanged = change.prior && equal(inner.planned, prior) ? change.prior : undefined;
      change.planned = unchanged ?? view.toOld(inner.planned, change.planned);
      change.replace = inner.replace;
    },
    checkReplacement:
      present.checkReplacement &&
      (async ({ config, planned }, prior, op) => {
        const successor = {
          prior: null,
          config: view.configToPresent(config),
          planned: view.toPresent(planned),
          replace: [],
        };
        await present.checkReplacement?.(successor, view.toPresent(prior), op);
      }),
    planDelete: (prior, op) => present.planDelete?.(view.toPresent(prior), op),
    create: async (change, op) => old(await present.create(applied(change, op), op), change.planned),
    async read(prior, op) {
      const before = view.toPresent(prior);
      const fresh = await present.read(before, op);
      return fresh && view.toOld({ ...before, ...withoutGaps(fresh) }, prior);
    },
    async update(change, op) {
      const result = await present.update?.({ ...applied(change, op), prior: view.toPresent(change.prior) }, op);
      return old(result ?? {}, change.planned);
    },
    delete: (prior, op) => present.delete(view.toPresent(prior), op),
    import: present.import && (async (id, op) => old((await present.import?.(id, op)) ?? {}, {})),
    upgrade(stored, version) {
      const state = view.toPresent(stored);
      return view.toOld(present.upgrade?.(state, version) ?? state, stored);
    },
  };
}

function withoutGaps(values: Partial<Values>): Values {
  return Object.fromEntries(
    Object.entries(values).flatMap(([name, value]) => (value === undefined ? [] : [[name, value]])),
  );
}
