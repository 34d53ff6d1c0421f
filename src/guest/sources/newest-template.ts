/** The newest of the templates that have some tags. */
import { type Api, apiPath } from "../../pve/api.ts";
import { PveError, unless } from "../../pve/errors.ts";
import type { GuestKind } from "../../pve/formats/guest-config.ts";
import { type Listed, listGuests } from "../cluster/inventory.ts";
import { readConfig } from "../cluster/observe.ts";
import { drivesOf, emptyGuest, type Guest, label, noun, optionsOf } from "../guest.ts";
import type { CloneSource } from "../intent.ts";
import { MissingSource } from "./source.ts";

function hasTags({ template, tags }: Listed, wanted: readonly string[]): boolean {
  return template && wanted.every((tag) => tags.some((held) => held.toLowerCase() === tag));
}

/** How a run names the templates with a tag among the objects that it plans to make. */
export function taggedId(tag: string): string {
  return `template tagged ${tag}`;
}

/** One that cannot be read may be the newest, so none is chosen without it. */
export async function newestTemplate(api: Api, kind: GuestKind, { tags = [], path }: CloneSource): Promise<Guest> {
  const listed = await listGuests(api, kind);
  const templates = listed.filter((each) => hasTags(each, tags));
  if (templates.length === 0) {
    const others = listed
      .filter(({ template }) => template)
      .map(({ vmId, tags }) => `${vmId} (${tags.join(", ") || "no tags"})`);
    const detail = `The ${noun(kind)} templates that ${api.user} can see are: ${others.join(", ") || "none"}.`;
    const summary = `There is no template with the tags ${tags.join(", ")} to clone`;
    throw new MissingSource(taggedId(tags[0] ?? ""), { summary, detail, path });
  }
  const dated = templates.map(async ({ vmId, node, status }) => {
    const at = { kind, vmId, node };
    if (status === "unknown") {
      const detail = `It holds ${label(at)}, which may be the newest template with those tags. Try again when it is back.`;
      throw new PveError("unreachable", `Node ${node} is offline\n${detail}`);
    }
    const guest = { ...emptyGuest(at), ...(await readConfig(api, at, "shared")) };
    return { guest, born: templates.length > 1 ? await birthOf(api, guest) : 0 };
  });
  const all = await Promise.all(dated);
  return all.reduce((newest, each) => (each.born >= newest.born ? each : newest)).guest;
}

/**
 * When it became a template, in seconds. A clone inherits its source's creation time, so that is the last resort, after
 * the task that converted it and the age of its disks.
 */
async function birthOf(api: Api, template: Guest): Promise<number> {
  const created = Number(optionsOf(template, "meta").ctime ?? 0);
  return (await conversionOf(api, template)) ?? (await oldestDiskOf(api, template)) ?? created;
}

async function conversionOf(api: Api, { kind, vmId, node }: Guest): Promise<number | undefined> {
  const times = async (type: string): Promise<number[]> => {
    const filter = { vmid: vmId, typefilter: `${kind === "qemu" ? "qm" : "vz"}${type}`, source: "all" };
    const listing = api.shared<{ starttime: number; pstart?: number }[]>(apiPath`/nodes/${node}/tasks`, filter);
    const tasks = await unless(listing, "forbidden");
    // The ticks since the node's boot tell two in one second apart.
    return (tasks ?? []).map(({ starttime, pstart = 0 }) => Number(starttime) + (Number(pstart) % 1e6) / 1e6);
  };
  const [conversions, destructions] = await Promise.all([times("template"), times("destroy")]);
  // An earlier guest may have had the VMID, and a disk that is added later has a conversion of its own.
  const own = conversions.filter((time) => time > Math.max(0, ...destructions));
  return own.length > 0 ? Math.min(...own) : undefined;
}

async function oldestDiskOf(api: Api, template: Guest): Promise<number | undefined> {
  const disks = drivesOf(template).filter(([, { media, storage }]) => media === "disk" && storage);
  const ages = disks.map(async ([, { storage = "", volume }]) => {
    const path = apiPath`/nodes/${template.node}/storage/${storage}/content`;
    const listing = api.shared<{ volid: string; ctime?: number | string }[]>(path, { vmid: template.vmId });
    const { ctime } = (await unless(listing, "forbidden", "unavailable"))?.find(({ volid }) => volid === volume) ?? {};
    return ctime ? [Number(ctime)] : [];
  });
  const known = (await Promise.all(ages)).flat();
  return known.length > 0 ? Math.min(...known) : undefined;
}
