import { LONG_PREFIX } from "../../objects/family.ts";
import { pascalCase } from "../../schema/pulumi.ts";

/** The tokens of `@muhlba91/pulumi-proxmoxve`, by rule, with the exceptions of each major version. */

export type Kind = "resource" | "function";

/** A token's module path and member, without the package. */
export interface Name {
  readonly module: string;
  readonly member: string;
}

/** A type's name without either prefix. */
export function stem(type: string): string {
  return type.replace(/^proxmox_(virtual_environment_)?/, "");
}

export function bridgeToken({ module, member }: Name): string {
  return `proxmoxve:${module}/${member.charAt(0).toLowerCase()}${member.slice(1)}:${member}`;
}

/** The last word is the member, and the words before it are the module. */
function byWords(type: string, kind: Kind): Name {
  const words = stem(type).split("_");
  const member = pascalCase(words.pop() ?? "");
  return { module: words.join("/") || "index", member: kind === "function" ? `get${member}` : member };
}

export function v8Name(type: string, kind: Kind): Name {
  const { module, member } = byWords(type, kind);
  return { module, member: type.startsWith(LONG_PREFIX) ? `${member}Legacy` : member };
}

const V7_SHARED: Readonly<Record<string, string>> = {
  dns: "Network:DNS",
  group: "Permission:Group",
  hagroup: "HA:HAGroup",
  haresource: "HA:HAResource",
  pool: "Permission:Pool",
  role: "Permission:Role",
  sdn_zone_evpn: "SDNZone:Evpn",
  sdn_zone_qinq: "SDNZone:Qinq",
  sdn_zone_simple: "SDNZone:Simple",
  sdn_zone_vlan: "SDNZone:Vlan",
  sdn_zone_vxlan: "SDNZone:Vxlan",
  user: "Permission:User",
  vm: "VM:VirtualMachine",
};

const V7: Readonly<Record<Kind, Readonly<Record<string, string>>>> = {
  resource: {
    ...V7_SHARED,
    acme_account: "index:AcmeAccount",
    acme_dns_plugin: "index:AcmeDnsPlugin",
    certificate: "index:Certifi",
    cloned_vm: "VM:ClonedVirtualMachine",
    cluster_firewall: "Network:Firewall",
    cluster_firewall_security_group: "Network:FirewallSecurityGroup",
    container: "CT:Container",
    dns: "index:DNS",
    file: "Storage:File",
    firewall_alias: "Network:FirewallAlias",
    firewall_ipset: "Network:FirewallIPSet",
    firewall_options: "Network:FirewallOptions",
    firewall_rules: "Network:FirewallRules",
    metrics_server: "Metrics:MetricsServer",
    network_linux_bridge: "Network:NetworkBridge",
    network_linux_vlan: "Network:NetworkVlan",
    sdn_fabric_openfabric: "SDNFabric:OpenFabric",
    sdn_fabric_ospf: "SDNFabric:OSPF",
    storage_cifs: "Storage:CIFS",
    storage_lvm: "Storage:LVM",
    storage_lvmthin: "Storage:LVMThin",
    storage_nfs: "Storage:NFS",
    storage_pbs: "Storage:PBS",
    storage_zfspool: "Storage:ZFSPool",
    vm2: "VM:VirtualMachine2",
  },
  function: {
    ...V7_SHARED,
    datastores: "Storage:Datastores",
    groups: "Permission:Groups",
    hagroups: "HA:HAGroups",
    haresources: "HA:HAResources",
    hosts: "Network:Hosts",
    nodes: "Cluster:Nodes",
    pools: "Permission:Pools",
    roles: "Permission:Roles",
    time: "Network:Time",
    users: "Permission:Users",
    version: "Network:Version",
    vms: "VM:VirtualMachines",
  },
};

/** Version 7 knows only the types with the long prefix. */
export function v7Name(type: string, kind: Kind): Name {
  const [module, member] = V7[kind][stem(type)]?.split(":") ?? [];
  if (module && member) return { module, member: kind === "function" ? `get${member}` : member };
  const name = byWords(type, kind);
  return name.module === "index" ? name : { ...name, module: pascalCase(name.module) };
}

const V7_IDS: Readonly<Record<string, string>> = {
  cloned_vm: "vmId",
  sdn_fabric_openfabric: "fabricId",
  storage_lvmthin: "lvmThinId",
  storage_zfspool: "zfsPoolId",
};

/** What version 7 calls an `id` that users set, for the types that had one then. */
export function v7IdName(type: string): string | undefined {
  const name = stem(type);
  if (name.startsWith("sdn_zone_")) return "zoneId";
  const byLastWord = /^(?:storage|sdn|sdn_fabric)_([a-z]+)$/.exec(name)?.[1];
  return V7_IDS[name] ?? (byLastWord && `${byLastWord}Id`);
}

export function v8IdName(type: string): string {
  return type === "proxmox_sdn_controller_evpn" ? "sdnControllerEvpnId" : "resourceId";
}

/** The releases of versions 7 and 8, oldest first. An SDK asks for the plugin of exactly its own. */
export const BRIDGE_VERSIONS: readonly string[] = [
  ...Array.from({ length: 14 }, (_, minor) => `7.${minor}.0`),
  ...["7.6.1", "7.8.1", "8.2.1"],
  ...Array.from({ length: 7 }, (_, minor) => `8.${minor}.0`),
];
