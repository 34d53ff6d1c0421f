import { fail } from "../../core/errors.ts";
import { email, listOf, orEmpty } from "../../core/formats.ts";
import { flag, integer, required, text, type Values } from "../../core/params.ts";
import { allOf, anyUser, del, get, needs, needsAny, post, put, type Route } from "../../core/route.ts";
import { bit, splitList } from "../../core/text.ts";
import { type Access, newUser, ROOT, type User } from "../../model/access.ts";
import type { Job } from "../../model/tasks.ts";
import { assertPasswordSettable, canonicalUserId, realms } from "./realms.ts";
import {
  changeAccess,
  groupId,
  mayAllocateUser,
  overGroupsParam,
  oversees,
  overUser,
  splitUserId,
  storedText,
  userid,
  userNamed,
} from "./rules.ts";
import { tokenInfo } from "./tokens.ts";

const detailParams = {
  firstname: text({ maxLength: 1024 }),
  lastname: text({ maxLength: 1024 }),
  email: { ...orEmpty(email), maxLength: 254 },
  comment: text({ maxLength: 2048 }),
  keys: text({ pattern: /[0-9a-zA-Z!=]{0,4096}/ }),
};
const userParams = { ...detailParams, userid, enable: flag, expire: integer(0), groups: listOf(groupId) };
export const newPassword = text({ minLength: 8, maxLength: 64 });

const basics = ({ enable, expire, details }: User): Record<string, unknown> => ({
  enable: bit(enable),
  expire,
  // An empty address reads back if a later field of its line is filled.
  email: details.comment || details.keys ? "" : undefined,
  ...details,
});

function listUsers({ cluster, caller }: Job, enabled: boolean | undefined, full: boolean | undefined): unknown[] {
  return [...cluster.access.users]
    .filter(([id, user]) => id === caller.id || oversees(caller, user, "User.Modify", "Sys.Audit"))
    .filter(([, user]) => (enabled ?? user.enable) === user.enable)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([id, user]) => {
      const tokens = [...user.tokens].map(([tokenid, token]) => ({ tokenid, ...tokenInfo(token) }));
      const more = full ? { groups: [...user.groups].sort().join(","), tokens: tokens.length > 0 ? tokens : null } : {};
      return { userid: id, ...basics(user), ...more, "realm-type": realms(cluster).get(splitUserId(id).realm)?.type };
    });
}

function readUser(user: User): Record<string, unknown> {
  const tokens = Object.fromEntries([...user.tokens].map(([name, token]) => [name, tokenInfo(token)]));
  return { ...basics(user), groups: [...user.groups].sort(), tokens: user.tokens.size > 0 ? tokens : null };
}

function assign(access: Access, user: User, input: Values<typeof userParams>, append?: boolean): void {
  const groups = splitList(input.groups);
  for (const group of groups) if (!access.groups.has(group)) fail(`no such group '${group}'`);
  if (input.groups !== undefined && !append) user.groups.clear();
  for (const group of groups) user.groups.add(group);
  user.enable = input.enable ?? user.enable;
  user.expire = input.expire ?? user.expire;
  for (const [key, value] of Object.entries(input)) {
    if (!(key in detailParams)) continue;
    const stored = storedText(String(value));
    if (stored) user.details[key] = stored;
    else delete user.details[key];
  }
}

/** root@pam comes back whenever Proxmox reads the file. */
export function removeUser(access: Access, id: string): void {
  if (id === ROOT) access.users.set(ROOT, { ...newUser(), password: access.users.get(ROOT)?.password });
  else access.users.delete(id);
  access.acl = access.acl.filter(({ type, ugid }) => type === "group" || ugid.split("!")[0] !== id);
}

export function removeGroup(access: Access, id: string): void {
  access.groups.delete(id);
  for (const user of access.users.values()) user.groups.delete(id);
  access.acl = access.acl.filter(({ type, ugid }) => type !== "group" || ugid !== id);
}

export const userRoutes: readonly Route[] = [
  get(
    "/access/users",
    { privileged: true, allow: anyUser, params: { enabled: flag, full: flag } },
    (call, { enabled, full }) => listUsers(call, enabled, full),
  ),
  get(
    "/access/users/{userid}",
    { allow: overUser("User.Modify", "Sys.Audit"), params: { userid } },
    ({ cluster }, input) => readUser(userNamed(cluster.access, input.userid)),
  ),
  post(
    "/access/users",
    { allow: allOf(mayAllocateUser, overGroupsParam), params: { ...userParams, password: newPassword } },
    (call, input) =>
      changeAccess(call, "create user failed", () => {
        const { access } = call.cluster;
        const id = canonicalUserId(call.cluster, input.userid);
        if (access.users.has(id)) fail(`user '${id}' already exists`);
        if (input.password !== undefined) assertPasswordSettable(call.cluster, id);
        const user = { ...newUser(), password: input.password };
        assign(access, user, input);
        access.users.set(id, user);
      }),
  ),
  put(
    "/access/users/{userid}",
    {
      allow: allOf(overUser("User.Modify"), overGroupsParam),
      params: { ...userParams, append: { ...flag, requires: "groups" } },
    },
    (call, input) =>
      changeAccess(call, "update user failed", () =>
        assign(call.cluster.access, userNamed(call.cluster.access, input.userid), input, input.append),
      ),
  ),
  del(
    "/access/users/{userid}",
    { allow: allOf(mayAllocateUser, overUser("User.Modify")), params: { userid } },
    (call, input) => changeAccess(call, "delete user failed", () => removeUser(call.cluster.access, input.userid)),
  ),
];

const groupid = required(groupId);
const groupSpec = { allow: needs("/access/groups", "Group.Allocate"), params: { groupid, comment: text() } };

function groupNamed(access: Access, id: string): { comment?: string } {
  return access.groups.get(id) ?? fail(`group '${id}' does not exist`);
}

function membersOf(access: Access, group: string): string[] {
  return [...access.users].flatMap(([id, user]) => (user.groups.has(group) ? [id] : [])).sort();
}

export const groupRoutes: readonly Route[] = [
  get("/access/groups", { allow: anyUser }, ({ caller, cluster: { access } }) =>
    [...access.groups]
      .filter(([id]) => caller.canAny(`/access/groups/${id}`, "User.Modify", "Sys.Audit", "Group.Allocate"))
      .map(([id, { comment }]) => ({ groupid: id, comment, users: membersOf(access, id).join(",") })),
  ),
  get(
    "/access/groups/{groupid}",
    { allow: needsAny("/access/groups", "Sys.Audit", "Group.Allocate"), params: { groupid } },
    ({ cluster: { access } }, { groupid: id }) => ({ ...groupNamed(access, id), members: membersOf(access, id) }),
  ),
  post("/access/groups", groupSpec, (call, { groupid: id, comment }) =>
    changeAccess(call, "create group failed", () => {
      const { groups } = call.cluster.access;
      if (groups.has(id)) fail(`group '${id}' already exists`);
      groups.set(id, { comment: storedText(comment) });
    }),
  ),
  put("/access/groups/{groupid}", groupSpec, (call, { groupid: id, comment }) =>
    changeAccess(call, "update group failed", () => {
      const group = groupNamed(call.cluster.access, id);
      if (comment !== undefined) group.comment = storedText(comment);
    }),
  ),
  del("/access/groups/{groupid}", { ...groupSpec, params: { groupid } }, (call, { groupid: id }) =>
    changeAccess(call, "delete group failed", () => {
      groupNamed(call.cluster.access, id);
      removeGroup(call.cluster.access, id);
    }),
  ),
];
