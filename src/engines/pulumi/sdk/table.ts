/** All that the SDK's classes and functions are made from at run time. */
export interface SdkTable {
  readonly name: string;
  readonly version: string;
  readonly replaces?: string;
  readonly provider: ProviderRow;
  readonly resources: readonly ResourceRow[];
  readonly functions: readonly FunctionRow[];
}

interface Row {
  readonly token: string;
  /** Where it is exported, such as `sdn.zone.Vlan`. */
  readonly paths: readonly string[];
}

export interface ProviderRow {
  readonly inputs: readonly string[];
  readonly secrets: readonly string[];
  /** The arguments that are no strings, which travel as JSON text. */
  readonly json: readonly string[];
}

export interface ResourceRow extends Row {
  readonly properties: readonly string[];
  readonly secrets: readonly string[];
  readonly aliases: readonly string[];
  /** Its programs were written for an SDK that drops the arguments which it does not know. */
  readonly lenient: boolean;
}

export interface FunctionRow extends Row {
  /** It has no arguments, and so takes its options first. */
  readonly bare: boolean;
}
