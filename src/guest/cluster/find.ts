/** Finds the guest that a user names, for work that has no state to say which one is meant. */
import type { Api } from "../../pve/api.ts";
import { PveError } from "../../pve/errors.ts";
import { Problem } from "../../schema/diagnostics.ts";
import type { Guest } from "../guest.ts";
import { inventory } from "./inventory.ts";
import { isFree, observe } from "./observe.ts";
import { listAllGuests } from "./select.ts";

/** The VM or container with a VMID. Undefined is proof that there is none. */
export async function guestWithId(api: Api, vmId: number): Promise<Guest | undefined> {
  const row = (await inventory(api)).guests.get(vmId) ?? (await inventory(api, "fresh")).guests.get(vmId);
  if (row) return observe(api, { kind: row.type === "lxc" ? "lxc" : "qemu", vmId, node: row.node }, "change");
  if (await isFree(api, vmId)) return undefined;
  const remedy = `${api.user} cannot see it. Grant VM.Audit on /vms/${vmId}.`;
  throw new PveError("forbidden", `Permission denied for guest ${vmId}\n${remedy}`);
}

export async function requireGuestWithId(api: Api, vmId: number): Promise<Guest> {
  const guest = vmId >= 100 && vmId <= 999_999_999 ? await guestWithId(api, vmId) : undefined;
  if (!guest) throw new Problem(`There is no guest ${vmId}`, "No VM or container has that VMID.", ["vm_id"]);
  return guest;
}

/** By a VMID, or by a name in any letter case that only one guest has. */
export async function findGuest(api: Api, idOrName: string): Promise<Guest> {
  const wanted = idOrName.trim();
  if (/^\d+$/.test(wanted)) return requireGuestWithId(api, Number(wanted));
  const found = (await listAllGuests(api)).filter(({ name }) => name?.toLowerCase() === wanted.toLowerCase());
  const [only] = found;
  if (!only) {
    const detail = `None that ${api.user} may see (VM.Audit) has that name. Check it, or give a VMID.`;
    throw new Problem(`There is no guest named ${wanted}`, detail);
  }
  if (found.length > 1) {
    const ids = found.map(({ vmId, node }) => `${vmId} on ${node}`).join(", ");
    throw new Problem(`${found.length} guests are named ${wanted}`, `They are ${ids}. Give a VMID.`);
  }
  return requireGuestWithId(api, only.vmId);
}
