import { guestData, type PrivateData } from "../../guest/private-data.ts";
import type { GuestKind } from "../../pve/formats/guest-config.ts";
import type { MovedState, Operation } from "../../schema/resource.ts";
import { type KnownValues, textAt, type Values } from "../../schema/values.ts";
import { privateDataOf } from "./context.ts";
import type { GuestDialect } from "./dialect.ts";

const GUEST_TYPES: Readonly<Record<GuestKind, RegExp>> = {
  qemu: /^proxmox_(?:virtual_environment_)?(?:vm|vm2|cloned_vm|vm_qemu)$/,
  lxc: /^proxmox_(?:virtual_environment_)?(?:container|lxc|lxc_guest)$/,
};

/** The kind of guest that a resource type of any provider stands for. */
export function guestKindOf(type: string): GuestKind | undefined {
  return (["qemu", "lxc"] as const).find((kind) => GUEST_TYPES[kind].test(type));
}

/** The VMID and node in any provider's state of a guest. An ID is `100` or `pve/qemu/100`. */
export function whereabouts(state: KnownValues): KnownValues | undefined {
  const [, node, id] = /^(?:([^/]+)\/\w+\/)?(\d+)$/.exec(String(state.id)) ?? [];
  const vmId = Number(id ?? state.vm_id ?? state.vmid);
  return vmId > 0
    ? {
        id: String(vmId),
        vm_id: vmId,
        current_node: node ?? textAt(state, "node_name") ?? textAt(state, "current_node") ?? null,
      }
    : undefined;
}

/** Moves a guest to another resource type. Nothing is owned afterwards, as after an import. */
export function takeOver(dialect: GuestDialect, source: MovedState, op: Operation<undefined>): Values | undefined {
  const at = guestKindOf(source.type) === dialect.kind ? whereabouts(source.state) : undefined;
  if (!at) return undefined;
  const whole = dialect.sharesShape?.(source);
  const { mark, seeds, seedDisks } = privateDataOf(op);
  guestData.write(op, { mark, seeds, seedDisks, imported: !whole || undefined });
  return whole ? source.state : dialect.moved?.({ vmId: Number(at.vm_id), node: textAt(at, "current_node") });
}

/** Whether a state holds only where its guest is, because it was moved and has not been read since. */
export function isUnread({ filledByRead, legacy }: GuestDialect, state: KnownValues, data: PrivateData): boolean {
  // A peer's own old state may lack the attribute too.
  return state[filledByRead] === null && data.owned === undefined && (data.imported === true || !legacy);
}
