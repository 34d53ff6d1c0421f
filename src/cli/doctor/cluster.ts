import { type Api, apiPath, atLeast, type Version } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { splitList } from "../../schema/codecs.ts";
import { table } from "../terminal.ts";
import { type Finding, finding } from "./finding.ts";
import { metOn, needsOf, type Permissions, type TokenJob } from "./privileges.ts";

/** Kinds of content, and what cannot be done while no storage takes them. */
const CONTENTS: Readonly<Record<string, string>> = {
  images: "VM disks",
  rootdir: "containers",
  iso: "ISOs",
  import: "cloud images and inline user data",
  vztmpl: "container templates",
};

export interface Node {
  readonly node: string;
  readonly status: string;
}

interface StorageRow {
  readonly storage: string;
  readonly type: string;
  readonly content?: string;
  readonly shared?: number;
  readonly active?: number;
  readonly avail?: number;
}

export type Storage = StorageRow & { readonly node: string };

export function checkVersion(version: Version): Finding {
  const summary = `Proxmox VE ${version.text}`;
  if (version.major > 9) return finding("version", "warning", summary, "Drover knows versions 8.4 and 9.");
  if (atLeast(version, "8.4")) return finding("version", "ok", summary);
  return finding("version", "warning", summary, "Drover is made for 8.4 and later. Cloud images need 8.4.");
}

export function checkNodes(nodes: readonly Node[]): Finding {
  const names = nodes.map(({ node, status }) => (status === "online" ? node : `${node} (${status})`)).join(", ");
  return nodes.every(({ status }) => status === "online")
    ? finding("nodes", "ok", names)
    : finding("nodes", "warning", names, "Guests on a node that is away stay in the state, and cannot be changed.");
}

/** The enabled storages that the caller may see, once for each node that answers. */
export async function storagesOf(api: Api, nodes: readonly Node[]): Promise<Storage[]> {
  const perNode = nodes
    .filter(({ status }) => status !== "offline")
    .map(async ({ node }) => {
      const rows = await unless(
        api.get<StorageRow[]>(apiPath`/nodes/${node}/storage`, { enabled: true }),
        "unreachable",
      );
      return (rows ?? []).map((row) => ({ ...row, node }));
    });
  return (await Promise.all(perNode)).flat().sort((a, b) => a.storage.localeCompare(b.storage));
}

const takes = ({ content = "" }: Storage, kind: string): boolean => splitList(content).includes(kind);

/** Those that hold only backups are left out, unless the token is to schedule backups. */
export function storagesToGrant(storages: readonly Storage[], backups: boolean): string[] {
  const kinds = [...Object.keys(CONTENTS), "snippets", ...(backups ? ["backup"] : [])];
  const useful = storages.filter((each) => kinds.some((kind) => takes(each, kind)));
  return [...new Set(useful.map(({ storage }) => storage))].filter((id) => /^[\w.-]+$/.test(id));
}

export function checkStorages(storages: readonly Storage[], user: string): Finding[] {
  if (storages.length === 0)
    return [finding("storages", "warning", `${user} can see none`, "It needs Datastore.Audit on them.")];
  const firsts = storages.filter((each, index) => storages[index - 1]?.storage !== each.storage);
  const rows = firsts.map(({ storage, type, shared, content = "" }) => {
    const on = storages.filter((each) => each.storage === storage);
    const least = Math.min(...on.filter(({ active }) => active).map(({ avail = 0 }) => avail));
    const free = Number.isFinite(least) ? `${Math.floor(least / 2 ** 30)} GiB free` : "";
    const where = `${shared ? "shared by" : "on"} ${on.map(({ node }) => node).join(", ")}`;
    return [storage, type, splitList(content).sort().join(","), free, where];
  });
  const inactive = storages
    .filter(({ active }) => !active)
    .map(({ storage, node }) => finding("storages", "warning", `${storage} is not active on ${node}`));
  const lacking = Object.entries(CONTENTS)
    .filter(([kind]) => !storages.some((each) => takes(each, kind)))
    .map(([kind, use]) => {
      const host = firsts.find(({ type }) => ["dir", "nfs", "cifs"].includes(type));
      const remedy = host ? [`pvesm set ${host.storage} --content ${[...splitList(host.content ?? ""), kind]}`] : [];
      return finding("storages", "warning", `None takes ${kind} content, which ${use} need`, ...remedy);
    });
  return [finding("storages", "ok", `${firsts.length} found`, ...table(rows)), ...inactive, ...lacking];
}

/** `severity` is that of a job that cannot be done. */
export function checkPrivileges(
  permissions: Permissions,
  jobs: readonly TokenJob[],
  { major, user, severity }: { major: number; user: string; severity: Finding["status"] },
): Finding[] {
  if (Object.values(permissions).every((held) => Object.keys(held).length === 0)) {
    const separated = "A token with privilege separation needs each grant itself, as well as its user.";
    return [finding("privileges", "error", `${user} has none`, ...(user.includes("!") ? [separated] : []))];
  }
  return jobs.map((job) => {
    const needs = needsOf(job, major).map((need) => ({ ...need, on: metOn(permissions, need) }));
    const missing = needs.filter(({ on }) => on.length === 0);
    const lacks = [...new Set(missing.map(({ path }) => path))].map((scope) => {
      const names = missing.filter(({ path }) => path === scope).map(({ privilege }) => privilege);
      return `Lacks ${names.join(", ")} on ${scope}`;
    });
    if (lacks.length > 0) return finding("privileges", severity, job.title, ...lacks);
    const limits = [...new Set(needs.flatMap(({ path, on }) => on.filter((each) => each !== path)))];
    const shown = `${limits.slice(0, 6).join(", ")}${limits.length > 6 ? ` and ${limits.length - 6} more` : ""}`;
    return finding("privileges", "ok", job.title, ...(limits.length > 0 ? [`Limited to ${shown}`] : []));
  });
}
