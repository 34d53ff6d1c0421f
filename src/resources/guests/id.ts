import { noun } from "../../guest/guest.ts";
import type { GuestKind } from "../../pve/formats/guest-config.ts";
import { Problem } from "../../schema/diagnostics.ts";

/** `100`, bpg's `pve/100`, or Telmate's `pve/qemu/100`. */
const ID = /^(?:([^/]+)\/(?:(qemu|lxc)\/)?)?(\d+)\/?$/;

export function guestIdFault(kind: GuestKind, id: string): string | undefined {
  const [, , given = kind, vmId] = ID.exec(id.trim()) ?? [];
  if (vmId && given === kind) return undefined;
  return `${JSON.stringify(id)} is not the ID of a ${noun(kind)}. Write its VMID alone, such as 100, or pve/100, or pve/${kind}/100.`;
}

/** Where any dialect's ID says that a guest is. */
export function parseGuestId(kind: GuestKind, id: string): { vmId: number; node?: string } {
  const fault = guestIdFault(kind, id);
  if (fault) throw new Problem("Invalid ID", fault);
  const [, node, , vmId] = ID.exec(id.trim()) ?? [];
  return { vmId: Number(vmId), node };
}
