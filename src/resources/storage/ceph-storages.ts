/** The storages that lie on a Ceph cluster, be it this cluster's own or another. */
import { defineObject, objectDataSource } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { type Codec, flag, text, textSet } from "../../schema/attributes.ts";
import { listCodec, splitList, trimmedCodec } from "../../schema/codecs.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import type { Change } from "../../schema/resource.ts";
import { isKnown, textIfKnown, textsIfKnown, type Values } from "../../schema/values.ts";
import { secretAt, withTwin } from "../../schema/write-only.ts";
import {
  absolutePath,
  backups,
  checkPortal,
  commonAttributes,
  directoryAttributes,
  directoryCodec,
  KEEPS_DATA,
  mountAttributes,
  storageEndpoint,
  VOLUME_CONTENT,
} from "./fields.ts";

const DEFAULT_USER = "admin";

/** Ceph calls a user `client.pve`, and Proxmox adds that prefix itself. */
const bareUser = (name: string): string => name.trim().replace(/^client\./, "");

const userCodec: Codec<string> = { encode: bareUser, decode: (name) => name, normalize: bareUser };

const withPlainLines = (file: string): string => file.trim().replace(/\r\n?/g, "\n");
const keysIn = (file: string): string[] => withPlainLines(file).match(/(?<=^[ \t]*key[ \t]*=[ \t]*)\S+/gm) ?? [];
const usersIn = (file: string): string[] => withPlainLines(file).match(/(?<=^[ \t]*\[client\.)[^\]\n]+(?=\])/gm) ?? [];

const keyringCodec: Codec<string> = { encode: withPlainLines, decode: (file) => file, normalize: withPlainLines };

/** A CephFS is mounted with the key alone. */
const bareKey = (given: string): string => keysIn(given)[0] ?? given.trim();

const keyCodec: Codec<string> = { encode: bareKey, decode: (key) => key, normalize: bareKey };

const access = {
  monitors: textSet("The monitors of another Ceph cluster. Without them, this cluster's own Ceph is used.", {
    api: "monhost",
    codec: listCodec(" ", "unordered"),
    check: (monitors) => monitors.flatMap(splitList).map(checkPortal).find(Boolean),
  }),
  username: text("The Ceph user.", { codec: userCodec, serverDefault: DEFAULT_USER }),
};

function validateUser(config: Values, report: Reporter): void {
  const users = usersIn(textIfKnown(secretAt(config, "keyring")) ?? "");
  const user = bareUser(textIfKnown(config, "username") ?? DEFAULT_USER);
  if (!isKnown(config.username) || users.length === 0 || users.includes(user)) return;
  report.error("Invalid username", `The keyring has no key of client.${user}. Write username = "${users[0]}".`, [
    "username",
  ]);
}

/** Proxmox accepts a storage that it cannot log in to, and it deletes the key along with the definition. */
function warnOfMissingKey({ prior, config, replace }: Change, report: Reporter): void {
  if (secretAt(config, "keyring") !== null) return;
  const isDropped = (prior?.keyring ?? prior?.keyring_wo_version ?? null) !== null;
  const isExternal = (textsIfKnown(config, "monitors") ?? []).length > 0;
  const isMade = !prior || replace.length > 0;
  if (isMade ? !isExternal : !isDropped) return;
  report.warn(
    "The storage will have no key of its own",
    "Unless Ceph has authentication switched off, no node will be able to use it. Set keyring or keyring_wo.",
    ["keyring"],
  );
}

export const rbd = defineObject({
  ...storageEndpoint("rbd"),
  noun: "RBD storage",
  description: `A storage for disks in a Ceph pool, which all nodes share. ${KEEPS_DATA}`,
  importExample: "ceph",
  attributes: {
    ...commonAttributes(VOLUME_CONTENT),
    pool: text("The pool, which must exist.", { replace: true, codec: trimmedCodec, serverDefault: "rbd" }),
    namespace: text("The namespace within the pool, which must exist.", { replace: true, codec: trimmedCodec }),
    data_pool: text("An erasure-coded pool for the data of new disks.", { api: "data-pool", codec: trimmedCodec }),
    krbd: flag("Whether VMs reach their disks through the kernel's driver, as containers do.", {
      serverDefault: false,
    }),
    ...access,
    ...withTwin(
      "keyring",
      text("That user's keyring file, as `ceph auth get` prints it. The cluster's own Ceph needs none.", {
        sensitive: true,
        codec: keyringCodec,
        check: (file) =>
          keysIn(file).length > 0 && usersIn(file).length > 0
            ? undefined
            : 'It must be a whole keyring file, with a line "[client.NAME]" and a line "key = …".',
      }),
    ),
  },
  validate: validateUser,
  plan: warnOfMissingKey,
});

export const cephFs = defineObject({
  ...storageEndpoint("cephfs"),
  noun: "CephFS storage",
  description: `A storage for files on a CephFS, which all nodes share. ${KEEPS_DATA}`,
  importExample: "cephfs",
  attributes: {
    ...commonAttributes(["iso", "vztmpl", "backup", "snippets", "import"]),
    create_base_path: directoryAttributes.create_base_path,
    create_subdirs: directoryAttributes.create_subdirs,
    path: text("Where the nodes mount it. The default is `/mnt/pve/<id>`.", {
      computed: true,
      replace: true,
      codec: directoryCodec,
      check: absolutePath,
    }),
    fs_name: text("The file system, where Ceph has several.", {
      api: "fs-name",
      replace: true,
      check: matching(/^[a-z][\w-]+$/i, "two or more letters, digits, hyphens and underscores, from a letter on"),
    }),
    subdirectory: text("The directory within the file system.", {
      api: "subdir",
      replace: true,
      codec: directoryCodec,
      check: absolutePath,
    }),
    fuse: flag("Whether it is mounted through FUSE.", { serverDefault: false }),
    options: mountAttributes.options,
    ...access,
    ...withTwin(
      "keyring",
      text("That user's key, alone or in its keyring file. The cluster's own Ceph needs none.", {
        sensitive: true,
        codec: keyCodec,
        check: (given) =>
          keysIn(given).length === 1 || /^\S+$/.test(given.trim())
            ? undefined
            : "It must be one key, as `ceph auth get-key` prints it, or a keyring file that holds only one.",
      }),
    ),
    backups,
  },
  validate: validateUser,
  plan: warnOfMissingKey,
});

export const rbdLookup = objectDataSource(rbd, { description: "Reads an RBD storage.", omit: ["keyring"] });

export const cephFsLookup = objectDataSource(cephFs, { description: "Reads a CephFS storage.", omit: ["keyring"] });
