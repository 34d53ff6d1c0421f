/** What the handlers of all kinds of types share. */
import { type Diagnostic, diagnose } from "../../schema/diagnostics.ts";
import type { DeclaredType, Kind, Kinds, ResourceType } from "../../schema/resource.ts";
import { isKnown, type Values } from "../../schema/values.ts";
import type { Runtime } from "../core/runtime.ts";
import type { Provider } from "../gen/terraform/provider_pb.ts";
import type { Handlers } from "../grpc.ts";
import { encodeDiagnostics, type WireDiagnostic } from "./diagnostics.ts";
import { identityAttributes } from "./schema.ts";
import { Wire } from "./values.ts";

export type Service = Handlers<typeof Provider>;
export type Packed = { msgpack: Uint8Array };
export type Refusal = { diagnostics: WireDiagnostic[] };

/** Answers an exception with a diagnostic, which the engine shows, in place of a status, which it takes for a crash. */
export async function guarded<T>(answer: (wire: Wire) => Promise<T>): Promise<T | Refusal> {
  try {
    return await answer(new Wire());
  } catch (error) {
    return { diagnostics: encodeDiagnostics({}, [diagnose(error)]) };
  }
}

export function withType<P, K extends Kind, T>(
  runtime: Runtime<P>,
  kind: K,
  name: string,
  answer: (type: Kinds<P>[K], wire: Wire) => Promise<T>,
): Promise<T | Refusal> {
  return guarded(async (wire) => answer(await runtime.type(kind, name), wire));
}

export function deprecation(name: string, { deprecated }: DeclaredType): Diagnostic[] {
  return deprecated ? [{ severity: "warning", summary: `${name} is deprecated`, detail: deprecated }] : [];
}

export function identityOf<P>(type: ResourceType<P>, wire: Wire, state: Values | null): { data: Packed } | undefined {
  const parts = type.identity?.map((name) => state?.[name] ?? null) ?? [];
  const identified = parts.some((part) => part !== null) && isKnown(parts);
  return identified ? { data: wire.encode(identityAttributes(type), state) } : undefined;
}
