import { create, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { anyPack } from "@bufbuild/protobuf/wkt";
import type { Diagnostic } from "../../schema/diagnostics.ts";
import { formatPath } from "../../schema/values.ts";
import { failed } from "../core/call.ts";
import { redact } from "../core/secrets.ts";
import { ErrorResourceInitFailedSchema, RpcStatusSchema } from "../gen/pulumi/provider_pb.ts";
import { GrpcError, Status } from "../grpc.ts";
import type { Log } from "./log.ts";
import { formatPropertyPath, toPropertyPath } from "./paths.ts";
import { secretTexts } from "./secrets.ts";
import type { Shape } from "./shape.ts";
import type { Bag } from "./wire.ts";

export interface Failure {
  readonly property: string;
  readonly reason: string;
}

const QUOTED_OR_NAME = /"[^"\n]*"|(?<![\w/=:-])([a-z][a-z0-9]*(?:_[a-z0-9]+)*)\b( = )?/g;

/** Puts the attribute names and the settings in a text as Pulumi spells them. Quoted values stay as they are. */
export function reword(shape: Shape, text: string): string {
  return text
    .replace(/\{ (\w+) = null \}/g, "{ $1: { absent: true } }")
    .replace(QUOTED_OR_NAME, (whole, key?: string, setting?: string) => {
      // A single word, such as "disk", is prose unless it is being set.
      const name = key && (setting || key.includes("_")) ? nameWithin(shape, key) : undefined;
      return name ? name + (setting ? ": " : "") : whole;
    });
}

function nameWithin(shape: Shape, key: string): string | undefined {
  let name = shape.byKey.get(key)?.name;
  for (const { nested } of shape.properties) name ??= nested && nameWithin(nested, key);
  return name;
}

/** Tells the user about one call, in Pulumi's names and without the program's secrets. */
export class Report {
  #showsProgress = false;

  constructor(
    private readonly log: Log,
    private readonly shape: Shape,
    private readonly urn: string,
    private readonly bags: readonly Bag[],
    /** The warnings given so far in this run. A resource is planned twice, and must not warn twice. */
    private readonly given: Set<string>,
  ) {}

  readonly progress = (text: string): void => {
    this.#showsProgress = true;
    this.log.write("progress", this.#clean(text), this.urn);
  };

  /** Shows the warnings, and throws the errors. */
  async settle(diagnostics: readonly Diagnostic[]): Promise<void> {
    await this.#warn(diagnostics);
    if (failed(diagnostics)) throw new GrpcError(Status.unknown, this.#reasons(diagnostics).join("\n"));
  }

  /** Shows the warnings, and gives the errors as a check's failures. */
  async failures(diagnostics: readonly Diagnostic[]): Promise<Failure[]> {
    await this.#warn(diagnostics);
    return diagnostics
      .filter(({ severity }) => severity === "error")
      .map((each) => ({ property: this.#property(each), reason: this.#text(each) }));
  }

  /** Shows the warnings, and throws the errors with a state that the engine must save. */
  async failSaving(
    diagnostics: readonly Diagnostic[],
    saved: MessageInitShape<typeof ErrorResourceInitFailedSchema>,
  ): Promise<never> {
    await this.#warn(diagnostics);
    const reasons = this.#reasons(diagnostics);
    const failure = create(ErrorResourceInitFailedSchema, saved);
    failure.reasons = reasons;
    const status = {
      code: Status.unknown,
      message: reasons.join("\n"),
      details: [anyPack(ErrorResourceInitFailedSchema, failure)],
    };
    throw new GrpcError(status.code, status.message, toBinary(RpcStatusSchema, create(RpcStatusSchema, status)));
  }

  async #warn(diagnostics: readonly Diagnostic[]): Promise<void> {
    // The engine would keep the last progress line beside "created".
    if (this.#showsProgress) this.log.write("progress", "", this.urn);
    this.#showsProgress = false;
    const warnings = diagnostics.filter(({ severity }) => severity === "warning");
    for (const text of warnings.map((each) => this.#located(each))) {
      if (!this.given.has(`${this.urn}\n${text}`)) this.log.write("warning", text, this.urn);
      this.given.add(`${this.urn}\n${text}`);
    }
    await this.log.flush();
  }

  #reasons(diagnostics: readonly Diagnostic[]): string[] {
    return diagnostics.filter(({ severity }) => severity === "error").map((each) => this.#located(each));
  }

  #property({ path = [] }: Diagnostic): string {
    return formatPropertyPath(toPropertyPath(this.shape, path));
  }

  #located(diagnostic: Diagnostic): string {
    const [property, text] = [this.#property(diagnostic), this.#text(diagnostic)];
    return text.includes(property) ? text : `${property}: ${text}`;
  }

  #text(diagnostic: Diagnostic): string {
    const { summary, detail, path } = diagnostic;
    const title = path?.length ? summary.replace(formatPath(path), () => this.#property(diagnostic)) : summary;
    const text = detail ? `${title}${/[.:?]$/.test(title) ? "" : "."} ${detail}` : title;
    return reword(this.shape, this.#clean(text));
  }

  #clean(text: string): string {
    return redact(text, secretTexts(this.bags)).toWellFormed();
  }
}
