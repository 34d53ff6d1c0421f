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

/** The identity as the state holds it. This is a stored format. */
export function formatIdentity({ unique, root, name, since }: Identity): string {
  const parts = { unique: unique.join(";"), root, name, since: root && String(since) };
  return new URLSearchParams(
    Object.entries(parts).flatMap(([key, text]): [string, string][] => (text ? [[key, text]] : [])),
  )
    .toString()
    .replaceAll("%3A", ":")
    .replaceAll("%3B", ";");
}

export function parseIdentity(text: string): Identity {
  const { unique, root, name, since } = Object.fromEntries(new URLSearchParams(text));
  return { unique: unique?.split(";") ?? [], root, name, since: Number(since ?? 0) };
}

/** Whether the guest is the one that the identity was taken from. With none, any is. */
export async function hasIdentity(api: Api, guest: Guest, identity: Identity | undefined): Promise<boolean> {
  if (!identity) return true;
  const now = identityOf(guest);
  if (now.unique.some((part) => identity.unique.includes(part))) return true;
  if (guest.kind === "qemu") return identity.unique.length === 0;
  if (now.root !== identity.root) return false;
  const cardless = identity.unique.length === 0 && now.unique.length === 0;
  if (now.name === identity.name ? cardless : !cardless) return cardless;
  // Volume names repeat, so only the node's history can tell new cards from a new container.
  const filter = { vmid: guest.vmId, typefilter: "vzdestroy", since: identity.since };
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
