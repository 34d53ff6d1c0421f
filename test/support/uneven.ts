// The parts of clusters that are not three equal nodes.
import type { ClusterDescription } from "../../src/simulator/control/description.ts";
import { clusterFor } from "./cluster.ts";
import { driver } from "./driver.ts";

export const GPU = "path=0000:01:00.0,id=10de:2204,subsystem-id=10de:1454,iommugroup=2";
export const TANK = { id: "tank", type: "zfspool", content: "images,rootdir" };

export function mapping(kind: string, id: string, ...map: string[]) {
  return { method: "POST", path: `/cluster/mapping/${kind}`, params: { id, map } };
}

export const disk = (storage: string) => ({ disks: { scsi0: { storage, size: "1G" } } });

/** The `lab` cluster with additions, whose HA manager acts within milliseconds. */
export async function lab({ pve, ...description }: ClusterDescription = {}) {
  const { sim, env } = await clusterFor({ cluster: { extends: "lab", ...description }, pve, timeScale: 0.002 });
  return Object.assign(await driver({ sim }), { env });
}
