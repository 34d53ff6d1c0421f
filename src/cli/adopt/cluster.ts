import { Runtime } from "../../engines/core/runtime.ts";
import { conform } from "../../engines/core/state.ts";
import type { Connection } from "../../objects/connection.ts";
import { provider } from "../../provider/provider.ts";
import type { Api } from "../../pve/api.ts";
import { type Diagnostic, Problem, type Reporter } from "../../schema/diagnostics.ts";
import type { KnownValues } from "../../schema/values.ts";
import { connect, HOST } from "../connect.ts";
import { inputsOf } from "./inputs.ts";
import { type Candidate, type Item, importId, isGuest } from "./item.ts";
import { hiddenSecrets } from "./secrets.ts";

/** The cluster as the provider sees it, through the very calls that an engine makes for an import. */
export class Cluster {
  readonly #connection: Connection;
  readonly #runtime: Runtime<Connection>;
  readonly #configured: Promise<unknown>;

  constructor(
    settings: KnownValues,
    private readonly warn: Reporter["warn"],
  ) {
    this.#connection = connect(settings, warn);
    this.#runtime = new Runtime({ ...provider, configure: () => this.#connection }, HOST);
    this.#configured = this.#runtime.configure({});
  }

  /** With a deadline of its own. */
  api(): Api {
    return this.#connection.client.api({ signal: new AbortController().signal, warn: this.warn, progress() {} });
  }

  /** The configuration under which importing it changes nothing, and what the provider has against that. */
  async describe(candidate: Candidate & { name: string }): Promise<{ item: Item; objections: readonly Diagnostic[] }> {
    await this.#configured;
    const { type } = candidate;
    const declared = await this.#runtime.resource(type);
    const { attributes, legacy = false } = declared;
    let outcome = await this.#runtime.import(type, importId(candidate));
    // A guest's import describes all of it. Reading it as well would only ask its agent for addresses.
    if (outcome.state && !isGuest(candidate)) outcome = await this.#runtime.read(type, outcome.state, outcome);
    const { state, diagnostics } = outcome;
    const failure = diagnostics.find(({ severity }) => severity === "error");
    if (failure || !state) throw new Problem(failure?.summary ?? "It no longer exists", failure?.detail);
    const item = { ...candidate, declared, state, inputs: inputsOf(attributes, state, legacy) };
    const found = await this.#runtime.validate("resources", type, conform(attributes, item.inputs));
    // Variables will stand for the hidden secrets, and a default that is not written draws no warning.
    const hidden = hiddenSecrets(item);
    const holds = ({ severity, path: [name = ""] = [] }: Diagnostic): boolean =>
      !hidden.includes(String(name)) && (severity === "error" || name === "" || name in item.inputs);
    return { item, objections: found.filter(holds) };
  }

  close(): void {
    this.#connection.client.close();
  }
}
