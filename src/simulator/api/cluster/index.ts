import { badParams, fail } from "../../core/errors.ts";
import { vmid } from "../../core/formats.ts";
import { oneOf } from "../../core/params.ts";
import { type Area, anyUser, type Call, get, needs } from "../../core/route.ts";
import { bit } from "../../core/text.ts";
import { haState, nodeHaState } from "../../guests/ha.ts";
import { corosyncOf } from "./corosync.ts";
import { membershipRoutes } from "./membership.ts";
import { nextIdRange, optionRoutes } from "./options.ts";
import { nodeRow, storageRow } from "./rows.ts";

type Row = Record<string, unknown>;

export const VERSIONS = {
  8: { release: "8.4", repoid: "2a5fa54a8503f96d", version: "8.4.1" },
  9: { release: "9.2", repoid: "14a22df35955d97d", version: "9.2.11" },
};

function guestRows({ cluster, caller }: Call): Row[] {
  const visible = [...cluster.guests.values()].filter((guest) => caller.can(`/vms/${guest.vmid}`, "VM.Audit"));
  return visible
    .sort((a, b) => a.vmid - b.vmid)
    .map((guest) => {
      const { tags, lock } = guest.config.values;
      const pool = cluster.access.poolOf(guest.vmid);
      return Object.assign(cluster.statistics.row(guest), {
        tags: tags === "" ? undefined : tags,
        lock,
        pool: pool && caller.can(`/pool/${pool}`, "Pool.Audit") ? pool : undefined,
        hastate: haState(cluster, guest.vmid),
      });
    });
}

function poolRows({ cluster, caller }: Call): Row[] {
  const visible = [...cluster.access.pools.keys()].filter((pool) => caller.can(`/pool/${pool}`, "Pool.Audit"));
  return visible.map((pool) => ({ id: `/pool/${pool}`, type: "pool", pool }));
}

function storageRows({ cluster, caller }: Call): Row[] {
  const visible = [...cluster.storages.values()].filter((storage) =>
    caller.can(`/storage/${storage.id}`, "Datastore.Audit"),
  );
  return visible.flatMap((storage) =>
    [...cluster.nodes.values()]
      .filter((node) => storage.isEnabledOn(node.name))
      .map((node) => storageRow(storage, node)),
  );
}

function networkRows({ cluster, caller }: Call): Row[] {
  if (!caller.can("/sdn/zones/localnetwork", "SDN.Audit")) return [];
  return [...cluster.nodes.keys()].map((node) =>
    cluster.pve === 8
      ? { id: `sdn/${node}/localnetwork`, type: "sdn", node, sdn: "localnetwork", status: "ok" }
      : {
          id: `network/${node}/zone/localnetwork`,
          type: "network",
          node,
          network: "localnetwork",
          "network-type": "zone",
          status: "ok",
        },
  );
}

function resources(call: Call, type: string | undefined): Row[] {
  const { cluster, caller } = call;
  const wanted = (kind: string | undefined, rows: () => Row[]): Row[] => (!type || type === kind ? rows() : []);
  return [
    ...wanted(undefined, () => poolRows(call)),
    ...wanted("vm", () => guestRows(call)),
    ...wanted("node", () =>
      [...cluster.nodes.values()].map((node) => ({
        ...nodeRow(call, node),
        "cgroup-mode": 2,
        hastate: nodeHaState(cluster, node),
      })),
    ),
    ...wanted("storage", () => storageRows(call)),
    ...wanted("sdn", () => [
      ...networkRows(call),
      ...cluster.hooks.flatMap((hooks) => hooks.resources?.(cluster, caller) ?? []),
    ]),
  ];
}

function status({ cluster, node: local }: Call): Row[] {
  const { name, nodes, quorate } = cluster;
  const corosync = corosyncOf(cluster);
  const members = [...nodes.values()].map((node) => ({
    id: `node/${node.name}`,
    type: "node",
    name: node.name,
    ip: node.address,
    level: "",
    local: bit(node === local),
    nodeid: corosync?.members.get(node.name)?.nodeid ?? 0,
    online: bit(node.online),
  }));
  return name
    ? [
        { id: "cluster", type: "cluster", name, nodes: nodes.size, quorate: bit(quorate), version: corosync?.version },
        ...members,
      ]
    : members;
}

function nextId({ cluster }: Call, wanted: number | undefined): string {
  if (wanted !== undefined)
    return cluster.guests.has(wanted) ? badParams({ vmid: `VM ${wanted} already exists` }) : String(wanted);
  const { lower = "100", upper = "1000000" } = nextIdRange.parse(cluster.options["next-id"]);
  for (let id = Number(lower); id < Number(upper); id++) if (!cluster.guests.has(id)) return String(id);
  return fail(`unable to get any free VMID in range [${lower}, ${upper}]`);
}

export const clusterArea: Area = {
  routes: [
    get("/version", { allow: anyUser }, ({ cluster }) => ({
      ...VERSIONS[cluster.pve],
      console: cluster.options.console,
    })),
    get(
      "/cluster/resources",
      {
        allow: anyUser,
        params: { type: oneOf("vm storage node sdn") },
        cost: ({ cluster }) => 4 + cluster.guests.size / 20,
      },
      (call, { type }) => resources(call, type),
    ),
    get("/cluster/status", { allow: needs("/", "Sys.Audit"), privileged: true }, status),
    get("/cluster/nextid", { allow: anyUser, params: { vmid } }, (call, input) => nextId(call, input.vmid)),
    ...optionRoutes,
    ...membershipRoutes,
  ],
};
