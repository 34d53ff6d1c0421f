/** What each job needs of Proxmox's access control, and the commands that grant just that. */

/** Each path gets a role of its own, so that no privilege is granted where it is not needed. */
const ROLES = {
  "/vms": "DroverGuests",
  "/storage": "DroverStorage",
  "/sdn": "DroverNetwork",
  "/nodes": "DroverNodes",
  "/pool": "DroverPools",
  "/mapping": "DroverMappings",
  "/": "DroverCluster",
} as const;

type Scope = keyof typeof ROLES;
type Needs = Partial<Record<Scope, string>>;

export interface Job {
  readonly name: string;
  readonly title: string;
  readonly common?: boolean;
  /** Privileges by path, separated by spaces. */
  readonly needs: Needs;
  /** In place of `needs`, before version 9. */
  readonly needsOn8?: Needs;
}

const CONFIG = ["CDROM", "CPU", "Cloudinit", "Disk", "HWType", "Memory", "Network", "Options"];

export const JOBS: readonly Job[] = [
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
    name: "files",
    title: "Store and delete images, volumes and inline user data",
    common: true,
    needs: { "/storage": "Datastore.AllocateSpace Datastore.AllocateTemplate Datastore.Allocate" },
  },
  { name: "download", title: "Have a node download images", common: true, needs: { "/nodes": "Sys.AccessNetwork" } },
  {
    name: "cloud-init-wait",
    title: "Wait for cloud-init, which runs a command in the guest",
    needs: { "/vms": "VM.GuestAgent.Unrestricted" },
    needsOn8: { "/vms": "VM.Monitor" },
  },
  { name: "pools", title: "Make pools and put guests in them", needs: { "/pool": "Pool.Audit Pool.Allocate" } },
  { name: "snapshots", title: "Take and delete snapshots", needs: { "/vms": "VM.Snapshot" } },
  { name: "mappings", title: "Attach mapped devices and directories", needs: { "/mapping": "Mapping.Use" } },
  { name: "start-order", title: "Set the order in which guests start", needs: { "/": "Sys.Modify" } },
  { name: "ha", title: "Put guests under HA", needs: { "/": "Sys.Audit Sys.Console" } },
];

export interface Need {
  readonly path: string;
  readonly privilege: string;
}

export function needsOf({ needs, needsOn8 }: Job, major: number): Need[] {
  return Object.entries((major < 9 && needsOn8) || needs).flatMap(([path, names]) =>
    names.split(" ").map((privilege) => ({ path, privilege })),
  );
}

/** The reply of `/access/permissions`: by path, each privilege and whether it reaches what lies below. */
export type Permissions = Readonly<Record<string, Readonly<Record<string, number | string>>>>;

/** The paths on which a need is met: its own if it is met everywhere. A pool passes grants on to its members. */
export function metOn(permissions: Permissions, { path, privilege }: Need): string[] {
  const grantOn = (each: string): number | string | undefined => permissions[each]?.[privilege];
  if (path === "/") return grantOn(path) === undefined ? [] : [path];
  // The reply leaves out most paths that only inherit.
  if (Number(grantOn(path in permissions ? path : "/"))) return [path];
  const pooled = path === "/vms" || path === "/storage";
  const isBelow = (each: string): boolean => each.startsWith(`${path}/`) || (pooled && each.startsWith("/pool/"));
  return Object.keys(permissions)
    .filter((each) => isBelow(each) && grantOn(each) !== undefined)
    .sort();
}

/**
 * The `pveum` commands for a user and a token that can do these jobs. Storages are granted by name where they are
 * known, because `Datastore.Allocate` on `/storage` itself also lets a token define and remove storages.
 */
export function tokenCommands(
  jobs: readonly Job[],
  major: number,
  user: string,
  storages: readonly string[],
): string[] {
  const needs = jobs.flatMap((job) => needsOf(job, major));
  const grants = Object.entries(ROLES).flatMap(([scope, role]) => {
    const privileges = [
      ...new Set(needs.filter(({ path }) => path === scope).map(({ privilege }) => privilege)),
    ].sort();
    if (privileges.length === 0) return [];
    const paths = scope === "/storage" && storages.length > 0 ? storages.map((id) => `/storage/${id}`) : [scope];
    const reach = scope === "/" ? " --propagate 0" : "";
    return [
      `pveum role add ${role} --privs "${privileges.join(" ")}"`,
      ...paths.map((path) => `pveum acl modify ${path} --users ${user} --roles ${role}${reach}`),
    ];
  });
  return [`pveum user add ${user}`, ...grants, `pveum user token add ${user} provider --privsep 0`];
}
