/** Refusals that concern the guest as it will be, and not any one key. */
import { bootOrder } from "../../pve/formats/guest-config.ts";
import { hotplugFeatures } from "../../pve/formats/vm-keys.ts";
import { mayBe, surely } from "../../schema/planned.ts";
import { isUnknown, UNKNOWN, type Unknown } from "../../schema/values.ts";
import { type Guest, label, reportsAddresses } from "../guest.ts";
import { hasOptions, wishedText } from "../wishes.ts";
import { type DiffInput, type Draft, draftedGuest } from "./steps.ts";

/** The value that a key will have once the draft is carried out. */
function outcome(guest: Guest, draft: Draft, key: string): string | Unknown | undefined {
  return key in draft.unknown ? UNKNOWN : draftedGuest(guest, draft).config[key];
}

/** A wait that cannot end would otherwise fail only after the guest has been made. */
export function checkWait({ desired: { power, open }, policy: { wait }, guest, fresh }: DiffInput, draft: Draft): void {
  if (!wait?.required || open?.length) return;
  const missing = (wait.cards ?? []).filter((slot) => outcome(guest, draft, slot) === undefined);
  if (missing.length > 0) {
    const detail = `${label(guest)} will have no ${missing.join(" or ")}. Add the card, or do not wait for it.`;
    draft.refuse("The wait names a missing card", detail, wait.path && [...wait.path, "networks"]);
  }
  const agent = outcome(guest, draft, "agent");
  const silent = !isUnknown(agent) && !reportsAddresses({ ...guest, config: agent ? { agent } : {} });
  if (fresh && surely(power, "running") && silent && (wait.families.length > 0 || wait.cloudInit))
    draft.refuse(`${label(guest)} has no guest agent to wait for`, "Enable the agent, or remove the wait.", wait.path);
}

export function checkBootOrder({ desired, guest }: DiffInput, draft: Draft): void {
  const wish = desired.keys.boot;
  const text = wishedText(wish) ?? `order=${wishedText(wish, "order") ?? ""}`;
  const missing = bootOrder({ boot: text }).filter((key) => key !== "" && outcome(guest, draft, key) === undefined);
  // The server checks the order only when an update writes it, and takes a removed device out of it.
  const matters = "boot" in draft.set || missing.some((key) => key in guest.config);
  const tentative = wish && !hasOptions(wish) && wish.tentative;
  if (missing.length === 0 || !matters || tentative || desired.open?.length) return;
  const detail = `${label(guest)} will have no ${missing.join(" or ")}. Take it out of the boot order, or add the device.`;
  draft.refuse("The boot order names a missing device", detail, wish?.path);
}

/** What the server takes into the config, and then cannot start with. A restart would leave the VM down. */
export function checkStartable({ desired, guest }: DiffInput, draft: Draft): void {
  const runs = surely(desired.power, "running") || (guest.running && surely(desired.power, "unmanaged"));
  const touches = (...keys: string[]): boolean => keys.some((key) => key in draft.set || draft.unset.includes(key));
  const text = (key: string): string | undefined => draftedGuest(guest, draft).config[key];
  const open = ["cores", "sockets", "vcpus", "hotplug", "numa"].some((key) => key in draft.unknown);
  if (!runs || open || mayBe(desired.template, true)) return;
  const cores = Number(text("cores") ?? 1) * Number(text("sockets") ?? 1);
  if (touches("cores", "sockets")) draft.cores = cores;
  if (touches("cores", "sockets", "vcpus") && Number(text("vcpus")) > cores) {
    const detail = `${text("vcpus")} cores are to be plugged in, and it has ${cores}. Lower the first, or raise the cores or sockets.`;
    draft.refuse(`${label(guest)} could not start`, detail, (desired.keys.vcpus ?? desired.keys.cores)?.path);
  }
  const flat = (text("numa") ?? "0") === "0";
  if (touches("hotplug", "numa") && hotplugFeatures(text("hotplug")).includes("memory") && flat) {
    const detail = "Memory hot-plug needs NUMA. Turn NUMA on, or take memory out of the hot-plug features.";
    draft.refuse(`${label(guest)} could not start`, detail, (desired.keys.hotplug ?? desired.keys.numa)?.path);
  }
}
