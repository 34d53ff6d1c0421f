/** What each job needs of Proxmox's access control. */

/** Each path gets a role of its own, so that no privilege is granted where it is not needed. */
export const ROLES = {
  "/vms": "DroverGuests",
  "/storage": "DroverStorage",
  /** Storages by name. On `/storage` itself, the privilege that deletes a file also defines and removes storages. */
  "/storage/*": "DroverFiles",
  "/sdn": "DroverNetwork",
  "/nodes": "DroverNodes",
  "/pool": "DroverPools",
  "/mapping": "DroverMappings",
  "/mapping/notifications": "DroverNotifications",
  "/access": "DroverAccess",
  "/": "DroverCluster",
} as const;

export type Scope = keyof typeof ROLES;
type Needs = Partial<Record<Scope, string>>;

export interface TokenJob {
  readonly name: string;
  readonly title: string;
  readonly common?: boolean;
  /** Privileges by path, separated by spaces. */
  readonly needs: Needs;
  /** In place of `needs`, before version 9. */
  readonly needsOn8?: Needs;
  /** A grant on only a part of this path is of no use. */
  readonly whole?: Scope;
}

const CONFIG = ["CDROM", "CPU", "Cloudinit", "Disk", "HWType", "Memory", "Network", "Options"];
const SYSTEM = "Sys.Audit Sys.Modify";

export const GUEST_JOBS: readonly TokenJob[] = [
  {
    name: "read",
    title: "See guests, storages and the nodes' free memory",
    common: true,
    needs: { "/vms": "VM.Audit", "/storage": "Datastore.Audit", "/nodes": "Sys.Audit" },
  },
  {
    name: "guests",
    title: "Create, change, start and destroy guests",
    common: true,
    needs: {
      "/vms": ["VM.Audit VM.Allocate VM.PowerMgmt", ...CONFIG.map((part) => `VM.Config.${part}`)].join(" "),
      "/storage": "Datastore.AllocateSpace",
      "/sdn": "SDN.Use",
    },
  },
  { name: "clone", title: "Clone templates", common: true, needs: { "/vms": "VM.Clone" } },
  { name: "migrate", title: "Move guests between nodes", common: true, needs: { "/vms": "VM.Migrate" } },
  {
    name: "addresses",
    title: "Ask the guest agent for addresses",
    common: true,
    needs: { "/vms": "VM.GuestAgent.Audit" },
    needsOn8: { "/vms": "VM.Monitor" },
  },
  {
    name: "cloud-init-wait",
    title: "Wait for cloud-init, which allows any command in a guest",
    common: true,
    needs: { "/vms": "VM.GuestAgent.Unrestricted" },
    needsOn8: { "/vms": "VM.Monitor" },
  },
  {
    name: "files",
    title: "Store and delete images, volumes and inline user data",
    common: true,
    needs: {
      "/storage": "Datastore.AllocateSpace Datastore.AllocateTemplate",
      "/storage/*": "Datastore.Allocate",
    },
  },
  { name: "download", title: "Have a node download images", common: true, needs: { "/nodes": "Sys.AccessNetwork" } },
  { name: "pools", title: "Make pools and put guests in them", needs: { "/pool": "Pool.Audit Pool.Allocate" } },
  { name: "snapshots", title: "Take and delete snapshots", needs: { "/vms": "VM.Snapshot" } },
  { name: "mappings", title: "Attach mapped devices and directories", needs: { "/mapping": "Mapping.Use" } },
  { name: "start-order", title: "Set the order in which guests start", needs: { "/": "Sys.Modify" } },
  { name: "ha", title: "Put guests under HA", needs: { "/": "Sys.Audit Sys.Console" } },
];

/** These administer the cluster, so each must be asked for by name. */
const CLUSTER_JOBS: readonly TokenJob[] = [
  {
    name: "replication",
    whole: "/storage",
    title: "Replicate guests",
    needs: { "/vms": "VM.Replicate" },
    needsOn8: { "/storage": "Datastore.Allocate" },
  },
  {
    name: "backups",
    title: "Schedule, make and restore backups",
    needs: {
      "/": SYSTEM,
      "/vms": "VM.Backup",
      "/storage": "Datastore.Audit Datastore.AllocateSpace",
      "/storage/*": "Datastore.Allocate",
    },
  },
  {
    name: "firewall",
    title: "Set the firewalls of the cluster, its nodes and its guests",
    needs: { "/": SYSTEM, "/nodes": SYSTEM, "/vms": "VM.Audit VM.Config.Network" },
  },
  {
    name: "sdn",
    title: "Define and apply SDN zones, VNets and fabrics",
    needs: { "/sdn": "SDN.Allocate SDN.Audit", "/nodes": SYSTEM },
    needsOn8: { "/sdn": "SDN.Allocate SDN.Audit", "/nodes": "Sys.Audit" },
    whole: "/sdn",
  },
  { name: "networks", title: "Set the nodes' bridges, bonds and VLANs", needs: { "/nodes": SYSTEM } },
  {
    name: "storages",
    title: "Define and remove storages, and make ZFS and Ceph pools",
    needs: { "/storage": "Datastore.Allocate Datastore.Audit", "/": SYSTEM },
    whole: "/storage",
  },
  {
    name: "nodes",
    title: "Set the datacenter's options, metrics servers, and the nodes' DNS, time and repositories",
    needs: { "/": SYSTEM, "/nodes": SYSTEM },
  },
  { name: "certificates", title: "Install and order certificates", needs: { "/": SYSTEM, "/nodes": SYSTEM } },
  {
    name: "hardware",
    title: "Define device and directory mappings",
    needs: { "/mapping": "Mapping.Audit Mapping.Modify", "/": "Sys.Audit" },
  },
  {
    name: "notifications",
    title: "Set notification targets and matchers",
    needs: { "/mapping/notifications": "Mapping.Audit Mapping.Modify", "/": "Sys.AccessNetwork" },
  },
  {
    name: "users",
    title: "Manage users, tokens, groups, roles and realms",
    needs: { "/access": `Group.Allocate Realm.Allocate Realm.AllocateUser ${SYSTEM} User.Modify` },
  },
  {
    name: "grants",
    title: "Grant roles, which lets it become an administrator",
    needs: {
      ...Object.fromEntries(
        ["/", "/vms", "/storage", "/sdn", "/nodes", "/pool", "/mapping"].map((path) => [path, "Permissions.Modify"]),
      ),
      "/access": "Permissions.Modify Sys.Audit",
    },
  },
];

export const JOBS: readonly TokenJob[] = [...GUEST_JOBS, ...CLUSTER_JOBS];
