import { readOrKeep } from "../../objects/absence.ts";
import { type Row, textOf, type Write } from "../../objects/index.ts";
import type { Api } from "../../pve/api.ts";
import { PveError } from "../../pve/errors.ts";
import { privilegesOn } from "../../pve/privileges.ts";
import { type Codec, field, flag, type StateOf, text, types } from "../../schema/attributes.ts";
import { flagCodec } from "../../schema/codecs.ts";

/** Who holds a role. */
export interface Holder {
  readonly type: "user" | "group" | "token";
  readonly id: string;
}

/** Spells a path as the server does: one leading slash, none doubled, none at the end. */
function normalizePath(path: string): string {
  return `/${path.trim().split("/").filter(Boolean).join("/")}`;
}

export const pathCodec: Codec<string> = { encode: normalizePath, decode: (path) => path, normalize: normalizePath };

const grantAttributes = {
  path: text("What the role applies to, such as `/vms` or `/storage/local`.", { required: true, codec: pathCodec }),
  role_id: text("The role to grant.", { required: true }),
  propagate: flag("Whether the role also applies below the path.", { default: false }),
};

export type Grant = StateOf<typeof grantAttributes>;

export const inlineGrants = field(
  types.set(types.object(grantAttributes)),
  "Roles that it holds. Grants made in any other way are left alone.",
  { syntax: "block", api: false },
);

export const allGrants = field(types.set(types.object(grantAttributes)), "Every role that it holds, by path.", {
  syntax: "plain",
  output: true,
  api: false,
});

export async function grantsOf(api: Api, holder: Holder): Promise<Grant[]> {
  const rows = await api.shared<Row[]>("/access/acl");
  return rows
    .filter(({ type, ugid }) => type === holder.type && textOf(ugid) === holder.id)
    .map((row) => ({
      path: textOf(row.path),
      role_id: textOf(row.roleid),
      propagate: flagCodec.decode(textOf(row.propagate ?? 1)),
    }));
}

function findGrant(grants: readonly Grant[], { path, role_id }: Grant): Grant | undefined {
  return grants.find((each) => each.role_id === role_id && normalizePath(each.path) === normalizePath(path));
}

/** The privilege that allows granting roles below each of these paths, as Permissions.Modify does everywhere. */
const DELEGATING: Readonly<Record<string, string>> = {
  storage: "Datastore.Allocate",
  vms: "VM.Allocate",
  pool: "Pool.Allocate",
};

/** Whether the list of grants would show the login those on this path. */
async function seesGrantsOn(api: Api, path: string): Promise<boolean> {
  if ((await api.shared<Row[]>("/access/acl")).some((row) => row.path === path)) return true;
  if ((await privilegesOn(api, "/access")).has("Sys.Audit")) return true;
  const [held, [, top = "", below]] = [await privilegesOn(api, path), path.split("/")];
  return held.has("Permissions.Modify") || (below !== undefined && held.has(DELEGATING[top] ?? ""));
}

/** The grant as the server holds it. Undefined is proof that there is none. */
export async function fetchGrant(api: Api, holder: Holder, grant: Grant): Promise<Grant | undefined> {
  const [found, path] = [findGrant(await grantsOf(api, holder), grant), normalizePath(grant.path)];
  if (found || (await seesGrantsOn(api, path))) return found;
  const remedy = `It needs Sys.Audit on /access, or Permissions.Modify on ${path}.`;
  throw new PveError("forbidden", `${api.user} may not list the grants on ${path}\n${remedy}`);
}

export async function writeGrant(api: Api, holder: Holder, grant: Grant, action: "grant" | "revoke"): Promise<void> {
  const params = {
    path: normalizePath(grant.path),
    roles: grant.role_id,
    [`${holder.type}s`]: holder.id,
    ...(action === "grant" ? { propagate: grant.propagate } : { delete: true }),
  };
  await api.write("PUT", "/access/acl", params, { idempotent: true });
}

/** What has become of the listed grants. Others are not reported, so that a list never takes a `proxmox_acl`'s away. */
export async function refreshGrants(api: Api, holder: Holder, listed: readonly Grant[] | null): Promise<Grant[]> {
  const refreshed = (listed ?? []).map(async (grant) => {
    const title = `The grant of ${grant.role_id} on ${grant.path} to ${holder.id}`;
    const held = await readOrKeep<Grant>(api, title, () => fetchGrant(api, holder, grant));
    return held ? [{ ...grant, propagate: held.propagate ?? grant.propagate }] : [];
  });
  return (await Promise.all(refreshed)).flat();
}

/** Grants before it revokes, so that access never lapses on the way. A holder's grants go with it when it is deleted. */
export async function writeGrants(
  holder: Holder,
  write: Write<{ readonly acl: readonly Grant[] | null }>,
): Promise<void> {
  if (write.kind === "delete") return;
  const [before, after] = [write.prior?.acl ?? [], write.state.acl ?? []];
  for (const grant of after) {
    if (findGrant(before, grant)?.propagate !== grant.propagate) await writeGrant(write.api, holder, grant, "grant");
  }
  const dropped = before.filter((grant) => !findGrant(after, grant));
  // The server refuses to revoke a role that no longer exists.
  for (const grant of await refreshGrants(write.api, holder, dropped))
    await writeGrant(write.api, holder, grant, "revoke");
}
