/** The cases that code above the client tells apart within an error code. No other layer reads the server's words. */
import { PveError } from "./errors.ts";

const CAUSES = {
  // Guests
  noConfigFile: /configuration file/i,
  hotplugFailed: /hotplug problem/,
  cloudInitDriveExists: /cloudinit.* (?:already exists|File exists)/,
  guestRunning: /is running/,
  tooSlowToShutDown: /powerdown failed|container did not stop/,
  noSnapshots: /snapshot feature is not available/,
  volumeInUse: /in use/,
  poolAsWanted: /is (?:already|not) a pool member/,
  backupLimit: /max backup limit/,
  // The agent
  agentAway: /guest agent is not running/,
  agentCommandDisabled: /has been disabled/,
  noSuchProgram: /Failed to execute child process/,
  noSuchProcess: /PID \S+ does not exist/,
  noSuchFile: /No such file or directory|cannot find the (?:file|path)/,
  brokenPipe: /Broken pipe/,
  // Files
  notQcow2: /not in qcow2 format/,
  downloadFailed: /download failed|no decompression method|^compression:/m,
  sudoFailed: /sudo/,
  // The cluster
  haGroupsMigrated: /migrated to rules/,
  sdnLocked: /invalid lock token/,
  // Privileges
  lacksConfigOptions: /VM\.Config\.Options/,
  lacksSdnAllocate: /\(\/sdn, SDN\.Allocate\)/,
  lacksStoragePrivilege: /\/storage\//,
} satisfies Record<string, RegExp>;

export type Cause = keyof typeof CAUSES;

/** These words are common enough to occur in a request's path, a task's log or our own remedy. */
const ONLY_IN_REASON: readonly Cause[] = ["noConfigFile", "sudoFailed", "lacksStoragePrivilege"];

export function hasCause(error: unknown, ...causes: Cause[]): boolean {
  if (!(error instanceof PveError)) return false;
  const {
    message,
    facts: { reason = "" },
  } = error;
  return causes.some((cause) => CAUSES[cause].test(ONLY_IN_REASON.includes(cause) ? reason : message));
}
