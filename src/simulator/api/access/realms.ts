/** `/access/domains`: the entries of `domains.cfg`, and the passwords that each type of realm checks. */
import { assertUnmodified, fail } from "../../core/errors.ts";
import { configId, digest, listOf } from "../../core/formats.ts";
import { declared, flag, oneOf, required, text, typed } from "../../core/params.ts";
import type { Options } from "../../core/properties.ts";
import { del, get, needs, needsAny, post, put, type Route, world } from "../../core/route.ts";
import { sha1, splitList, truthy } from "../../core/text.ts";
import { ROOT } from "../../model/access.ts";
import { type Cluster, slice } from "../../model/cluster.ts";
import { type DirectoryDescription, isUnreachable, outside } from "../../model/outside.ts";
import { REALM_KEYS, realmOptions, realmTfa, syncDefaults } from "./realm-options.ts";
import { realmId, splitUserId } from "./rules.ts";

export interface Realm {
  readonly type: string;
  readonly options: Options;
}

const LOCK = "file-domains_cfg";
const BUILT_IN: Readonly<Options> = {
  pve: "Proxmox VE authentication server",
  pam: "Linux PAM standard authentication",
};
const allow = needs("/access/realm", "Realm.Allocate");
const realm = required(realmId);

export const realms = slice(
  () =>
    new Map<string, Realm>(Object.entries(BUILT_IN).map(([type, comment]) => [type, { type, options: { comment } }])),
);

export const isDirectory = ({ type }: Realm): boolean => type === "ldap" || type === "ad";

/** The server behind an LDAP or AD realm. One that the cluster file does not declare is empty. */
export function directoryOf(cluster: Cluster, { options }: Realm): Partial<DirectoryDescription> {
  const server = [options.server1, options.server2].find((host) => host && !isUnreachable(host));
  if (!server) fail("Name or service not known");
  return outside(cluster).directories.find((directory) => directory.server === server) ?? {};
}

/** A realm may ignore letter case, in which case this is the user's stored spelling. */
export function canonicalUserId(cluster: Cluster, id: string): string {
  if (realms(cluster).get(id.split("@").at(-1) ?? "")?.options["case-sensitive"] !== "0") return id;
  return [...cluster.access.users.keys()].find((known) => known.toLowerCase() === id.toLowerCase()) ?? id;
}

function realmOf(cluster: Cluster, userid: string): Realm {
  const { realm: id } = splitUserId(userid);
  return realms(cluster).get(id) ?? fail(`auth domain '${id}' does not exist`);
}

/** The simulated nodes have one system account, root. */
export function assertPasswordSettable(cluster: Cluster, userid: string): void {
  const { type } = realmOf(cluster, userid);
  if (type === "pve" || userid === ROOT) return;
  if (type === "pam") fail(`change password failed: user '${splitUserId(userid).name}' does not exist`);
  fail(`can't set password on auth type '${type}'`);
}

export function assertPassword(cluster: Cluster, userid: string, password: string): void {
  const found = realmOf(cluster, userid);
  const account = isDirectory(found)
    ? directoryOf(cluster, found).users?.find(({ name }) => name === splitUserId(userid).name)
    : cluster.access.users.get(userid);
  if (!password || account?.password !== password) fail("invalid credentials");
}

/** `full` and `purge` are older spellings of `remove-vanished`. */
export function modernSyncOptions({ full, purge, ...options }: Options): Options {
  const implied = [truthy(full) && "entry;properties", truthy(purge) && "acl"].filter(Boolean).join(";");
  return implied ? { "remove-vanished": implied, ...options } : options;
}

const configDigest = (cluster: Cluster): string => sha1(JSON.stringify([...realms(cluster)]));

/** Checks and stores a realm. The bind password is not part of its definition. */
function save(cluster: Cluster, id: string, { type, options: kept }: Realm, sent: Readonly<Options>): void {
  const { realm: _realm, type: _type, password: _password, "check-connection": check, ...changes } = sent;
  const { required: needed, optional } = REALM_KEYS[type] ?? {};
  const options = Object.fromEntries(Object.entries({ ...kept, ...changes }).filter(([, value]) => value !== ""));
  const next = { type, options };
  if (check !== undefined && !isDirectory(next)) {
    fail("'check-connection' parameter can only be set for realms of type 'ldap' or 'ad'");
  }
  const known = splitList(["comment default", needed, optional].join(" "));
  for (const key of Object.keys(changes)) if (!known.includes(key)) fail(`unexpected property '${key}'`);
  for (const key of splitList(needed)) {
    const section = realms(cluster).has(id) ? `section '${id}' - ` : "";
    if (options[key] === undefined) fail(`${section}missing value for required option '${key}'`);
  }
  if (truthy(check)) directoryOf(cluster, next);
  const defaults = changes["sync-defaults-options"];
  if (defaults) options["sync-defaults-options"] = syncDefaults.print(modernSyncOptions(syncDefaults.parse(defaults)));
  if (truthy(changes.default)) for (const other of realms(cluster).values()) delete other.options.default;
  if (id === type && BUILT_IN[id]) options.comment ??= BUILT_IN[id];
  realms(cluster).set(id, next);
}

function realmNamed(cluster: Cluster, id: string): Realm {
  return realms(cluster).get(id) ?? fail(`domain '${id}' does not exist`);
}

const params = { ...realmOptions, realm, "check-connection": flag };

const create = post(
  "/access/domains",
  { allow, params: { ...params, type: required(oneOf("ad ldap openid pam pve")), "username-claim": text() } },
  ({ cluster, raw }, { realm: id, type }) => {
    const add = (): void => {
      if (realms(cluster).has(id)) fail(`domain '${id}' already exists`);
      if (type in BUILT_IN) fail(`unable to create builtin type '${type}'`);
      save(cluster, id, { type, options: {} }, raw);
    };
    return cluster.locked(LOCK, add, "add auth server failed");
  },
);

const update = put(
  "/access/domains/{realm}",
  { allow, params: { ...params, digest, delete: listOf(configId) } },
  ({ cluster, raw: { digest: sentDigest, delete: deleted, ...sent } }, { realm: id }) => {
    const change = (): void => {
      assertUnmodified(configDigest(cluster), sentDigest);
      const { type, options } = realmNamed(cluster, id);
      if (!deleted && Object.keys(sent).every((key) => key === "realm" || key === "check-connection")) {
        fail("no options specified");
      }
      const kept = Object.entries(options).filter(([key]) => !splitList(deleted).includes(key));
      save(cluster, id, { type, options: Object.fromEntries(kept) }, sent);
    };
    return cluster.locked(LOCK, change, "update auth server failed");
  },
);

export const realmRoutes: readonly Route[] = [
  get("/access/domains", { allow: world }, ({ cluster }) =>
    [...realms(cluster)].map(([id, { type, options }]) => ({
      realm: id,
      type,
      comment: options.comment,
      default: truthy(options.default) ? 1 : undefined,
      tfa: realmTfa.parse(options.tfa).type,
    })),
  ),
  get(
    "/access/domains/{realm}",
    { allow: needsAny("/access/realm", "Realm.Allocate", "Sys.Audit"), params: { realm } },
    ({ cluster }, { realm: id }) => {
      const { type, options } = realmNamed(cluster, id);
      const values = Object.entries(options).map(([key, value]) => [
        key,
        typed(declared(realmOptions, key, cluster.pve), value),
      ]);
      const plugin = id === "pam" ? "PVE::Auth::PAM" : undefined;
      return { ...Object.fromEntries(values), type, plugin, digest: configDigest(cluster) };
    },
  ),
  create,
  update,
  del("/access/domains/{realm}", { allow, params: { realm } }, ({ cluster }, { realm: id }) => {
    const remove = (): void => {
      if (!realms(cluster).delete(id)) fail(`authentication domain '${id}' does not exist`);
      if (Object.hasOwn(BUILT_IN, id)) save(cluster, id, { type: id, options: {} }, {});
    };
    return cluster.locked(LOCK, remove, "delete auth server failed");
  }),
];
