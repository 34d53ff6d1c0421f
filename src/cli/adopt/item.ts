import type { Resource } from "../../objects/connection.ts";
import type { GuestKind } from "../../pve/formats/guest-config.ts";
import type { KnownValues } from "../../schema/values.ts";

export const GUEST_TYPE: Readonly<Record<GuestKind, string>> = { qemu: "proxmox_vm", lxc: "proxmox_container" };
export const POOL_TYPE = "proxmox_virtual_environment_pool";

/** Something in the cluster that is to become a resource. */
export interface Candidate {
  readonly type: string;
  /** What messages call it, such as `VM` or `pool`. */
  readonly noun: string;
  /** The VMID, the pool's name, or any other object's import ID. */
  readonly id: string;
  /** What its name in the configuration is made from. */
  readonly title: string | undefined;
  /** Its address in the state, if it is in one. */
  readonly from?: string;
  /** Such as `proxmox.west`, where the state names a provider with an alias. */
  readonly provider?: string;
}

export interface Item extends Candidate {
  readonly name: string;
  readonly inputs: KnownValues;
  /** All of its values, outputs included. */
  readonly state: KnownValues;
  readonly declared: Resource;
}

export function isGuest({ type }: Pick<Candidate, "type">): boolean {
  return Object.values(GUEST_TYPE).includes(type);
}

export function addressOf({ type, name }: Pick<Item, "type" | "name">): string {
  return `${type}.${name}`;
}

export function importId({ type, noun, id }: Candidate): string {
  return noun === "pool" && type !== POOL_TYPE ? `pools/${id}` : id;
}

function identifier({ title = "", noun, id }: Candidate): string {
  const words = title
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .toLowerCase()
    .match(/[a-z\d]+/g) ?? [id.replace(/\W/g, "")];
  return words.join("_").replace(/^(?![a-z])/, `${noun.toLowerCase().replace(/\W+/g, "_")}_`);
}

/**
 * Gives each a name that no other of its type has. Guests of one name all get their VMID added, so that none depends on the order.
 * What is in the state under a plain address of the same type keeps it.
 */
export function named(
  candidates: readonly Candidate[],
  declared: ReadonlySet<string>,
): (Candidate & { name: string })[] {
  const kept = ({ type, from }: Candidate): string | undefined =>
    new RegExp(`^${type}\\.([^.[]+)$`).exec(from ?? "")?.[1];
  const taken = new Set([...declared, ...candidates.flatMap((each) => each.from?.replace(/\[.*/s, "") ?? [])]);
  const uses = new Map<string, number>();
  const plain = (each: Candidate): string => addressOf({ ...each, name: identifier(each) });
  for (const each of candidates) uses.set(plain(each), (uses.get(plain(each)) ?? 0) + 1);
  return candidates.map((each) => {
    const shared = (uses.get(plain(each)) ?? 0) > 1 || taken.has(plain(each));
    const stem = identifier(each) + (shared && isGuest(each) ? `_${each.id}` : "");
    let name = stem;
    for (let count = 2; taken.has(addressOf({ ...each, name })); count++) name = `${stem}_${count}`;
    name = kept(each) ?? name;
    taken.add(addressOf({ ...each, name }));
    return { ...each, name };
  });
}
