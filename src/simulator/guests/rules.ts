/** Rules about tags and bridges that hold for both kinds of guest. */
import { badParams, forbidden } from "../core/errors.ts";
import { splitList } from "../core/text.ts";
import type { Cluster } from "../model/cluster.ts";
import type { Job } from "../model/tasks.ts";

function option(cluster: Cluster, key: string, name: string): string | undefined {
  return new RegExp(`(?:^|,)${name}=([^,]*)`).exec(cluster.options[key] ?? "")?.[1];
}

/** Tags as they are stored: lower case, unique and sorted, unless the datacenter's `tag-style` says otherwise. */
export function normalTags(cluster: Cluster, tags: string): string {
  const exact = /^(1|on|yes|true)$/i.test(option(cluster, "tag-style", "case-sensitive") ?? "");
  const unique = [...new Set(splitList(exact ? tags : tags.toLowerCase()))];
  return (option(cluster, "tag-style", "ordering") === "config" ? unique : unique.sort()).join(";");
}

/** The tags that the caller may hand out, and whether it may invent others. */
export function allowedTags({ cluster, caller }: Job): { tags: string[]; free: boolean } {
  const privileged = caller.can("/", "Sys.Modify");
  const mode = option(cluster, "user-tag-access", "user-allow") ?? "free";
  const registered = splitList(cluster.options["registered-tags"]);
  const listed = mode === "none" && !privileged ? [] : splitList(option(cluster, "user-tag-access", "user-allow-list"));
  const visible = [...cluster.guests.values()].filter((guest) => caller.can(`/vms/${guest.vmid}`, "VM.Audit"));
  const inUse =
    mode === "free" || mode === "existing" ? visible.flatMap((guest) => splitList(guest.config.values.tags)) : [];
  const tags = [...new Set([...listed, ...inUse, ...registered])].filter(
    (tag) => privileged || !registered.includes(tag),
  );
  return { tags: tags.sort(), free: privileged || mode === "free" };
}

export function checkTagChange(job: Job, vmid: number, before: string | undefined, after: string | undefined): void {
  job.caller.require(`/vms/${vmid}`, "VM.Config.Options");
  if (job.caller.can("/", "Sys.Modify")) return;
  const { tags, free } = allowedTags(job);
  const registered = splitList(job.cluster.options["registered-tags"]);
  const [old, wanted] = [splitList(before), splitList(after)];
  for (const tag of [...old, ...wanted]) {
    if (old.includes(tag) && wanted.includes(tag)) continue;
    if (registered.includes(tag) || !(free || tags.includes(tag)))
      forbidden(`/, Sys.Modify for modifying tag '${tag}'`);
  }
}

/** A card needs `SDN.Use` on its bridge, or on each VLAN that it names. */
export function checkBridgeAccess(
  { cluster, caller }: Job,
  { bridge, tag, trunks }: Readonly<Record<string, string>>,
): void {
  if (!bridge) return;
  const path = `/sdn/zones/${cluster.vnetZones.get(bridge) ?? "localnetwork"}/${bridge}`;
  const trunked = splitList(trunks).flatMap((range) => {
    const [first = 0, last = first] = range.split("-").map(Number);
    return Array.from({ length: Math.min(last, 4094) - first + 1 }, (_, index) => first + index);
  });
  const vlans = tag ? [tag, ...trunked] : trunked;
  if (vlans.length === 0) caller.require(path, "SDN.Use");
  for (const vlan of vlans) caller.require(`${path}/${vlan}`, "SDN.Use");
}

/** Refuses parameters such as `skiplock` to all but root@pam. */
export function rootOnlyParams({ caller }: Job, params: Readonly<Record<string, unknown>>): void {
  for (const [key, value] of Object.entries(params)) {
    if (value && !caller.isRoot) badParams({ [key]: "Only root may use this option." });
  }
}
