/** Finds what depends on an object. Proxmox keeps no index of that, and removes most objects that are in use. */
import { mayAuditAllGuests } from "../guest/cluster/hidden-guests.ts";
import { inventory, isOffline } from "../guest/cluster/inventory.ts";
import { readConfig } from "../guest/cluster/observe.ts";
import { type Location, label } from "../guest/guest.ts";
import type { Api } from "../pve/api.ts";
import { hasCode, unless } from "../pve/errors.ts";
import type { Operation } from "../schema/resource.ts";
import type { Connection } from "./connection.ts";

/** How a guest's configuration refers to an object. */
interface Reference {
  /** The keys that can. */
  readonly keys: RegExp;
  /** Whether one comma-separated part of such a key's value does. */
  names(part: string): boolean;
  /** Only guests on this node can. */
  readonly node?: string;
}

/** What can depend on an object. */
export interface Use {
  readonly guests?: Reference;
  /** Names whatever else does. */
  others?(api: Api): Promise<string[]>;
  /** What becomes of them, as a sentence. */
  readonly effect: string;
}

const VOLUME_KEYS = /^((ide|sata|scsi|virtio|efidisk|tpmstate|mp|unused)\d+|rootfs|vmstate|cicustom|hookscript)$/;
const NO_START = "They cannot start without it.";

/** A plan names this many guests, and counts the rest. */
const NAMED = 20;

const withoutOption = (part: string): string => part.replace(/^\w+=/, "");

export function storageUse(id: string): Use {
  return {
    guests: { keys: VOLUME_KEYS, names: (part) => withoutOption(part).startsWith(`${id}:`) },
    async others(api) {
      const jobs = await unless(api.shared<{ id: string; storage?: string }[]>("/cluster/backup"), "forbidden");
      return (jobs ?? []).filter(({ storage }) => storage === id).map((job) => `the backup job ${job.id}`);
    },
    effect: "Without it a guest cannot start and a job fails, though the data stays where it is.",
  };
}

export function fileUse(id: string, node?: string): Use {
  return { guests: { keys: VOLUME_KEYS, names: (part) => withoutOption(part) === id, node }, effect: NO_START };
}

export function bridgeUse(name: string, node?: string): Use {
  const effect = "Those that run lose their connection, and none can start without it.";
  return { guests: { keys: /^net\d+$/, names: (part) => part === `bridge=${name}`, node }, effect };
}

export function mappingUse(kind: string, name: string): Use {
  const keys = { pci: /^hostpci\d+$/, usb: /^usb\d+$/ }[kind] ?? /^virtiofs\d+$/;
  const spellings = kind === "dir" ? [name, `dirid=${name}`] : [`mapping=${name}`];
  return { guests: { keys, names: (part) => spellings.includes(part) }, effect: NO_START };
}

async function guestsWith(api: Api, use: Reference): Promise<{ users: string[]; unread: string[] }> {
  const cluster = await inventory(api);
  const near = [...cluster.guests].filter(([, { node }]) => (use.node ?? node) === node).sort(([a], [b]) => a - b);
  const verdicts = near.map(async ([vmId, row]): Promise<{ user?: string; unread?: string }> => {
    const location: Location = { kind: row.type === "lxc" ? "lxc" : "qemu", vmId, node: row.node };
    if (isOffline(cluster, row.node)) return { unread: label(location) };
    try {
      const { config, pending } = await readConfig(api, location, "shared");
      const settings = [...Object.entries(config), ...Object.entries(pending)];
      const found = settings.find(([key, value]) => use.keys.test(key) && value?.split(",").some(use.names));
      return { user: found && `${label({ ...location, config })} as ${found[0]}` };
    } catch (error) {
      if (hasCode(error, "absent")) return {};
      if (hasCode(error, "forbidden", "unreachable")) return { unread: label(location) };
      throw error;
    }
  });
  const all = await Promise.all(verdicts);
  return { users: all.flatMap(({ user }) => user ?? []), unread: all.flatMap(({ unread }) => unread ?? []) };
}

function listed(names: readonly string[]): string {
  const rest = names.length > NAMED ? `, and ${names.length - NAMED} more` : "";
  return names.slice(0, NAMED).join(", ") + rest;
}

/** For a plan that removes an object. It is no refusal, since the same run may remove or change those guests first. */
export async function announceUsers(title: string, use: Use, op: Operation<Connection | undefined>): Promise<void> {
  if (!op.provider) return op.warn(`${title} will be removed, and may be in use`, use.effect);
  const api = op.provider.client.api(op);
  const [guests, others = []] = await Promise.all([use.guests && guestsWith(api, use.guests), use.others?.(api)]);
  const users = [...(guests?.users ?? []), ...others];
  const partlyBlind = guests && !(await mayAuditAllGuests(api));
  const lines = [
    users.length > 0 && `These use it, unless this run changes that: ${listed(users)}. ${use.effect}`,
    guests?.unread.length && `These could not be asked: ${listed(guests.unread)}.`,
    partlyBlind && `${api.user} lacks VM.Audit on some of /vms, so guests that it cannot see were not asked.`,
  ].filter(Boolean);
  if (lines.length === 0) return;
  op.warn(`${title} will be removed, and ${users.length > 0 ? "is" : "may be"} in use`, lines.join("\n"));
}
