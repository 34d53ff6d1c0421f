import { Runtime } from "../../engines/core/runtime.ts";
import { conform } from "../../engines/core/state.ts";
import { type ListedGuest, type Survey, survey } from "../../guest/cluster/select.ts";
import type { Connection } from "../../objects/connection.ts";
import { provider } from "../../provider/provider.ts";
import { type Attribute, type Attributes, nestedAttributes } from "../../schema/attributes.ts";
import { type Diagnostic, Problem, type Reporter } from "../../schema/diagnostics.ts";
import { isZero, sameMeaning } from "../../schema/meaning.ts";
import { isList, isValues, type KnownValue, type KnownValues, mapValues } from "../../schema/values.ts";
import { connect, HOST } from "../connect.ts";

/** What a user would write of a state: what may be set, less what goes without saying. */
function inputsOf(attributes: Attributes, state: KnownValues, legacy: boolean): KnownValues {
  const written = ([name, attribute]: [string, Attribute]): [string, KnownValue][] => {
    const value = state[name] ?? null;
    if (value === null || attribute.output || name === "id") return [];
    if (attribute.default === undefined ? legacy && isZero(value) : sameMeaning(attribute, attribute.default, value))
      return [];
    const nested = nestedAttributes(attribute.type);
    const within = (item: KnownValue): KnownValue => (nested && isValues(item) ? inputsOf(nested, item, legacy) : item);
    if (isList(value)) return [[name, value.map(within)]];
    return [[name, attribute.type.kind === "map" && isValues(value) ? mapValues(value, within) : within(value)]];
  };
  return Object.fromEntries(Object.entries(attributes).flatMap(written));
}

/** The cluster as the provider sees it, through the very calls that an engine makes for an import. */
export class Cluster {
  readonly #connection: Connection;
  readonly #runtime: Runtime<Connection>;

  constructor(
    settings: KnownValues,
    private readonly warn: Reporter["warn"],
  ) {
    this.#connection = connect(settings, warn);
    this.#runtime = new Runtime({ ...provider, configure: () => this.#connection }, HOST);
  }

  async survey(): Promise<Survey<ListedGuest>> {
    await this.#runtime.configure({});
    return survey(
      this.#connection.client.api({ signal: new AbortController().signal, warn: this.warn, progress() {} }),
    );
  }

  /** The configuration under which importing `id` changes nothing, and what the provider has against it. */
  async describe(type: string, id: string): Promise<{ inputs: KnownValues; objections: readonly Diagnostic[] }> {
    const { attributes, legacy = false } = await this.#runtime.resource(type);
    let outcome = await this.#runtime.import(type, id);
    // A guest's import describes all of it. Reading it as well would only ask its agent for addresses.
    if (outcome.state && !("vm_id" in attributes)) outcome = await this.#runtime.read(type, outcome.state, outcome);
    const failure = outcome.diagnostics.find(({ severity }) => severity === "error");
    if (failure || !outcome.state) throw new Problem(failure?.summary ?? "It no longer exists", failure?.detail);
    const inputs = inputsOf(attributes, outcome.state, legacy);
    return { inputs, objections: await this.#runtime.validate("resources", type, conform(attributes, inputs)) };
  }

  close(): void {
    this.#connection.client.close();
  }
}
