import { readOrList } from "../../objects/audited.ts";
import { storageUse } from "../../objects/in-use.ts";
import type { Declaration, Row } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { apiPath } from "../../pve/api.ts";
import {
  type Attribute,
  type Codec,
  type Field,
  flag,
  integer,
  object,
  text,
  textSet,
} from "../../schema/attributes.ts";

export const checkStorageName = matching(
  /^[a-z][\w.-]*[a-z\d]$/i,
  "two or more letters, digits, dots, hyphens and underscores, from a letter to a letter or digit",
);

export const absolutePath = matching(/^\//, "an absolute path");

export const checkPortal = matching(
  /^\s*([\w.-]+(:\d+)?|\[[\da-f:]+\](:\d+)?|[\da-f]*(:[\da-f]*){2,})\s*$/i,
  'a host name or an address, with or without a port, such as "192.0.2.40"',
);

export const KEEPS_DATA = "Destroying it removes the definition and leaves the data.";

/** A path on a node, which the server stores with no doubled slash and none at the end. */
export const directoryCodec: Codec<string> = {
  encode: (path) => path.trim(),
  decode: (path) => path,
  normalize: (path) => path.replace(/\/+(\.(\/+|$))*/g, "/").replace(/(.)\/$/, "$1"),
};

export const FILE_CONTENT = ["images", "rootdir", "iso", "vztmpl", "backup", "snippets", "import"];
export const VOLUME_CONTENT = ["images", "rootdir"];

/** The storages that Proxmox's installer makes. */
const INSTALLED = ["local", "local-lvm", "local-zfs", "local-btrfs"];

type Endpoint = Pick<
  Declaration<{ readonly id: string }>,
  "adopt" | "usedAs" | "fetch" | "collection" | "path" | "id" | "digest" | "fixed" | "sharedWithOthers"
>;

export function storageEndpoint(type: string): Endpoint {
  return {
    collection: "/storage",
    path: "/storage/{id}",
    id: "{id}",
    digest: true,
    fetch: ({ id }, api) =>
      readOrList(api, api.get(apiPath`/storage/${id}`), {
        find: async () => (await api.shared<Row[]>("/storage")).find(({ storage }) => storage === id),
        needs: ["Datastore.Audit", `/storage/${id}`],
      }),
    fixed: { type },
    sharedWithOthers: ["backups"],
    adopt: { leaveOut: ({ storage }) => INSTALLED.includes(String(storage)) },
    usedAs: ({ id }) => storageUse(id),
  };
}

/** What every storage has. `content` is what its type can hold. */
export function commonAttributes(
  content: readonly string[],
): { id: Field<string> } & Record<"content" | "nodes" | "disable" | "shared", Attribute> {
  return {
    id: text("The storage's name.", {
      api: "storage",
      required: true,
      replace: true,
      check: checkStorageName,
      names: "storage",
    }),
    content: textSet("What it may hold. The type's own default applies if it is omitted.", {
      computed: true,
      oneOf: content,
      minItems: 1,
      check: (kinds) => (kinds.includes("none") && kinds.length > 1 ? '"none" goes with no other content.' : undefined),
    }),
    nodes: textSet("The nodes that have it; all of them if it is empty.", { computed: true, serverDefault: [] }),
    disable: flag("Whether it is switched off.", { default: false }),
    shared: flag("Whether all nodes see the same contents.", { output: true, serverDefault: false }),
  };
}

export const SHARED = "Declares that all nodes see the same contents. Proxmox does not make it so.";

export const directoryAttributes = {
  create_base_path: flag("Whether the directory is created if it is missing.", {
    api: "create-base-path",
    default: true,
  }),
  create_subdirs: flag("Whether a directory is created for each kind of content.", {
    api: "create-subdirs",
    default: true,
  }),
  preallocation: text("How much of a new image is allocated at once.", {
    oneOf: ["off", "metadata", "falloc", "full"],
  }),
};

export const mountAttributes = {
  server: text("The server's host name or address.", { required: true, replace: true }),
  options: text("Mount options, separated by commas."),
  snapshot_as_volume_chain: flag("Whether snapshots are chains of volumes.", {
    api: "snapshot-as-volume-chain",
    replace: true,
    serverDefault: false,
    since: "9.0",
  }),
};

const keep = (period: string): Attribute =>
  integer(`How many ${period} backups to keep.`, { option: `keep-${period}`, min: 0 });

export const backups = object(
  "How many backups it keeps. Without the block, the storage's present rules are left alone.",
  {
    max_protected_backups: integer("How many of a guest's backups may be protected; -1 for any number.", {
      api: "max-protected-backups",
      min: -1,
    }),
    // False is said by omission, so that a block without rules leaves the key unset.
    keep_all: flag("Whether to keep every backup.", {
      option: "keep-all",
      default: false,
      codec: { encode: (on) => (on ? "1" : ""), decode: (stored) => stored === "1" },
    }),
    keep_last: integer("How many of the latest backups to keep.", { option: "keep-last", min: 0 }),
    keep_hourly: keep("hourly"),
    keep_daily: keep("daily"),
    keep_weekly: keep("weekly"),
    keep_monthly: keep("monthly"),
    keep_yearly: keep("yearly"),
  },
  {
    syntax: "block",
    api: "prune-backups",
    check({ keep_all, max_protected_backups: _, ...counts }) {
      const rival = Object.entries(counts).find(([, count]) => count !== null && count !== undefined);
      return keep_all && rival ? `keep_all cannot be set together with ${rival[0]}. Remove one of the two.` : undefined;
    },
  },
);
