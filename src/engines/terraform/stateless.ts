/** The calls of the kinds that keep no state: data sources, ephemeral resources, actions and lists. */
import { PassThrough } from "node:stream";
import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Diagnostic } from "../../schema/diagnostics.ts";
import type { Kind, Listed } from "../../schema/resource.ts";
import type { Values } from "../../schema/values.ts";
import type { Runtime } from "../core/runtime.ts";
import type { ActionEventSchema, ListEventSchema } from "../gen/terraform/provider_pb.ts";
import { deprecation, identityOf, type Packed, type Refusal, type Service, withType } from "./calls.ts";
import { encodeDiagnostics } from "./diagnostics.ts";
import { Wire } from "./values.ts";

interface Request {
  readonly typeName: string;
  readonly config?: Packed;
}

/** The messages that `work` sends, as they come. */
function streamOf<T>(work: (send: (message: T) => void) => Promise<void>): AsyncIterable<T> {
  const messages = new PassThrough({ objectMode: true });
  work((message) => messages.write(message)).then(
    () => messages.end(),
    (error: Error) => messages.destroy(error),
  );
  return messages;
}

export function statelessCalls<P>(runtime: Runtime<P>): Service {
  /** A call that takes a configuration and answers with diagnostics alone. */
  const verdict = (
    kind: Kind,
    { typeName, config }: Request,
    ask: (config: Values) => Promise<readonly Diagnostic[]>,
  ): Promise<Refusal> =>
    withType(runtime, kind, typeName, async ({ attributes }, wire) => ({
      diagnostics: encodeDiagnostics(attributes, await ask(wire.decode(attributes, config) ?? {})),
    }));

  const validator = (kind: Kind) => (request: Request) =>
    verdict(kind, request, async (config) => [
      ...deprecation(request.typeName, await runtime.type(kind, request.typeName)),
      ...(await runtime.validate(kind, request.typeName, config)),
    ]);

  const read = (
    kind: "dataSources" | "ephemeralResources",
    { typeName, config }: Request,
  ): Promise<Refusal & { state?: Packed }> =>
    withType(runtime, kind, typeName, async ({ attributes }, wire) => {
      const { state, diagnostics } = await runtime.readData(kind, typeName, wire.decode(attributes, config) ?? {});
      return { state: wire.encode(attributes, state), diagnostics: encodeDiagnostics(attributes, diagnostics) };
    });

  return {
    validateDataResourceConfig: validator("dataSources"),
    readDataSource: (request) => read("dataSources", request),

    validateEphemeralResourceConfig: validator("ephemeralResources"),
    async openEphemeralResource(request) {
      const { state, diagnostics } = await read("ephemeralResources", request);
      return { result: state, diagnostics };
    },
    closeEphemeralResource: () => ({}),

    validateActionConfig: validator("actions"),
    planAction: (request) => verdict("actions", request, (config) => runtime.planAction(request.typeName, config)),
    invokeAction: (request, signal) =>
      streamOf<MessageInitShape<typeof ActionEventSchema>>(async (send) => {
        const progress = (message: string): void => send({ type: { case: "progress", value: { message } } });
        const value = await verdict("actions", request, (config) =>
          runtime.invokeAction(request.typeName, config, { progress, signal }),
        );
        send({ type: { case: "completed", value } });
      }),

    validateListResourceConfig: validator("listResources"),
    listResource: (request, signal) =>
      streamOf<MessageInitShape<typeof ListEventSchema>>(async (send) => {
        const { typeName, includeResourceObject: whole } = request;
        const { diagnostics } = await verdict("listResources", request, async (config) => {
          const [type, wire] = [await runtime.resource(typeName), new Wire()];
          const found = ({ displayName, state }: Listed, warnings: readonly Diagnostic[]): void => {
            const resourceObject = whole ? wire.encode(type.attributes, state) : undefined;
            send({
              displayName,
              identity: identityOf(type, wire, state),
              resourceObject,
              diagnostics: encodeDiagnostics({}, warnings),
            });
          };
          return runtime.list(typeName, config, { whole, limit: Number(request.limit), found, signal });
        });
        if (diagnostics.length > 0) send({ diagnostics });
      }),
  };
}
