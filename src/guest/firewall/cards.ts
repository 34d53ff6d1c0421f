/** What a guest's firewall asks of its network cards, and takes from them. */
import { parseOptions, printOptions } from "../../pve/formats/guest-config.ts";
import { surely } from "../../schema/planned.ts";
import { equal, isUnknown } from "../../schema/values.ts";
import { sameOptions } from "../diff/settings.ts";
import { type DiffInput, type Draft, draftedGuest, type Notice } from "../diff/steps.ts";
import { addressingOf, cardsOf, type Firewall, label, optionsOf } from "../guest.ts";
import type { PartInput } from "../parts/part.ts";
import { hasOptions, textOfSetting } from "../wishes.ts";
import { type Member, memberKey } from "./members.ts";
import { FIREWALL, type FirewallWish } from "./wish.ts";

/** Turns the firewall on for each card that does not say otherwise, inherited ones too. That makes no card ours. */
export function diffFirewallCards({ desired, guest, fresh }: DiffInput, draft: Draft): void {
  const { firewall } = desired.parts;
  if (!firewall) return;
  const drafted = draftedGuest(guest, draft);
  for (const { slot } of cardsOf(drafted)) {
    const wish = desired.keys[slot];
    const saysOtherwise = wish && (!hasOptions(wish) || wish.options.firewall);
    if (saysOtherwise || draft.unknown[slot]?.length === 0 || optionsOf(drafted, slot).firewall === "1") continue;
    const text = printOptions(guest.kind, slot, { ...optionsOf(drafted, slot), firewall: "1" });
    if (!draft.unknown[slot] && sameOptions(parseOptions(guest.kind, slot, text), optionsOf(guest, slot))) {
      delete draft.set[slot];
      continue;
    }
    draft.set[slot] = text;
    if (isUnknown(firewall)) draft.unknown[slot] = [...(draft.unknown[slot] ?? []), "firewall"];
    else if (!fresh && slot in guest.config && optionsOf(guest, slot).firewall !== "1") {
      const detail = "It is off for that card. To keep it so, set firewall = false on the card.";
      draft.warn(`The firewall of ${label(guest)} will apply to ${slot}`, detail, FIREWALL);
    }
  }
}

export const filterSet = (slot: string): string => `ipfilter-${slot}`;

export const isFilterSet = (name: string): boolean => /^ipfilter-net\d+$/.test(name);

export const filtersAddresses = ({ options }: FirewallWish): boolean => textOfSetting(options.ipfilter) === "1";

/** Whether the guest goes on using the addresses that it booted with, although its config has others. */
function keepsOldAddresses({ desired, policy, guest, data }: PartInput): boolean {
  const restarts = desired.cloudInit?.restart && surely(policy.restart, "if_needed");
  return guest.running && !restarts && (data.owed?.includes("addresses") ?? false);
}

/**
 * The IP sets that let each card send from its own addresses. Proxmox knows a container's static ones, and of a VM's
 * only the link-local one. A card whose addresses nobody knows would fall silent, and is refused.
 */
export function addressFilters(
  want: FirewallWish,
  have: Firewall | undefined,
  input: PartInput,
): { sets: Record<string, readonly Member[]>; refusals: Notice[] } {
  const { guest, drafted, desired, fresh } = input;
  const [sets, refusals]: [Record<string, readonly Member[]>, Notice[]] = [{}, []];
  for (const { slot } of filtersAddresses(want) ? cardsOf(drafted) : []) {
    const name = filterSet(slot);
    if (name in want.ipSets || optionsOf(drafted, slot).firewall !== "1") continue;
    const { ip = "", ip6 = "" } = addressingOf(drafted, slot);
    const given = [ip, ip6].filter((address) => address !== "" && address !== "manual");
    const held = have?.ipSets[name];
    if (given.length > 0 && given.every((address) => address.includes("/"))) {
      const members = given.map((address) => ({ cidr: address.replace(/\/.*/, ""), nomatch: false }));
      const old = keepsOldAddresses(input) ? (held ?? []) : [];
      const stay = old.filter((each) => !members.map(memberKey).includes(memberKey(each)));
      if (guest.kind === "qemu") sets[name] = [...members, ...stay];
      continue;
    }
    const isAsBefore = slot in guest.config && equal(addressingOf(guest, slot), addressingOf(drafted, slot));
    if (!fresh && isAsBefore && (held || have?.options.ipfilter === "1")) {
      if (held) sets[name] = held;
    } else if (!hasUnknownAddress(desired, slot)) refusals.push(unknownAddresses(slot));
  }
  return { sets, refusals };
}

function hasUnknownAddress({ keys, open }: DiffInput["desired"], slot: string): boolean {
  const wishes = [keys[slot], keys[slot.replace("net", "ipconfig")]];
  const settings = wishes.flatMap((wish) => (hasOptions(wish) ? [wish.options.ip, wish.options.ip6] : [wish]));
  return !!open?.length || settings.some((setting) => isUnknown(setting?.value));
}

function unknownAddresses(slot: string): Notice {
  return {
    summary: `firewall.ip_filter would cut ${slot} off`,
    detail: `Drover does not know every address that the card sends from. Give it only static ones, or list them in firewall.ip_sets under "${filterSet(slot)}".`,
    path: [...FIREWALL, "ip_filter"],
  };
}
