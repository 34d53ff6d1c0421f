import type { Attributes } from "../../schema/attributes.ts";
import { type Diagnostic, Problem, type Reporter } from "../../schema/diagnostics.ts";
import { PrivateStore } from "../../schema/private-data.ts";
import {
  type Catalogs,
  type Change,
  type DeclaredType,
  type Host,
  type Kind,
  type Kinds,
  type MovedState,
  NOUNS,
  type Operation,
  type ProviderType,
  type ResourceType,
} from "../../schema/resource.ts";
import {
  equal,
  isKnown,
  type KnownValues,
  UNKNOWN,
  unknownAsNull,
  type Values,
  withValue,
} from "../../schema/values.ts";
import { type Call, type ListCall, type Outcome, type PlanOutcome, runCall, type Work } from "./call.ts";
import { explainDefault } from "./defaults.ts";
import { planChange } from "./plan.ts";
import { noteAnnounced, notePlannedConfig, noteSuccessor, takePlanNotes } from "./plan-notes.ts";
import { secretsOf } from "./secrets.ts";
import { conform, refresh, resolve, withWriteOnly } from "./state.ts";
import { validateValues } from "./validate.ts";

/**
 * The life cycle of every resource, in plain values. The engines' adapters only translate to and from it.
 * No method but `type` and `resource` throws: an exception becomes a diagnostic.
 */
export class Runtime<P = unknown> {
  readonly #cancel = new AbortController();
  #configured: P | undefined;
  #secrets: string[] = [];

  constructor(
    readonly provider: ProviderType<P>,
    readonly host: Host,
  ) {}

  async type<K extends Kind>(kind: K, name: string): Promise<Kinds<P>[K]> {
    const catalogs: Catalogs<P> = this.provider;
    const load = Object.hasOwn(catalogs[kind], name) ? catalogs[kind][name] : undefined;
    if (!load) throw new Problem(`Drover has no ${NOUNS[kind]} ${name}`);
    return load();
  }

  resource(name: string): Promise<ResourceType<P>> {
    return this.type("resources", name);
  }

  /** Aborts every operation under way. They still return what must be saved. */
  cancel(): void {
    this.#cancel.abort(new Problem("Cancelled", "The run was interrupted."));
  }

  validateProvider(config: Values): Promise<readonly Diagnostic[]> {
    return this.#validate(async () => this.provider, config);
  }

  validate(kind: Kind, name: string, config: Values): Promise<readonly Diagnostic[]> {
    return this.#validate(() => this.type(kind, name), config);
  }

  /** With an unknown argument the provider stays unconfigured: plans go on without the server, and reads change nothing. */
  async configure(config: Values): Promise<readonly Diagnostic[]> {
    const { attributes } = this.provider;
    this.#secrets = secretsOf(attributes, config);
    this.#configured = undefined;
    const outcome = await this.#run({}, null, async ({ op }) => {
      if (isKnown(config))
        this.#configured = await this.provider.configure(withDefaults(attributes, config), this.host, op);
      return null;
    });
    return outcome.diagnostics;
  }

  upgrade(name: string, stored: KnownValues, version: number): Promise<Outcome> {
    return this.#run({}, null, async () => {
      const type = await this.resource(name);
      if (version > (type.version ?? 0)) {
        throw new Problem(
          `The state of this ${name} is too new`,
          `It has version ${version}. Upgrade Drover to open it.`,
        );
      }
      return conform(type.attributes, type.upgrade?.(stored, version) ?? stored);
    });
  }

  move(name: string, source: MovedState, call: Call = {}): Promise<Outcome> {
    return this.#run(call, null, async ({ op }) => {
      const type = await this.resource(name);
      const state = type.move?.(source, op);
      if (state) return conform(type.attributes, state);
      throw new Problem(
        `A ${source.type} cannot be moved to a ${name}`,
        "Remove it from the state and import it instead.",
      );
    });
  }

  /** A null configuration plans a destroy. */
  async plan(name: string, prior: KnownValues | null, config: Values | null, call: Call = {}): Promise<PlanOutcome> {
    let change: Change | undefined;
    let announced: readonly string[] | undefined;
    const outcome = await this.#run(call, null, async (work) => {
      const type = await this.resource(name);
      work.hide(type.attributes, prior, config);
      const op = withProvider(work.op, this.#configured);
      op.announce = (effects) => {
        announced = effects;
      };
      takePlanNotes(op);
      if (config === null) {
        if (prior) await type.planDelete?.(prior, op);
        return null;
      }
      work.explain = (each) => explainDefault(each, type.attributes, config);
      change = planChange(type.attributes, type.legacy ?? false, prior, config);
      await type.plan?.(change, op);
      if (change.replace.length > 0) {
        if (type.checkReplacement && !call.showsCreation) await warnOfCreation(type, config, op);
      } else if (!equal(change.planned, prior)) {
        noteAnnounced(op, announced);
        if (prior && !call.sameConfig) notePlannedConfig(op, type.attributes, change);
        if (!prior && type.checkReplacement) noteSuccessor(op, type.attributes, change);
      }
      return change.planned;
    });
    return { ...outcome, replace: (outcome.state && change?.replace) ?? [], announced };
  }

  /** Creates when `prior` is null, and updates otherwise. */
  async apply(
    name: string,
    prior: KnownValues | null,
    planned: Values,
    written: Values,
    call: Call = {},
  ): Promise<Outcome> {
    const outcome = await this.#run(call, prior, async (work) => {
      const notes = takePlanNotes(work.op, planned, written);
      const type = await this.resource(name);
      const { attributes } = type;
      const config = prior && notes.config ? withWriteOnly(attributes, notes.config, written) : written;
      work.hide(attributes, prior, written);
      work.explain = (each) => explainDefault(each, attributes, written);
      const op = Object.assign(this.#connected(work.op), {
        announced: prior ? (call.announced ?? notes.announced) : undefined,
      });
      op.record = (state) => {
        work.state = prior
          ? refresh(attributes, type.legacy ?? false, prior, state)
          : resolve(attributes, planned, state);
      };
      const wanted = unknownAsNull(withWriteOnly(attributes, planned, config));
      const change = { wanted, planned, config, written };
      const result = prior ? await type.update?.({ ...change, prior }, op) : await type.create(change, op);
      return resolve(attributes, planned, { ...prior, ...result });
    });
    return !prior && outcome.state && call.halfMade ? advise(outcome, call.halfMade) : outcome;
  }

  delete(name: string, prior: KnownValues, call: Call = {}): Promise<Outcome> {
    return this.#run<KnownValues>(call, prior, async (work) => {
      const type = await this.resource(name);
      work.hide(type.attributes, prior);
      const op = this.#connected(work.op);
      const { successor, announced } = takePlanNotes(op);
      if (successor) {
        const creation = planChange(type.attributes, type.legacy ?? false, null, successor);
        await type.checkReplacement?.(creation, prior, { ...op, announced });
      }
      await type.delete(prior, op);
      return null;
    });
  }

  read(name: string, prior: KnownValues, call: Call = {}): Promise<Outcome> {
    return this.#run(call, prior, async (work) => {
      if (this.#configured === undefined) return prior;
      const type = await this.resource(name);
      work.hide(type.attributes, prior);
      const fresh = await type.read(prior, this.#connected(work.op));
      return fresh && refresh(type.attributes, type.legacy ?? false, prior, fresh);
    });
  }

  /** Gives the state to `read` next. */
  import(name: string, id: string): Promise<Outcome> {
    return this.#run({}, null, async ({ op }) => {
      const type = await this.resource(name);
      if (!type.import) throw new Problem(`A ${name} cannot be imported`, "Declare it and apply instead.");
      return conform(type.attributes, await type.import(id.trim(), this.#connected(op)));
    });
  }

  /** Reads a data source, or opens an ephemeral resource. */
  readData(
    kind: "dataSources" | "ephemeralResources",
    name: string,
    config: Values,
    call: Call = {},
  ): Promise<Outcome> {
    return this.#run(call, null, async (work) => {
      const type = await this.type(kind, name);
      work.hide(type.attributes, config);
      const { planned } = planChange(type.attributes, false, null, config);
      return resolve(type.attributes, planned, await type.read(unknownAsNull(planned), this.#connected(work.op)));
    });
  }

  planAction(name: string, config: Values): Promise<readonly Diagnostic[]> {
    return this.#runStateless("actions", name, config, {}, async (type, { op }) => {
      await type.plan?.(planChange(type.attributes, false, null, config).planned, withProvider(op, this.#configured));
    });
  }

  invokeAction(name: string, config: Values, call: Call = {}): Promise<readonly Diagnostic[]> {
    return this.#runStateless("actions", name, config, call, (type, { op }) =>
      type.invoke(withDefaults(type.attributes, config), this.#connected(op)),
    );
  }

  /** Hands on each object as it is found, with a state that fits its resource. */
  list(name: string, config: Values, call: ListCall): Promise<readonly Diagnostic[]> {
    return this.#runStateless("listResources", name, config, call, async (type, { op, takeDiagnostics }) => {
      const { attributes } = await this.resource(name);
      for await (const each of type.list(withDefaults(type.attributes, config), this.#connected(op), call)) {
        op.signal.throwIfAborted();
        call.found({ ...each, state: conform(attributes, each.state) }, takeDiagnostics());
      }
    });
  }

  async #runStateless<K extends Kind>(
    kind: K,
    name: string,
    config: Values,
    call: Call,
    body: (type: Kinds<P>[K], work: Work) => Promise<void>,
  ): Promise<readonly Diagnostic[]> {
    const outcome = await this.#run(call, null, async (work) => {
      const type = await this.type(kind, name);
      work.hide(type.attributes, config);
      await body(type, work);
      return null;
    });
    return outcome.diagnostics;
  }

  async #validate(find: () => Promise<DeclaredType>, config: Values): Promise<readonly Diagnostic[]> {
    const outcome = await this.#run({}, null, async ({ op, hide }) => {
      const type = await find();
      hide(type.attributes, config);
      // The rules that span attributes pass over an unknown, so they can run beside the mistakes in single ones.
      let sound = config;
      const error: Reporter["error"] = (summary, detail, path = []) => {
        sound = withValue(sound, path, UNKNOWN);
        op.error(summary, detail, path);
      };
      validateValues(type.attributes, config, { error, warn: op.warn });
      type.validate?.(sound, op);
      return null;
    });
    return outcome.diagnostics;
  }

  #connected(op: Operation<undefined>): Operation<P> {
    if (this.#configured !== undefined) return withProvider(op, this.#configured);
    throw new Problem(
      "The provider is not configured",
      "Its arguments are not known yet. Apply what they depend on first.",
    );
  }

  #run<S extends Values = KnownValues>(
    call: Call,
    fallback: KnownValues | null,
    body: (work: Work) => Promise<S | null>,
  ): Promise<Outcome<S | KnownValues>> {
    return runCall({ host: this.host, cancelled: this.#cancel.signal, secrets: this.#secrets }, call, fallback, body);
  }
}

/**
 * Terraform and OpenTofu plan a replacement twice, and show only the errors of the second call. Its warnings must
 * therefore come from the first.
 */
async function warnOfCreation<P>(type: ResourceType<P>, config: Values, op: Operation<P | undefined>): Promise<void> {
  const creation = planChange(type.attributes, type.legacy ?? false, null, config);
  try {
    await type.plan?.(creation, { ...op, private: new PrivateStore(), error: () => {}, announce: () => {} });
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
  }
}

function advise(outcome: Outcome, advice: string): Outcome {
  const last = outcome.diagnostics.findLast(({ severity }) => severity === "error");
  const diagnostics = outcome.diagnostics.map((each) =>
    each === last ? { ...each, detail: `${each.detail}\n${advice}`.trim() } : each,
  );
  return { ...outcome, diagnostics };
}

/** The same operation, so that its `record` can still be set. */
function withProvider<P>(op: Operation<unknown>, provider: P): Operation<P> {
  return Object.assign(op, { provider });
}

function withDefaults(attributes: Attributes, config: Values): KnownValues {
  return unknownAsNull(planChange(attributes, false, null, config).planned);
}
