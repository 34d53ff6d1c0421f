/** Access control entries, and the permissions that follow from them. */
import { badParams, fail } from "../../core/errors.ts";
import { checked, listOf } from "../../core/formats.ts";
import { flag, required, text, type Values } from "../../core/params.ts";
import { anyUser, type Guard, get, put, type Route } from "../../core/route.ts";
import { bit, splitList } from "../../core/text.ts";
import { type Access, type AclEntry, ancestry, ROOT } from "../../model/access.ts";
import type { Job } from "../../model/tasks.ts";
import { roleNamed } from "./roles.ts";
import { changeAccess, groupId, modifyPrivileges, requireModify, roleId, userid } from "./rules.ts";
import { tokenNamed } from "./tokens.ts";

const ID = "[\\w.-]+";
const PATHS = [
  `access(/(groups|realm)(/${ID})?)?`,
  `(nodes|storage)(/${ID})?`,
  `pool(/${ID}){0,3}`,
  `mapping(/${ID}){0,2}`,
  "vms(/[1-9]\\d{2,})?",
  `sdn(/controllers(/[\\w-]+)?|/(dns|ipams|fabrics|prefix-lists|route-maps)(/[a-zA-Z0-9]+)?)?`,
  `sdn/zones(/${ID}(/${ID}(/[1-9]\\d{0,3})?)?)?`,
];
const VALID_PATH = new RegExp(`^/(${PATHS.join("|")})?$`);
const TOP_PATHS = ["/", "/access", "/access/groups", "/nodes", "/pool", "/sdn", "/storage", "/vms"];

export function normalPath(path = ""): string | undefined {
  return /^[\w./-]+$/.test(path) ? `/${path.split("/").filter(Boolean).join("/")}` : undefined;
}

const aclParams = {
  path: required(text()),
  roles: required(listOf(roleId)),
  users: listOf(userid),
  groups: listOf(groupId),
  tokens: listOf(
    checked(/^[^\s:/]+@[A-Za-z][\w.-]+![A-Za-z][\w.-]+$/, "value '%s' does not look like a valid token ID"),
  ),
  propagate: flag,
  delete: flag,
};
type AclInput = Values<typeof aclParams>;

/** Without `Permissions.Modify` a caller can hand on only what it has. */
function checkDelegation({ caller, cluster }: Job, path: string, role: string, input: AclInput): void {
  const privileges = roleNamed(cluster.access, role);
  const held = cluster.access.permissions(caller.id, path);
  if (held.has("Permissions.Modify")) return;
  const refuse = (detail: string): never =>
    badParams({ role: `Cannot ${input.delete ? "remove" : "add"} role '${role}' ${detail}` });
  for (const privilege of privileges) {
    if (!held.has(privilege)) refuse("- requires 'Permissions.Modify' or superset of privileges.");
    if (input.propagate !== false && !held.get(privilege) && !input.delete) {
      refuse("with propagation - requires 'Permissions.Modify' or propagated superset of privileges.");
    }
  }
  if (role === "NoAccess") refuse("- requires 'Permissions.Modify'");
}

function grantees(access: Access, { users, groups, tokens }: AclInput): Pick<AclEntry, "type" | "ugid">[] {
  for (const id of splitList(groups)) if (!access.groups.has(id)) fail(`group '${id}' does not exist`);
  for (const id of splitList(users)) if (!access.users.has(id)) fail(`user '${id}' does not exist`);
  for (const [user = "", tokenid = ""] of splitList(tokens).map((id) => id.split("!"))) {
    tokenNamed(access, { userid: user, tokenid });
  }
  const of = (type: AclEntry["type"], list: string | undefined): Pick<AclEntry, "type" | "ugid">[] =>
    splitList(list).map((ugid) => ({ type, ugid }));
  // Proxmox writes no entry for root@pam, who has every privilege anyway.
  return [...of("group", groups), ...of("user", users), ...of("token", tokens)].filter(({ ugid }) => ugid !== ROOT);
}

function updateAcl(job: Job, input: AclInput): Promise<void> {
  const { access } = job.cluster;
  if (!input.users && !input.groups && !input.tokens) {
    const problem = "either 'users', 'groups' or 'tokens' is required.";
    badParams({ users: problem, groups: problem, tokens: problem });
  }
  const path = normalPath(input.path);
  if (!path || !(input.delete || VALID_PATH.test(path))) badParams({ path: `invalid ACL path '${input.path}'` });
  return changeAccess(job, "ACL update failed", () => {
    const entries = splitList(input.roles).flatMap((roleid) => {
      checkDelegation(job, path, roleid, input);
      return grantees(access, input).map((grantee) => ({
        path,
        roleid,
        propagate: input.propagate ?? true,
        ...grantee,
      }));
    });
    const key = (entry: AclEntry): string => [entry.path, entry.type, entry.ugid, entry.roleid].join(" ");
    const named = new Map(entries.map((entry) => [key(entry), entry]));
    access.acl = [...access.acl.filter((entry) => !named.has(key(entry))), ...(input.delete ? [] : named.values())];
  });
}

/** The paths on which permissions can differ. */
export function notablePaths(access: Access): string[] {
  const members = [...access.pools.values()].flatMap(({ vms, storages }) => [
    ...[...vms].map((vmid) => `/vms/${vmid}`),
    ...[...storages].map((storage) => `/storage/${storage}`),
  ]);
  return [...new Set([...TOP_PATHS, ...access.acl.flatMap((entry) => ancestry(entry.path)), ...members])];
}

function permissions({ caller, cluster: { access } }: Job, id: string, path: string | undefined): unknown {
  if (id !== caller.id && id.split("!")[0] !== caller.id) caller.require("/access", "Sys.Audit");
  const on = (each: string): Record<string, number> =>
    Object.fromEntries([...access.permissions(id, each)].map(([privilege, propagate]) => [privilege, bit(propagate)]));
  if (path) return { [path]: on(normalPath(path) ?? path) };
  const all = notablePaths(access).map((each) => [each, on(each)] as const);
  return Object.fromEntries(all.filter(([, held]) => Object.keys(held).length > 0));
}

const mayModify: Guard = (caller, raw) => {
  const path = normalPath(raw.path);
  if (path) requireModify(caller, path);
};

export const aclRoutes: readonly Route[] = [
  get("/access/acl", { allow: anyUser }, ({ caller, cluster }) =>
    cluster.access.acl
      .filter(({ path }) => caller.can("/access", "Sys.Audit") || caller.canAny(path, ...modifyPrivileges(path)))
      .map((entry) => ({ ...entry, propagate: bit(entry.propagate) })),
  ),
  put("/access/acl", { allow: mayModify, params: aclParams }, updateAcl),
  get(
    "/access/permissions",
    {
      allow: anyUser,
      params: { userid: text({ pattern: /[^\s:/]+@[A-Za-z][\w.-]+(![A-Za-z][\w.-]+)?/ }), path: text() },
    },
    (call, input) => permissions(call, input.userid ?? call.caller.id, input.path),
  ),
];
