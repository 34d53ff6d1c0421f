import { noun } from "../../../guest/guest.ts";
import type { GuestKind } from "../../../pve/formats/guest-config.ts";
import { Problem } from "../../../schema/diagnostics.ts";

const ID = /^(?:([^/]+)\/(?:(qemu|lxc)\/)?)?(\d+)\/?$/;

export function guestIdFault(kind: GuestKind, id: string): string | undefined {
  const [, , given = kind, vmId] = ID.exec(id.trim()) ?? [];
  if (vmId && given === kind) return undefined;
  return `${JSON.stringify(id)} is not the ID of a ${noun(kind)}. Write pve/${kind}/100, or the VMID alone.`;
}

/** Where Telmate's `node/kind/vmid` says that a guest is. The VMID alone will do. */
export function parseGuestId(kind: GuestKind, id: string): { vmId: number; node?: string } {
  const fault = guestIdFault(kind, id);
  if (fault) throw new Problem("Invalid ID", fault);
  const [, node, , vmId] = ID.exec(id.trim()) ?? [];
  return { vmId: Number(vmId), node };
}
