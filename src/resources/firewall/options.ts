/** The firewall's switches and policies, for the cluster, a node and a guest. */

import { CLUSTER_FIREWALL_ON } from "../../guest/firewall/wish.ts";
import { notePlanned, runOf } from "../../guest/job.ts";
import { defineObject, encodeAll, idOutput, leavesOf, legacyId } from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import type { Params } from "../../pve/api.ts";
import { type Attributes, blocks, type Field, flag, integer, text } from "../../schema/attributes.ts";
import type { KnownValues } from "../../schema/values.ts";
import { tiedToGuest } from "../guest-tie.ts";
import { rivalOfAttribute, things } from "../rivals.ts";
import { LOG_LEVELS, POLICIES } from "./fields.ts";
import { guestInScope, guestScopes, ofGuest, onePerScope, parseScope, requireGuest, scopeAttributes } from "./scope.ts";

const logLevel = (what: string): Field<string> =>
  text(`The level at which ${what} is logged.`, { default: "nolog", oneOf: LOG_LEVELS });

const policies = {
  input_policy: text("What becomes of incoming traffic that no rule matches.", {
    api: "policy_in",
    default: "DROP",
    oneOf: POLICIES,
  }),
  output_policy: text("What becomes of outgoing traffic that no rule matches.", {
    api: "policy_out",
    default: "ACCEPT",
    oneOf: POLICIES,
  }),
};

const logLevels = { log_level_in: logLevel("incoming traffic"), log_level_out: logLevel("outgoing traffic") };

/** Every write states every setting, as bpg's do. A guest that was replaced in the same run thus gets them all back. */
function stating(attributes: Attributes): (params: Params, write: { readonly state: KnownValues }) => Params {
  const inputs = leavesOf(attributes);
  return (params, { state }) => ({ ...encodeAll({ attributes }, inputs, state), ...params });
}

const clusterAttributes = {
  id: legacyId,
  enabled: flag("Switches the firewall on for the whole cluster.", { api: "enable", default: false }),
  ebtables: flag("Allows filtering by MAC address on bridges.", { default: false, serverDefault: true }),
  ...policies,
  forward_policy: text("What becomes of forwarded traffic that no rule matches.", {
    api: "policy_forward",
    default: "ACCEPT",
    oneOf: ["ACCEPT", "DROP"],
  }),
  log_ratelimit: blocks(
    "Limits how fast packets are logged.",
    {
      enabled: flag("Whether the limit applies.", { option: "enable", default: true }),
      burst: integer("The packets that are logged before the rate applies.", { default: 5, min: 0 }),
      rate: text("How many more may be logged, as `5/second`.", {
        default: "1/second",
        check: matching(
          /^[1-9]\d*\/(second|minute|hour|day)$/,
          "a number per second, minute, hour or day, as 5/second",
        ),
      }),
    },
    { maxItems: 1 },
  ),
};

export const clusterFirewall = defineObject({
  noun: "cluster firewall",
  description: "The cluster's firewall options. Destroying it leaves them as they are.",
  legacy: true,
  attributes: clusterAttributes,
  defaultOptions: { log_ratelimit: "enable" },
  id: "cluster-firewall",
  parseId: () => ({}),
  importExample: "cluster-firewall",
  adopt: {},
  path: "/cluster/firewall/options",
  params: stating(clusterAttributes),
  plan({ planned }, { provider }) {
    if (provider && planned.enabled) notePlanned(runOf(provider.client), CLUSTER_FIREWALL_ON);
  },
});

const nodeAttributes = {
  id: idOutput,
  node_name: text("The node.", { api: false, required: true, replace: true }),
  enabled: flag("Whether the node's own rules apply, once the cluster's firewall is on.", {
    api: "enable",
    default: true,
  }),
  ...logLevels,
  log_level_forward: logLevel("forwarded traffic"),
  ndp: flag("Allows IPv6 neighbour discovery.", { default: true }),
  nf_conntrack_max: integer("The most connections that are tracked.", { default: 262_144, min: 32_768 }),
  nf_conntrack_tcp_timeout_established: integer("The seconds for which an idle TCP connection is tracked.", {
    default: 432_000,
    min: 7875,
  }),
  nftables: flag("Uses the nftables firewall in place of iptables.", { default: false }),
  nosmurfs: flag("Drops packets from broadcast and multicast addresses.", { default: true }),
  smurf_log_level: logLevel("what `nosmurfs` drops"),
  tcp_flags_log_level: logLevel("a packet with illegal TCP flags"),
};

export const nodeFirewall = defineObject({
  noun: "node firewall",
  description: "A node's firewall options. Destroying it returns them to Proxmox's defaults.",
  attributes: nodeAttributes,
  id: "{node_name}",
  importExample: "pve",
  adopt: {},
  path: "/nodes/{node_name}/firewall/options",
  onDestroy: "unset",
  params: stating(nodeAttributes),
});

const guestAttributes = {
  id: legacyId,
  ...scopeAttributes,
  node_name: text("The guest's node.", { api: false, required: true }),
  enabled: flag("Switches the guest's firewall on. Each network card must have it on too.", {
    api: "enable",
    default: false,
  }),
  ...policies,
  ...logLevels,
  dhcp: flag("Allows DHCP.", { default: false }),
  ipfilter: flag("Drops what the guest sends from addresses outside its `ipfilter-net<n>` sets.", { default: false }),
  macfilter: flag("Drops what the guest sends from other MAC addresses than its own.", { default: true }),
  ndp: flag("Allows IPv6 neighbour discovery.", { default: false, serverDefault: true }),
  radv: flag("Lets the guest send router advertisements.", { default: true, serverDefault: false }),
};

const guestOptionsObject = defineObject({
  ...onePerScope("options", "options"),
  noun: "guest firewall",
  description: "A guest's firewall options. Destroying it leaves them as they are.",
  legacy: true,
  attributes: guestAttributes,
  parseId: (id) => {
    const scope = parseScope(id);
    return scope?.node_name && (scope.vm_id || scope.container_id)
      ? { ...scope, node_name: scope.node_name }
      : undefined;
  },
  importExample: "vm/pve/100",
  adopt: { places: guestScopes },
  validate({ vm_id, container_id }, report) {
    if (!vm_id && !container_id)
      report.error(
        "The options name no guest",
        "Set vm_id or container_id. A node's options are a proxmox_node_firewall.",
      );
  },
  params: stating(guestAttributes),
  around: (perform, write) => requireGuest(write).then(perform),
});

export const guestOptions = tiedToGuest(
  guestInScope,
  rivalOfAttribute("proxmox_virtual_environment_firewall_options", ofGuest(things.firewallOptions), guestOptionsObject),
);
