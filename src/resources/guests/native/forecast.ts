import { label, reportsAddresses } from "../../../guest/guest.ts";
import { hasOptions } from "../../../guest/wishes.ts";
import { isAlwaysLive, isCloudInitKey, isDevice, isDrive, keyPrefix } from "../../../pve/formats/keys.ts";
import type { Reporter } from "../../../schema/diagnostics.ts";
import type { Change } from "../../../schema/resource.ts";
import { equal, UNKNOWN, type Value } from "../../../schema/values.ts";
import type { Forecast } from "../dialect.ts";

/** The outputs that the update can change, each as it will be or as unknown. */
function affectedOutputs({ guest, difference, running, boots, migrates }: Forecast): Record<string, Value> {
  const { keys, steps } = difference;
  const powers = running !== guest.running;
  const cards = keys.some((key) => keyPrefix(key) === "net");
  const source = keys.includes("agent") || (!reportsAddresses(guest) && keys.some(isCloudInitKey));
  const addresses = powers || boots || (guest.running && (cards || source));
  const volumes = migrates || keys.some(isDrive) || steps.some(({ type }) => type === "template");
  const onlyGrows = !migrates && steps.every(({ type }) => type === "resize");
  const mayWait = (key: string): boolean =>
    key in guest.pending || (guest.running && !onlyGrows && !isAlwaysLive(guest.kind, key));
  const pending = powers || boots || keys.some(mayWait);
  return {
    ...(powers && { status: running === undefined ? UNKNOWN : running ? "running" : "stopped" }),
    ...((migrates || (boots && guest.ha)) && { current_node: UNKNOWN }),
    ...(addresses && { ipv4_address: UNKNOWN, ipv6_address: UNKNOWN }),
    ...((addresses || cards) && { interfaces: UNKNOWN }),
    ...(volumes && !onlyGrows && { volumes: UNKNOWN }),
    ...(pending && { pending: UNKNOWN }),
  };
}

/** Outputs that any config key could bear on, for a plan in which a whole group of settings is still unknown. */
const ALL_UNKNOWN = {
  ipv4_address: UNKNOWN,
  ipv6_address: UNKNOWN,
  interfaces: UNKNOWN,
  volumes: UNKNOWN,
  pending: UNKNOWN,
};

export function forecastNative(change: Change, forecast: Forecast, report: Reporter): void {
  const { config, prior } = change;
  const vague = Boolean(forecast.intent.desired.open?.length);
  const removed = config.unlisted_devices === "remove" ? forecast.difference.unlisted : [];
  const planned = { ...change.planned, ...affectedOutputs(forecast), ...(vague && ALL_UNKNOWN) };
  const quiet = equal({ ...planned, removed_devices: null }, { ...prior, removed_devices: null });
  // Without a refresh the state still lists what the last apply removed, which is no reason for another.
  if (quiet && !forecast.acts) change.planned = { ...planned, removed_devices: prior?.removed_devices ?? [] };
  else {
    const sweep = vague && config.unlisted_devices !== null ? UNKNOWN : removed;
    change.planned = { ...planned, removed_devices: sweep, ...(quiet && removed.length === 0 && { pending: UNKNOWN }) };
    warnOfKept(forecast, report);
  }
}

/** After an import the state names devices that the configuration does not, and the plan shows them going. They stay. */
function warnOfKept({ intent, previous, owned, guest, difference }: Forecast, report: Reporter): void {
  for (const [slot, wish] of Object.entries(previous.desired.keys)) {
    const kept =
      isDevice(slot) && slot !== "rootfs" && hasOptions(wish) && !(slot in intent.desired.keys || slot in owned);
    if (!kept || difference.keys.includes(slot)) continue;
    const [name, inMap] = wish.path ?? [];
    const line = inMap === undefined ? `${name} = { absent = true }` : `${name} = { ${slot} = null }`;
    const detail = `The configuration does not mention it and Drover did not put it there, so it only leaves the state. To remove it, write: ${line}`;
    report.warn(`${slot} stays on ${label(guest)}`, detail);
  }
}
