import { hasOptions } from "../../../guest/wishes.ts";
import { bySlot } from "../../../pve/formats/guest-config.ts";
import { isDevice } from "../../../pve/formats/keys.ts";
import type { Change } from "../../../schema/resource.ts";
import {
  entriesAt,
  entriesIfKnown,
  equal,
  isUnknown,
  type KnownValues,
  textsAt,
  UNKNOWN,
  type Value,
  type Values,
  valueAt,
} from "../../../schema/values.ts";
import { touches } from "../changes.ts";
import type { Forecast, GuestDialect, Slots } from "../dialect.ts";

export const NATIVE_OUTPUTS: GuestDialect["outputs"] = {
  current_node: ["node"],
  status: ["status"],
  ipv4_address: ["addresses"],
  ipv6_address: ["addresses"],
  interfaces: ["cards", "addresses"],
  volumes: ["volumes"],
  pending: ["pending"],
};

export function forecastNative(change: Change, forecast: Forecast): void {
  const { config } = change;
  const prior = change.prior ?? {};
  const planned = { ...change.planned, ...bySlotOutputs(change.planned, prior, forecast) };
  const quiet = equal({ ...planned, removed_devices: null }, { ...prior, removed_devices: null });
  const sweeps = config.unlisted_devices !== null && config.unlisted_devices !== "keep";
  const swept = forecast.intent.desired.open?.length ? UNKNOWN : forecast.difference.unlisted;
  // Without a refresh the state still lists what the last apply removed, which is no reason for another.
  const removed = quiet && !forecast.acts ? (prior.removed_devices ?? []) : sweeps ? swept : [];
  change.planned = { ...planned, removed_devices: removed };
}

/** Keeps known what the outputs say of the cards and disks that the update leaves alone. */
function bySlotOutputs(planned: Values, prior: KnownValues, forecast: Forecast): Values {
  const { cards, addresses, volumes } = forecast.changes;
  const card = (slot: string): Value => {
    const before = (name: string, changing: Slots): Value =>
      touches(changing, slot) || touches(cards, slot) ? UNKNOWN : valueAt(prior, "interfaces", slot, name);
    return {
      mac: before("mac", []),
      ipv4_addresses: before("ipv4_addresses", addresses),
      ipv6_addresses: before("ipv6_addresses", addresses),
    };
  };
  const volume = (slot: string): Value => (touches(volumes, slot) ? UNKNOWN : valueAt(prior, "volumes", slot));
  const narrowed: Record<string, () => Value> = {
    interfaces: () => mapAfter(valueAt(prior, "interfaces"), cards, forecast, card),
    volumes: () => mapAfter(valueAt(prior, "volumes"), volumes, forecast, volume, "disk"),
    ipv4_address: () => firstAddress(prior, "ipv4", addresses),
    ipv6_address: () => firstAddress(prior, "ipv6", addresses),
  };
  return Object.fromEntries(
    Object.entries(narrowed).flatMap(([name, value]) => (isUnknown(planned[name]) ? [[name, value()]] : [])),
  );
}

/** A map by slot as it will be, if its slots are known. */
function mapAfter(
  before: Value,
  changing: Slots,
  { intent, difference }: Forecast,
  entry: (slot: string) => Value,
  media?: "disk",
): Value {
  const { keys } = intent.desired;
  const isDecided = (slot: string): boolean => hasOptions(keys[slot]) || !difference.uncertain.includes(slot);
  if (before === null || changing === "all" || !changing.every(isDecided)) return UNKNOWN;
  const removed = difference.steps.flatMap((step) => (step.type === "remove" ? step.keys : []));
  const isWanted = (slot: string): boolean => {
    const wish = keys[slot];
    return hasOptions(wish) ? wish.media === media : !removed.includes(slot);
  };
  const slots = new Set([...entriesIfKnown(before).map(([slot]) => slot), ...changing]);
  return Object.fromEntries(
    [...slots].filter((slot) => !changing.includes(slot) || isWanted(slot)).map((slot) => [slot, entry(slot)]),
  );
}

/** It stands unless its own card, or one before that, changes. */
function firstAddress(prior: KnownValues, family: "ipv4" | "ipv6", changing: Slots): Value {
  const slots = entriesAt(prior, "interfaces").map(([slot]) => slot);
  const source = slots.sort(bySlot).find((slot) => textsAt(prior, "interfaces", slot, `${family}_addresses`)?.length);
  const stands = source !== undefined && changing !== "all" && changing.every((slot) => bySlot(slot, source) > 0);
  return stands ? valueAt(prior, `${family}_address`) : UNKNOWN;
}

/** After an import the state names devices that the configuration does not, and the plan shows them going. They stay. */
export function keptDevices(_change: Change, { intent, previous, owned, guest }: Forecast): string[] {
  return Object.keys(guest.config)
    .filter((slot) => isDevice(slot) && !(slot in intent.desired.keys || slot in owned))
    .filter((slot) => hasOptions(previous().keys[slot]))
    .sort(bySlot);
}

export function removalHint(slot: string, { previous }: Forecast): string {
  const [name, inMap] = previous().keys[slot]?.path ?? [];
  const line = inMap === undefined ? `${name} = { absent = true }` : `${name} = { ${slot} = null }`;
  return `So it only leaves the state. To remove it, write: ${line}`;
}
