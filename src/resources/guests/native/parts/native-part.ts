import type { Guest } from "../../../../guest/guest.ts";
import type { Intent } from "../../../../guest/intent.ts";
import type { PartName } from "../../../../guest/parts/index.ts";
import type { PrivateData } from "../../../../guest/private-data.ts";
import type { GuestKind } from "../../../../pve/formats/guest-config.ts";
import type { Path, Value, Values } from "../../../../schema/values.ts";

/** An attribute that stands for something which a guest has outside its config. */
export interface NativePart {
  /** The one kind of guest that has it, and declares the attribute itself. */
  readonly only?: GuestKind;
  /** What an import reads for it. */
  readonly described: readonly PartName[];
  validate?(config: Values, invalid: (path: Path, detail: string) => void): void;
  /** Adds what the attribute asks. It is called only if the attribute is not null. */
  refine(intent: Intent, values: Values): Intent;
  /** The attribute as the server has it. It is called only if the state has it, or it is ours. */
  read(guest: Guest, prior: Value, data: PrivateData): Value;
  /** The attribute for an import, with those of the `described` ones that must then be different. */
  describe(guest: Guest, described: Values): Values;
}
