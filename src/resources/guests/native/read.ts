import { addressesByCard, type CardAddresses } from "../../../guest/addresses.ts";
import { readFields } from "../../../guest/fields.ts";
import { addressingOf, cardsOf, drivesOf, type Guest, isTemplate, reportsAddresses } from "../../../guest/guest.ts";
import type { PrivateData } from "../../../guest/private-data.ts";
import type { Observation } from "../../../guest/tracking.ts";
import { satisfied } from "../../../guest/wishes.ts";
import type { Attributes } from "../../../schema/attributes.ts";
import {
  entriesAt,
  type KnownValues,
  textAt,
  textsAt,
  type Value,
  type Values,
  valueAt,
} from "../../../schema/values.ts";
import { extraSetting } from "./intent.ts";

const fixed = (address = ""): string[] => (address.includes("/") ? [address.replace(/\/.*/, "")] : []);

/**
 * The guest's own word. If it is silent, what it said last, unless that lacks the static address with which it has
 * booted. For a VM with no agent, what cloud-init was told.
 */
function addressesOf({ guest, nics }: Observation, prior: KnownValues, { owed }: PrivateData): CardAddresses[] {
  if (guest.running && !reportsAddresses(guest)) {
    return cardsOf(guest).map((card) => {
      const { ip, ip6 } = addressingOf(guest, card.slot);
      return { ...card, ipv4: fixed(ip), ipv6: fixed(ip6) };
    });
  }
  if (nics || !guest.running) return addressesByCard(guest, nics ?? []);
  return cardsOf(guest).map((card) => {
    const known =
      textAt(prior, "interfaces", card.slot, "mac") === card.mac ? valueAt(prior, "interfaces", card.slot) : null;
    const { ip, ip6 } = owed?.includes("addresses") ? {} : addressingOf(guest, card.slot);
    const likeliest = (last: readonly string[] = [], given?: string): readonly string[] =>
      fixed(given).every((address) => last.includes(address)) ? last : fixed(given);
    return {
      ...card,
      ipv4: likeliest(textsAt(known, "ipv4_addresses"), ip),
      ipv6: likeliest(textsAt(known, "ipv6_addresses"), ip6),
    };
  });
}

export function readOutputs(observation: Observation, prior: KnownValues, data: PrivateData): Values {
  const { guest } = observation;
  const cards = addressesOf(observation, prior, data);
  const disks = drivesOf(guest).filter(([, { media }]) => media === "disk");
  return {
    id: String(guest.vmId),
    vm_id: guest.vmId,
    current_node: guest.node,
    status: guest.running ? "running" : "stopped",
    ipv4_address: cards.flatMap(({ ipv4 }) => ipv4)[0] ?? null,
    ipv6_address: cards.flatMap(({ ipv6 }) => ipv6)[0] ?? null,
    interfaces: Object.fromEntries(
      cards.map(({ slot, mac, ipv4, ipv6 }) => [slot, { mac, ipv4_addresses: ipv4, ipv6_addresses: ipv6 }]),
    ),
    volumes: Object.fromEntries(disks.map(([slot, { volume }]) => [slot, volume])),
    pending: Object.keys(guest.pending).sort(),
    removed_devices: [],
  };
}

/** What the state tracks, as the server now has it. */
export function readTracked(
  attributes: Attributes,
  guest: Guest,
  prior: KnownValues,
  { owned = {}, secretKeys = [] }: PrivateData,
): Values {
  const same = (name: string, actual: string | null): Value =>
    textAt(prior, name)?.trim() === (actual ?? "") ? valueAt(prior, name) : actual;
  const extra = entriesAt(prior, "extra_config").flatMap(([key, value]) => {
    const held = guest.config[key];
    if (satisfied(extraSetting(guest.kind, key, value), held)) return [[key, value]];
    return held === undefined ? [] : [[key, held]];
  });
  const raw = entriesAt(prior, "extra_config").map(([key]) => key);
  const declared = Object.fromEntries(Object.entries(owned).filter(([key]) => ![...raw, ...secretKeys].includes(key)));
  return {
    ...readFields(attributes, prior, { guest, owned: declared, scope: "tracked" }),
    node: prior.node === null ? null : same("node", guest.node),
    pool: prior.pool === null && !owned.pool ? null : same("pool", guest.parts.pool ?? null),
    template: prior.template === null ? null : isTemplate(guest),
    extra_config: prior.extra_config === null ? null : Object.fromEntries(extra),
  };
}

/** The attributes that would make the guest as it is, without defaults and secrets. Import, `moved` and `adopt` all use it. */
export function describeAll(attributes: Attributes, guest: Guest): Values {
  return {
    ...readFields(attributes, null, { guest, owned: {}, scope: "all" }),
    vm_id: guest.vmId,
    // The HA manager moves its guests, and a pin would undo that.
    node: guest.ha ? null : guest.node,
    pool: guest.parts.pool ?? null,
    template: isTemplate(guest) || null,
  };
}
