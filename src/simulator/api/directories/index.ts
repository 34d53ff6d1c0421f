/** The endpoints that only name what lies below them. They list what Proxmox has, simulated or not. */
import { type Area, anyUser, get, type Route } from "../../core/route.ts";
import { type GuestKind, loadGuest } from "../../guests/guest.ts";
import { snapshotName } from "../../guests/snapshots.ts";
import { container } from "../lxc/kind.ts";
import { vm } from "../qemu/kind.ts";
import { maySee } from "../storage/options.ts";

const NODE = "/nodes/{node}";

const rows = (key: string, names: string): unknown[] => names.split(/\s+/).map((name) => ({ [key]: name }));

function directory(path: string, key: string, names: string, allow = anyUser): Route {
  return get(path, { allow }, () => rows(key, names));
}

/** One that first makes sure of its guest. */
function guestDirectory(kind: GuestKind, below: string, names: string): Route {
  return get(`${NODE}/${kind.type}/{vmid}${below}`, { allow: anyUser }, (call) => {
    loadGuest(call, kind, Number(call.raw.vmid));
    return rows("subdir", names);
  });
}

export const directoriesArea: Area = {
  routes: [
    directory("/access", "subdir", "users groups roles acl domains openid tfa ticket password"),
    directory(
      "/cluster",
      "name",
      `acme backup backup-info bulk-action ceph config firewall ha jobs log mapping metrics notifications nextid
      options qemu replication resources status tasks sdn`,
    ),
    directory(
      NODE,
      "name",
      `aplinfo apt capabilities ceph certificates config disks dns firewall hardware hosts journal lxc migrateall
      netstat network qemu query-oci-repo-tags query-url-metadata replication report rrd rrddata scan sdn services
      spiceshell startall status stopall storage subscription suspendall syslog tasks termproxy time version vncshell
      vzdump wakeonlan`,
    ),
    directory(`${NODE}/tasks/{upid}`, "name", "log status"),
    directory(
      `${NODE}/storage/{storage}`,
      "subdir",
      "content download-url file-restore import-metadata identity oci-registry-pull prunebackups rrd rrddata status upload",
      maySee,
    ),
    directory(
      `${NODE}/qemu/{vmid}`,
      "subdir",
      `config cloudinit pending status unlink vncproxy termproxy migrate resize move rrd rrddata monitor agent snapshot
      spiceproxy sendkey firewall mtunnel remote_migrate`,
    ),
    guestDirectory(vm, "/status", "current start stop reset shutdown suspend reboot"),
    guestDirectory(
      container,
      "",
      `config pending status vncproxy termproxy vncwebsocket spiceproxy migrate clone rrd rrddata firewall snapshot
      resize interfaces`,
    ),
    guestDirectory(container, "/status", "current start stop shutdown reboot migrate"),
    ...[vm, container].map(({ type }) =>
      get(`${NODE}/${type}/{vmid}/snapshot/{snapname}`, { allow: anyUser, params: { snapname: snapshotName } }, () =>
        rows("cmd", "rollback config"),
      ),
    ),
  ],
};
