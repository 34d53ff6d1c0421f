/** The commands that act on guests. Each is a few lines over the function that its Terraform action calls. */
import { findGuest, requireGuestWithId } from "../../guest/cluster/find.ts";
import { membersOf } from "../../guest/group/membership.ts";
import { type Guest, label } from "../../guest/guest.ts";
import type { Api } from "../../pve/api.ts";
import { backUp } from "../../resources/operations/backup.ts";
import { execute } from "../../resources/operations/exec.ts";
import { restartGuests } from "../../resources/operations/restart.ts";
import { type SnapshotOptions, snapshotGuest } from "../../resources/operations/snapshot.ts";
import { diagnose, Problem } from "../../schema/diagnostics.ts";
import { reportError } from "../terminal.ts";
import { operate } from "./operate.ts";
import type { OperationOptions } from "./options.ts";

const about = ({ vmId, node, config }: Guest): object => ({
  vm_id: vmId,
  name: config.name ?? config.hostname ?? null,
  node,
});

async function groupMembers(api: Api, name: string): Promise<Guest[]> {
  const members = await membersOf(api, name.trim().toLowerCase(), "shared");
  if (members.length === 0) {
    throw new Problem(`There is no group ${name}`, `No guest that ${api.user} may see (VM.Audit) is a member of it.`);
  }
  return Promise.all(members.map(({ vmId }) => requireGuestWithId(api, vmId)));
}

interface RestartOptions extends OperationOptions {
  readonly group?: string;
  readonly waitCommand?: string;
}

export function restart(names: readonly string[], options: RestartOptions): Promise<void> {
  return operate(options, async (api, connection) => {
    const { group, timeout, waitCommand } = options;
    const guests = await (group === undefined
      ? Promise.all(names.map((name) => findGuest(api, name)))
      : groupMembers(api, group));
    const command = waitCommand === undefined ? undefined : ["sh", "-c", waitCommand];
    const { restarted, failures } = await restartGuests(api, connection, guests, { timeout, command });
    // Ctrl-C fails them all with one error.
    for (const failure of new Set(failures)) reportError(failure);
    return {
      json: { restarted: restarted.map(about), errors: failures.map((failure) => diagnose(failure).summary) },
      text: restarted.map((guest) => `Restarted ${label(guest)}`).join("\n"),
    };
  });
}

export function snapshot(guestName: string, name: string, options: OperationOptions & SnapshotOptions): Promise<void> {
  return operate(options, async (api) => {
    const guest = await findGuest(api, guestName);
    await snapshotGuest(api, guest, name, options);
    return { json: { ...about(guest), snapshot: name }, text: `Took the snapshot ${name} of ${label(guest)}` };
  });
}

export function backup(name: string, options: OperationOptions & { storage: string; notes?: string }): Promise<void> {
  return operate(options, async (api) => {
    const guest = await findGuest(api, name);
    const id = await backUp(api, guest, options.storage, options.notes);
    return { json: { ...about(guest), id }, text: id };
  });
}

export function exec(name: string, command: readonly string[], options: OperationOptions): Promise<void> {
  return operate(options, async (api) => {
    const guest = await findGuest(api, name);
    const { exitCode, stdout, stderr } = await execute(api, guest, command);
    // Windows has exit codes that a byte cannot hold, and 256 must not read as success.
    process.exitCode = exitCode === (exitCode & 255) ? exitCode : 255;
    if (!options.json) {
      process.stdout.write(stdout);
      process.stderr.write(stderr);
    }
    return { json: { ...about(guest), exit_code: exitCode, stdout: stdout.toString(), stderr: stderr.toString() } };
  });
}
