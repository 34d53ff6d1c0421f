import { defineObject, objectDataSource } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { flag, text } from "../../schema/attributes.ts";
import { caselessCodec, trimmedCodec } from "../../schema/codecs.ts";
import { withTwin } from "../../schema/write-only.ts";
import {
  absolutePath,
  backups,
  checkPortal,
  commonAttributes,
  directoryAttributes,
  directoryCodec,
  FILE_CONTENT,
  KEEPS_DATA,
  mountAttributes,
  SHARED,
  storageEndpoint,
  VOLUME_CONTENT,
} from "./fields.ts";

const volumeGroup = text("The volume group, which must exist.", { api: "vgname", required: true, replace: true });

export const directory = defineObject({
  ...storageEndpoint("dir"),
  noun: "directory storage",
  description: `A storage in a directory of the nodes. ${KEEPS_DATA}`,
  importExample: "archive",
  attributes: {
    ...commonAttributes([...FILE_CONTENT, "none"]),
    ...directoryAttributes,
    path: text("The directory.", { required: true, replace: true, codec: directoryCodec, check: absolutePath }),
    shared: flag(SHARED, { default: true, serverDefault: false }),
    backups,
  },
});

export const nfs = defineObject({
  ...storageEndpoint("nfs"),
  noun: "NFS storage",
  description: `A storage on an NFS export. ${KEEPS_DATA}`,
  importExample: "nas",
  attributes: {
    ...commonAttributes(FILE_CONTENT),
    ...directoryAttributes,
    ...mountAttributes,
    export: text("The exported path.", { required: true, replace: true, codec: directoryCodec, check: absolutePath }),
    backups,
  },
});

export const cifs = defineObject({
  ...storageEndpoint("cifs"),
  noun: "CIFS storage",
  description: `A storage on an SMB share. ${KEEPS_DATA}`,
  importExample: "nas",
  attributes: {
    ...commonAttributes(FILE_CONTENT),
    ...directoryAttributes,
    ...mountAttributes,
    share: text("The share's name.", { required: true, replace: true }),
    subdirectory: text("The directory within the share.", { api: "subdir", replace: true, codec: directoryCodec }),
    username: text("The user that the share is mounted as.", { required: true }),
    ...withTwin("password", text("That user's password.", { required: true, sensitive: true })),
    domain: text("That user's domain or workgroup.", { codec: caselessCodec }),
    backups,
  },
});

export const lvm = defineObject({
  ...storageEndpoint("lvm"),
  noun: "LVM storage",
  description: `A storage in an LVM volume group. ${KEEPS_DATA}`,
  importExample: "san",
  attributes: {
    ...commonAttributes(VOLUME_CONTENT),
    volume_group: volumeGroup,
    shared: flag(SHARED, { default: false }),
    wipe_removed_volumes: flag("Whether a volume is zeroed when it is removed.", { api: "saferemove", default: false }),
  },
});

export const lvmThin = defineObject({
  ...storageEndpoint("lvmthin"),
  noun: "LVM-thin storage",
  description: `A storage in an LVM thin pool. ${KEEPS_DATA}`,
  importExample: "local-lvm",
  attributes: {
    ...commonAttributes(VOLUME_CONTENT),
    volume_group: volumeGroup,
    thin_pool: text("The thin pool, which must exist.", { api: "thinpool", required: true, replace: true }),
  },
});

export const zfsPool = defineObject({
  ...storageEndpoint("zfspool"),
  noun: "ZFS storage",
  description: `A storage in a ZFS pool or dataset. ${KEEPS_DATA}`,
  importExample: "local-zfs",
  attributes: {
    ...commonAttributes(VOLUME_CONTENT),
    zfs_pool: text("The pool or dataset, which must exist.", { api: "pool", required: true, replace: true }),
    thin_provision: flag("Whether new volumes reserve no space.", { api: "sparse", serverDefault: false }),
    blocksize: text("The block size of new volumes, such as `16k`.", { codec: caselessCodec }),
  },
});

export const iscsi = defineObject({
  ...storageEndpoint("iscsi"),
  noun: "iSCSI storage",
  description: `The LUNs of an iSCSI target, which all nodes share. Proxmox makes no disks on it: a VM takes a whole LUN as its \`volume\`, or an LVM storage lies on one, for which \`content\` should be \`["none"]\`. ${KEEPS_DATA}`,
  importExample: "san",
  attributes: {
    ...commonAttributes(["images", "none"]),
    portal: text("The server's host name or address, with or without a port.", {
      required: true,
      replace: true,
      codec: caselessCodec,
      check: checkPortal,
    }),
    target: text("The target's name.", {
      required: true,
      replace: true,
      codec: trimmedCodec,
      check: matching(/^\s*\S+\s*$/, 'one name, such as "iqn.2026-01.com.example:vms"'),
    }),
  },
});

export const btrfs = defineObject({
  ...storageEndpoint("btrfs"),
  noun: "BTRFS storage",
  description: `A storage in a directory of a BTRFS file system, whose disks can have snapshots. ${KEEPS_DATA}`,
  importExample: "local-btrfs",
  attributes: {
    ...commonAttributes([...FILE_CONTENT, "none"]),
    ...directoryAttributes,
    path: text("The directory.", { required: true, replace: true, codec: directoryCodec, check: absolutePath }),
    is_mountpoint: text("Keeps the storage offline while nothing is mounted: `yes` for `path`, or the mount point.", {
      check: matching(/^(\/.*|1|0|yes|no|on|off|true|false)$/i, '"yes", "no" or an absolute path'),
    }),
    nocow: flag("Whether new disks do without copy-on-write, and so without checksums.", { serverDefault: false }),
    shared: flag(SHARED, { default: false }),
    backups,
  },
});

export const iscsiLookup = objectDataSource(iscsi, { description: "Reads an iSCSI storage." });

export const btrfsLookup = objectDataSource(btrfs, { description: "Reads a BTRFS storage." });
