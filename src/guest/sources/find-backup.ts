import { unescape as decodeText } from "node:querystring";
import { type Api, apiPath } from "../../pve/api.ts";
import type { Config, GuestKind } from "../../pve/formats/guest-config.ts";
import { ifStorageHidden } from "../../pve/privileges.ts";
import { Problem } from "../../schema/diagnostics.ts";
import { type FoundBackup, findBackups, warnOfUnseen, whyBackupsHidden } from "../cluster/find-backups.ts";
import { noun } from "../guest.ts";
import type { RestoreSource } from "../intent.ts";
import { MissingSource } from "./source.ts";

/** The backup that a guest is to be made from. */
export async function findBackup(api: Api, kind: GuestKind, source: RestoreSource): Promise<FoundBackup> {
  const { archive, vmId, storage: id } = source;
  const at = (name: string) => [...source.path, archive ? "archive" : name];
  const survey = await findBackups(api, id, vmId ?? vmIdOfBackup(archive ?? ""));
  if (!survey.storage) {
    const detail = `Check the name, and that it is enabled.${await ifStorageHidden(api, id)}`;
    throw new MissingSource(id, { summary: `There is no storage ${JSON.stringify(id)}`, detail, path: at("storage") });
  }
  if (!survey.storage.content.includes("backup")) {
    const detail = `It takes ${survey.storage.content.join(", ")}. Name the storage that holds the backup.`;
    throw new Problem(`Storage ${JSON.stringify(id)} does not take backups`, detail, at("storage"));
  }
  const found = survey.backups.find((each) => (archive ? each.id === archive : each.kind === kind));
  if (!archive || !found) warnOfUnseen(api, id, survey);
  if (found) return found;
  const other = survey.backups[0]?.kind;
  if (!archive && other) {
    const detail = `Restore them with a ${other === "qemu" ? "proxmox_vm" : "proxmox_container"}, or name another VMID.`;
    throw new Problem(`The backups of ${vmId} on ${id} are those of a ${noun(other)}`, detail, at("vm_id"));
  }
  const newest = survey.backups.slice(0, 5).map((each) => each.id);
  const hint =
    newest.length > 0 ? `The newest like it are: ${newest.join(", ")}.` : "The data source proxmox_backups lists them.";
  throw new MissingSource(archive ?? `backup of ${vmId}`, {
    summary: archive ? `There is no backup ${archive}` : `${id} holds no backup of ${noun(kind)} ${vmId}`,
    detail: hint + (await whyBackupsHidden(api, id, vmId)),
    path: at("vm_id"),
  });
}

function vmIdOfBackup(id: string): number | undefined {
  return Number(/:backup\/(?:vzdump-\w+-|vm\/|ct\/)(\d+)[-/]/.exec(id)?.[1]) || undefined;
}

/** The config that a backup holds. Comments are its description, and a section is a snapshot. */
export async function configOfBackup(api: Api, node: string, volume: string): Promise<Config> {
  const text = await api.shared<string>(apiPath`/nodes/${node}/vzdump/extractconfig`, { volume });
  const current = text.replace(/^\[[\s\S]*/m, "");
  const keys = [...current.matchAll(/^([a-z][\w-]*):[ \t]*(.*?)[ \t]*$/gm)].map(([, key, value]) => [key, value]);
  const comments = [...current.matchAll(/^#(?!qmdump#|vzdump#)(.*)$/gm)].map(
    ([, line = ""]) => `${decodeText(line)}\n`,
  );
  return { ...Object.fromEntries(keys), ...(comments.length > 0 && { description: comments.join("") }) };
}
