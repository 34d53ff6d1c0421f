/** `/storage`: the entries of `storage.cfg`. */

import { createHash, randomBytes } from "node:crypto";
import { posix } from "node:path";
import { ApiError, assertUnmodified, fail } from "../../core/errors.ts";
import { configId, digest, listOf, storageId } from "../../core/formats.ts";
import { declared, required, typed } from "../../core/params.ts";
import { anyUser, del, get, needs, post, put, type Route } from "../../core/route.ts";
import { GiB, sha1, sortedEntries, splitList } from "../../core/text.ts";
import { activate, makesDirectory } from "../../model/activation.ts";
import { type Cluster, type ClusterNode, slice } from "../../model/cluster.ts";
import { isUnreachable } from "../../model/outside.ts";
import { Storage, storageOf } from "../../model/storage.ts";
import { allOptions, changeableOptions, PLUGINS, type Plugin, storageType } from "./options.ts";

type Options = Record<string, string>;

const LOCK = "file-storage_cfg";
const mayDefine = needs("/storage", "Datastore.Allocate");

/** Removing a definition leaves its data, which a later definition of the same place finds again. */
const abandoned = slice(() => new Map<string, Storage>());

function placeOf({ type, options }: Storage): string {
  const keys = "server monhost portal target vgname thinpool pool datastore namespace".split(" ");
  return [type, options.export ?? options.share ?? options.path, ...keys.map((key) => options[key])].join(" ");
}

const isLocalDirectory = (type: string): boolean => type === "dir" || type === "btrfs";

function configDigest(cluster: Cluster): string {
  return sha1(JSON.stringify([...cluster.storages].map(([id, { options }]) => [id, sortedEntries(options)])));
}

function present(cluster: Cluster, storage: Storage): Record<string, unknown> {
  const options = Object.entries(storage.options).map(([key, value]) => [
    key,
    typed(declared(allOptions, key, cluster.pve), value),
  ]);
  const always = storage.traits.shared ? { shared: 1 } : {};
  return {
    ...Object.fromEntries(options),
    ...always,
    storage: storage.id,
    type: storage.type,
    digest: configDigest(cluster),
  };
}

function pluginOf(type: string): Plugin {
  const plugin = PLUGINS[type];
  if (!plugin) throw new ApiError(501, `storage type '${type}' is not simulated\n`);
  return plugin;
}

const lists = (key: string, ...texts: (string | undefined)[]): boolean => splitList(texts.join(" ")).includes(key);

/** Content that the plugin cannot hold is dropped without complaint. */
function supportedContent(plugin: Plugin, value: string): string {
  const kept = [...new Set(splitList(value))].filter((content) => lists(content, plugin.content));
  if (kept.includes("none") && kept.length > 1) fail("unable to combine 'none' with other content types");
  if (kept.length === 0 && !lists("none", plugin.content)) fail("storage does not support content type 'none'");
  return kept.join(",") || "none";
}

function checkOptions(plugin: Plugin, sent: Options, creating: boolean): Options {
  const options = { ...sent };
  for (const [key, value] of Object.entries(sent)) {
    if (!creating && lists(key, plugin.required, plugin.fixed)) fail(`can't change value of fixed parameter '${key}'`);
    if (!lists(key, plugin.required, plugin.fixed, plugin.optional)) fail(`unexpected property '${key}'`);
    if (/[\r\n]/.test(value) && !lists(key, "keyring encryption-key master-pubkey"))
      fail("property contains a line feed");
  }
  if (sent.content !== undefined) options.content = supportedContent(plugin, sent.content);
  if (sent.nodes !== undefined) options.nodes = [...new Set(splitList(sent.nodes))].join(",");
  return options;
}

function newOptions(id: string, type: string, sent: Options): Options {
  const plugin = pluginOf(type);
  const mounted: Options = !isLocalDirectory(type) && lists("path", plugin.required) ? { path: `/mnt/pve/${id}` } : {};
  const options = checkOptions(plugin, { content: plugin.defaultContent, ...mounted, ...sent }, true);
  for (const key of splitList(plugin.required)) options[key] ?? fail(`missing value for required option '${key}'`);
  if (type === "zfspool") options.mountpoint ??= `/${options.pool}`;
  if (isLocalDirectory(type) && options.path) {
    if (!/^\/[-/\w.@]+$/.test(options.path)) fail(`illegal path for directory storage: ${options.path}`);
    options.path = posix.normalize(options.path).replace(/(.)\/$/, "$1");
  }
  return options;
}

function encryptionKey(sent: string): { key: string; fingerprint: string } {
  const data = randomBytes(32).toString("base64");
  const made = createHash("sha256").update(data).digest("hex").replace(/..\B/g, "$&:");
  const now = new Date().toISOString().replace(/\.\d+Z/, "+00:00");
  const key =
    sent === "autogen" ? JSON.stringify({ kdf: null, created: now, modified: now, data, fingerprint: made }) : sent;
  try {
    const parsed: { data?: string; fingerprint?: string } = JSON.parse(key);
    if (parsed.data !== undefined) return { key, fingerprint: parsed.fingerprint ?? "1" };
  } catch {
    // Refused below, like JSON that is no key.
  }
  return fail("Value does not seems like a valid, JSON formatted encryption key!");
}

/** Stores `options`, without the secrets, which never read back. Returns the reply, where a PBS key shows this once. */
function applyOptions(storage: Storage, options: Options): Record<string, unknown> {
  const { password, keyring, "encryption-key": sentKey, "master-pubkey": master, ...plain } = options;
  const { key, fingerprint } =
    sentKey === undefined ? { key: undefined, fingerprint: undefined } : encryptionKey(sentKey);
  if (master && !fingerprint && !storage.options["encryption-key"]) {
    fail("'master-pubkey' can only be used together with 'encryption-key'");
  }
  Object.assign(storage.secrets, password !== undefined && { password }, keyring !== undefined && { keyring });
  Object.assign(
    storage.options,
    plain,
    fingerprint && { "encryption-key": fingerprint },
    master && { "master-pubkey": "1" },
  );
  for (const [name, value] of Object.entries(plain))
    if (value === "" || (name === "disable" && value === "0")) delete storage.options[name];
  return {
    storage: storage.id,
    type: storage.type,
    config: storage.type === "pbs" ? { "encryption-key": key } : undefined,
  };
}

/** A node has the usual directories of Debian, those of storages that were defined before, and its disks' mount points. */
function hasDirectory(cluster: Cluster, path: string): boolean {
  const known = [...cluster.storages.values(), ...abandoned(cluster).values()].filter((each) => !each.lacksDirectory);
  const paths = ["/home", "/media", "/mnt/pve", "/opt", "/srv", "/tmp", "/var/lib/vz", "/var/tmp"];
  paths.push(...known.flatMap(({ options }) => options.path ?? []));
  if (cluster.isBeingFurnished) return true;
  return /^\/mnt\/pve\/[^/]+$/.test(path) || paths.some((each) => `${each}/`.startsWith(`${path}/`));
}

/** Every pretended iSCSI target offers one LUN. */
function addFirstLun(storage: Storage): void {
  if (storage.type !== "iscsi") return;
  storage.put("", `0.0.0.scsi-36001405${sha1(storage.options.target ?? "").slice(0, 25)}`, { size: 100 * GiB });
}

function recoverVolumes(cluster: Cluster, storage: Storage): void {
  const former = abandoned(cluster).get(placeOf(storage));
  for (const node of cluster.nodes.keys()) {
    for (const volume of former?.volumes(node) ?? []) storage.put(node, volume.name, volume);
  }
}

/** A node that joins loses its definitions, and keeps its data for those of the cluster that name the same place. */
export function bringVolumes(cluster: Cluster, { name }: ClusterNode, former: Cluster): void {
  const known = [...cluster.storages.values(), ...abandoned(cluster).values()];
  for (const own of [...former.storages.values()].filter(({ shared }) => !shared)) {
    const same = known.find((storage) => placeOf(storage) === placeOf(own));
    if (!same) abandoned(cluster).set(placeOf(own), own);
    else if (!same.shared) for (const volume of own.volumes(name)) same.put(name, volume.name, volume);
  }
}

const create = post(
  "/storage",
  { allow: mayDefine, params: { ...allOptions, storage: required(storageId), type: required(storageType) } },
  ({ cluster, node, raw }, { storage: id, type }) => {
    const { storage: _id, type: _type, ...sent } = raw;
    const options = newOptions(id, type, sent);
    const define = (): unknown => {
      if (cluster.storages.has(id)) fail(`storage ID '${id}' already defined`);
      const storage = new Storage(id, type, {});
      const reply = applyOptions(storage, options);
      if (storage.isEnabledOn(node.name) && isUnreachable(options.server)) fail(`storage '${id}' is not online`);
      storage.lacksDirectory =
        isLocalDirectory(type) && !makesDirectory(storage) && !hasDirectory(cluster, options.path ?? "");
      // Activating an RBD storage does nothing, so monitors that cannot be reached show only later.
      if (storage.isEnabledOn(node.name) && type !== "rbd") activate(cluster, storage, node.name);
      recoverVolumes(cluster, storage);
      addFirstLun(storage);
      cluster.storages.set(id, storage);
      return reply;
    };
    return cluster.locked(LOCK, define, "create storage failed");
  },
);

function checkDeletion(plugin: Plugin, key: string, options: Options): void {
  if (lists(key, plugin.required)) fail(`unable to delete required option '${key}'`);
  if (lists(key, plugin.fixed)) fail(`unable to delete fixed option '${key}'`);
  if (!lists(key, plugin.optional)) fail(`no such option '${key}'`);
  if (options[key] !== undefined) fail(`cannot set and delete property '${key}' at the same time!`);
}

const update = put(
  "/storage/{storage}",
  { allow: mayDefine, params: { ...changeableOptions, digest, delete: listOf(configId) } },
  ({ cluster, raw }, { storage: id }) => {
    const { storage: _id, digest: sentDigest, delete: deleted, ...sent } = raw;
    const change = (): unknown => {
      assertUnmodified(configDigest(cluster), sentDigest);
      const storage = storageOf(cluster, id);
      const plugin = pluginOf(storage.type);
      const options = checkOptions(plugin, sent, false);
      for (const key of splitList(deleted)) checkDeletion(plugin, key, options);
      if (makesDirectory(storage)) storage.lacksDirectory = false;
      const reply = applyOptions(storage, options);
      for (const key of splitList(deleted)) {
        delete storage.options[key];
        delete storage.secrets[key];
      }
      storage.options.content ??= plugin.defaultContent;
      if (id === "local") delete storage.options.nodes;
      return reply;
    };
    return cluster.locked(LOCK, change, "update storage failed");
  },
);

const remove = del("/storage/{storage}", { allow: mayDefine }, async ({ cluster }, { storage: id }) => {
  const forget = (): void => {
    const storage = storageOf(cluster, id);
    // Proxmox puts `local` back whenever it reads the file.
    if (id === "local") storage.options.content = "backup,images,iso,rootdir,snippets,vztmpl";
    else cluster.storages.delete(id);
    abandoned(cluster).set(placeOf(storage), storage);
  };
  await cluster.locked(LOCK, forget, "delete storage failed");
  const { access } = cluster;
  access.acl = access.acl.filter((entry) => entry.path !== `/storage/${id}`);
  for (const pool of access.pools.values()) pool.storages.delete(id);
});

export const definitionRoutes: readonly Route[] = [
  get("/storage", { allow: anyUser, params: { type: storageType } }, ({ cluster, caller }, { type }) =>
    [...cluster.storages.values()]
      .filter((storage) => (type ?? storage.type) === storage.type)
      .filter(({ id }) => caller.canAny(`/storage/${id}`, "Datastore.Audit", "Datastore.AllocateSpace"))
      .map((storage) => present(cluster, storage)),
  ),
  get("/storage/{storage}", { allow: needs("/storage/{storage}", "Datastore.Allocate") }, ({ cluster }, { storage }) =>
    present(cluster, storageOf(cluster, storage)),
  ),
  create,
  update,
  remove,
];
