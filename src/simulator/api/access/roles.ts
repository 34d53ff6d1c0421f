import { badParams, fail } from "../../core/errors.ts";
import { listOf } from "../../core/formats.ts";
import { flag, required, text } from "../../core/params.ts";
import { anyUser, del, get, needs, post, put, type Route } from "../../core/route.ts";
import { bit, splitList } from "../../core/text.ts";
import type { Access } from "../../model/access.ts";
import { BUILT_IN_ROLES } from "../../model/privileges.ts";
import { changeAccess, roleId } from "./rules.ts";

const allow = needs("/access", "Sys.Modify");
const roleid = required(roleId);

export const privilegeList = listOf(
  text({
    format: (value, _path, pve) => {
      if (!BUILT_IN_ROLES[pve].get("Administrator")?.has(value)) fail(`invalid privilege '${value}'`);
    },
  }),
);

export function roleNamed(access: Access, id: string): ReadonlySet<string> {
  return access.roles.get(id) ?? fail(`role '${id}' does not exist`);
}

function assertCustom(access: Access, id: string, action: string): void {
  if (access.builtInRoles.has(id)) fail(`auto-generated role '${id}' cannot be ${action}`);
}

export const roleRoutes: readonly Route[] = [
  get("/access/roles", { allow: anyUser }, ({ cluster: { access } }) =>
    [...access.roles].map(([id, privileges]) => ({
      roleid: id,
      privs: [...privileges].sort().join(","),
      special: bit(access.builtInRoles.has(id)),
    })),
  ),
  get("/access/roles/{roleid}", { allow: anyUser, params: { roleid } }, ({ cluster }, { roleid: id }) =>
    Object.fromEntries([...roleNamed(cluster.access, id)].map((privilege) => [privilege, 1])),
  ),
  post("/access/roles", { allow, params: { roleid, privs: privilegeList } }, (call, { roleid: id, privs }) => {
    const { roles } = call.cluster.access;
    if (/^PVE/i.test(id))
      badParams({ roleid: "cannot use role ID starting with the (case-insensitive) 'PVE' namespace" });
    return changeAccess(call, "create role failed", () =>
      roles.has(id) ? fail(`role '${id}' already exists`) : roles.set(id, new Set(splitList(privs))),
    );
  }),
  put(
    "/access/roles/{roleid}",
    { allow, params: { roleid, privs: privilegeList, append: { ...flag, requires: "privs" } } },
    (call, { roleid: id, privs, append }) => {
      const { access } = call.cluster;
      assertCustom(access, id, "modified");
      return changeAccess(call, "update role failed", () => {
        const held = roleNamed(access, id);
        access.roles.set(id, new Set([...(append ? held : []), ...splitList(privs)]));
      });
    },
  ),
  del("/access/roles/{roleid}", { allow, params: { roleid } }, (call, { roleid: id }) => {
    const { access } = call.cluster;
    assertCustom(access, id, "deleted");
    return changeAccess(call, "delete role failed", () => {
      roleNamed(access, id);
      access.roles.delete(id);
      access.acl = access.acl.filter((entry) => entry.roleid !== id);
    });
  }),
];
