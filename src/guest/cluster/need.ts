/** What a guest can ask of a node, and the ways in which a node can fall short. */
import type { Path } from "../../schema/values.ts";
import type { Notice } from "../diff/steps.ts";
import type { MappingKind } from "./hardware.ts";

/** Something that a step, a source or the guest's start uses. */
export type Need = {
  /** Its name, or its volume ID. */
  readonly id: string;
  readonly path?: Path;
  /** The guest uses it already, so the login need not be allowed to see it. */
  readonly held?: boolean;
  /** Only a start needs it, and none is due. */
  readonly later?: boolean;
} & (
  | { readonly type: "storage"; readonly content?: string }
  | { readonly type: "format"; readonly format: string }
  | { readonly type: "room"; readonly bytes: number }
  /** `from` is the node where the guest got it. Unless `strict`, a bridge that is not listed is given a try. */
  | { readonly type: "bridge"; readonly from?: string; readonly strict?: boolean; readonly assumed?: readonly string[] }
  | { readonly type: "mtu"; readonly mtu: number }
  | { readonly type: "mapping"; readonly kind: MappingKind }
  | { readonly type: "cpus"; readonly count: number }
  | { readonly type: "pool" | "file" | "volume" }
);

export type NeedOf<Type extends Need["type"]> = Extract<Need, { type: Type }>;

/** Something that is needed and that the node lacks. */
export interface MissingObject extends Notice {
  /** It exists and is unfit, so that nothing in this run is likely to mend it. */
  readonly unfit?: boolean;
  /** It is no reason to stop, and this sentence says what follows from it. */
  readonly unsure?: string;
  /** It is space, which destroying a guest may free. */
  readonly space?: boolean;
  /** Its name, or its volume ID. */
  readonly id: string;
}

export type Finding = Omit<MissingObject, "id">;

export const list = (names: readonly string[]): string => names.slice(0, 20).join(", ") || "none";
