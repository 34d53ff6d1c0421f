/** The keys of a storage's definition, and which of them each plugin takes. */
import { isIP } from "node:net";
import { fail } from "../../core/errors.ts";
import { checked, configId, listOf, nodeName, volumeId } from "../../core/formats.ts";
import { decimal, flag, integer, oneOf, only, text } from "../../core/params.ts";
import { properties } from "../../core/properties.ts";
import { needsAny } from "../../core/route.ts";

export const maySee = needsAny("/storage/{storage}", "Datastore.Audit", "Datastore.AllocateSpace");

const TYPES = "btrfs cephfs cifs dir esxi iscsi iscsidirect lvm lvmthin nfs pbs rbd zfs zfspool";
export const storageType = oneOf(TYPES, TYPES.replace("esxi", "esxi glusterfs"));
export const contentType = checked(
  /^(images|rootdir|vztmpl|iso|backup|snippets|import|none)$/,
  "invalid content type '%s'",
);

const path = checked(/^\/[^;()]/, "value does not look like a valid absolute path");
const lvmName = checked(/^[a-z0-9][\w.-]*[a-z0-9]$/i, "lvm name '%s' contains illegal characters");
const portal = checked(/^([\w.-]+|\[?[\da-f:]+\]?)(:\d+)?$/i, "value does not look like a valid portal address");
const server = checked(
  (value) => isIP(value) > 0 || /^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/i.test(value),
  "value does not look like a valid server name or IP address",
);
const each = <P>(names: string, param: P): Record<string, P> =>
  Object.fromEntries(names.split(" ").map((name) => [name, param]));

export const pruneBackups = properties(
  { "keep-all": flag, ...each("keep-last keep-hourly keep-daily keep-weekly keep-monthly keep-yearly", integer(0)) },
  {
    verify: ({ "keep-all": all, ...counts }) => {
      if (all === "1" && Object.values(counts).some(Number))
        fail("keep-all cannot be set together with other options.");
    },
  },
);

/** Keys that an update may carry. */
export const changeableOptions = {
  ...each("blocksize comstar_hg comstar_tg data-pool encryption-key is_mountpoint keyring lio_tpg", text()),
  ...each("master-pubkey namespace pool saferemove_throughput username", text()),
  ...each("create-base-path create-subdirs disable fuse krbd mkdir nocow nowritecache saferemove shared", flag),
  ...each("skip-cert-verification sparse tagged_only", flag),
  ...each("domain password", text({ maxLength: 256 })),
  ...each("mountpoint subdir zfs-base-path", path),
  bwlimit: properties(each("clone default migration move restore", decimal(0))),
  content: listOf(contentType),
  "content-dirs": listOf(checked(/^[a-z]+=(?!.*\.\.).+$/, "invalid override '%s'")),
  fingerprint: text({ pattern: /([A-Fa-f0-9]{2}:){31}[A-Fa-f0-9]{2}/ }),
  format: oneOf("raw qcow2 subvol vmdk"),
  "fs-name": configId,
  "max-protected-backups": integer(-1),
  maxfiles: only(8, integer(0)),
  monhost: listOf(portal),
  nodes: listOf(nodeName),
  options: checked(/^\S+$/, "invalid options '%s'"),
  port: integer(1, 65535),
  preallocation: oneOf("off metadata falloc full"),
  "prune-backups": pruneBackups,
  "saferemove-stepsize": only(9, { ...integer(), values: ["1", "2", "4", "8", "16", "32"] }),
  server,
  server2: only(8, { ...server, requires: "server" }),
  smbversion: oneOf("default 2.0 2.1 3 3.0 3.11"),
  "snapshot-as-volume-chain": only(9, flag),
  transport: only(8, oneOf("tcp rdma unix")),
};

export const allOptions = {
  ...changeableOptions,
  ...each("authsupported datastore iscsiprovider share target", text()),
  ...each("export path", path),
  ...each("thinpool vgname", lvmName),
  base: volumeId,
  portal,
  volume: only(8, text()),
};

/** Lists are separated by spaces. */
export interface Plugin {
  /** Needed at creation, and fixed from then on. */
  readonly required: string;
  readonly optional: string;
  /** Optional at creation, and fixed from then on. */
  readonly fixed?: string;
  readonly content: string;
  readonly defaultContent: string;
}

const ANY = "nodes disable content";
const BACKUPS = "prune-backups max-protected-backups maxfiles";
const FILES = `${ANY} ${BACKUPS} content-dirs format mkdir create-base-path create-subdirs bwlimit`;
const FILE_CONTENT = "vztmpl iso backup snippets import";
const disks = { content: "images rootdir", defaultContent: "images" };
const share = {
  fixed: "snapshot-as-volume-chain",
  content: `images rootdir ${FILE_CONTENT}`,
  defaultContent: "images",
};

export const PLUGINS: Readonly<Record<string, Plugin>> = {
  dir: {
    ...share,
    required: "path",
    optional: `${FILES} shared is_mountpoint preallocation`,
    content: `${share.content} none`,
    defaultContent: "images,rootdir",
  },
  btrfs: {
    required: "path",
    optional: `${ANY} ${BACKUPS} shared format is_mountpoint nocow mkdir create-base-path create-subdirs preallocation`,
    content: `${share.content} none`,
    defaultContent: "images,rootdir",
  },
  iscsi: { required: "portal target", optional: `${ANY} bwlimit`, content: "images none", defaultContent: "images" },
  nfs: { ...share, required: "path server export", optional: `${FILES} options preallocation` },
  cifs: {
    ...share,
    required: "path server share",
    optional: `${FILES} subdir username password domain smbversion options preallocation`,
  },
  cephfs: {
    required: "path",
    optional: `${FILES} monhost subdir options username fuse keyring fs-name`,
    content: FILE_CONTENT,
    defaultContent: "backup",
  },
  lvm: {
    ...disks,
    required: "vgname",
    fixed: "base",
    optional: `${ANY} shared saferemove saferemove-stepsize saferemove_throughput tagged_only bwlimit snapshot-as-volume-chain`,
  },
  lvmthin: { ...disks, required: "thinpool vgname", optional: `${ANY} bwlimit`, defaultContent: "images,rootdir" },
  zfspool: {
    ...disks,
    required: "pool",
    optional: `${ANY} blocksize sparse bwlimit mountpoint`,
    defaultContent: "images,rootdir",
  },
  rbd: { ...disks, required: "", optional: `${ANY} monhost pool data-pool namespace username krbd keyring bwlimit` },
  pbs: {
    required: "server datastore",
    optional: `${ANY} ${BACKUPS} namespace port username password encryption-key master-pubkey fingerprint`,
    content: "backup none",
    defaultContent: "backup",
  },
};
