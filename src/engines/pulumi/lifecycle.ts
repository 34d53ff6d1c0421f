import type { JsonObject } from "@bufbuild/protobuf";
import { type Diagnostic, Problem } from "../../schema/diagnostics.ts";
import { equal, isKnown, type KnownValues, type Path, type Values, valueAt } from "../../schema/values.ts";
import { type Call, failed, type Outcome } from "../core/call.ts";
import type {
  CheckRequest,
  CreateRequest,
  DeleteRequest,
  DiffRequest,
  ReadRequest,
  UpdateRequest,
} from "../gen/pulumi/provider_pb.ts";
import { Announcements } from "./announcements.ts";
import { type Checked, checkResource } from "./check.ts";
import { changesAnswer, type DiffAnswer, type Difference, differences, NO_CHANGES } from "./diff.ts";
import { ignoring, toPropertyPath } from "./paths.ts";
import type { Plugin, Target } from "./plugin.ts";
import type { Report } from "./report.ts";
import { exposed, withSecrets } from "./secrets.ts";
import { idOf, RESERVED, type Restored, restore, type Stored, store } from "./stored.ts";
import { toConfig, toInputs, toOutputs } from "./translate.ts";
import { type Bag, pack, unpack } from "./wire.ts";

/** One call about one resource. */
interface Step {
  readonly target: Target;
  /** The type's name in the catalog. */
  readonly name: string;
  readonly report: Report;
  call(held?: Values): Call;
}

interface Planned {
  readonly prior: Restored;
  readonly config: Values;
  readonly planned: Stored<Values>;
  readonly replace: readonly Path[];
  readonly diagnostics: readonly Diagnostic[];
  readonly announced?: readonly string[];
  /** It changes nothing on the server, and refuses nothing. */
  readonly quiet: boolean;
}

interface Answer {
  readonly id?: string;
  readonly properties?: JsonObject;
  readonly inputs?: JsonObject;
}

const HALF_MADE = "It stays in the stack: the next `pulumi up` finishes it, and `pulumi destroy` removes it.";

/**
 * Pulumi's resource calls in terms of the runtime. A resource's outputs are its state, and its inputs the
 * configuration. Pulumi hands no plan from Diff to Update, so each call makes its own.
 */
export class Lifecycle {
  /** What each refresh found changed, for the Diff that the engine sends right after it. */
  readonly #drift = new Map<string, Difference[]>();
  /** The ID of each resource that this run created. */
  readonly #created = new Map<string, string>();
  /** The resources that this run has imported, until their Diff. */
  readonly #imported = new Set<string>();
  /** What each Diff announced, for its Update. */
  readonly #announced = new Map<string, readonly string[] | undefined>();
  /** The private data from the plan of each successor that is to be created after its predecessor's Delete. */
  readonly #successors = new Map<string, Values>();
  readonly #previews: Announcements;
  /** Whether the engine follows an import with an update. An older one fails the import at any difference. */
  updatesImports = false;

  constructor(private readonly plugin: Plugin) {
    this.#previews = new Announcements(plugin.runtime.host.env);
  }

  check(request: CheckRequest): Promise<Checked> {
    this.#drift.delete(request.urn);
    return checkResource(this.plugin, request);
  }

  async diff(request: DiffRequest): Promise<DiffAnswer> {
    // A refresh only records. Planning it could refuse what the server now holds, such as a disk that has grown.
    const drift = this.#drift.get(request.urn);
    this.#drift.delete(request.urn);
    if (drift) return drift.length > 0 ? changesAnswer(drift) : NO_CHANGES;

    const [olds, news] = [unpack(request.olds), unpack(request.news)];
    const step = await this.#step(request, olds, news);
    const { prior, config, planned, replace, quiet, announced } = await this.#planUpdate(step, request, olds, news);
    this.#announced.set(request.urn, announced);
    const { shape, type } = step.target;
    const deferred = this.#imported.delete(request.urn) && !this.updatesImports;
    const unmarked = exposed(news, olds).map((path): Difference => ({ path, kind: "update", input: true }));
    if (quiet) return !deferred && (prior.outdated || unmarked.length > 0) ? changesAnswer(unmarked) : NO_CHANGES;
    const shown = worthShowing(step.target, prior.state, planned.state);
    if (replace.length === 0 && deferred) {
      await step.report.settle([importedAsItIs(shown)]);
      return NO_CHANGES;
    }
    if (replace.length === 0 && type.referredToById && !equal(prior.state.id, planned.state.id)) {
      const causes = shown.map(({ path }) => path);
      return { ...changesAnswer(shown, causes), deleteBeforeReplace: false };
    }
    if (replace.length === 0) return changesAnswer(shown);

    // What would refuse either half of a replacement must do so before the other half has happened.
    await this.#settled(step, this.plugin.runtime.plan(step.name, prior.state, null, step.call(prior.private)));
    const creation = await this.#settled(
      step,
      this.plugin.runtime.plan(step.name, null, config, step.call(prior.private)),
    );
    const deleteBeforeReplace = !type.coexists?.(config);
    if (deleteBeforeReplace) this.#successors.set(request.urn, creation.private);
    const paths = replace.map((path) => toPropertyPath(shape, path));
    return { ...changesAnswer(shown, paths), deleteBeforeReplace };
  }

  async create(request: CreateRequest): Promise<Answer> {
    const news = unpack(request.properties);
    const step = await this.#step(request, news);
    const { target, name, report } = step;
    const config = toConfig(target.shape, news.values);
    const planned = await this.#settled(step, this.plugin.runtime.plan(name, null, config, step.call()));
    if (request.preview) return { properties: store(target, planned, [news]) };

    const { state, diagnostics, ...rest } = await this.plugin.runtime.apply(
      name,
      null,
      planned.state,
      config,
      step.call(planned.private),
    );
    const unfinished = failed(diagnostics);
    const answer = state && {
      id: idOf(target, state),
      properties: store(target, { ...rest, state, unfinished }, [news]),
    };
    if (answer && unfinished) await report.failSaving(diagnostics, { ...answer, inputs: request.properties });
    await report.settle(diagnostics);
    if (answer) this.#created.set(request.urn, answer.id);
    return answer ?? {};
  }

  async update(request: UpdateRequest): Promise<Answer> {
    const [olds, news] = [unpack(request.olds), unpack(request.news)];
    const step = await this.#step(request, olds, news);
    const { target, name, report } = step;
    const { prior, config, planned, quiet, announced } = await this.#planUpdate(step, request, olds, news);
    if (request.preview && announced) this.#previews.keep(request.urn, announced);
    if (request.preview || (quiet && !prior.unfinished)) return { properties: store(target, planned, [news]) };

    const shown = this.#previews.take(request.urn) ?? this.#announced.get(request.urn);
    const call = { ...step.call(planned.private), announced: shown };
    const outcome = await this.plugin.runtime.apply(name, prior.state, planned.state, config, call);
    const stored = { state: outcome.state ?? prior.state, private: outcome.private };
    if (failed(outcome.diagnostics)) {
      const properties = store(target, { ...stored, unfinished: prior.unfinished }, [olds, news]);
      await report.failSaving(outcome.diagnostics, { id: request.id, properties, inputs: request.news });
    }
    await report.settle(outcome.diagnostics);
    // With nothing else to change, the plan kept the outputs that the failed creation left.
    const fresh = prior.unfinished
      ? await this.plugin.runtime.read(name, stored.state, step.call(stored.private))
      : outcome;
    return { properties: store(target, { state: fresh.state ?? stored.state, private: fresh.private }, [news]) };
  }

  async read(request: ReadRequest): Promise<Answer> {
    const [olds, inputs] = [unpack(request.properties), unpack(request.inputs)];
    const step = await this.#step(request, olds, inputs);
    const { target, name, report } = step;
    const legacy = target.type.legacy ?? false;
    // An import sends the ID alone, and `get` at most a few properties. The bridge's states hold their `id`.
    const importing = !(RESERVED in olds.values || "id" in olds.values) && Object.keys(inputs.values).length === 0;
    const prior: Stored = importing
      ? await this.#settled(step, this.plugin.runtime.import(name, request.id))
      : await restore(this.plugin, target, request.id, olds.values, report);
    const fresh = await this.#read(step, prior);
    if (!fresh) return {};

    const answer = { id: idOf(target, fresh.state), properties: store(target, { ...prior, ...fresh }, [olds, inputs]) };
    if (importing) {
      this.#imported.add(request.urn);
      return { ...answer, inputs: pack(withSecrets(target.shape, toInputs(target.shape, fresh.state, legacy), [])) };
    }
    // The engine turns this round, since it takes a Diff to lead from the server to the program.
    const drift = differences(
      target.shape,
      toOutputs(target.shape, fresh.state),
      toOutputs(target.shape, prior.state),
      legacy,
    );
    this.#drift.set(
      request.urn,
      drift.filter(({ input }) => input),
    );
    return { ...answer, inputs: request.inputs };
  }

  async delete(request: DeleteRequest): Promise<Answer> {
    // `--replace` creates first, without asking Diff. Where that made the very same object, this would delete it.
    if (this.#created.get(request.urn) === request.id) return {};
    const olds = unpack(request.properties);
    const step = await this.#step(request, olds);
    const { runtime } = this.plugin;
    const prior = await restore(this.plugin, step.target, request.id, olds.values, step.report);
    const planned = await this.#settled(step, runtime.plan(step.name, prior.state, null, step.call(prior.private)));
    const held = this.#successors.get(request.urn) ?? planned.private;
    await this.#settled(step, runtime.delete(step.name, prior.state, step.call(held)));
    return {};
  }

  async #step({ urn, timeout }: { urn: string; timeout?: number }, ...bags: Bag[]): Promise<Step> {
    const target = await this.plugin.target(urn);
    const report = this.plugin.report(target.shape, urn, ...bags);
    const signal = timeout ? deadline(timeout) : undefined;
    return {
      target,
      name: target.member.type,
      report,
      call: (held) => ({
        private: held,
        progress: report.progress,
        signal,
        halfMade: HALF_MADE,
        sameConfig: true,
        showsCreation: true,
      }),
    };
  }

  async #settled<O extends Outcome<Values>>(
    { report }: Step,
    work: Promise<O>,
  ): Promise<O & { state: NonNullable<O["state"]> }> {
    const outcome = await work;
    await report.settle(outcome.diagnostics);
    return { ...outcome, state: outcome.state ?? {} };
  }

  async #read({ name, report, call }: Step, prior: Stored): Promise<Stored | null> {
    const outcome = await this.plugin.runtime.read(name, prior.state, call(prior.private));
    await report.settle(outcome.diagnostics);
    return outcome.state && { state: outcome.state, private: outcome.private };
  }

  /**
   * Pulumi does not read before it plans. That costs nothing while nothing changes, but an update acts on what the
   * server holds now, so a plan that is not empty is made again from a fresh reading.
   */
  async #planUpdate(step: Step, request: DiffRequest | UpdateRequest, olds: Bag, news: Bag): Promise<Planned> {
    const { runtime } = this.plugin;
    const { shape, type } = step.target;
    const planFrom = async (prior: Restored): Promise<Planned> => {
      const held = request.ignoreChanges.length > 0 ? toInputs(shape, prior.state, type.legacy ?? false) : {};
      const config = toConfig(shape, ignoring(request.ignoreChanges, news.values, held));
      const { state, replace, diagnostics, announced, ...rest } = await runtime.plan(
        step.name,
        prior.state,
        config,
        step.call(prior.private),
      );
      const quiet = equal(prior.state, state) && replace.length === 0 && !failed(diagnostics);
      return { prior, config, planned: { ...rest, state: state ?? {} }, replace, diagnostics, announced, quiet };
    };
    const stored = await restore(this.plugin, step.target, request.id, olds.values, step.report);
    // Neither of these states says what the server holds.
    let plan = stored.moved || stored.unfinished ? undefined : await planFrom(stored);
    if (!plan?.quiet) {
      const { state, diagnostics, ...rest } = await runtime.read(step.name, stored.state, step.call(stored.private));
      if (state && !failed(diagnostics)) plan = await planFrom({ ...stored, ...rest, state, outdated: true });
      else if (!plan) await step.report.settle(diagnostics);
    }
    if (!plan)
      throw new Problem(
        `${request.id} no longer exists`,
        "Run `pulumi refresh`, and then `pulumi up` to create it anew.",
      );
    await step.report.settle(plan.diagnostics);
    return plan;
  }
}

/** The changes to what the program sets. Outputs are named only when they are all that changes, as `status` may be. */
function worthShowing({ shape, type }: Target, prior: KnownValues, planned: Values): Difference[] {
  const after = toOutputs(shape, planned);
  const all = differences(shape, toOutputs(shape, prior), after, type.legacy ?? false);
  const isVolatile = ({ path }: Difference): boolean => Boolean(shape.byName.get(String(path[0]))?.attribute.volatile);
  const known = all.filter((each) => isKnown(valueAt(after, ...each.path)));
  const inputs = all.filter((each) => each.input && (known.includes(each) || !isVolatile(each)));
  return [inputs, known].find((list) => list.length > 0) ?? all;
}

function importedAsItIs(changes: readonly Difference[]): Diagnostic {
  const names = [...new Set(changes.map(({ path }) => path[0]))].join(", ");
  return {
    severity: "warning",
    summary: "This version of Pulumi only imports",
    detail: `The next \`pulumi up\` updates what the program has otherwise: ${names}.`,
  };
}

/** For the `customTimeouts` option, which the engine leaves to the plugin. */
function deadline(seconds: number): AbortSignal {
  const timer = new AbortController();
  const reason = new Problem("Timed out", `The resource's customTimeouts option allows ${seconds} s.`);
  setTimeout(() => timer.abort(reason), Math.min(seconds * 1000, 2 ** 31 - 1)).unref();
  return timer.signal;
}
