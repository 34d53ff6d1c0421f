import { type ErrorCode, type ErrorFacts, PveError } from "../errors.ts";
import { hideCredentialsIn } from "../formats/url.ts";

/** Why a failure may pass. */
export type Obstacle =
  /** No endpoint took the request. */
  | "endpoint"
  /** The endpoint could not reach the node, or the node has no quorum. */
  | "node"
  /** The exchange broke off. */
  | "break"
  /** The server gave up waiting for a lock. */
  | "lock"
  /** The guest's configuration holds a lock, which may be stale. */
  | "held";

/** A failure that another attempt may not meet. */
export class Setback extends PveError {
  constructor(
    readonly obstacle: Obstacle,
    code: ErrorCode,
    message: string,
    facts?: ErrorFacts,
  ) {
    super(code, message, facts);
  }
}

interface Kind {
  readonly code: ErrorCode;
  readonly obstacle?: Obstacle;
  readonly ambiguous?: boolean;
  readonly remedy?: string;
}

const ROOT_ONLY =
  "Proxmox allows this only to root@pam logged in with a password; no API token passes, not even root's. " +
  "Log in that way, or leave the setting out. For a PCI or USB device or a directory, use a resource mapping instead.";

const NO_QUORUM =
  "No privilege is missing: the node has no quorum, so /etc/pve is read-only. " +
  "Bring enough nodes back; `pvecm status` shows the votes.";

/** What a request needs where the server's refusal does not say. */
const UNNAMED_PRIVILEGES: readonly (readonly [RegExp, string])[] = [
  [/^POST \/nodes\/[^/]+\/(qemu|lxc)$/, "Creating a guest needs VM.Allocate on /vms or on its pool."],
  [/\/clone$/, "Cloning needs VM.Clone on the source, and VM.Allocate on /vms or on the clone's pool."],
  [/\/access\/users\/[^/]+\/token/, "Another user's tokens need User.Modify on /access/groups."],
  [/\/access\/users/, "Users need User.Modify on /access/groups, and new ones Realm.AllocateUser on their realm."],
  [/\/(download-url|query-url-metadata)$/, "A download by the node needs Sys.AccessNetwork on that node."],
];

/** The first that matches holds. Proxmox answers nearly everything with 500 and prose. */
const BY_TEXT: readonly (readonly [RegExp, Kind])[] = [
  [/got no worker upid/, { code: "failed", obstacle: "break", ambiguous: true }],
  [/no quorum/, { code: "unreachable", obstacle: "node", remedy: "Bring enough nodes back for a quorum." }],
  // The cluster's file system restarts as a cluster is made or joined. The check of the login fails, so nothing was done.
  [/^Unable to load access control list/, { code: "unreachable", obstacle: "node" }],
  // Without a quorum the cluster's file system is read-only, and the server passes on the system call's own words.
  [/\/etc\/pve\/.*Permission denied/, { code: "unreachable", remedy: NO_QUORUM }],
  [/can't lock file .* got timeout|got lock request timeout/, { code: "locked", obstacle: "lock" }],
  // A container is locked in this way for as long as someone clones it.
  [/CT is locked \(disk\)/, { code: "locked", obstacle: "lock" }],
  [/is locked \(suspended\)/, { code: "locked", remedy: "The guest is hibernated. Resume it first." }],
  [
    /\b(VM|CT)( \d+)? is locked \(/,
    {
      code: "locked",
      obstacle: "held",
      remedy:
        "Wait for the task that holds the lock. If none is running, `qm unlock` or `pct unlock` on the node clears it.",
    },
  ],
  [
    /invalid lock token/,
    {
      code: "locked",
      remedy: "Someone holds the SDN lock. If they are done, `pvesh delete /cluster/sdn/lock --force 1` clears it.",
    },
  ],
  [/only root (can|may)|only allowed for root@pam|user != root@pam/i, { code: "forbidden", remedy: ROOT_ONLY }],
  [/not available with API token/, { code: "forbidden", remedy: "Log in with a user name and password for this." }],
  [/Permission check failed(?! \(pool '.*' does not exist)/, { code: "forbidden" }],
  [
    /hostname lookup '.*' failed|no such cluster node/,
    { code: "invalid", remedy: "The cluster has no node of that name." },
  ],
  [/missing privileges to access/, { code: "forbidden", remedy: "It needs Datastore.Allocate on the storage." }],
  // These often quote a "does not exist" or "no such" that is about a mount point or a pool.
  [
    /(unable to|could not) activate storage|storage '.*' is (disabled|not online|not available on node)|^mount error|no such volume group|^rados_connect failed/,
    { code: "unavailable" },
  ],
  [/invalid bootorder/, { code: "invalid" }],
  [/^Method '.*' not implemented/, { code: "invalid", remedy: "This version of Proxmox VE does not offer that." }],
  [
    /does not exist|\bno such (?!file or directory)|unable to find configuration file|no rule at position/i,
    { code: "absent" },
  ],
  [/^mapping '.*' not found|^ACME plugin '.*' not defined/, { code: "absent" }],
  [/volume_size_info on .* failed - no format/, { code: "absent" }],
  [
    /already (exists|defined|used|a pool member)|belongs already|File exists|refusing to override/,
    { code: "conflict" },
  ],
  [/file changed? by other user|detected modified configuration/, { code: "conflict" }],
  [/Parameter verification failed|format error|validation error/, { code: "invalid" }],
];

function kindOf(status: number | undefined, text: string): Kind {
  if (status === 401) return { code: "forbidden" };
  if (status === 595) return { code: "unreachable", obstacle: "node", remedy: "The node is down or cut off." };
  if (status === 429) return { code: "unreachable", obstacle: "break" };
  if (status !== undefined && (status > 595 || (status >= 502 && status <= 504))) {
    return { code: "unreachable", obstacle: "break", ambiguous: true };
  }
  // Only the notification API answers 404. Any other is a proxy's, and proves no absence.
  if (status === 404) return { code: /^(endpoint|matcher) '.*' not found/.test(text) ? "absent" : "failed" };
  const known = BY_TEXT.find(([pattern]) => pattern.test(text))?.[1];
  return known ?? { code: status === 403 ? "forbidden" : status === 400 ? "invalid" : "failed" };
}

function missingPrivilege(user: string, what: string, text: string): string {
  const [, path, privileges = "", tag] =
    /Permission check failed \((\/[^,]*), ([\w.|]+)( for modifying tag '.*')?\)/.exec(text) ?? [];
  const [, hint = "`drover doctor` lists what it may do."] = UNNAMED_PRIVILEGES.find(([call]) => call.test(what)) ?? [];
  const lack = path
    ? `${user} needs ${privileges.includes("|") ? `one of ${privileges.replaceAll("|", ", ")}` : privileges} on ${path}.`
    : `${user} lacks a privilege that Proxmox does not name. ${hint}`;
  const token = " A token with privilege separation needs the grant itself, as well as its user.";
  const tags =
    " The datacenter's user-tag-access or registered-tags keeps that tag from others. Groups, rebuilds and drains need tags of Drover's own, which no list can name in advance.";
  return lack + (tag ? tags : "") + (user.includes("!") ? token : "");
}

export interface Refusal extends Pick<ErrorFacts, "status" | "fields" | "upid"> {
  /** What failed, to begin a sentence. */
  readonly what: string;
  readonly reason: string;
  readonly user: string;
  /** Whether a break leaves in doubt what the server did. */
  readonly writes: boolean;
  readonly log?: readonly string[];
}

/** The one place where the server's words, from a reply or a task, become an error code. */
export function classify({ what, reason: raw, user, writes, log = [], ...given }: Refusal): PveError {
  const reason = hideCredentialsIn(raw)
    .replace(/ at \/\S+ line \d+\.?/g, "")
    .trim();
  const complaints = Object.entries(given.fields ?? {}).map(
    ([name, text]) => `${name}: ${hideCredentialsIn(text).trim()}`,
  );
  const text = [reason, ...complaints].join("\n");
  const kind = kindOf(given.status, text);
  const denied = kind.code === "forbidden" && given.status !== 401;
  const remedy = kind.remedy ?? (denied ? missingPrivilege(user, what, text) : undefined);
  const tail = log.length > 0 ? ["The task's log ends:", ...log.map((line) => `  ${hideCredentialsIn(line)}`)] : [];
  const status = given.status !== undefined && given.status > 501 ? `${given.status} ` : "";
  const message = [`${what} failed: ${status}${text}`, ...tail, ...(remedy ? [remedy] : [])].join("\n");
  // A task takes this lock last, for pools and permissions, when the guest is already made or destroyed.
  const halfDone = given.upid !== undefined && /file-user_cfg/.test(text);
  const facts = { ...given, reason, ambiguous: writes && (kind.ambiguous === true || halfDone) };
  return kind.obstacle
    ? new Setback(kind.obstacle, kind.code, message, facts)
    : new PveError(kind.code, message, facts);
}
