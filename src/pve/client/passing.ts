/** Failures that pass on a busy cluster. The same words may be final elsewhere, so each is tied to requests that are safe to repeat. */
import { PveError } from "../errors.ts";
import type { Message } from "./message.ts";

export interface Patience {
  readonly attempts: number;
  readonly milliseconds: number;
}

interface Passing {
  /** Matched against the method and the path, as in `PUT /nodes/pve/network`. */
  readonly request: RegExp;
  readonly reason: RegExp;
  readonly patience: Patience;
  /** What else must hold for a repeat to be safe. */
  readonly safe?: (message: Message, error: PveError) => boolean;
}

/** Each attempt has already spent the server's own time-out. */
const FEW: Patience = { attempts: 4, milliseconds: 120_000 };
/** An NFS client believes a directory's old contents for up to a minute. */
const A_MINUTE: Patience = { attempts: 40, milliseconds: 60_000 };

/** A storage's tool or server was slow. A hot-plug that timed out has left its change pending, and is not among these. */
const SLOW = /^(?![\s\S]*hotplug problem)[\s\S]*(got timeout|storage '.*' is not online)/;

const beforeTheTask = (_: Message, error: PveError): boolean => error.facts.upid === undefined;
const toAFixedSize = ({ params }: Message): boolean => !String(params?.size).startsWith("+");

const PASSING: readonly Passing[] = [
  // Another node has just made or moved the volume.
  {
    request: /^PUT .*\/(qemu|lxc)\/\d+\/resize$/,
    reason: /volume '.*' does not exist|Could not determine current size|volume_size_info on .* failed/,
    patience: A_MINUTE,
    safe: toAFixedSize,
  },
  { request: /^PUT .*\/qemu\/\d+\/resize$/, reason: SLOW, patience: FEW, safe: toAFixedSize },
  // Had a container's volume grown after all, the repeat would succeed without growing its file system.
  {
    request: /^PUT .*\/lxc\/\d+\/resize$/,
    reason: SLOW,
    patience: FEW,
    safe: (message, error) => toAFixedSize(message) && !/resiz/.test(error.facts.reason ?? ""),
  },
  // The server refuses the repeat if the first one changed anything.
  {
    request: /^(PUT|POST) .*\/(qemu|lxc)\/\d+\/config$/,
    reason: SLOW,
    patience: FEW,
    safe: ({ params }) => params?.digest !== undefined,
  },
  // The task removes what it has made before it says so.
  {
    request: /^POST .*\/(qemu|lxc)(\/\d+\/clone)?$/,
    reason: SLOW,
    patience: FEW,
    safe: (message, error) =>
      !message.params?.force &&
      (beforeTheTask(message, error) || /^(clone failed|unable to create (VM|CT))/.test(error.facts.reason ?? "")),
  },
  { request: /^DELETE .*\/(qemu|lxc)\/\d+$/, reason: SLOW, patience: FEW, safe: beforeTheTask },
  // Not a shutdown or a reboot, whose time-out is the guest's own answer.
  { request: /^POST .*\/status\/(start|stop)$/, reason: SLOW, patience: FEW },
  // The scope of the VM's last process is still there.
  { request: /^POST .*\/status\/start$/, reason: /timeout waiting on systemd|scope already exists/, patience: FEW },
  // ifreload found another ifreload at work.
  { request: /^PUT \/nodes\/[^/]+\/network$/, reason: /exit code 89\b/, patience: A_MINUTE },
  { request: /^DELETE .*\/storage\/[^/]+\/content\//, reason: SLOW, patience: FEW },
  { request: /^DELETE .*\/storage\/[^/]+\/content\//, reason: /\bbusy\b|\bin use\b|still has watchers/, patience: FEW },
  { request: /^(POST|PUT|DELETE) .*\/(ceph\/pool|disks\/zfs)\b/, reason: SLOW, patience: FEW, safe: beforeTheTask },
  // Whoever asks a guest's agent does its own waiting.
  { request: /^GET (?!.*\/agent\b)/, reason: SLOW, patience: FEW },
];

/** How long to go on repeating a request that failed in this way, or undefined if the failure is final. */
export function patienceWith(message: Message, error: unknown): Patience | undefined {
  if (!(error instanceof PveError) || error.facts.ambiguous) return undefined;
  const said = [error.facts.reason, ...Object.values(error.facts.fields ?? {})].join("\n");
  return PASSING.find(
    ({ request, reason, safe }) =>
      request.test(`${message.method} ${message.path}`) && reason.test(said) && (safe?.(message, error) ?? true),
  )?.patience;
}
