/** A node's `/etc/network/interfaces`, and the staged copy that edits go to. */
import { fail } from "../../core/errors.ts";
import { splitList, truthy } from "../../core/text.ts";
import type { ClusterNode } from "../../model/cluster.ts";

/** The options of one interface. Addresses are held as `cidr` and `cidr6`. */
export type Stanza = Record<string, string | undefined>;
/** By name, in the order of the file. */
export type Interfaces = Map<string, Stanza>;

export interface NodeNetwork {
  current: Interfaces;
  staged?: Interfaces;
  /** What is up. */
  active: ReadonlySet<string>;
}

const MANUAL = { method: "manual", method6: "manual", families: "inet" };
const RANKS: Readonly<Record<string, number>> = { eth: 2, bond: 4, bridge: 5, vlan: 6 };
/** Proxmox starts the file with ten lines of advice, which count in the line numbers of a diff. */
const HEADING = [...Array<string>(10).fill("#"), ""];
const DOTTED = /^(\S+)\.(\d+)$/;

const networks = new WeakMap<ClusterNode, NodeNetwork>();

/** The first bridge has the first card and the node's address. */
function installed({ bridges, nics, address }: ClusterNode): NodeNetwork {
  const uplink = { method: "static", cidr: `${address}/24`, bridge_ports: nics[0] ?? "" };
  const current: Interfaces = new Map(nics.map((name) => [name, { ...MANUAL, type: "eth" }]));
  for (const [index, name] of [...bridges].entries()) {
    current.set(name, { ...MANUAL, type: "bridge", autostart: "1", bridge_ports: "", ...(index === 0 && uplink) });
  }
  return { current, active: new Set([...nics.slice(0, 1), ...bridges]) };
}

export function networkOf(node: ClusterNode): NodeNetwork {
  const network = networks.get(node) ?? installed(node);
  networks.set(node, network);
  return network;
}

export const portsOf = (stanza: Stanza): string[] => splitList(`${stanza.bridge_ports ?? ""} ${stanza.slaves ?? ""}`);

/** The parent and tag of a VLAN, which its name decides where it can. */
export function vlanOf(name: string, stanza: Stanza): { parent?: string; id?: string } {
  const [, parent = stanza["vlan-raw-device"], id = /^vlan(\d+)$/.exec(name)?.[1] ?? stanza["vlan-id"]] =
    DOTTED.exec(name) ?? [];
  return { parent, id };
}

function checkMtu(all: Interfaces, parent: string, child: string): void {
  const [outer, mtu] = [all.get(parent), all.get(child)?.mtu];
  const limit = outer?.mtu ?? (outer?.type === "bond" ? mtu : "1500");
  if (Number(limit) < Number(mtu)) fail(`interface '${parent}' - mtu ${limit} is lower than '${child}' - mtu ${mtu}`);
}

function checkBond(all: Interfaces, name: string, bond: Stanza): void {
  const slaves = splitList(bond.slaves);
  for (const slave of slaves) {
    const stanza = all.get(slave) ?? {};
    if (stanza.type !== "eth" && stanza.type !== "bond")
      fail(`bond '${name}' - wrong interface type on slave '${slave}' ('${stanza.type ?? ""}' != 'eth or bond')`);
    stanza.autostart = "1";
    checkMtu(all, name, slave);
  }
  const primary = bond["bond-primary"];
  if (slaves.length > 0 && primary && !slaves.includes(primary))
    fail(`bond '${name}' - bond-primary interface is not a slave`);
}

function checkVlan(all: Interfaces, name: string, vlan: Stanza): void {
  const { parent = fail("missing vlan-raw-device option"), id = fail("missing vlan-id option") } = vlanOf(name, vlan);
  if (Number(id) > 4094) fail(`vlan '${name}' - vlan-id ${id} should be <= 4094`);
  const { type = "" } = all.get(parent) ?? fail(`vlan '${name}' - unable to find parent '${parent}'`);
  if (!(type in RANKS))
    fail(`vlan '${name}' - wrong interface type on parent '${parent}' ('${type}' != 'eth|bond|bridge|vlan' )`);
  checkMtu(all, parent, name);
}

function checkBridge(all: Interfaces, name: string, bridge: Stanza): void {
  for (const port of splitList(bridge.bridge_ports)) {
    const parent = DOTTED.exec(port)?.[1];
    const stanza =
      all.get(port) ??
      (parent ? { mtu: all.get(parent)?.mtu } : fail(`bridge '${name}' - unable to find bridge port '${port}'`));
    if (stanza.method === "static" || stanza.method6 === "static")
      fail(`iface ${port} - ip address can't be set on interface if bridged in ${name}`);
    checkMtu(new Map(all).set(port, stanza), port, name);
  }
}

/** The file does not hold types: a read tells them from names and options. */
function typeOf(name: string, stanza: Stanza): string {
  if (stanza.type === "bridge" || stanza.bridge_ports) return "bridge";
  if (/^bond\d+$/.test(name)) return "bond";
  if (/:\d+$/.test(name)) return "alias";
  if (DOTTED.test(name) || stanza["vlan-raw-device"]) return "vlan";
  return /^(eth\d+|en[^:.]+|ib[^:.]+|(nic|if)\d+)$/.test(name) ? "eth" : "unknown";
}

/** What survives being written and read again. */
function reread(name: string, given: Stanza): Stanza {
  const stanza: Stanza = Object.fromEntries(Object.entries(given).filter(([, value]) => truthy(value)));
  const sorted = (list?: string): string =>
    [...new Set(splitList(list))]
      .sort()
      .join(" ")
      .replace(/^none$/, "");
  if (given.type === "bridge") {
    // The flag counts when it is there at all, even as 0.
    const aware = given.bridge_vlan_aware !== undefined;
    stanza.bridge_ports = sorted(given.bridge_ports);
    stanza.bridge_vlan_aware = aware ? "1" : undefined;
    stanza.bridge_vids = aware ? given.bridge_vids || "2-4094" : undefined;
  } else if (given.type === "bond") {
    Object.assign(stanza, { slaves: sorted(given.slaves), bond_miimon: "100" });
    stanza.bond_mode ??= "balance-rr";
    if (!["balance-xor", "802.3ad"].includes(stanza.bond_mode)) delete stanza.bond_xmit_hash_policy;
    if (stanza.bond_mode !== "active-backup") delete stanza["bond-primary"];
  }
  if (DOTTED.test(name)) delete stanza["vlan-raw-device"];
  if (DOTTED.test(name) || /^vlan\d+$/.test(name)) delete stanza["vlan-id"];
  // An address is written only in the block of its family.
  const families = splitList(given.families);
  if (!families.includes("inet")) Object.assign(stanza, { cidr: undefined, gateway: undefined });
  if (!families.includes("inet6")) Object.assign(stanza, { cidr6: undefined, gateway6: undefined });
  const notes = [given.comments, families.length > 1 ? given.comments6 : ""].filter(truthy);
  const lines = notes.flatMap((note) => note.replace(/\n+$/, "").split("\n"));
  const comments = lines.map((line) => `${line.trimEnd()}\n`).join("") || undefined;
  return { ...stanza, comments, comments6: undefined, type: typeOf(name, given) };
}

/** Checks the interfaces as Proxmox does when it writes the file, and gives what a read then finds. */
export function written(all: Interfaces, nics: readonly string[]): Interfaces {
  const checks = { bond: checkBond, vlan: checkVlan, bridge: checkBridge };
  for (const [type, check] of Object.entries(checks)) {
    for (const [name, stanza] of all) if (stanza.type === type) check(all, name, stanza);
  }
  const read: Interfaces = new Map([...all].map(([name, stanza]) => [name, reread(name, stanza)]));
  for (const name of nics) if (!read.has(name)) read.set(name, { ...MANUAL, type: "eth" });
  const rank = (name: string): number => RANKS[read.get(name.split(/[.:]/)[0] ?? "")?.type ?? ""] ?? 7;
  return new Map([...read].sort(([a], [b]) => rank(a) - rank(b)));
}

function optionLines(stanza: Stanza): string[] {
  const { type, bridge_ports, bridge_vlan_aware, slaves } = stanza;
  const options = {
    ...(type === "bridge" && { "bridge-ports": bridge_ports || "none", "bridge-stp": "off", "bridge-fd": "0" }),
    "bridge-vlan-aware": bridge_vlan_aware && "yes",
    "bridge-vids": stanza.bridge_vids,
    "bond-slaves": type === "bond" ? slaves || "none" : slaves,
    "bond-miimon": stanza.bond_miimon,
    "bond-mode": stanza.bond_mode,
    "bond-xmit-hash-policy": stanza.bond_xmit_hash_policy,
    ...Object.fromEntries(["bond-primary", "mtu", "vlan-id", "vlan-raw-device"].map((key) => [key, stanza[key]])),
  };
  const comments = stanza.comments?.split("\n").slice(0, -1) ?? [];
  return [...indented(options), ...comments.map((line) => `#${line}`)];
}

function indented(options: Stanza): string[] {
  return Object.entries(options).flatMap(([key, value]) => (value ? [`\t${key} ${value}`] : []));
}

export function fileLines(all: Interfaces): string[] {
  const stanzas = [...all].flatMap(([name, stanza]) => [
    ...(stanza.autostart ? [`auto ${name}`] : []),
    ...splitList(stanza.families).flatMap((family, index) => {
      const six = family.slice("inet".length);
      return [
        `iface ${name} ${family} ${stanza[`method${six}`]}`,
        ...indented({ address: stanza[`cidr${six}`], gateway: stanza[`gateway${six}`] }),
        ...(index === 0 ? optionLines(stanza) : []),
        "",
      ];
    }),
  ]);
  return [...HEADING, "auto lo", "iface lo inet loopback", "", ...stanzas, "source /etc/network/interfaces.d/*"];
}
