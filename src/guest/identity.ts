import { type Api, apiPath } from "../pve/api.ts";
import { unless } from "../pve/errors.ts";
import { Problem } from "../schema/diagnostics.ts";
import { cardsOf, driveAt, type Guest, label, noun, optionsOf } from "./guest.ts";

/** What tells a guest from a later one with the same VMID. */
export type Identity = {
  /** Values that no other guest has. One match is proof. */
  readonly unique: readonly string[];
  /** A container's root volume and host name, which a successor can have too. */
  readonly root?: string;
  readonly name?: string;
  /** When it was first taken, in seconds. */
  readonly since: number;
};

export function identityOf(guest: Guest, earlier?: Identity): Identity {
  const since = earlier?.since ?? Math.floor(Date.now() / 1000);
  if (guest.kind === "lxc") {
    const unique = cardsOf(guest).map(({ mac }) => mac);
    return { unique, root: driveAt(guest, "rootfs")?.volume, name: guest.config.hostname, since };
  }
  // A clone inherits its template's creation time, so that counts only where there is no generation ID.
  const generation = guest.config.vmgenid === "0" ? undefined : guest.config.vmgenid;
  const unique = [optionsOf(guest, "smbios1").uuid, generation ?? optionsOf(guest, "meta").ctime];
  return { unique: unique.filter((part) => part !== undefined).map((part) => part.toLowerCase()), since };
}

/** Whether the guest is the one that the mark was taken from. */
export async function hasIdentity(api: Api, guest: Guest, mark: Identity | undefined): Promise<boolean> {
  if (!mark) return true;
  const now = identityOf(guest);
  if (now.unique.some((part) => mark.unique.includes(part))) return true;
  if (guest.kind === "qemu") return mark.unique.length === 0;
  if (now.root !== mark.root) return false;
  const cardless = mark.unique.length === 0 && now.unique.length === 0;
  if (now.name === mark.name ? cardless : !cardless) return cardless;
  // Volume names repeat, so only the node's history can tell new cards from a new container.
  const filter = { vmid: guest.vmId, typefilter: "vzdestroy", since: mark.since };
  const destroys = await unless(api.get<unknown[]>(apiPath`/nodes/${guest.node}/tasks`, filter), "forbidden");
  return !destroys?.length;
}

export function strangerProblem(guest: Pick<Guest, "kind" | "vmId">): Problem {
  return new Problem(
    `${label({ kind: guest.kind, vmId: guest.vmId })} is not the one that this resource manages`,
    `The ${noun(guest.kind)} in the state was deleted, and another has taken its VMID. Drover will not change or destroy it.\n` +
      "Remove the resource from the state (`tofu state rm`, `terraform state rm` or `pulumi state delete`). " +
      `The next apply then creates a new one; or import ${guest.vmId} to manage the one that is there.`,
  );
}
