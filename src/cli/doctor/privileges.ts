/** Whether a login can do a job, and the commands that grant just that. */
import { posix } from "node:path";
import { ROLES, type Scope, type TokenJob } from "./jobs.ts";

export { JOBS, type TokenJob } from "./jobs.ts";

/** Those of a new installation, on LVM or on ZFS. */
const STOCK_STORAGES = ["local", "local-lvm", "local-zfs"];

export interface Need {
  readonly scope: Scope;
  readonly path: string;
  readonly privilege: string;
  readonly whole: boolean;
}

export function needsOf({ needs, needsOn8, whole }: TokenJob, major: number): Need[] {
  return (Object.entries((major < 9 && needsOn8) || needs) as [Scope, string][]).flatMap(([scope, names]) =>
    names.split(" ").map((privilege) => ({ scope, path: scope.replace("/*", ""), privilege, whole: scope === whole })),
  );
}

/** The reply of `/access/permissions`: by path, each privilege and whether it reaches what lies below. */
export type Permissions = Readonly<Record<string, Readonly<Record<string, number | string>>>>;

/** The paths on which a need is met: its own if it is met everywhere. A pool passes grants on to its members. */
export function metOn(permissions: Permissions, { path, privilege, whole }: Need): string[] {
  const grantOn = (each: string): number | string | undefined => permissions[each]?.[privilege];
  if (path === "/") return grantOn(path) === undefined ? [] : [path];
  // The reply leaves out most paths that only inherit.
  const nearest = [path, posix.dirname(path)].find((each) => each in permissions) ?? "/";
  if (Number(grantOn(nearest))) return [path];
  if (whole) return [];
  const pooled = path === "/vms" || path === "/storage";
  const isBelow = (each: string): boolean => each.startsWith(`${path}/`) || (pooled && each.startsWith("/pool/"));
  return Object.keys(permissions)
    .filter((each) => isBelow(each) && grantOn(each) !== undefined)
    .sort();
}

/** The `pveum` commands for a user and a token that can do these jobs, on these storages if any are known. */
export function tokenCommands(
  jobs: readonly TokenJob[],
  major: number,
  user: string,
  storages: readonly string[],
): string[] {
  const needs = jobs.flatMap((job) => needsOf(job, major));
  const scopes = (Object.keys(ROLES) as Scope[]).filter((scope) => needs.some((need) => need.scope === scope));
  const named = (storages.length > 0 ? storages : STOCK_STORAGES).map((id) => `/storage/${id}`);
  const managesStorages = needs.some(
    ({ scope, privilege }) => scope === "/storage" && privilege === "Datastore.Allocate",
  );
  const pathsOf = (scope: Scope): string[] =>
    scope === "/storage/*" || (scope === "/storage" && storages.length > 0 && !managesStorages) ? named : [scope];

  const roles = scopes.map((scope) => {
    const privileges = new Set(needs.filter((need) => need.scope === scope).map(({ privilege }) => privilege));
    return `pveum role add ${ROLES[scope]} --privs "${[...privileges].sort().join(" ")}"`;
  });
  const grants = [...new Set(scopes.flatMap(pathsOf))].map((path) => {
    // A grant hides those above it, so it repeats their roles.
    const reaching = scopes.filter((scope) => pathsOf(scope).some((each) => `${path}/`.startsWith(`${each}/`)));
    const reach = path === "/" ? " --propagate 0" : "";
    return `pveum acl modify ${path} --users ${user} --roles ${reaching.map((scope) => ROLES[scope]).join(",")}${reach}`;
  });
  return [`pveum user add ${user}`, ...roles, ...grants, `pveum user token add ${user} provider --privsep 0`];
}
