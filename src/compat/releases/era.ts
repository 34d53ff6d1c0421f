import type { Connection } from "../../objects/connection.ts";
import type { Attributes } from "../../schema/attributes.ts";
import type { Operation } from "../../schema/resource.ts";
import type { Values } from "../../schema/values.ts";
import type { Difference } from "./view.ts";

interface Span {
  /** The first release that is so; every earlier one if omitted. */
  readonly from?: string;
  /** The first that is not. */
  readonly before: string;
}

/** Outputs that a data source has since lost. */
export interface LostOutputs {
  readonly dataSource: string;
  readonly outputs: Attributes;
  derive(present: Partial<Values>, op: Operation<Connection>): Promise<Values> | Values;
}

/** What set a span of a peer's releases apart from its newest. */
export type Era = Span &
  ((Difference & { readonly resource: string }) | (Difference & { readonly provider: true }) | LostOutputs);
