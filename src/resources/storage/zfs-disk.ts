import { defineObject, idOutput, type Row } from "../../objects/index.ts";
import { type Api, apiPath } from "../../pve/api.ts";
import { PveError } from "../../pve/errors.ts";
import { flag, integer, object, text, textList } from "../../schema/attributes.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import type { Change } from "../../schema/resource.ts";
import { isKnown, textIfKnown, textsIfKnown, type Values } from "../../schema/values.ts";
import { checkStorageName } from "./fields.ts";
import { announcePoolLoss, refusePoolReplacement } from "./pool-plan.ts";

const FEWEST_DISKS: Readonly<Record<string, number>> = {
  single: 1,
  mirror: 2,
  raid10: 4,
  raidz: 3,
  raidz2: 4,
  raidz3: 5,
  draid: 3,
  draid2: 4,
  draid3: 5,
};

function validate(config: Values, report: Reporter): void {
  const level = textIfKnown(config, "raidlevel");
  if (level === undefined) return;
  if (isKnown(config.draid_config) && level.startsWith("draid") !== Boolean(config.draid_config)) {
    report.error("Invalid draid_config", "Set it when raidlevel is a dRAID level, and only then.", ["draid_config"]);
  }
  const count = isKnown(config.devices) ? textsIfKnown(config, "devices")?.length : undefined;
  if (count === undefined) return;
  const fewest = FEWEST_DISKS[level] ?? 1;
  const need =
    (count < fewest && `at least ${fewest}`) ||
    (level === "single" && count > 1 && "exactly 1") ||
    (level === "raid10" && count % 2 === 1 && "an even number");
  if (need) report.error("Invalid devices", `${level} needs ${need}, and there are ${count}.`, ["devices"]);
}

/** A layout that the state lacks, as after an import, is taken to describe the pool: only a changed one is refused. */
function plan(change: Change, report: Reporter): void {
  const untold = Object.keys(change.prior ?? {}).filter((name) => change.prior?.[name] === null);
  refusePoolReplacement("ZFS pool", change, ["add_storage", ...untold], report);
}

/** The list has only imported pools, so it proves nothing of one whose disks still hold ZFS. */
async function requireWiped(api: Api, node: string, pool: string, devices: readonly string[]): Promise<void> {
  const disks = await api.get<Row[]>(apiPath`/nodes/${node}/disks/list`, { skipsmart: true });
  const held = devices.find((device) =>
    disks.some(({ used, devpath, by_id_link }) => used === "ZFS" && [devpath, by_id_link].includes(device)),
  );
  if (!held) return;
  const remedy = `Import it with \`zpool import ${pool}\` on ${node}, or wipe its disks if it was destroyed.`;
  throw new PveError("unavailable", `The pool ${pool} is not imported, but ${held} still holds ZFS\n${remedy}`);
}

export const zfsDisk = defineObject({
  noun: "ZFS pool",
  description:
    "A ZFS pool on a node's unused disks. Destroying it destroys its data, so an edit that would replace it is refused.",
  collection: "/nodes/{node_name}/disks/zfs",
  path: "/nodes/{node_name}/disks/zfs/{name}",
  id: "{node_name}/{name}",
  importExample: "pve/tank",
  // The server does not tell how a pool was made.
  adopt: false,
  tasks: true,
  planDelete: ({ name }, op) => announcePoolLoss("ZFS pool", name, op),
  unreadable: ["devices", "raidlevel", "ashift", "compression", "draid_config", "add_storage"],
  attributes: {
    id: idOutput,
    node_name: text("The node that has the disks.", { required: true, replace: true }),
    name: text("The pool's name.", { required: true, replace: true, check: checkStorageName }),
    devices: textList("The disks, such as `/dev/sdb`.", { required: true, replace: true }),
    raidlevel: text("How the disks are combined.", { required: true, replace: true, oneOf: Object.keys(FEWEST_DISKS) }),
    ashift: integer("The sector size, as a power of two.", { replace: true, min: 9, max: 16 }),
    compression: text("The compression algorithm.", {
      replace: true,
      oneOf: ["on", "off", "gzip", "lz4", "lzjb", "zle", "zstd"],
    }),
    draid_config: object(
      "The layout of a dRAID pool.",
      {
        data: integer("Data disks in each redundancy group.", { required: true, min: 1 }),
        spares: integer("Distributed spares.", { required: true, min: 0 }),
      },
      { api: "draid-config", replace: true },
    ),
    add_storage: flag("Whether a storage of the same name is added with it.", { replace: true }),
    cleanup_config: flag("Whether destroying it takes this node off the storages that use it.", {
      api: false,
      default: false,
    }),
    cleanup_disks: flag("Whether destroying it wipes the disks, so that they can be used again.", {
      api: false,
      default: false,
    }),
    state: text("Its health, such as `ONLINE`.", { output: true }),
    errors: text("What `zpool status` says of data errors.", { output: true }),
  },
  validate,
  plan,
  // For a missing pool the server reports only that a command failed, so the list is asked first.
  async fetch({ node_name, name, devices, state }, api) {
    const pools = await api.get<Row[]>(apiPath`/nodes/${node_name}/disks/zfs`);
    if (pools.some((pool) => pool.name === name)) return api.get(apiPath`/nodes/${node_name}/disks/zfs/${name}`);
    if (state && devices) await requireWiped(api, node_name, name, devices);
    return undefined;
  },
  params: (params, { kind, state }) =>
    kind === "delete" ? { "cleanup-config": state.cleanup_config, "cleanup-disks": state.cleanup_disks } : params,
});
