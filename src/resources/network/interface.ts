/** What bridges, VLANs and bonds have in common. */

import type { Connection } from "../../objects/connection.ts";
import { bridgeUse, type Use } from "../../objects/in-use.ts";
import {
  type Declaration,
  defineObject,
  idOutput,
  needs,
  type ObjectResource,
  type Row,
  textOf,
} from "../../objects/index.ts";
import { matching } from "../../objects/matching.ts";
import { type Api, apiPath } from "../../pve/api.ts";
import { hasCode, unless } from "../../pve/errors.ts";
import { type Attributes, type Codec, flag, integer, type StateOf, text } from "../../schema/attributes.ts";
import { listCodec, splitList } from "../../schema/codecs.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import type { Change, Operation } from "../../schema/resource.ts";
import { equal, isKnown, type Values } from "../../schema/values.ts";
import { cidr, ipAddress } from "./addresses.ts";
import { isApplying } from "./batch.ts";
import { foreignAdvice, type Placed, withReload } from "./reload.ts";
import { foreignEdits, stagedOn } from "./staged.ts";

const tidy = (note: string): string => note.trim().replace(/[^\S\n]+$/gm, "");
const commentCodec: Codec<string> = { encode: tidy, decode: tidy, normalize: tidy };

/** Names of interfaces, which the server sorts. */
export const namesCodec: Codec<readonly string[]> = {
  ...listCodec(" ", "unordered"),
  encode: (names) => splitList(names.join(" ")).join(" "),
};

const common = {
  id: idOutput,
  node_name: text("The node that has it.", { required: true, replace: true }),
  name: text("The name of the interface.", {
    required: true,
    replace: true,
    api: "iface",
    check: matching(
      /^(?=.{2,15}$)[a-z]\w+(\.\d+)?$/i,
      "2 to 15 letters, digits and underscores that start with a letter, and may end in a dot and a VLAN tag",
    ),
    names: "interface",
  }),
  address: text("Its IPv4 address, with the prefix length.", { api: "cidr", ...cidr(4) }),
  gateway: text("The node's default IPv4 gateway. Only one interface can have it.", ipAddress(4)),
  address6: text("Its IPv6 address, with the prefix length.", { api: "cidr6", ...cidr(6) }),
  gateway6: text("The node's default IPv6 gateway. Only one interface can have it.", ipAddress(6)),
  autostart: flag("Whether it is brought up, now and at boot.", { default: true, serverDefault: false }),
  mtu: integer("The largest packet, in bytes.", { min: 1280, max: 65520 }),
  comment: text("A note.", { api: "comments", codec: commentCodec }),
  timeout_reload: integer("The seconds that the reload of the node's network may take.", {
    default: 100,
    min: 5,
    api: false,
  }),
};

/** Reading one interface needs Sys.Audit. The list does not, but it hides bridges, so it proves no absence. */
async function fetch({ node_name, name }: Placed, api: Api): Promise<Row | undefined> {
  try {
    return await api.get<Row>(apiPath`/nodes/${node_name}/network/${name}`);
  } catch (error) {
    const rows = hasCode(error, "forbidden") ? (await stagedOn(api, node_name)).rows : [];
    return rows.find(({ iface }) => iface === name) ?? Promise.reject(error);
  }
}

/** The server writes a gateway only in the block of its address family. */
function validateGateways(config: Values, report: Reporter): void {
  needs({ gateway6: "address6", ...(config.address6 !== null && { gateway: "address" }) })(config, report);
}

/** An update sets the method anew, to static or manual. */
function refuseLosingMethod(row: Row | undefined, planned: Values, report: Reporter): void {
  for (const six of ["", "6"]) {
    const [method, address] = [String(row?.[`method${six}`]), `address${six}`];
    if (!["dhcp", "auto"].includes(method) || planned[address] !== null) continue;
    report.error(
      `The change would take ${row?.iface}'s automatic address away`,
      `Its method is ${method}, which any change through the API turns off. Set ${address}, or make the change in /etc/network/interfaces.`,
      [address],
    );
  }
}

async function forecast({ prior, planned, replace }: Change, op: Operation<Connection | undefined>): Promise<void> {
  const { node_name: node, name } = planned;
  const unchanged = prior && equal({ ...prior, timeout_reload: null }, { ...planned, timeout_reload: null });
  if (unchanged || !op.provider || typeof node !== "string") return;
  const file = await unless(stagedOn(op.provider.client.api(op), node), "unreachable", "invalid");
  if (!file) return;
  if (prior && replace.length === 0)
    refuseLosingMethod(
      file.rows.find(({ iface }) => iface === name),
      planned,
      op,
    );
  const edited = isKnown(name) && !isApplying(op.provider.client) && foreignEdits(file, [String(name)]);
  if (edited) op.warn(`Node ${node} has staged network edits`, foreignAdvice(node, edited, file.diff));
}

const CARRIES: Use = { effect: "What runs over them loses its connection." };

/** The bridges, bonds and VLANs that have an interface as their port. */
async function builtOn({ node_name, name }: Placed, api: Api): Promise<string[]> {
  const file = await unless(stagedOn(api, node_name), "unreachable", "invalid");
  const portsOf = (row: Row): string[] => [
    ...[row.bridge_ports, row.slaves, row["vlan-raw-device"]].flatMap((names) => splitList(textOf(names))),
    textOf(row.iface).replace(/\.\d+$/, ""),
  ];
  const above = (file?.rows ?? []).filter((row) => row.iface !== name && portsOf(row).includes(name));
  return above.map(({ iface }) => `the interface ${iface}`);
}

interface Kind extends Pick<Declaration, "description" | "noun" | "importExample" | "kept" | "reshape" | "validate"> {
  readonly type: "bridge" | "vlan" | "bond";
  readonly attributes: Attributes;
  plan?(change: Change, report: Reporter): void;
}

export function defineInterface({ type, attributes, validate, plan, ...kind }: Kind): ObjectResource {
  const all: typeof common = { ...common, ...attributes };
  return defineObject({
    ...kind,
    attributes: all,
    id: "{node_name}:{name}",
    path: "/nodes/{node_name}/network/{name}",
    collection: "/nodes/{node_name}/network",
    // The installer makes vmbr0, over which the node is reached.
    adopt: { leaveOut: ({ iface }) => iface === "vmbr0" },
    fixed: { type },
    // An update without its addresses turns the interface's method to manual.
    resend: ["type", "cidr", "cidr6"],
    fetch,
    around: withReload,
    usedAs: (state) => ({
      ...(type === "bridge" ? bridgeUse(state.name, state.node_name) : CARRIES),
      others: (api) => builtOn(state, api),
    }),
    validate(config, report) {
      validateGateways(config, report);
      validate?.(config, report);
    },
    async plan(change, op) {
      plan?.(change, op);
      await forecast(change, op);
    },
    derive(row, { name, node_name }: StateOf<typeof common>, { caller }) {
      if (row.autostart && !row.active)
        caller.warn(`${name} is not up on node ${node_name}`, "It is only staged, or the node failed to bring it up.");
      return {};
    },
  });
}
