import { addressesByCard } from "../../../guest/addresses.ts";
import { flag, text } from "../../../guest/declare.ts";
import { cardsOf, drivesOf, type Guest, optionsOf, reportsAddresses } from "../../../guest/guest.ts";
import type { Wait } from "../../../guest/intent.ts";
import type { Observation } from "../../../guest/tracking.ts";
import { bySlot } from "../../../pve/formats/guest-config.ts";
import type { Forecast } from "../../../resources/guests/dialect.ts";
import type { Change } from "../../../schema/resource.ts";
import { isKnown, isUnknown, numberIfKnown, textIfKnown, UNKNOWN, type Values } from "../../../schema/values.ts";
import { filledOptions } from "../guest/codecs.ts";
import { count, type Fields } from "../guest/declare.ts";

export const connectionFields: Fields = {
  define_connection_info: flag("Whether to learn its addresses at all.", { api: false, default: true }),
  agent_timeout: count("The most seconds to wait for an address after a start.", { api: false, default: 90, min: 1 }),
  skip_ipv4: flag("Waits for no IPv4 address.", { api: false, default: false }),
  skip_ipv6: flag("Waits for no IPv6 address.", { api: false, default: false }),
  default_ipv4_address: text("The static address in `ipconfig0`, or else the first that the agent reports.", {
    output: true,
  }),
  default_ipv6_address: text("The same, for IPv6.", { output: true }),
  ssh_host: text("Its IPv4 address, or else its IPv6 address.", { output: true }),
  ssh_port: text("`22` while it runs.", { output: true }),
};

type AddressFamily = "ipv4" | "ipv6";

/** What the first card is told of each family: a static address, a way to get one, or nothing. */
function addressing(values: Values): Record<AddressFamily, string> {
  const { ip = "", ip6 = "" } = Object.fromEntries(
    filledOptions(textIfKnown(values, "ipconfig0")?.toLowerCase() ?? ""),
  );
  return { ipv4: ip, ipv6: ip6 };
}

const isStatic = (address: string): boolean => address.includes("/");

/**
 * A family is waited for in full only if the first card is told to fetch that one alone. Otherwise any address will do,
 * and the rest get a little longer, since the network may have only one family.
 */
export function waitOf(values: Values): Wait | undefined {
  const told = addressing(values);
  const open = (["ipv4", "ipv6"] as const).filter((family) => values[`skip_${family}`] !== true);
  const asked = open.filter((family) => told[family]);
  const fetched = told.ipv4 || told.ipv6 ? asked.filter((family) => !isStatic(told[family])) : open.slice(0, 1);
  if (values.define_connection_info === false || fetched.length === 0) return undefined;
  const alone = asked.length === 1 || open.length === 1;
  return {
    families: alone ? fetched : ["any"],
    hoped: fetched,
    milliseconds: (numberIfKnown(values, "agent_timeout") ?? 90) * 1000,
    required: false,
    path: ["agent_timeout"],
  };
}

export function wantsAddresses(values: Values): boolean {
  const told = Object.values(addressing(values)).filter(Boolean);
  return values.define_connection_info !== false && (told.length === 0 || !told.every(isStatic));
}

function staticAddress(guest: Guest, option: string): string | undefined {
  const address = optionsOf(guest, "ipconfig0")[option] ?? "";
  const applies = drivesOf(guest).some(([, { media }]) => media === "cloudinit");
  return applies && isStatic(address) ? address.replace(/\/.*/, "") : undefined;
}

export function connectionOutputs({ guest, nics }: Observation, values: Values): Values {
  const known = guest.running && values.define_connection_info !== false;
  const cards = addressesByCard(guest, nics ?? []);
  const address = (family: AddressFamily, option: string): string => {
    // A silent agent leaves the last known address standing.
    const last =
      !nics && reportsAddresses(guest) && wantsAddresses(values)
        ? textIfKnown(values, `default_${family}_address`)
        : "";
    return (known && (staticAddress(guest, option) ?? cards.flatMap((card) => card[family])[0] ?? last)) || "";
  };
  const [ipv4, ipv6] = [address("ipv4", "ip"), address("ipv6", "ip6")];
  return {
    default_ipv4_address: ipv4,
    default_ipv6_address: ipv6,
    ssh_host: ipv4 || ipv6,
    ssh_port: known ? "22" : "",
  };
}

/** Whether the agent may report another first address of a family after the update. */
function mayBeReportedAnew(family: AddressFamily, prior: Values, { guest, changes, boots }: Forecast): boolean {
  const { addresses } = changes;
  if (addresses === "all") return true;
  if (!reportsAddresses(guest)) return false;
  if (!prior[`default_${family}_address`]) return addresses.length > 0 || (boots && !prior.ssh_host);
  // The address is the first card's if that is told to fetch one, and may be any card's otherwise.
  const holder = addressing(prior)[family] && "net0" in guest.config ? "net0" : cardsOf(guest).at(-1)?.slot;
  return addresses.some((slot) => holder === undefined || bySlot(slot, holder) <= 0);
}

/** Each output turns unknown only if the update can change it. */
export function connectionForecast({ prior, planned }: Change, forecast: Forecast): Values {
  const { guest, difference, changes, running } = forecast;
  const before = prior ?? {};
  const { define_connection_info: wanted } = planned;
  const toggled = isUnknown(wanted) || (before.define_connection_info !== false) !== (wanted !== false);
  const all = changes.status !== undefined || (!!running && toggled);
  const mayChange = (family: AddressFamily, option: string): boolean => {
    if (all) return true;
    if (!running || wanted === false) return false;
    // A static address is shown as soon as cloud-init is told it.
    if (difference.addsCloudInit || !isKnown(planned.ipconfig0)) return true;
    if (addressing(before)[family] !== addressing(planned)[family]) return true;
    return !staticAddress(guest, option) && wantsAddresses(planned) && mayBeReportedAnew(family, before, forecast);
  };
  const [ipv4, ipv6] = [mayChange("ipv4", "ip"), mayChange("ipv6", "ip6")];
  return {
    ...(ipv4 && { default_ipv4_address: UNKNOWN }),
    ...(ipv6 && { default_ipv6_address: UNKNOWN }),
    ...((ipv4 || (ipv6 && !before.default_ipv4_address)) && { ssh_host: UNKNOWN }),
    ...(all && { ssh_port: UNKNOWN }),
  };
}
