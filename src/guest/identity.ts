import { type Api, apiPath } from "../pve/api.ts";
import { unless } from "../pve/errors.ts";
import { succeeded, type TaskRow } from "../pve/formats/task.ts";
import { privilegesOn } from "../pve/privileges.ts";
import { Problem } from "../schema/diagnostics.ts";
import { cardsOf, driveAt, type Guest, label, noun, optionsOf } from "./guest.ts";
import { hasMarked } from "./rebuild/marks.ts";

/** What tells a guest from a later one with the same VMID. */
export type Identity = {
  /** Values that no other guest has. One match is proof. */
  readonly unique: readonly string[];
  /** A container's root volume and host name, which a successor can have too. */
  readonly root?: string;
  readonly name?: string;
  /** When it was first taken, in seconds. */
  readonly since: number;
  /** How many destroys of its VMID the node listed since then, before this container. Two clocks never agree to the second. */
  readonly destroys?: number;
  /** The note of a creation whose guest has not been read yet. */
  readonly creating?: string;
  /** The volumes that a destroy must not free, which is here because only the state reaches every delete. */
  readonly borrowed?: readonly string[];
  /** What a state with no identity tells of its guest. It is never stored. */
  readonly guess?: { readonly macs: readonly string[]; readonly name?: string };
};

/** Names the VMIDs whose guests a refresh accepts with a new identity. */
export const RESTORED = "PROXMOX_VE_RESTORED_VM_IDS";

export function identityOf(guest: Guest, earlier?: Identity): Identity {
  const since = earlier?.since ?? Math.floor(Date.now() / 1000);
  if (guest.kind === "lxc") {
    const unique = cardsOf(guest).map(({ mac }) => mac);
    return {
      unique,
      root: driveAt(guest, "rootfs")?.volume,
      name: guest.config.hostname,
      since,
      destroys: earlier?.destroys,
    };
  }
  // A clone inherits its template's creation time, so that counts only where there is no generation ID.
  const generation = guest.config.vmgenid === "0" ? undefined : guest.config.vmgenid;
  const unique = [optionsOf(guest, "smbios1").uuid, generation ?? optionsOf(guest, "meta").ctime];
  return { unique: unique.filter((part) => part !== undefined).map((part) => part.toLowerCase()), since };
}

/** The identity as the state holds it. This is a stored format. */
export function formatIdentity(identity: Identity): string {
  const { unique, root, name, since, destroys, creating, borrowed } = identity;
  const history = root ? { since: String(since), destroys: destroys?.toString() } : {};
  const parts = { unique: unique.join(";"), root, name, ...history, creating, borrowed: borrowed?.join(";") };
  return new URLSearchParams(
    Object.entries(parts).flatMap(([key, text]): [string, string][] => (text ? [[key, text]] : [])),
  )
    .toString()
    .replaceAll("%3A", ":")
    .replaceAll("%3B", ";");
}

export function parseIdentity(text: string): Identity {
  const { unique, root, name, since, destroys, creating, borrowed } = Object.fromEntries(new URLSearchParams(text));
  const history = {
    since: Number(since ?? (creating ? Math.floor(Date.now() / 1000) : 0)),
    destroys: destroys ? Number(destroys) : undefined,
  };
  return { unique: unique?.split(";") ?? [], root, name, ...history, creating, borrowed: borrowed?.split(";") };
}

/** Whether the guest is the one that the identity was taken from. With none, any is. */
export async function hasIdentity(api: Api, guest: Guest, identity: Identity | undefined): Promise<boolean> {
  if (!identity) return true;
  if (identity.creating) return guest.note?.creating === identity.creating;
  if (identity.guess) return resembles(guest, identity.guess);
  const now = identityOf(guest);
  if (now.unique.some((part) => identity.unique.includes(part))) return true;
  if (guest.kind === "qemu") return identity.unique.length === 0;
  if (now.root !== identity.root && !hasMarked(guest, identity.root)) return false;
  const cardless = identity.unique.length === 0 && now.unique.length === 0;
  const sameName = now.name === identity.name;
  if (!sameName && !cardless) return false;
  if (cardless && sameName && identity.destroys === undefined) return true;
  // Volume names repeat, so only the node's history can tell an edit from a new container.
  if ((await destroysSince(api, guest, identity.since)) > (identity.destroys ?? 0)) return false;
  // The list shows others' tasks only to a login that may audit the node.
  return (cardless && sameName) || (await privilegesOn(api, `/nodes/${guest.node}`)).has("Sys.Audit");
}

/** Either can be edited, but a guest with another name and none of the MAC addresses is another guest. */
function resembles(guest: Guest, { macs, name }: NonNullable<Identity["guess"]>): boolean {
  const held = guest.config.name ?? guest.config.hostname;
  return held?.toLowerCase() === name?.toLowerCase() || cardsOf(guest).some(({ mac }) => macs.includes(mac));
}

async function destroysSince(api: Api, { node, vmId }: Guest, since: number): Promise<number> {
  const filter = { vmid: vmId, typefilter: "vzdestroy", since };
  const tasks = await unless(api.get<TaskRow[]>(apiPath`/nodes/${node}/tasks`, filter), "forbidden");
  // A destroy that failed has not freed the VMID.
  return tasks?.filter(({ status = "OK" }) => succeeded(status)).length ?? 0;
}

/** A container with no card has nothing of its own, so its identity needs the point in the node's history where it begins. */
export async function anchored(api: Api, guest: Guest, identity: Identity | undefined): Promise<Identity | undefined> {
  if (!identity || guest.kind !== "lxc" || identity.unique.length > 0 || identity.destroys !== undefined)
    return identity;
  const destroys = await unless(destroysSince(api, guest, identity.since), "unreachable", "failed");
  return { ...identity, destroys };
}

export function strangerProblem(guest: Pick<Guest, "kind" | "vmId">): Problem {
  return new Problem(
    `${label({ kind: guest.kind, vmId: guest.vmId })} is not the one that this resource manages`,
    `The ${noun(guest.kind)} in the state was deleted, and another has taken its VMID. Drover will not change or destroy it.\n` +
      "Remove the resource from the state (`tofu state rm`, `terraform state rm` or `pulumi state delete`). " +
      `The next apply then creates a new one; or import ${guest.vmId} to manage the one that is there.\n` +
      `If it is the same guest, restored from a backup, refresh once with ${RESTORED}=${guest.vmId} set.`,
  );
}
