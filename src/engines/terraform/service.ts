import { type Attributes, nestedAttributes } from "../../schema/attributes.ts";
import type { Diagnostic } from "../../schema/diagnostics.ts";
import { byKind, type ResourceType } from "../../schema/resource.ts";
import { formatPath, isList, isValues, type Path, type Value, type Values } from "../../schema/values.ts";
import type { Outcome } from "../core/call.ts";
import type { Runtime } from "../core/runtime.ts";
import { conform } from "../core/state.ts";
import { deprecation, guarded, identityOf, type Packed, type Refusal, type Service, withType } from "./calls.ts";
import { encodeDiagnostics, encodePath } from "./diagnostics.ts";
import { CAPABILITIES, identityAttributes, type Schemas } from "./schema.ts";
import { statelessCalls } from "./stateless.ts";
import type { Wire } from "./values.ts";

/** Protocol 6 in terms of the runtime. */
export function providerService<P>(runtime: Runtime<P>, schemas: () => Promise<Schemas>): Service {
  const named = (catalog: object): { typeName: string }[] => Object.keys(catalog).map((typeName) => ({ typeName }));
  return {
    getProviderSchema: async () => (await schemas()).provider,
    getResourceIdentitySchemas: async () => (await schemas()).identities,
    getFunctions: () => ({}),
    getMetadata: () => ({ capabilities: CAPABILITIES, ...byKind((kind) => named(runtime.provider[kind])) }),
    stopProvider: () => {
      runtime.cancel();
      return {};
    },
    ...configurationCalls(runtime),
    ...statelessCalls(runtime),
    ...storedStateCalls(runtime),
    ...lifeCycleCalls(runtime),
  };
}

function configurationCalls<P>(runtime: Runtime<P>): Service {
  const { attributes } = runtime.provider;
  const provider = (config: Packed | undefined, call: "validateProvider" | "configure"): Promise<Refusal> =>
    guarded(async (wire) => ({
      diagnostics: encodeDiagnostics(attributes, await runtime[call](wire.decode(attributes, config) ?? {})),
    }));
  return {
    validateProviderConfig: ({ config }) => provider(config, "validateProvider"),
    configureProvider: ({ config }) => provider(config, "configure"),
    validateResourceConfig: ({ typeName, config, capabilities }) =>
      withType(runtime, "resources", typeName, async (type, wire) => {
        const values = wire.decode(type.attributes, config) ?? {};
        const found = [
          ...deprecation(typeName, type),
          ...(capabilities?.writeOnlyAttributesAllowed ? [] : writeOnlyRefusals(type.attributes, values, [])),
          ...(await runtime.validate("resources", typeName, values)),
        ];
        return { diagnostics: encodeDiagnostics(type.attributes, found) };
      }),
  };
}

function storedStateCalls<P>(runtime: Runtime<P>): Service {
  return {
    upgradeResourceState: ({ typeName, stored, version }) =>
      withType(runtime, "resources", typeName, async (type, wire) => {
        const { state, diagnostics } = await runtime.upgrade(typeName, wire.parse(stored), Number(version));
        return {
          state: wire.encodeConformed(type.attributes, state),
          diagnostics: encodeDiagnostics(type.attributes, diagnostics),
        };
      }),
    upgradeResourceIdentity: ({ typeName, stored }) =>
      withType(runtime, "resources", typeName, async (type, wire) => {
        const attributes = identityAttributes(type);
        return { identity: { data: wire.encode(attributes, conform(attributes, wire.parse(stored))) } };
      }),
    moveResourceState: (request) =>
      withType(runtime, "resources", request.typeName, async (type, wire) => {
        const state = wire.parse(request.source);
        const source = { type: request.sourceType, version: Number(request.sourceVersion), state };
        return answerOf(type, wire, await runtime.move(request.typeName, source, callOf(wire, request)));
      }),
    importResourceState: ({ typeName, id, identity }) =>
      withType(runtime, "resources", typeName, async (type, wire) => {
        const parts = Object.values(wire.decode(identityAttributes(type), identity?.data) ?? {});
        const outcome = await runtime.import(typeName, id || parts.filter((part) => part !== null).join("/"));
        const { diagnostics, ...imported } = answerOf(type, wire, outcome);
        return { resources: outcome.state ? [{ typeName, ...imported }] : [], diagnostics };
      }),
  };
}

function lifeCycleCalls<P>(runtime: Runtime<P>): Service {
  return {
    readResource: (request) =>
      withType(runtime, "resources", request.typeName, async (type, wire) => {
        const prior = wire.decodeState(type.attributes, request.state);
        if (!prior) return { state: request.state };
        return answerOf(type, wire, await runtime.read(request.typeName, prior, callOf(wire, request)));
      }),
    planResourceChange: (request) =>
      withType(runtime, "resources", request.typeName, async (type, wire) => {
        const prior = wire.decodeState(type.attributes, request.prior);
        const config = wire.decode(type.attributes, request.config);
        const outcome = await runtime.plan(request.typeName, prior, config, callOf(wire, request));
        const replace = outcome.replace.map((path) => encodePath(type.attributes, path));
        return { ...answerOf(type, wire, outcome), replace, legacyTypeSystem: type.legacy };
      }),
    applyResourceChange: (request) =>
      withType(runtime, "resources", request.typeName, async (type, wire) => {
        const prior = wire.decodeState(type.attributes, request.prior);
        const config = wire.decode(type.attributes, request.config) ?? {};
        const planned = wire.decode(type.attributes, request.planned);
        const outcome = planned
          ? await runtime.apply(request.typeName, prior, planned, config, {
              ...callOf(wire, request),
              halfMade: HALF_MADE,
            })
          : await runtime.delete(request.typeName, prior ?? {}, callOf(wire, request));
        return { ...answerOf(type, wire, outcome), legacyTypeSystem: type.legacy };
      }),
  };
}

const HALF_MADE =
  "It is marked as tainted, so the next apply replaces it. To keep it and have that apply finish it instead, run `untaint` on it.";

function callOf(wire: Wire, request: { readonly private: Uint8Array }): { private: Values } {
  return { private: wire.decodePrivate(request.private) };
}

interface Answer extends Refusal {
  state: Packed;
  private: Uint8Array;
  identity: { data: Packed } | undefined;
}

function answerOf<P>(type: ResourceType<P>, wire: Wire, outcome: Outcome<Values>): Answer {
  const { state } = outcome;
  return {
    state: wire.encode(type.attributes, state),
    private: wire.encodePrivate(outcome.private),
    identity: identityOf(type, wire, state),
    diagnostics: encodeDiagnostics(type.attributes, outcome.diagnostics),
  };
}

/** An engine that does not know write-only attributes would plan them as if they were stored. */
function writeOnlyRefusals(attributes: Attributes, values: Value, base: Path): Diagnostic[] {
  if (isList(values)) return values.flatMap((item, index) => writeOnlyRefusals(attributes, item, [...base, index]));
  return Object.entries(isValues(values) ? values : {}).flatMap(([name, value]): Diagnostic[] => {
    const [attribute, path] = [attributes[name], [...base, name]];
    if (!attribute || value === null) return [];
    if (attribute.writeOnly) {
      const detail = "Write-only attributes need Terraform or OpenTofu 1.11 or later.";
      return [{ severity: "error", summary: `Invalid ${formatPath(path)}`, detail, path }];
    }
    const nested = nestedAttributes(attribute.type);
    if (!nested) return [];
    if (attribute.type.kind !== "map" || !isValues(value)) return writeOnlyRefusals(nested, value, path);
    return Object.entries(value).flatMap(([key, item]) => writeOnlyRefusals(nested, item, [...path, key]));
  });
}
