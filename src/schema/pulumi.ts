/** How a type's attributes are named under Pulumi. The plain rule is camelCase, with a one-item block as an object. */
export interface Naming {
  /** Follows Pulumi's Terraform bridge too: lists take plural names, and a missing `name` is made up. */
  readonly bridged: boolean;
  /** What an `id` that users set is called, since Pulumi reserves that name. The first is the usual one. */
  readonly idNames: readonly string[];
}

/** A resource or a function of a Pulumi package. */
export interface Member extends Naming {
  readonly token: string;
  /** Its name in the provider's catalog. */
  readonly type: string;
  /** Tokens under which a stack may hold this resource. */
  readonly aliases: readonly string[];
  /** Types of the same shape, whose states it takes as they are. */
  readonly twins: readonly string[];
  /** Types of another shape, whose states it takes through `move`. */
  readonly predecessors: readonly string[];
  /** Further names that the TypeScript SDK exports it under, as `Module/sub:Name`. */
  readonly formerNames: readonly string[];
  /** It is served, and left out of the schema. */
  readonly unlisted?: boolean;
}

export interface PulumiPackage {
  readonly name: string;
  readonly version: string;
  /** The package that this one replaces. The SDK falls back on its stack configuration. */
  readonly replaces?: string;
  /** Finds the module in a token's middle part, where that holds more. */
  readonly moduleFormat?: string;
  readonly provider: Naming;
  readonly resources: readonly Member[];
  readonly functions: readonly Member[];
}

export function camelCase(name: string): string {
  return name.replace(/_+(.)/g, (_, letter: string) => letter.toUpperCase());
}

export function pascalCase(name: string): string {
  return name.charAt(0).toUpperCase() + camelCase(name).slice(1);
}
