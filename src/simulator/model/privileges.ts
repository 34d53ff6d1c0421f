import type { Major } from "../core/params.ts";

/** By category: what only `Administrator` has, and what its Admin, User and auditor roles add. */
type Tiers = readonly [root: string, admin: string, user: string, audit: string];

function categories(pve: Major): Record<string, Tiers> {
  const vmAdmin =
    "VM.Config.Disk VM.Config.CPU VM.Config.Memory VM.Config.Network VM.Config.HWType VM.Config.Options VM.Allocate VM.Clone VM.Migrate VM.Snapshot VM.Snapshot.Rollback";
  const vmUser = "VM.Config.CDROM VM.Config.Cloudinit VM.Console VM.Backup VM.PowerMgmt";
  const agentUser = "VM.GuestAgent.FileRead VM.GuestAgent.FileSystemMgmt VM.GuestAgent.FileWrite";
  return {
    VM:
      pve === 8
        ? ["", `${vmAdmin} VM.Monitor`, vmUser, "VM.Audit"]
        : [
            "",
            `${vmAdmin} VM.GuestAgent.Unrestricted VM.Replicate`,
            `${vmUser} ${agentUser}`,
            "VM.Audit VM.GuestAgent.Audit",
          ],
    Sys: [
      "Sys.PowerMgmt Sys.Modify Sys.Incoming Sys.AccessNetwork Permissions.Modify",
      "Sys.Console Sys.Syslog",
      "",
      "Sys.Audit",
    ],
    Datastore: ["", "Datastore.Allocate Datastore.AllocateTemplate", "Datastore.AllocateSpace", "Datastore.Audit"],
    SDN: ["", "SDN.Allocate", "SDN.Use", "SDN.Audit"],
    User: ["Realm.Allocate", "User.Modify Group.Allocate Realm.AllocateUser", "", ""],
    Pool: ["", "Pool.Allocate", "Pool.Audit", "Pool.Audit"],
    Mapping: ["", "Mapping.Modify", "Mapping.Use", "Mapping.Audit"],
  };
}

function buildRoles(pve: Major): ReadonlyMap<string, ReadonlySet<string>> {
  const roles = new Map<string, Set<string>>([["NoAccess", new Set()]]);
  const grant = (role: string, ...lists: string[]): void => {
    roles.set(role, new Set([...(roles.get(role) ?? []), ...lists.join(" ").split(" ").filter(Boolean)].sort()));
  };
  for (const [name, [root, admin, user, audit]] of Object.entries(categories(pve))) {
    grant("Administrator", root, admin, user, audit);
    grant("PVEAdmin", name === "Mapping" ? "" : admin, user, audit);
    grant(`PVE${name}Admin`, admin, user, audit);
    if (user) grant(`PVE${name}User`, user, audit);
    grant("PVEAuditor", audit);
  }
  grant("PVETemplateUser", "VM.Clone VM.Audit");
  return roles;
}

/** The roles that Proxmox generates. `Administrator` has every privilege there is. */
export const BUILT_IN_ROLES = { 8: buildRoles(8), 9: buildRoles(9) } as const;
