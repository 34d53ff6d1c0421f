import type { Area } from "../core/route.ts";
import { accessArea } from "./access/index.ts";
import { aptArea } from "./apt/index.ts";
import { backupArea } from "./backup/index.ts";
import { cephArea } from "./ceph/index.ts";
import { certificatesArea } from "./certificates/index.ts";
import { clusterArea } from "./cluster/index.ts";
import { directoriesArea } from "./directories/index.ts";
import { disksArea } from "./disks/index.ts";
import { firewallArea } from "./firewall/index.ts";
import { haArea } from "./ha/index.ts";
import { hardwareArea } from "./hardware/index.ts";
import { lxcArea } from "./lxc/index.ts";
import { metricsArea } from "./metrics/index.ts";
import { networkArea } from "./network/index.ts";
import { nodesArea } from "./nodes/index.ts";
import { notificationsArea } from "./notifications/index.ts";
import { poolsArea } from "./pools/index.ts";
import { qemuArea } from "./qemu/index.ts";
import { replicationArea } from "./replication/index.ts";
import { sdnArea } from "./sdn/index.ts";
import { storageArea } from "./storage/index.ts";

/** Every simulated part of the API. */
export const areas: readonly Area[] = [
  clusterArea,
  nodesArea,
  notificationsArea,
  metricsArea,
  hardwareArea,
  certificatesArea,
  aptArea,
  haArea,
  storageArea,
  poolsArea,
  accessArea,
  qemuArea,
  lxcArea,
  cephArea,
  disksArea,
  networkArea,
  sdnArea,
  firewallArea,
  backupArea,
  replicationArea,
  directoriesArea,
  // One line for each area.
];
