/** Builds a cluster from its description. Guests are made through the API, so they obey its rules. */

import { errorText } from "../core/errors.ts";
import { parseSize } from "../core/text.ts";
import { haResources } from "../guests/ha.ts";
import type { Cluster } from "../model/cluster.ts";
import { customCpuModels } from "../model/cpu-models.ts";
import { outside } from "../model/outside.ts";
import { Storage } from "../model/storage.ts";
import {
  type ClusterDescription,
  DescriptionError,
  type GuestDescription,
  type NodeDescription,
  type StorageDescription,
} from "./description.ts";
import type { Faults } from "./faults.ts";
import { type LocalCall, SimulatorError } from "./local-call.ts";
import { PRESETS } from "./presets.ts";
import { allNodes } from "./unjoined.ts";

const bytes = (size: number | string | undefined): number | undefined => parseSize(size?.toString());

/** Blames a failure on one key of the item that is being added. */
function blaming<T>(key: string, work: () => T): T {
  try {
    return work();
  } catch (error) {
    throw new DescriptionError([key], errorText(error).trim());
  }
}

function addNode(
  cluster: Cluster,
  {
    name,
    cpus = 16,
    memory = "64G",
    address = "",
    nics = ["eth0"],
    bridges = ["vmbr0", "vmbr1"],
    unlistedBridges,
  }: NodeDescription,
): void {
  cluster.nodes.set(name, {
    name,
    cpus,
    memory: bytes(memory) ?? 0,
    address,
    nics,
    bridges: new Set(bridges),
    dns: { search: "example.test", dns1: "127.0.0.1" },
    unlistedBridges: new Set(unlistedBridges),
    online: true,
    maintenance: false,
    since: 0,
  });
}

function usualOptions({ id, type }: StorageDescription): Record<string, string> {
  if (type === "dir" || type === "btrfs") return { path: `/mnt/${id}` };
  if (type === "pbs") return { server: "192.0.2.50", datastore: id };
  if (type === "iscsi") return { portal: "192.0.2.60", target: `iqn.2026-01.test.example:${id}` };
  if (type === "lvm") return { vgname: id };
  if (type === "lvmthin") return { vgname: id, thinpool: "data" };
  return type === "zfspool" || type === "rbd" ? { pool: id } : {};
}

function addStorage(cluster: Cluster, description: StorageDescription): void {
  const { id, type, content, shared, nodes, size, files = [] } = description;
  const known = cluster.world.nodes.map(({ name }) => name);
  for (const node of nodes ?? []) if (!known.includes(node)) blaming("nodes", () => cluster.node(node));
  const given = Object.entries({ ...description.options, content, shared, nodes: nodes?.join(",") }).filter(
    ([, value]) => value !== undefined,
  );
  const options = Object.fromEntries(
    given.map(([key, value]) => [key, String(typeof value === "boolean" ? Number(value) : value)]),
  );
  const storage = new Storage(id, type, { ...usualOptions(description), ...options }, bytes(size));
  cluster.storages.set(id, storage);
  for (const node of cluster.nodes.keys()) {
    for (const file of storage.isOn(node) ? files : []) {
      const data = file.text === undefined ? undefined : Buffer.from(file.text);
      storage.put(node, file.name, {
        size: bytes(file.size) ?? data?.length ?? 2 ** 20,
        virtualSize: bytes(file.diskSize),
        data,
      });
    }
  }
}

/** The manager has known the resource for a while. */
async function addHaResource(cluster: Cluster, call: LocalCall, vmid: number, state: string): Promise<void> {
  await call("POST", "/cluster/ha/resources", { sid: vmid, state });
  const resource = haResources(cluster).get(vmid);
  if (resource) resource.state = state;
}

async function addGuests(cluster: Cluster, call: LocalCall, description: GuestDescription): Promise<void> {
  const { type = "qemu", node = [...cluster.nodes.keys()][0] ?? "", config = {}, count = 1 } = description;
  const path = `/nodes/${blaming("node", () => cluster.node(node)).name}/${type}`;
  for (let vmid = description.vmid; vmid < description.vmid + count; vmid++) {
    const settings = Object.entries(config).map(([key, value]) => [
      key,
      typeof value === "string" ? value.replaceAll("{vmid}", String(vmid)) : value,
    ]);
    await call("POST", path, { ...Object.fromEntries(settings), vmid });
    if (description.template) await call("POST", `${path}/${vmid}/template`);
    if (description.running) await call("POST", `${path}/${vmid}/status/start`);
    if (description.ha) await addHaResource(cluster, call, vmid, description.running ? "started" : "stopped");
    await cluster.tasks.idle();
  }
}

/** Adds each item of a list, and blames a failure on that item or, where the API names one, on a parameter of it. */
async function each<T>(
  list: string,
  items: readonly T[] = [],
  add: (item: T) => unknown,
  paramsKey = "",
): Promise<void> {
  for (const [index, item] of items.entries()) {
    try {
      await add(item);
    } catch (error) {
      if (error instanceof DescriptionError) throw new DescriptionError([list, index, ...error.keys], error.problem);
      if (!(error instanceof SimulatorError)) throw new DescriptionError([list, index], errorText(error).trim());
      const [param, problem = error.reason] = Object.entries(error.errors ?? {})[0] ?? [];
      throw new DescriptionError(
        param ? [list, index, paramsKey, param] : [list, index],
        problem.trim().replaceAll("\n", ": "),
      );
    }
  }
}

export async function furnish(
  cluster: Cluster,
  call: LocalCall,
  faults: Faults,
  description: ClusterDescription,
): Promise<void> {
  const base = description.extends ? PRESETS[description.extends] : {};
  const nodes = allNodes(description).filter(({ joined = true }, index) => joined || index === 0);
  for (const node of nodes) addNode(cluster, node);
  if (cluster.nodes.size === 0)
    throw new DescriptionError(["nodes"], "a cluster needs a node; list one, or set `extends: lab`");
  if (nodes[0]?.joined !== false)
    cluster.name = description.name ?? base.name ?? (nodes.length > 1 ? "cluster" : undefined);
  for (const storage of base.storages ?? []) addStorage(cluster, storage);
  await each("storages", description.storages, (storage) => addStorage(cluster, storage));
  for (const [selector, behaviour] of Object.entries(description.behaviours ?? {}))
    cluster.behaviours.add(selector, behaviour);

  outside(cluster).urls.push(...(description.urls ?? []), ...(base.urls ?? []));
  outside(cluster).directories.push(...(description.directories ?? []));
  for (const name of description.cpuModels ?? []) customCpuModels(cluster).add(name);

  cluster.clock.instant = true;
  await each("setup", description.setup, ({ method, path, params }) => call(method, path, params), "params");
  const inherited = base.guests?.filter(({ vmid }) => !description.guests?.some((guest) => guest.vmid === vmid));
  await each("extends", inherited, (guest) => addGuests(cluster, call, guest), "config");
  await each("guests", description.guests, (guest) => addGuests(cluster, call, guest), "config");
  await each("finish", description.finish, ({ method, path, params }) => call(method, path, params), "params");
  cluster.clock.instant = false;
  cluster.tasks.byUpid.clear();
  cluster.statistics.refresh();

  for (const { name, online = true, maintenance = false } of nodes) {
    faults.setOnline(name, online);
    if (maintenance) faults.setMaintenance(name, true);
  }
  cluster.quorumLost = description.quorum === false;
  await each("storages", description.storages, ({ id, away = false }) =>
    blaming("away", () => faults.setStorageAway(id, away !== false, typeof away === "object" ? away : undefined)),
  );
  for (const fault of description.faults ?? []) faults.add(fault);
}
