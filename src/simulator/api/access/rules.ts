/** Names in `user.cfg`, and the permission checks that are peculiar to it. */
import { fail, forbidden } from "../../core/errors.ts";
import { checked } from "../../core/formats.ts";
import { required, text } from "../../core/params.ts";
import type { Guard } from "../../core/route.ts";
import { splitList, truthy } from "../../core/text.ts";
import type { Access, User } from "../../model/access.ts";
import type { Caller } from "../../model/caller.ts";
import type { Job } from "../../model/tasks.ts";

/** Of a realm, and of a token. */
export const NAME = /[A-Za-z][\w.-]+/;

export function splitUserId(id = ""): { name: string; realm: string } {
  if (id.length < 3) fail(`user name '${id}' is too short`);
  if (id.length > 64) fail(`user name '${id}' is too long (${id.length} > 64)`);
  const [, name, realm] = /^([^\s:/]+)@([A-Za-z][\w.-]+)$/.exec(id) ?? [];
  return name && realm ? { name, realm } : fail(`value '${id}' does not look like a valid user name`);
}

export const userid = required(text({ maxLength: 64, format: (value) => void splitUserId(value) }));
export const groupId = checked(/^[\w.-]+$/, "group name '%s' contains invalid characters");
export const roleId = checked(/^[\w.-]+$/, "role name '%s' contains invalid characters");
export const realmId = { ...checked(/^[A-Za-z][\w.-]+$/, "value does not look like a valid realm"), maxLength: 32 };

export function userNamed(access: Access, id = ""): User {
  splitUserId(id);
  return access.users.get(id) ?? fail(`no such user ('${id}')`);
}

/** Changes `user.cfg` under its lock. `change` must make all its checks before its first write. */
export async function changeAccess({ cluster }: Job, failure: string, change: () => unknown): Promise<void> {
  await cluster.locked("file-user_cfg", change, failure);
}

/** A free text as it reads back from `user.cfg`: without spaces at its ends, and absent if Perl takes it for false. */
export function storedText(text: string | undefined): string | undefined {
  const trimmed = text?.replace(/^ +| +$/g, "");
  return truthy(trimmed) ? trimmed : undefined;
}

/** Any one of these lets a caller change the permissions on `path`. */
export function modifyPrivileges(path: string): string[] {
  const kind = /^\/(storage|vms|pool)\/./.exec(path)?.[1];
  const allocate = kind && { storage: "Datastore", vms: "VM", pool: "Pool" }[kind];
  return allocate ? ["Permissions.Modify", `${allocate}.Allocate`] : ["Permissions.Modify"];
}

export function requireModify(caller: Caller, path: string): void {
  caller.requireAny(path, ...modifyPrivileges(path));
}

/** Whether the caller has one of `privileges` over all groups, or over one that the user is in. */
export function oversees(caller: Caller, user: User, ...privileges: string[]): boolean {
  return ["", ...user.groups].some((group) =>
    caller.canAny(group ? `/access/groups/${group}` : "/access/groups", ...privileges),
  );
}

export const isSelf: Guard = (caller, raw) => {
  if (caller.id !== raw.userid) forbidden();
};

export const mayAllocateUser: Guard = (caller, raw) =>
  caller.require(`/access/realm/${splitUserId(raw.userid).realm}`, "Realm.AllocateUser");

export function overUser(...privileges: string[]): Guard {
  return (caller, raw) => {
    if (!oversees(caller, userNamed(caller.access, raw.userid), ...privileges)) forbidden();
  };
}

/** A caller who manages only some groups must name groups, and only those. */
export const overGroupsParam: Guard = (caller, raw) => {
  if (caller.can("/access/groups", "User.Modify")) return;
  const groups = splitList(raw.groups);
  if (groups.length === 0) caller.require("/access/groups", "User.Modify");
  for (const group of groups) caller.require(`/access/groups/${group}`, "User.Modify");
};
