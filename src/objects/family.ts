/** How a folder of types declares its part of the provider's catalog. */
import type { Kind, Kinds } from "../schema/resource.ts";
import type { Connection } from "./connection.ts";

/** Whose configurations a type takes. */
export type Shape = "native" | "bpg" | "telmate";

/** What the catalog knows of a type without loading it. */
export interface Declaration {
  readonly name: string;
  /** Its name with bpg's long prefix, if it has both. A `moved` block takes a resource from either to the other. */
  readonly twin?: string;
  readonly shape: Shape;
  /** Types of another shape whose Pulumi states it takes over. */
  readonly movesFrom?: readonly string[];
  /** A native type has its plain name under Pulumi, so it keeps only the bridge's names. */
  readonly bridgeNamesOnly?: boolean;
}

export interface Entry<T> extends Declaration {
  load(): Promise<T>;
}

export type Family = { readonly [K in Kind]?: readonly Entry<Kinds<Connection>[K]>[] };

type Declare = <T>(
  stem: string,
  load: () => Promise<T>,
  more?: Pick<Declaration, "movesFrom" | "bridgeNamesOnly">,
) => Entry<T>;

export const LONG_PREFIX = "proxmox_virtual_environment_";

function declare(shape: Shape, prefix: string): Declare {
  return (stem, load, more) => ({ name: prefix + stem, shape, load, ...more });
}

/** Drover's own `proxmox_<stem>`. */
export const nativeName: Declare = declare("native", "proxmox_");

/** Telmate's `proxmox_<stem>`. */
export const telmateName: Declare = declare("telmate", "proxmox_");

/** A type that bpg has only as `proxmox_<stem>`. */
export const shortName: Declare = declare("bpg", "proxmox_");

/** A type that bpg has only as `proxmox_virtual_environment_<stem>`. */
export const longName: Declare = declare("bpg", LONG_PREFIX);

/** A type that bpg has under both names. */
export const bothNames: Declare = (stem, load, more) => ({ ...shortName(stem, load, more), twin: LONG_PREFIX + stem });

export function namesOf({ name, twin }: Declaration): string[] {
  return twin ? [twin, name] : [name];
}
