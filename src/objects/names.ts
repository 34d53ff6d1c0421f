import type { Catalog } from "../schema/resource.ts";
import type { DataSource, Resource } from "./connection.ts";

const long = (name: string): string => `proxmox_virtual_environment_${name}`;
const short = (name: string): string => `proxmox_${name}`;

/** A type that bpg has only as `proxmox_virtual_environment_<name>`. */
export function longName<T>(name: string, load: () => Promise<T>): Catalog<T> {
  return { [long(name)]: load };
}

/** A type that exists only as `proxmox_<name>`. */
export function shortName<T>(name: string, load: () => Promise<T>): Catalog<T> {
  return { [short(name)]: load };
}

/** A type under both names. A `moved` block takes a resource from either to the other. */
export function bothNames<T extends Resource | DataSource>(name: string, load: () => Promise<T>): Catalog<T> {
  const movableFrom = (twin: string) => async (): Promise<T> => {
    const type = await load();
    if (!("create" in type)) return type;
    const move: Resource["move"] = (source, op) =>
      source.type === twin ? (type.upgrade?.(source.state, source.version) ?? source.state) : type.move?.(source, op);
    return { ...type, move };
  };
  return { [long(name)]: movableFrom(short(name)), [short(name)]: movableFrom(long(name)) };
}
