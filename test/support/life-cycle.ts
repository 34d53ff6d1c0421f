import { expect } from "vitest";
import { failed, type Outcome } from "../../src/engines/core/call.ts";
import { Runtime } from "../../src/engines/core/runtime.ts";
import { provider as drover } from "../../src/provider/provider.ts";
import type { Diagnostic } from "../../src/schema/diagnostics.ts";
import type { Host, ProviderType, ResourceType } from "../../src/schema/resource.ts";
import { equal, formatPath, isKnown, type Path, type Values, valueAt } from "../../src/schema/values.ts";
import { asEngineValues, differences, incompatible, invalidPlan, show } from "./consistency.ts";
import { ExecutableRuntime } from "./executable-runtime.ts";

type Json = ReturnType<typeof JSON.parse>;

/** What one run has said so far. */
export class Report {
  readonly diagnostics: Diagnostic[] = [];

  get errors() {
    return this.diagnostics.filter(({ severity }) => severity === "error");
  }

  get warnings() {
    return this.diagnostics.filter(({ severity }) => severity === "warning");
  }

  /** Every diagnostic's path, summary and detail, for `toMatch`. */
  get text() {
    const shown = ({ path, summary, detail }: Diagnostic) =>
      `${path ? `[${formatPath(path)}] ` : ""}${summary}\n${detail}`;
    return this.diagnostics.map(shown).join("\n\n");
  }

  /** Ends the run at an error. A plan is made twice, and what it says twice is kept once. */
  add(diagnostics: readonly Diagnostic[]) {
    const said = new Set(this.diagnostics.map(show));
    this.diagnostics.push(...diagnostics.filter((each) => !said.has(show(each))));
    if (failed(diagnostics)) throw new Failure(this);
  }
}

/** A run that the provider ended with an error. */
export class Failure extends Error {
  constructor(readonly report: Report) {
    super(report.text);
  }
}

interface Step {
  readonly action: "none" | "create" | "update" | "replace" | "delete";
  /** The state after the refresh. */
  readonly prior: Json;
  readonly planned: Json;
  /** The paths that change, as `disks.scsi0.size`. */
  readonly changed: readonly string[];
  readonly replace: readonly Path[];
  readonly private: Values;
}

export type DriverPlan = Report & Step;

export class Driver {
  /** What the provider logged. */
  readonly log: string[] = [];
  /** Lets all runs share one runtime, which halves their cost. Lists are then as stale as within one run. */
  warm = false;
  /** Runs the built executable, and not the source in this process. */
  built = process.env.DROVER_TEST_EXECUTABLE === "1";
  #shared: Promise<Runtime> | undefined;

  constructor(
    readonly provider: ProviderType<unknown>,
    /** The provider's arguments and variables. Change them freely between runs. */
    public config: Values,
    readonly env: Record<string, string | undefined>,
  ) {}

  /** A resource that does not exist yet. */
  resource(type: string) {
    return new Instance(this, type);
  }

  async create(type: string, config: Values) {
    const instance = this.resource(type);
    await instance.apply(config);
    return instance;
  }

  async import(type: string, id: string) {
    const instance = this.resource(type);
    await instance.import(id);
    return instance;
  }

  /** A resource from a stored state of any version, such as a peer's. */
  seed(type: string, state: Values, version = 0) {
    return Object.assign(this.resource(type), { state, version });
  }

  /** Reads a data source. */
  async data(type: string, config: Values = {}, report = new Report()): Promise<Json> {
    const runtime = await this.start(report);
    const { attributes } = await runtime.type("dataSources", type);
    const values = asEngineValues(attributes, config);
    report.add(await runtime.validate("dataSources", type, values));
    const { state, diagnostics } = await runtime.readData("dataSources", type, values);
    report.add(diagnostics);
    return state && asEngineValues(attributes, state);
  }

  dataFailing(type: string, config: Values = {}) {
    return refusal(this.data(type, config));
  }

  /** A fresh, configured runtime, as each run of an engine starts a fresh process. */
  start(report = new Report()) {
    if (!this.warm) return this.#configured(report);
    this.#shared ??= this.#configured(report);
    return this.#shared;
  }

  /** The executable has only Drover's own provider, and none that a test has made up. */
  newRuntime(host: Host) {
    const { built, provider } = this;
    return built && provider === drover ? new ExecutableRuntime(provider, host) : new Runtime(provider, host);
  }

  async #configured(report: Report) {
    const runtime = this.newRuntime({ env: { ...this.env }, log: (_, text) => void this.log.push(text) });
    const config = asEngineValues(this.provider.attributes, this.config);
    report.add(await runtime.validateProvider(config));
    report.add(await runtime.configure(config));
    return runtime;
  }
}

interface Options {
  /** False is `-refresh=false`. */
  readonly refresh?: boolean;
  /** The configuration as the plan sees it, with `UNKNOWN` for what is known only at apply. */
  readonly atPlan?: Values;
  /** Runs between a saved plan and its apply. The plan has then said only what the user has seen. */
  readonly between?: (plan: DriverPlan) => Promise<unknown> | unknown;
}

/** One resource's entry in the state. Wherever a method takes a configuration, omitting it repeats the last one applied. */
export class Instance {
  state: Json = null;
  private: Values = {};
  version = 0;
  /** Its creation failed after it came to exist, so the next apply replaces it. */
  tainted = false;
  config: Values = {};
  /** `ignore_changes`, as paths such as `disk.0.size`. As in the engines, only plans see its effect. */
  ignored: readonly string[] = [];
  #runtime: Runtime | undefined;

  constructor(
    readonly driver: Driver,
    public type: string,
  ) {}

  /** Refreshes and plans, and stores nothing. A null configuration plans a destroy. */
  async plan(config: Values | null = this.config, options: Options = {}): Promise<DriverPlan> {
    return (await this.#plan(config, options)).plan;
  }

  planFailing(config: Values | null = this.config, options: Options = {}) {
    return refusal(this.plan(config, options));
  }

  async expectEmptyPlan(config: Values = this.config) {
    const plan = await this.plan(config);
    const why = plan.action === "update" || plan.action === "replace" ? this.#faults(plan) : "";
    expect(plan.action, why).toBe("none");
    return plan;
  }

  /** Plans and applies. It gives the plan, with the diagnostics of both. */
  async apply(config: Values | null = this.config, options: Options = {}): Promise<DriverPlan> {
    const { plan, refreshed } = await this.#plan(options.atPlan ?? config, options);
    await options.between?.(plan);
    this.config = config ?? this.config;
    const runtime = await this.#start(plan);
    const type = await runtime.resource(this.type);
    this.#store(type, refreshed);
    if (plan.action === "delete" || plan.action === "replace") {
      const outcome = await runtime.delete(this.type, this.state, { private: stored(plan.private) });
      this.#store(type, outcome);
      plan.add(outcome.diagnostics);
    }
    if (config && plan.action !== "none")
      await this.#write(runtime, type, asEngineValues(type.attributes, config), plan);
    return plan;
  }

  applyFailing(config: Values | null = this.config, options: Options = {}) {
    return refusal(this.apply(config, options));
  }

  destroy(options: Options = {}) {
    return this.apply(null, options);
  }

  destroyFailing(options: Options = {}) {
    return refusal(this.destroy(options));
  }

  /** Stores what the server holds. */
  async refresh() {
    const report = new Report();
    const runtime = await this.#start(report);
    this.#store(await runtime.resource(this.type), await this.#open(runtime, report, true));
    return report;
  }

  async import(id: string) {
    const report = new Report();
    const runtime = await this.#start(report);
    const imported = await runtime.import(this.type, id);
    report.add(imported.diagnostics);
    const read = await runtime.read(this.type, imported.state ?? {}, { private: stored(imported.private) });
    report.add(read.diagnostics);
    if (!read.state)
      report.add([{ severity: "error", summary: "Cannot import non-existent remote object", detail: id }]);
    this.#store(await runtime.resource(this.type), read);
    return report;
  }

  importFailing(id: string) {
    return refusal(this.import(id));
  }

  /** A `moved` block. The provider is not configured for it, and the next plan reads. */
  async move(type: string) {
    const report = new Report();
    const runtime = this.driver.newRuntime({ env: {}, log: () => {} });
    const source = { type: this.type, version: this.version, state: this.state };
    const moved = await runtime.move(type, source, { private: this.private });
    report.add(moved.diagnostics);
    this.type = type;
    this.#store(await runtime.resource(type), moved);
    return report;
  }

  /** Ctrl-C for the run that is under way. */
  interrupt() {
    this.#runtime?.cancel();
  }

  async #start(report: Report) {
    if (this.#runtime instanceof ExecutableRuntime && !this.driver.warm) await this.#runtime.end();
    this.#runtime = await this.driver.start(report);
    return this.#runtime;
  }

  #store(type: ResourceType<unknown>, { state, private: data }: Pick<Outcome, "state" | "private">) {
    obey("left a value unknown", isKnown(state) ? [] : [show(state)]);
    this.state = state && stored(asEngineValues(type.attributes, state));
    this.private = state ? stored(data) : {};
    this.version = type.version ?? 0;
    this.tainted &&= state !== null;
  }

  async #open(runtime: Runtime, report: Report, refresh: boolean): Promise<Pick<Outcome, "state" | "private">> {
    if (!this.state) return { state: null, private: {} };
    const upgraded = await runtime.upgrade(this.type, stored(this.state), this.version);
    report.add(upgraded.diagnostics);
    if (!refresh || !upgraded.state) return { state: upgraded.state, private: this.private };
    const read = await runtime.read(this.type, upgraded.state, { private: stored(this.private) });
    report.add(read.diagnostics);
    return read;
  }

  async #plan(written: Values | null, { refresh = true }: Options) {
    const report = new Report();
    const runtime = await this.#start(report);
    const type = await runtime.resource(this.type);
    const config = written && asEngineValues(type.attributes, written);
    if (config) report.add(await runtime.validate("resources", this.type, config));
    const refreshed = await this.#open(runtime, report, refresh);
    const prior = refreshed.state && asEngineValues(type.attributes, refreshed.state);
    // The engines plan a tainted resource as a new one, without its private data.
    const anew = this.tainted && prior !== null && config !== null;
    const step = await this.#step(runtime, report, anew ? null : prior, config, anew ? {} : refreshed.private);
    return { plan: Object.assign(report, step, anew ? { action: "replace" as const, prior } : {}), refreshed };
  }

  async #step(
    runtime: Runtime,
    report: Report,
    prior: Values | null,
    written: Values | null,
    data: Values,
  ): Promise<Step> {
    const { attributes, legacy } = await runtime.resource(this.type);
    const config = prior && written ? ignoring(this.ignored, prior, written) : written;
    const outcome = await runtime.plan(this.type, prior, config, { private: stored(data) });
    report.add(outcome.diagnostics);
    const planned = outcome.state && asEngineValues(attributes, outcome.state);
    if (config && !legacy) obey("produced an invalid plan", invalidPlan(attributes, prior, config, planned));
    const changed = prior && planned ? differences(prior, planned) : [];
    const replace = outcome.replace.filter(
      (path) => prior && !equal(valueAt(prior, ...path), valueAt(planned, ...path)),
    );
    const step = { prior, planned, changed, replace, private: outcome.private };
    if (!prior) return { ...step, action: planned ? "create" : "none" };
    if (!planned) return { ...step, action: "delete" };
    if (replace.length === 0) return { ...step, action: changed.length > 0 ? "update" : "none" };
    // The engines show only the errors of this second call.
    const second = new Report();
    const anew = await this.#step(runtime, second, null, written, outcome.private).finally(() =>
      report.add(second.errors),
    );
    return { ...step, action: "replace", planned: anew.planned, private: anew.private };
  }

  /** Plans again, as the engines do during an apply, and creates or updates. */
  async #write(runtime: Runtime, type: ResourceType<unknown>, config: Values, plan: DriverPlan) {
    const whole = { kind: "object", attributes: type.attributes } as const;
    const prior = this.state;
    plan.add(await runtime.validate("resources", this.type, config));
    const final = await this.#step(runtime, plan, prior, config, this.private);
    obey("changed its plan during apply", incompatible(whole, plan.planned, final.planned));
    obey("changed an update into a replacement", final.action === "replace" ? final.replace.map(formatPath) : []);
    if (final.action === "none") return;
    const outcome = await runtime.apply(this.type, prior, final.planned, config, { private: stored(final.private) });
    this.#store(type, outcome);
    this.tainted = !prior && outcome.state !== null && failed(outcome.diagnostics);
    plan.add(outcome.diagnostics);
    if (!type.legacy) obey("produced a result unlike its plan", incompatible(whole, final.planned, this.state));
  }

  #faults({ prior, planned, changed }: Step) {
    const names = new Set(changed.map((path) => path.split(".")[0] ?? ""));
    return [...names].map((name) => `${name}: ${show(prior[name])} -> ${show(planned[name])}`).join("\n");
  }
}

function ignoring(paths: readonly string[], prior: Values, config: Values): Values {
  const lay = ([step, ...rest]: string[], old: Json, value: Json): Json => {
    if (step === undefined) return old;
    if (old?.[step] === undefined || value?.[step] === undefined) return value;
    return Object.assign(Array.isArray(value) ? [...value] : { ...value }, {
      [step]: lay(rest, old[step], value[step]),
    });
  };
  return paths.reduce((values, path) => lay(path.split("."), prior, values), config);
}

/** What survives a state file. */
function stored(values: Values): Values {
  return JSON.parse(JSON.stringify(values));
}

function obey(offence: string, faults: readonly string[]) {
  if (faults.length > 0) throw new Error(`An engine would reject this: the provider ${offence}.\n${faults.join("\n")}`);
}

/** The report of a run that must fail, and not by a bug of the provider's. */
async function refusal(run: Promise<unknown>) {
  const error = await run.then(
    () => expect.fail("The run should have failed."),
    (thrown) => thrown,
  );
  if (!(error instanceof Failure) || error.message.includes("Internal error in Drover")) throw error;
  return error.report;
}
