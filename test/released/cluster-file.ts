// The simulator stores nothing, so a cluster is kept as the cluster file that builds it again.
import { PRESETS } from "../../src/simulator/control/presets.ts";
import type { ClusterDescription, Simulator } from "../../src/simulator/index.ts";
import { allGuests } from "../support/guests.ts";

const NODE = "/nodes/pve";
const post = (path: string, params = {}) => ({ method: "POST", path, params });

/** The calls that make a guest again, with the UUIDs, MACs and volume names by which Drover knows it. */
function guestCalls(sim: Simulator, { vmid, type, pool, status }) {
  const { meta, ...config } = sim.cluster.guests.get(vmid).config.values;
  if (type === "lxc") config.ostemplate = "local:vztmpl/tiny.tar.gz";
  const start = status === "running" ? [post(`${NODE}/${type}/${vmid}/status/start`)] : [];
  return [post(`${NODE}/${type}`, { vmid, pool, ...config }), ...start];
}

/** Describes the lab with all that a provider has added on its first node. */
export async function clusterFile(sim: Simulator, urls: ClusterDescription["urls"]): Promise<ClusterDescription> {
  await sim.settle();
  const volumes = (id: string) => sim.cluster.storages.get(id).volumes("pve");
  const isDisk = ({ content }) => content === "images" || content === "rootdir";
  const shared = PRESETS.lab.storages.find(({ id }) => id === "shared1");
  const files = volumes("shared1")
    .filter((volume) => !isDisk(volume))
    .map(({ name, size, virtualSize }) => ({ name, size, diskSize: virtualSize }));
  const disks = ["local-lvm", "shared1"].flatMap((id) =>
    volumes(id)
      .filter((volume) => isDisk(volume) && volume.owner !== 9000)
      .map(({ name, owner, size }) =>
        post(`${NODE}/storage/${id}/content`, { vmid: owner, filename: name.split("/").at(-1), size: size / 1024 }),
      ),
  );
  const guests = (await allGuests(sim)).sort((a, b) => a.vmid - b.vmid).flatMap((row) => guestCalls(sim, row));
  const objects = sim.requests
    .filter(({ method, path }) => method !== "GET" && /^\/(pools|access|cluster)|\/firewall\//.test(path))
    .map(({ method, path, params: { digest, ...params } }) => ({ method, path, params }));
  const pools = objects.filter(({ path }) => path.startsWith("/pools"));
  return {
    extends: "lab",
    storages: [{ ...shared, files }],
    urls,
    setup: [
      ...pools.filter(({ method }) => method === "POST"),
      ...disks,
      ...guests,
      ...objects.filter((call) => !pools.includes(call)),
    ],
  };
}
