import { type Field, object, text } from "../../schema/attributes.ts";
import { durationFault, parseDuration } from "../../schema/duration.ts";
import { textIfKnown, type Value } from "../../schema/values.ts";

const limit = (what: string): Field<string | null> =>
  text(`How long ${what} may take, such as \`5m\`.`, { check: durationFault });

export const timeouts = object(
  "Limits on how long each operation may take.",
  {
    create: limit("creating it"),
    read: limit("reading it"),
    update: limit("changing it"),
    delete: limit("destroying it"),
    default: limit("an operation with no limit of its own"),
  },
  { syntax: "block", api: false },
);

/** The milliseconds that a `timeouts` block allows an operation, if it says. */
export function timeoutOf(block: Value, operation: "create" | "read" | "update" | "delete"): number | undefined {
  return parseDuration(textIfKnown(block, operation) ?? textIfKnown(block, "default") ?? "");
}
