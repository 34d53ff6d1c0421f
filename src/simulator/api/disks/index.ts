/** ZFS pools on a node's disks. Every node has its system on `sda`, and whichever other disks are asked for. */
import { fail } from "../../core/errors.ts";
import { listOf, storageId } from "../../core/formats.ts";
import { flag, integer, oneOf, required } from "../../core/params.ts";
import { properties } from "../../core/properties.ts";
import { type Area, del, either, get, needs, post } from "../../core/route.ts";
import { GiB, splitList } from "../../core/text.ts";
import type { ClusterNode } from "../../model/cluster.ts";
import { Storage } from "../../model/storage.ts";
import type { Job } from "../../model/tasks.ts";

interface Disks {
  readonly pools: Map<string, { readonly level: string; readonly devices: readonly string[] }>;
  /** A destroyed pool's disks stay in use until they are wiped. */
  readonly used: Set<string>;
}

const DISK_SIZE = 1024 * GiB;
const DEVICE = /^\/dev\/([sv]d[a-z]{1,2}\d*|nvme\d+n\d+(p\d+)?|disk\/by-(id|path)\/[^/]+)$/;
const SYSTEM_DISK = /^\/dev\/sda\d*$/;
const MIN_DISKS = { single: 1, mirror: 2, raid10: 4, raidz: 3, raidz2: 4, raidz3: 5, draid: 3, draid2: 4, draid3: 5 };

const mayRead = { allow: needs("/", "Sys.Audit"), privileged: true };
const mayChange = needs("/", "Sys.Modify");
const draidConfig = properties({ data: required(integer(1)), spares: required(integer(0)) });

const nodes = new WeakMap<ClusterNode, Disks>();

function disksOf({ node }: Job): Disks {
  const disks = nodes.get(node) ?? { pools: new Map(), used: new Set() };
  nodes.set(node, disks);
  return disks;
}

function assertUnused(job: Job, devices: readonly string[]): void {
  for (const device of devices) {
    if (!DEVICE.test(device))
      fail(device.startsWith("/dev/") ? "not a valid block device" : `got unusual device path '${device}'`);
    if (SYSTEM_DISK.test(device) || disksOf(job).used.has(device)) fail(`device '${device}' is already in use`);
  }
}

function assertLayout(level: string, count: number, draid: Record<string, string>): void {
  const fewest = Object.entries(MIN_DISKS).find(([name]) => name === level)?.[1] ?? 1;
  if (level === "raid10" && count % 2 !== 0) fail("raid10 needs an even number of disks");
  if (level === "single" && count > 1) fail("please give only one disk for single disk mode");
  if (count < fewest) fail(`${level} needs at least ${fewest} disks`);
  const forDraid = fewest - 2 + Number(draid.data ?? 0) + Number(draid.spares ?? 0);
  if (level.startsWith("draid") && count < forDraid) fail(`At least ${forDraid} disks needed for current dRAID config`);
}

/** A storage of the pool's name may exist already, if it is for the same pool on other nodes. */
function assertStorageFits({ cluster, node }: Job, name: string): void {
  const storage = cluster.storages.get(name);
  if (!storage) return;
  if (storage.isOn(node.name)) fail(`Storage ID '${name}' already exists on node ${node.name}`);
  const held = { type: [storage.type, "zfspool"], pool: [storage.options.pool, name] };
  for (const [key, [actual, wanted]] of Object.entries(held)) {
    if (actual !== wanted)
      fail(`Option '${key}' (${wanted}) does not match existing storage configuration '${actual}'`);
  }
}

function addStorage({ cluster, node }: Job, name: string): void {
  const options = { pool: name, content: "rootdir,images", mountpoint: `/${name}` };
  const storage = cluster.storages.get(name) ?? new Storage(name, "zfspool", options);
  storage.options.nodes = [...splitList(storage.options.nodes), node.name].sort().join(",");
  cluster.storages.set(name, storage);
}

function leaveStorages({ cluster, node }: Job, pool: string): void {
  for (const storage of cluster.storages.values()) {
    if (storage.type !== "zfspool" || storage.options.pool !== pool || !storage.isOn(node.name)) continue;
    const others = [...cluster.nodes.keys()].filter((name) => name !== node.name && storage.isOn(name));
    if (others.length > 0) storage.options.nodes = others.sort().join(",");
    else cluster.storages.delete(storage.id);
  }
}

const createParams = {
  name: required(storageId),
  raidlevel: required(oneOf(Object.keys(MIN_DISKS).join(" "))),
  devices: required(listOf()),
  "draid-config": draidConfig,
  ashift: integer(9, 16),
  compression: oneOf("on off gzip lz4 lzjb zle zstd"),
  add_storage: flag,
};

const create = post("/nodes/{node}/disks/zfs", { allow: mayChange, params: createParams }, (call, input) => {
  const { name, raidlevel: level, "draid-config": draid, ashift = 12, compression = "on" } = input;
  const devices = splitList(input.devices);
  const { pools, used } = disksOf(call);
  if (draid !== undefined && !level.startsWith("draid")) fail("draid-config set without using dRAID level");
  assertUnused(call, devices);
  if (input.add_storage) {
    call.caller.require("/storage", "Datastore.Allocate");
    assertStorageFits(call, name);
  }
  if (pools.has(name)) fail(`pool '${name}' already exists on node '${call.node.name}'`);
  assertLayout(level, devices.length, draidConfig.parse(draid));
  return call.task("zfscreate", name, async (task) => {
    await task.sleep(2000);
    assertUnused(task, devices);
    task.log(
      `# /sbin/zpool create -o ashift=${ashift} ${name} ${level === "single" ? "" : `${level} `}${devices.join(" ")}`,
    );
    task.log(`# /sbin/zfs set compression=${compression} ${name}`);
    pools.set(name, { level, devices });
    for (const device of devices) used.add(device);
    if (input.add_storage) addStorage(task, name);
  });
});

/** Of the disks that may be asked for, it lists those that are in use. Partitions are not modelled. */
const list = get(
  "/nodes/{node}/disks/list",
  {
    allow: either(needs("/", "Sys.Audit"), needs("/nodes/{node}", "Sys.Audit")),
    privileged: true,
    params: { skipsmart: flag, "include-partitions": flag, type: oneOf("unused journal_disks") },
  },
  (call, { type }) => {
    if (type === "unused") return [];
    const disk = { size: DISK_SIZE, gpt: 1, osdid: -1, "osdid-list": null };
    const ofPools = [...disksOf(call).used].map((devpath) => ({ ...disk, devpath, used: "ZFS" }));
    return [{ ...disk, devpath: "/dev/sda", used: "BIOS boot" }, ...ofPools];
  },
);

const destroy = del(
  "/nodes/{node}/disks/zfs/{name}",
  { allow: mayChange, params: { name: required(storageId), "cleanup-config": flag, "cleanup-disks": flag } },
  (call, { name, "cleanup-config": cleanConfig, "cleanup-disks": cleanDisks }) => {
    if (cleanConfig) call.caller.require("/storage", "Datastore.Allocate");
    return call.task("zfsremove", name, async (task) => {
      await task.sleep(1000);
      const { pools, used } = disksOf(task);
      const { devices } = pools.get(name) ?? fail(`command 'zpool destroy ${name}' failed: exit code 1`);
      pools.delete(name);
      if (cleanConfig) leaveStorages(task, name);
      for (const device of cleanDisks ? devices : []) used.delete(device);
    });
  },
);

const detail = get(
  "/nodes/{node}/disks/zfs/{name}",
  { ...mayRead, params: { name: required(storageId) } },
  (call, { name }) => {
    const { level, devices } =
      disksOf(call).pools.get(name) ?? fail(`command '/sbin/zpool status -P ${name}' failed: exit code 1`);
    const vdev = (label: string, children?: unknown[]): unknown => {
      return { name: label, state: "ONLINE", read: 0, write: 0, cksum: 0, msg: "", leaf: children ? 0 : 1, children };
    };
    const leaves = devices.map((device) => vdev(device));
    const groups = level === "single" ? leaves : [vdev(`${level}-0`, leaves)];
    return { name, state: "ONLINE", errors: "No known data errors", leaf: 0, children: [vdev(name, groups)] };
  },
);

export const disksArea: Area = {
  routes: [
    get("/nodes/{node}/disks/zfs", mayRead, (call) =>
      [...disksOf(call).pools].map(([name, { level, devices }]) => {
        const size = DISK_SIZE * (level === "mirror" ? 1 : level === "raid10" ? devices.length / 2 : devices.length);
        return { name, size, alloc: 0, free: size, frag: 0, dedup: 1, health: "ONLINE" };
      }),
    ),
    detail,
    list,
    create,
    destroy,
  ],
};
