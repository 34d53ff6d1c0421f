/** What the operations on guests have in common. */
import { guestWithId, requireGuestWithId } from "../../guest/cluster/find.ts";
import { type Guest, label, reportsAddresses } from "../../guest/guest.ts";
import { apiOf, type Connection } from "../../objects/connection.ts";
import type { Api } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { type Field, integer, text } from "../../schema/attributes.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { durationFault, parseDuration } from "../../schema/duration.ts";
import type { Operation } from "../../schema/resource.ts";
import type { Values } from "../../schema/values.ts";

export function guestId(description: string): Field<number> {
  return integer(description, { required: true, min: 100, max: 999_999_999 });
}

export function timeout(usual: string): Field<string> {
  return text("How long to wait for it, such as `90s` or `2h`.", { default: usual, check: durationFault });
}

export function commandFault([program]: readonly string[]): string | undefined {
  return program?.trim() ? undefined : 'It names no program. Write one such as ["uptime"].';
}

export function withTimeout(api: Api, { timeout: allowed }: { readonly timeout: string }): Api {
  return api.within(parseDuration(allowed) ?? 0);
}

/** The API under the action's time limit, and the guest that it names. */
export async function targetOf(
  config: { readonly vm_id: number; readonly timeout: string },
  op: Operation<Connection>,
): Promise<{ api: Api; guest: Guest }> {
  const api = withTimeout(apiOf(op), config);
  return { api, guest: await requireGuestWithId(api, config.vm_id) };
}

/**
 * Warns at plan of what an action would fail over. It is no error, because the same run may first create or change
 * the guest.
 */
export async function foresee(
  { vm_id: vmId }: Values,
  op: Operation<Connection | undefined>,
  check: (api: Api, guest: Guest) => Promise<void> | void,
): Promise<void> {
  if (!op.provider || typeof vmId !== "number") return;
  const api = op.provider.client.api(op);
  const guest = await unless(guestWithId(api, vmId), "unreachable");
  try {
    if (guest) await check(api, guest);
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    op.warn(error.summary, `${error.detail}\nThe action will fail unless this run changes that first.`, error.path);
  }
}

/** Refuses a guest that has no agent to ask. */
export function requireAgent(guest: Guest): void {
  if (guest.kind === "lxc") {
    const detail =
      "Proxmox has no call that runs a program or reads a file in a container. Use SSH, or `pct` on its node.";
    throw new Problem(`${label(guest)} has no agent`, detail, ["vm_id"]);
  }
  if (!reportsAddresses(guest)) {
    const detail = "Turn `agent` on in its settings, install qemu-guest-agent in it, and restart it.";
    throw new Problem(`${label(guest)} has no agent`, detail, ["vm_id"]);
  }
}

export function requireRunning(guest: Guest): void {
  if (!guest.running) throw new Problem(`${label(guest)} is not running`, "Start it first.", ["vm_id"]);
}
