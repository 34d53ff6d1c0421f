import type { MessageInitShape } from "@bufbuild/protobuf";
import type { Attributes, Type } from "../../schema/attributes.ts";
import type { Diagnostic } from "../../schema/diagnostics.ts";
import type { Path } from "../../schema/values.ts";
import {
  type AttributePathSchema,
  type DiagnosticSchema,
  Severity,
  type StepSchema,
} from "../gen/terraform/provider_pb.ts";

export type WireDiagnostic = MessageInitShape<typeof DiagnosticSchema>;

export function encodeDiagnostics(attributes: Attributes, diagnostics: readonly Diagnostic[]): WireDiagnostic[] {
  return diagnostics.map(({ severity, summary, detail, path }) => {
    const encoded = encodePath(attributes, path ?? []);
    return {
      severity: severity === "error" ? Severity.ERROR : Severity.WARNING,
      summary: summary.toWellFormed(),
      detail: detail.toWellFormed(),
      path: encoded.steps?.length ? encoded : undefined,
    };
  });
}

/** The protocol tells attribute names from map keys, and cannot point into a set: the path ends where the schema does. */
export function encodePath(attributes: Attributes, path: Path): MessageInitShape<typeof AttributePathSchema> {
  const steps: MessageInitShape<typeof StepSchema>[] = [];
  let type: Type = { kind: "object", attributes };
  for (const step of path) {
    const attribute: Attributes[string] | undefined = type.kind === "object" ? type.attributes[step] : undefined;
    if (attribute) {
      steps.push({ selector: { case: "attribute", value: String(step) } });
      type = attribute.type;
    } else if (type.kind === "map") {
      steps.push({ selector: { case: "key", value: String(step) } });
      type = type.element;
    } else if (type.kind === "list" && typeof step === "number") {
      steps.push({ selector: { case: "index", value: BigInt(step) } });
      type = type.element;
    } else break;
  }
  return { steps };
}
