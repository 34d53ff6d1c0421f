/**
 * Proxmox prunes backups by VMID, so a guest's job would also prune those of an earlier guest with its VMID. It passes
 * over protected ones.
 */
import { type Api, apiPath } from "../pve/api.ts";
import { hasCode, unless } from "../pve/errors.ts";
import { succeeded, type TaskRow } from "../pve/formats/task.ts";
import { Problem } from "../schema/diagnostics.ts";
import type { Path } from "../schema/values.ts";
import { type FoundBackup, findBackups } from "./cluster/find-backups.ts";
import { allStorages, inventory } from "./cluster/inventory.ts";
import type { MissingObject } from "./cluster/need.ts";
import type { Notice } from "./diff/steps.ts";
import { type Guest, label } from "./guest.ts";
import { identityOf } from "./identity.ts";
import { configOfBackup } from "./sources/find-backup.ts";

/** A job that is about to prune on a storage for the first time. */
export interface Pruning {
  readonly guest: Guest;
  /** The guest is new, so that no backup is its own. */
  readonly fresh: boolean;
  readonly storage: string;
}

interface Survey {
  /** The backups of earlier guests that are not protected, oldest first. */
  readonly exposed: readonly FoundBackup[];
  /** All that are filed under the VMID. */
  readonly all: readonly FoundBackup[];
  /** The other nodes whose own copy of the storage could not be listed. */
  readonly unseen: readonly string[];
}

const PATH: Path = ["backup", "keep"];
const UNREADABLE = ["forbidden", "unavailable", "unreachable", "failed", "absent"] as const;
const WAYS_OUT = "delete those backups, use another backup.storage or vm_id, or write keep = {} to prune nothing";

/** A job prunes on whichever node its guest is, so every node's copy of a storage that is not shared counts. */
async function survey(api: Api, { guest, fresh, storage }: Pruning): Promise<Survey> {
  if (!guest.vmId) return { exposed: [], all: [], unseen: [] };
  const here = await findBackups(api, storage, guest.vmId, guest.node);
  const nodes = here.storage?.shared ? [] : [...(await inventory(api, "earlier")).nodes.keys()];
  const others = nodes
    .filter((node) => node !== guest.node)
    .map(async (node) => {
      const found = await unless(findBackups(api, storage, guest.vmId, node), ...UNREADABLE);
      return found ?? { backups: [], unseen: [node] };
    });
  const surveys = [here, ...(await Promise.all(others))];
  const all = surveys.flatMap(({ backups }) => backups).filter(({ kind }) => kind === guest.kind);
  const open = all.filter((backup) => !backup.protected).sort((a, b) => a.time - b.time);
  const exposed = fresh ? open : await beforeOwn(api, guest, open);
  return { exposed, all, unseen: surveys.flatMap(({ unseen }) => unseen) };
}

/** Of backups that are sorted oldest first, those that come before the first of this very guest. */
async function beforeOwn(api: Api, guest: Guest, backups: readonly FoundBackup[]): Promise<FoundBackup[]> {
  const freed = backups.length > 0 ? await lastDestroy(api, guest) : 0;
  const earlier: FoundBackup[] = [];
  for (const backup of backups) {
    if (backup.time > freed && (await holds(api, backup, guest))) break;
    earlier.push(backup);
  }
  return earlier;
}

/** When the node last destroyed a guest with the VMID. It tells apart two guests that were given the same addresses. */
async function lastDestroy(api: Api, { kind, node, vmId }: Guest): Promise<number> {
  const filter = { vmid: vmId, typefilter: kind === "qemu" ? "qmdestroy" : "vzdestroy" };
  const tasks = await unless(api.get<TaskRow[]>(apiPath`/nodes/${node}/tasks`, filter), "forbidden");
  return tasks?.find(({ status }) => succeeded(status))?.starttime ?? 0;
}

/** A backup that cannot be read is not shown to be the guest's. */
async function holds(api: Api, { id, readOn }: FoundBackup, guest: Guest): Promise<boolean> {
  const config = await unless(configOfBackup(api, readOn[0] ?? guest.node, id), ...UNREADABLE);
  if (!config) return false;
  const [saved, own] = [identityOf({ ...guest, config }), identityOf(guest)];
  if (saved.unique.length + own.unique.length > 0) return saved.unique.some((part) => own.unique.includes(part));
  return saved.name === own.name && config.name === guest.config.name;
}

const theBackups = ({ vmId }: Guest): string => `The backups of an earlier guest with VMID ${vmId}`;

function reasonFor({ guest }: Pruning, backups: readonly FoundBackup[]): string {
  const ids = backups.map(({ id }) => id).join(", ");
  return `The job of ${label(guest)} would otherwise prune them: ${ids}. To delete one, or let the job prune it, clear its protection in Proxmox.`;
}

/** What the plan says. */
export async function earlierBackupNotices(api: Api, pruning: Pruning): Promise<Notice[]> {
  const { exposed = [] } = (await unless(survey(api, pruning), ...UNREADABLE)) ?? {};
  if (exposed.length === 0) return [];
  return [
    { summary: `${theBackups(pruning.guest)} will be protected`, detail: reasonFor(pruning, exposed), path: PATH },
  ];
}

/** Whether the storage's limit leaves room to protect them all. It counts each node's copy by itself. */
export async function missingForProtection(api: Api, pruning: Pruning): Promise<MissingObject[]> {
  const { guest, storage } = pruning;
  const most = (await allStorages(api)).find(({ id }) => id === storage)?.maxProtected;
  const found = most === undefined ? undefined : await unless(survey(api, pruning), ...UNREADABLE);
  if (most === undefined || !found) return [];
  const guarded = [...found.exposed, ...found.all.filter((backup) => backup.protected)];
  const needed = Math.max(0, ...found.exposed.map(({ node }) => guarded.filter((each) => each.node === node).length));
  if (needed <= most) return [];
  const detail = `The job of ${label(guest)} would prune them, and ${storage} protects at most ${most}. Raise its max-protected-backups to ${needed}, ${WAYS_OUT}.`;
  return [{ id: `protection on ${storage}`, summary: `${theBackups(guest)} cannot be protected`, detail, path: PATH }];
}

/** It comes before the job is written, and can be repeated. */
export async function protectEarlierBackups(api: Api, pruning: Pruning): Promise<void> {
  const { guest, storage } = pruning;
  const { exposed, unseen } = await survey(api, pruning);
  for (const { id, readOn } of exposed) {
    const path = apiPath`/nodes/${readOn[0] ?? guest.node}/storage/${storage}/content/${id}`;
    await api.write("PUT", path, { protected: true }, { idempotent: true }).catch((error: unknown) => {
      if (!hasCode(error, "forbidden", "failed", "invalid")) throw error;
      const detail = `The job of ${label(guest)} would prune ${id}.\n${error.message}\nMend that, ${WAYS_OUT}.`;
      throw new Problem(`${theBackups(guest)} cannot be protected`, detail, PATH, { cause: error });
    });
  }
  if (exposed.length > 0) api.caller.warn(`${theBackups(guest)} are now protected`, reasonFor(pruning, exposed));
  if (unseen.length > 0) {
    const detail = `If an earlier guest with VMID ${guest.vmId} has backups there, protect them before ${label(guest)} moves there.`;
    api.caller.warn(`Storage ${JSON.stringify(storage)} could not be listed on ${unseen.join(", ")}`, detail);
  }
}
