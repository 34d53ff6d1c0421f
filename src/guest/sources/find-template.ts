import type { Api } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import type { GuestKind } from "../../pve/formats/guest-config.ts";
import { ifHidden } from "../../pve/privileges.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { inventory, isOffline, isShared, type Listed, listGuests, storagesOn } from "../cluster/inventory.ts";
import { isFree, observe, readConfig } from "../cluster/observe.ts";
import { drivesOf, emptyGuest, type Guest, label, noun } from "../guest.ts";
import type { CloneSource } from "../intent.ts";
import { MissingSource } from "./source.ts";

/** The guests that a clone could be made from: the one with the VMID, or the copies of a name, templates first. */
export async function findSources(api: Api, kind: GuestKind, source: CloneSource): Promise<Guest[]> {
  const template = source.vmId === undefined ? undefined : await knownTemplate(api, kind, source.vmId);
  if (template) return [template];
  const listed = await listGuests(api, kind);
  const named = listed.filter(({ vmId, name }) =>
    source.vmId === undefined ? name?.toLowerCase() === source.name?.trim().toLowerCase() : vmId === source.vmId,
  );
  const anyGuest = (source.vmId !== undefined || source.orGuest) && !named.some(({ template }) => template);
  const copies = anyGuest ? named : named.filter(({ template }) => template);
  const reachable = copies.filter(({ status }) => status !== "unknown");
  const read = async ({ vmId, node, status }: Listed): Promise<Guest> => {
    const reading = await readConfig(api, { kind, vmId, node }, "shared");
    return { ...emptyGuest({ kind, vmId, node }), ...reading, running: status === "running" };
  };
  if (reachable.length > 0) return Promise.all(reachable.map(read));
  const vmId = source.vmId ?? copies[0]?.vmId;
  const found = vmId === undefined ? undefined : await unless(observe(api, { kind, vmId }, "change"), "forbidden");
  if (found) return [found];
  throw await notFound(api, kind, source, listed);
}

/** A template that is still where the cluster's list last had it. It never runs, so its config is all there is to read. */
async function knownTemplate(api: Api, kind: GuestKind, vmId: number): Promise<Guest | undefined> {
  const cluster = await inventory(api, "earlier");
  const row = cluster.guests.get(vmId);
  if (row?.type !== kind || Number(row.template) !== 1 || isOffline(cluster, row.node)) return undefined;
  const at = { kind, vmId, node: row.node };
  const reading = await unless(readConfig(api, at, "shared"), "absent", "forbidden", "unreachable");
  return reading?.config.template === "1" ? { ...emptyGuest(at), ...reading } : undefined;
}

async function notFound(
  api: Api,
  kind: GuestKind,
  source: CloneSource,
  listed: readonly Listed[],
): Promise<MissingSource> {
  const wanted = source.vmId === undefined ? `named ${JSON.stringify(source.name)}` : `with VMID ${source.vmId}`;
  const templates = listed.filter(({ template }) => template).map(({ name, vmId }) => `${name ?? "unnamed"} (${vmId})`);
  const plain = listed.find(
    ({ name }) => source.vmId === undefined && name?.toLowerCase() === source.name?.toLowerCase(),
  );
  const hidden = source.vmId !== undefined && !(await isFree(api, source.vmId));
  const detail = hidden
    ? `The VMID is in use, but not by a ${noun(kind)} that ${api.user} can see. Cloning needs VM.Audit and VM.Clone on /vms/${source.vmId}.`
    : `The ${noun(kind)} templates that ${api.user} can see are: ${templates.join(", ") || "none"}.${source.vmId === undefined ? await ifHidden(api, "/vms", "VM.Audit") : ""}`;
  return new MissingSource(String(source.vmId ?? source.name), {
    summary: `There is no ${source.vmId !== undefined || source.orGuest ? `${noun(kind)} or ` : ""}template ${wanted} to clone`,
    detail: plain
      ? `${detail}\n${label({ kind, vmId: plain.vmId })} has that name, and is no template. To copy it, give its vm_id.`
      : detail,
    path: source.path,
  });
}

/** Whether every volume that the guest has, ISOs included, is on shared storage. */
export async function isAllShared(api: Api, guest: Guest): Promise<boolean> {
  const storages = await storagesOn(api, guest.node);
  return drivesOf(guest).every(([, drive]) => drive.volume === "none" || isShared(storages, drive.storage));
}

/** The copy on the node itself, else one on shared storage, else the one with the lowest VMID. */
export async function nearest(api: Api, copies: readonly Guest[], node: string, source: CloneSource): Promise<Guest> {
  const shared = await Promise.all(copies.map((copy) => copies.length > 1 && isAllShared(api, copy)));
  const best = copies.find((copy) => copy.node === node) ?? copies.find((_, index) => shared[index]) ?? copies[0];
  const twins = copies.filter((copy) => copy.node === best?.node);
  if (best && twins.length === 1) return best;
  throw new Problem(
    `The clone source ${JSON.stringify(source.name)} is ambiguous`,
    `Node ${best?.node} has ${twins.map(label).join(" and ")}. Name the source by its VMID, or rename one.`,
    source.path,
  );
}
