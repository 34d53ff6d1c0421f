/** A subvol that no container allocated belongs to the node's root, so an unprivileged container cannot write to it. */
import { type Api, apiPath, atLeast } from "../pve/api.ts";
import { unless } from "../pve/errors.ts";
import { storageOf } from "../pve/formats/guest-config.ts";
import { UNITS } from "../pve/formats/size.ts";
import { inventory, isOffline } from "./cluster/inventory.ts";
import type { Notice } from "./diff/steps.ts";
import { type Guest, label } from "./guest.ts";
import type { Desired } from "./intent.ts";
import { driveText, hasOptions } from "./wishes.ts";

/** ZFS counts up to about this much for an empty file system. */
const EMPTY = 256 * UNITS.K;

/** The first version all of whose releases have `keepattrs`. */
const KEEPATTRS_SINCE = "9.2";

/** One that holds data has been made writable already, and must keep the owner that it was given. */
async function isEmpty(api: Api, node: string, volume: string): Promise<boolean> {
  if (isOffline(await inventory(api, "earlier"), node)) return false;
  const path = apiPath`/nodes/${node}/storage/${storageOf(volume) ?? ""}/content/${volume}`;
  const found = await unless(api.shared<{ used?: number }>(path), "absent", "forbidden", "unavailable", "failed");
  return (found?.used ?? 0) <= EMPTY;
}

/** Has each empty subvol that is being attached handed to the container, or warns where the server cannot do that. */
export async function withWritableSubvols(
  api: Api,
  desired: Desired,
  guest: Guest,
  node: string,
): Promise<{ desired: Desired; doubts: Notice[] }> {
  const keys = { ...desired.keys };
  const doubts: Notice[] = [];
  for (const [key, wish] of Object.entries(guest.config.unprivileged === "1" ? keys : {})) {
    const volume = driveText(wish, "volume") ?? "";
    const owner = /[:/]subvol-(\d+)-/.exec(volume)?.[1];
    if (!key.startsWith("mp") || !hasOptions(wish) || !owner || Number(owner) === guest.vmId) continue;
    const attached = Object.values(guest.config).some((text) => text.split(",").includes(volume));
    if (attached || wish.options.keepattrs?.value || !(await isEmpty(api, node, volume))) continue;
    if (atLeast(await api.version(), KEEPATTRS_SINCE)) {
      keys[key] = { ...wish, whenNew: { ...wish.whenNew, keepattrs: "1" } };
      continue;
    }
    const detail = `It is unprivileged, and ${volume} belongs to the node's root. Run chown 100000:100000 on it on ${node}, or set keep_attributes = true where the server has that.`;
    doubts.push({ summary: `${label(guest)} may not be able to write to ${key}`, detail, path: wish.path });
  }
  return { desired: { ...desired, keys }, doubts };
}
