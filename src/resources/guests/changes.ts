import { keyChange } from "../../guest/diff/hotplug.ts";
import type { Difference, DiffInput } from "../../guest/diff/steps.ts";
import { type Effect, hasEffect } from "../../guest/effects.ts";
import { cardsOf, driveAt, drivesOf, reportsAddresses } from "../../guest/guest.ts";
import type { Desired } from "../../guest/intent.ts";
import { revisionOf } from "../../guest/seed/seed.ts";
import { hasOptions } from "../../guest/wishes.ts";
import { isDrive, keyPrefix } from "../../pve/formats/keys.ts";
import { isUnknown, UNKNOWN, type Values } from "../../schema/values.ts";
import type { Changes, Forecast, GuestDialect, Slots } from "./dialect.ts";

/* What an update can change of all that outputs show. An unknown output replaces whatever depends on it. */

export function touches(slots: Slots, slot?: string): boolean {
  return slots === "all" || (slot === undefined ? slots.length > 0 : slots.includes(slot));
}

/** The outputs that the update can change, each as it will be or as unknown. */
export function changedOutputs({ outputs }: GuestDialect, { changes }: Forecast): Values {
  const entries = Object.entries(outputs).flatMap(([name, shows]) => {
    const values = shows.map((what) => {
      if (what === "node" || what === "status") return changes[what];
      return (what === "pending" ? changes.pending : touches(changes[what])) ? UNKNOWN : undefined;
    });
    const changed = values.filter((value) => value !== undefined);
    return changed.length === 0 ? [] : [[name, shows.length === 1 ? changed[0] : UNKNOWN]];
  });
  return Object.fromEntries(entries);
}

interface Update {
  readonly input: DiffInput;
  previous(): Desired;
  readonly difference: Difference;
  readonly effects: readonly Effect[];
  /** The state has no address, so that a boot may bring the first. */
  readonly lacksAddresses: boolean;
}

export function changesOf(update: Update): Changes {
  const { input, difference, effects } = update;
  const { guest, desired } = input;
  const power = effects.find(({ type }) => type === "start" || type === "stop");
  const status = power && (power.certain ? (guest.running ? "stopped" : "running") : UNKNOWN);
  const open = desired.open?.some(({ onlyDrives }) => !onlyDrives) ?? false;
  const cards = open ? "all" : cardsChanging(update, "macaddr", "hwaddr");
  const uncertain = difference.uncertain.length > 0 || effects.some(({ certain }) => !certain);
  const waiting = Object.keys(guest.pending);
  const pending = hasEffect(effects, "start", "stop", "restart")
    ? waiting.length > 0
    : difference.restart.length + difference.deferred.length > 0 ||
      waiting.some((key) => difference.keys.includes(key));
  return {
    node: nodeAfter(update),
    status,
    cards,
    addresses: status !== undefined || (open && guest.running) ? "all" : addressesChanging(update),
    volumes: desired.open?.length || hasEffect(effects, "migrate", "convert") ? "all" : volumesChanging(update),
    pending: pending || uncertain,
  };
}

function nodeAfter({ input: { desired, guest }, difference, effects }: Update): Changes["node"] {
  const [only, ...others] = desired.nodes === undefined || isUnknown(desired.nodes) ? [] : desired.nodes;
  const pinned = others.length === 0 ? only : undefined;
  if (hasEffect(effects, "migrate")) return pinned ?? UNKNOWN;
  // The HA manager may choose another node for a start, and never for a reboot.
  const starts = hasEffect(effects, "start") || (hasEffect(effects, "restart") && difference.offline.length > 0);
  return guest.ha && starts && pinned === undefined ? UNKNOWN : undefined;
}

/** Whether the key comes or goes, or one of these sub-options changes. */
function isChanging(
  { input: { guest }, difference: { keys, steps } }: Update,
  key: string,
  ...options: string[]
): boolean {
  if (!keys.includes(key)) return false;
  const write = steps.findLast((step) => step.type === "write");
  const change = keyChange(guest, guest.config, key, write?.set[key], write?.unknown?.[key]);
  return !change.before || !change.after || change.changes(...options);
}

function cardsChanging(update: Update, ...options: string[]): string[] {
  return update.difference.keys.filter((key) => keyPrefix(key) === "net" && isChanging(update, key, ...options));
}

/** What decides a card's network, or its lease. */
const WIRING = [
  "bridge",
  "tag",
  "trunks",
  "link_down",
  "model",
  "macaddr",
  "hwaddr",
  "name",
  "host-managed",
  "ip",
  "ip6",
];

/** A restart alone changes no address: a static one is given again, and a DHCP server knows the MAC. */
function addressesChanging(update: Update): Slots {
  const { input, previous, difference, effects, lacksAddresses } = update;
  const { guest, desired, data } = input;
  if (!guest.running) return [];
  const boots = hasEffect(effects, "restart");
  // A new system has a new machine ID, by which a DHCP server may not know it.
  if (desired.rebuild || isChanging(update, "agent", "enabled")) return "all";
  const seed = desired.cloudInit?.seed;
  const hasNewNetwork = (): unknown =>
    difference.addsCloudInit ||
    isChanging(update, "cicustom", "network") ||
    revisionOf(seed?.formerly ?? seed, "networkConfig") !== revisionOf(previous().cloudInit?.seed, "networkConfig") ||
    seed?.unknownNetwork ||
    data.owed?.includes("addresses") ||
    Object.keys(guest.pending).some((key) => ["net", "agent"].includes(keyPrefix(key)));
  const first = lacksAddresses && reportsAddresses(guest) && cardsOf(guest).length > 0;
  if (boots && (first || hasNewNetwork())) return "all";
  // With no agent, the outputs show what cloud-init is told.
  const told = boots || !reportsAddresses(guest) ? difference.keys.filter((key) => keyPrefix(key) === "ipconfig") : [];
  const readdressed = told.filter((key) => isChanging(update, key, "ip", "ip6"));
  return [...cardsChanging(update, ...WIRING), ...readdressed.map((key) => key.replace("ipconfig", "net"))];
}

function volumesChanging({ input: { guest, desired }, difference }: Update): Slots {
  const isAdded = (key: string): boolean => {
    const wish = desired.keys[key];
    return driveAt(guest, key)?.media !== "disk" && hasOptions(wish) && wish.media === "disk";
  };
  const disks = drivesOf(guest).flatMap(([key, { media }]) => (media === "disk" ? [key] : []));
  const gone = difference.steps.flatMap((step) =>
    step.type === "remove" ? step.keys : step.type === "move" ? [step.key] : [],
  );
  const mayCome = difference.uncertain.some(
    (key) => isDrive(key) && !hasOptions(desired.keys[key]) && key !== difference.cloudInitSlot,
  );
  return mayCome
    ? "all"
    : [
        ...disks.filter((key) => gone.includes(key) || desired.rebuild?.slots.includes(key)),
        ...difference.keys.filter(isAdded),
      ];
}
