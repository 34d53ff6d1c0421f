import { randomUUID } from "node:crypto";
import { apiPath, type Params } from "../../pve/api.ts";
import { type Config, type GuestKind, parseOptions, printOptions } from "../../pve/formats/guest-config.ts";
import { isoImageOf } from "../apply/over-ssh.ts";
import { emptyGuest } from "../guest.ts";
import { type Desired, nameKey } from "../intent.ts";
import { wishedText } from "../wishes.ts";
import type { CreateCall, Order, Source } from "./source.ts";
import { wizardDrives, wizardSettings } from "./wizard.ts";

/** Create stores a password unhashed and, before 9.1, tags unsorted, so these wait for the first update. */
const AFTER_CREATE = ["cipassword", "tags"];

/** The new guest's name as a config, so that messages can call it by that before it exists. */
export function nameOf(kind: GuestKind, { keys }: Desired): Config {
  const name = wishedText(keys[nameKey(kind)]);
  return name ? { [nameKey(kind)]: name } : {};
}

/** The call that makes a guest with all its settings. Those win over `defaults`. */
export function createCall({ preview, written }: Order, desired: Desired, defaults: Params = {}): CreateCall {
  const { kind, node } = preview.guest;
  const keys = Object.fromEntries(
    Object.entries(written).filter(([key, text]) => !AFTER_CREATE.includes(key) && !isoImageOf(key, text)),
  );
  // The server makes a UUID only when it is sent no SMBIOS data at all.
  if (keys.smbios1) {
    const smbios = { uuid: randomUUID(), ...parseOptions(kind, "smbios1", keys.smbios1) };
    keys.smbios1 = printOptions(kind, "smbios1", smbios);
  }
  return {
    path: apiPath`/nodes/${node}/${kind}`,
    params: { ...defaults, ...keys, pool: wishedText(desired.parts.pool) },
    idParameter: "vmid",
    progress: (guest) => `Creating ${guest}`,
    node,
    task: { node, type: "create" },
  };
}

/** A VM that has only what is asked for or, with `wizard`, what Proxmox's wizard would add to that. */
export function blankSource(desired: Desired, wizard: boolean = false): Source {
  const { keys } = desired;
  return {
    preview: async (at) => ({
      guest: { ...emptyGuest(at), config: { ...(wizard && wizardSettings(keys)), ...nameOf(at.kind, desired) } },
    }),
    request: async (order) =>
      createCall(order, desired, {
        ...order.preview.guest.config,
        ...(wizard && wizardDrives(keys, order.defaultStorage)),
      }),
  };
}
