import { inventory } from "../../guest/cluster/inventory.ts";
import { readStatus } from "../../guest/cluster/observe.ts";
import { column, defineObject, idOutput, listDataSource, objectDataSource } from "../../objects/index.ts";
import type { Api } from "../../pve/api.ts";
import { unless } from "../../pve/errors.ts";
import { flag, integer, text, textSet } from "../../schema/attributes.ts";
import { UNKNOWN, type Values } from "../../schema/values.ts";
import { guestNamedBy, tiedToGuest } from "../guest-tie.ts";
import { rivalOfAttribute, things } from "../rivals.ts";
import { comment, configName, serviceIdFault } from "./fields.ts";

const KINDS = ["vm", "ct"];
const meant = (state: string): string => (state === "enabled" ? "started" : state);
const kindOf = (id: string): string => id.replace(/:.*/, "");

/** The state that leaves a guest running or stopped as it is. For one that cannot be seen, Proxmox's own default. */
async function stateAsItIs(api: Api, id: string): Promise<string> {
  const vmId = Number(id.replace(/.*:/, ""));
  const row = (await inventory(api, "fresh")).guests.get(vmId);
  const kind = row?.type === "lxc" ? "lxc" : "qemu";
  const status = row && (await unless(readStatus(api, { kind, vmId, node: row.node }), "absent", "unreachable"));
  return status && !status.running ? "stopped" : "started";
}

const resourceObject = defineObject({
  noun: "HA resource",
  description:
    "Puts a guest under the HA manager, which keeps it in the requested state and recovers it from a failed node.",
  attributes: {
    id: idOutput,
    resource_id: text("The guest, as `vm:100` or `ct:101`.", {
      api: "sid",
      required: true,
      replace: true,
      check: serviceIdFault,
      refersTo: ["vm:{guest}", "ct:{guest}"],
      names: "haResource",
    }),
    type: text("`vm` or `ct`, as in `resource_id`.", { api: false, computed: true, oneOf: KINDS }),
    state: text(
      "What the manager makes of the guest. If omitted, it follows the guest's power: starting or stopping the guest changes it.",
      {
        computed: true,
        serverDefault: "started",
        oneOf: ["started", "stopped", "disabled", "ignored", "enabled"],
        same: (a, b) => meant(a) === meant(b),
      },
    ),
    group: text("The HA group that says where it runs. From Proxmox VE 9, a `proxmox_harule` says that.", {
      until: "9.0",
      check: configName,
      refersTo: ["{haGroup}"],
    }),
    failback: flag("Moves it back when a node of higher priority returns.", { since: "9.0", serverDefault: null }),
    max_restart: integer("How often a failed start is tried again on the same node.", { min: 0, serverDefault: null }),
    max_relocate: integer("How many other nodes are tried after that.", { min: 0, serverDefault: null }),
    comment,
  },
  id: "{resource_id}",
  importExample: "vm:100",
  adopt: {
    leaveOut({ sid }, { guests }) {
      const guest = guests.get(Number(String(sid).split(":")[1]));
      return !guest || Boolean(guest.inputs.ha ?? guest.inputs.hastate);
    },
  },
  collection: "/cluster/ha/resources",
  path: "/cluster/ha/resources/{resource_id}",
  // A guest that is replaced earlier in the same run takes its entry with it.
  home: () => "cluster",
  validate({ type, resource_id: id }, report) {
    if (typeof type !== "string" || typeof id !== "string" || kindOf(id) === type) return;
    report.error("Invalid type", `It is "${type}", but resource_id is "${id}". Remove type.`, ["type"]);
  },
  kept: ["state"],
  async plan(change, op) {
    const { type = null, state = null, resource_id: id } = change.config;
    // Only the configuration may take a guest out of the manager's hands.
    if (state === null && change.prior?.state === "ignored" && op.provider && typeof id === "string") {
      change.planned = { ...change.planned, state: await stateAsItIs(op.provider.client.api(op), id) };
    }
    if (type === null) change.planned = { ...change.planned, type: typeof id === "string" ? kindOf(id) : UNKNOWN };
  },
  params: async (params, { kind, state, api }) =>
    kind === "create" ? { ...params, state: params.state ?? (await stateAsItIs(api, state.resource_id)) } : params,
  derive: (_, state) => ({ type: kindOf(state.resource_id) }),
});

const guestOf = guestNamedBy("resource_id");
const entryOf = (values: Values): string[] => [guestOf(values) ?? []].flat().map(things.haEntry);

export const resource = tiedToGuest(guestOf, rivalOfAttribute("proxmox_haresource", entryOf, resourceObject));

export const resourceDataSource = objectDataSource(resourceObject, { description: "Reads one HA resource." });

export const resourcesDataSource = listDataSource({
  description: "Lists the HA resources.",
  path: "/cluster/ha/resources",
  item: resource.declaration,
  sortBy: "sid",
  attributes: {
    id: idOutput,
    type: text("Lists only VMs, or only containers.", { oneOf: KINDS }),
    resource_ids: textSet("The resources, as `vm:100`.", { output: true }),
  },
  params: ({ type }) => ({ type: type ?? undefined }),
  result: (resources, { type }) => ({
    id: type ? `haresources:${type}` : "haresources",
    resource_ids: column(resources, "resource_id"),
  }),
});
