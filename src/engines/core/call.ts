/** One call from an engine: what it brings, and how its diagnostics, private data and exceptions become its outcome. */
import type { Attributes } from "../../schema/attributes.ts";
import { type Diagnostic, diagnose } from "../../schema/diagnostics.ts";
import { PrivateStore } from "../../schema/private-data.ts";
import type { Host, Listed, Operation } from "../../schema/resource.ts";
import type { KnownValues, Path, Values } from "../../schema/values.ts";
import { redact, secretsOf } from "./secrets.ts";

/** What an adapter adds to one call. */
export interface Call {
  /** The private data that the engine holds for the resource. */
  readonly private?: Values;
  readonly progress?: (text: string) => void;
  /** What this engine does with a half-made resource. It ends the error of a create that leaves one. */
  readonly halfMade?: string;
  /** This engine gives apply the very configuration that it gave the plan. */
  readonly sameConfig?: boolean;
  /** This engine shows the warnings of a replacement's second plan, which is that of a creation. */
  readonly showsCreation?: boolean;
  /** What an earlier plan of this update announced, for an engine that plans it anew from a fresh reading. */
  readonly announced?: readonly string[];
  /** Aborts this call alone. */
  readonly signal?: AbortSignal;
}

export interface ListCall extends Call {
  readonly whole: boolean;
  readonly limit: number;
  /** The engine stops listening at its limit, so the warnings so far go with each object. */
  found(each: Listed, warnings: readonly Diagnostic[]): void;
}

export interface Outcome<S extends Values = KnownValues> {
  /** Null when there is no such resource. Beside an error, it is what must still be saved. */
  readonly state: S | null;
  readonly private: Values;
  readonly diagnostics: readonly Diagnostic[];
}

export interface PlanOutcome extends Outcome<Values> {
  readonly replace: readonly Path[];
  readonly announced?: readonly string[];
}

export function failed(diagnostics: readonly Diagnostic[]): boolean {
  return diagnostics.some(({ severity }) => severity === "error");
}

/** What a call has under way. `state` is what it answers should it throw. */
export interface Work {
  /** Adds to a diagnostic what only the configuration can tell. */
  explain(diagnostic: Diagnostic): Diagnostic;
  state: KnownValues | null;
  readonly op: Operation<undefined>;
  /** Names values whose secrets must not reach a diagnostic. */
  hide(attributes: Attributes, ...values: (Values | null)[]): void;
  /** Takes the diagnostics that have been reported so far out of the outcome. */
  takeDiagnostics(): Diagnostic[];
}

/** What all the calls of one process share. */
interface Surroundings {
  readonly host: Host;
  readonly cancelled: AbortSignal;
  /** Those of the provider block. */
  readonly secrets: readonly string[];
}

/** It never throws. `fallback` is the state that an exception leaves, unless the body has recorded another. */
export async function runCall<S extends Values = KnownValues>(
  { host, cancelled, secrets }: Surroundings,
  call: Call,
  fallback: KnownValues | null,
  body: (work: Work) => Promise<S | null>,
): Promise<Outcome<S | KnownValues>> {
  const diagnostics: Diagnostic[] = [];
  const store = new PrivateStore(call.private);
  const hidden: (() => string[])[] = [];
  const clean = (text: string): string => redact(text, [...secrets, ...hidden.flatMap((find) => find())]);
  const op: Operation<undefined> = {
    provider: undefined,
    signal: call.signal ? AbortSignal.any([cancelled, call.signal]) : cancelled,
    private: store,
    error: (summary, detail = "", path) => void diagnostics.push({ severity: "error", summary, detail, path }),
    warn: (summary, detail = "", path) => void diagnostics.push({ severity: "warning", summary, detail, path }),
    progress: (text) => (call.progress ?? ((line) => host.log("info", line)))(clean(text)),
    record: () => {},
    announce: () => {},
  };
  const hide: Work["hide"] = (attributes, ...all) =>
    void hidden.push(() => all.flatMap((each) => secretsOf(attributes, each)));
  const takeDiagnostics = (): Diagnostic[] =>
    diagnostics
      .splice(0)
      .map(work.explain)
      .map((each) => ({ ...each, summary: clean(each.summary), detail: clean(each.detail) }));
  const work: Work = { state: fallback, op, hide, explain: (each) => each, takeDiagnostics };
  const state = await body(work).catch((error: unknown) => {
    diagnostics.push(diagnose(error));
    return work.state;
  });
  return { state, private: store.values, diagnostics: takeDiagnostics() };
}
