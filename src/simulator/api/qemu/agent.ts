/** The guest agent's endpoints, answered as a Debian system would. */

import { ApiError, fail } from "../../core/errors.ts";
import { arrayOf, flag, integer, oneOf, only, required, text } from "../../core/params.ts";
import { anyUser, type Call, type Guard, get, post, type Route } from "../../core/route.ts";
import { MiB } from "../../core/text.ts";
import { type Guest, loadGuest, markStopped } from "../../guests/guest.ts";
import { askToShutDown } from "../../guests/power.ts";
import { vm } from "./kind.ts";
import { VM } from "./permissions.ts";
import { agentAnswers, hostnameOf, interfacesOf, PING_MS, type Process, type System } from "./system.ts";

const AGENT = `${VM}/agent` as const;
const MAX_READ = 16 * MiB;
const SHUTDOWN_SECONDS = 600;
const OS = { id: "debian", name: "Debian GNU/Linux", "pretty-name": "Debian GNU/Linux 13 (trixie)" };

/** PVE 8 has one privilege for all of the agent. A bare name is one of `VM.GuestAgent`. */
function may(...privileges: string[]): Guard {
  const names = [...privileges, "Unrestricted"].map((name) => (name.includes(".") ? name : `VM.GuestAgent.${name}`));
  return (caller, { vmid }) => caller.requireAny(`/vms/${vmid}`, ...(caller.access.pve === 8 ? ["VM.Monitor"] : names));
}

async function reach(call: Call, vmid: number): Promise<[System, Guest]> {
  const guest = loadGuest(call, vm, vmid);
  if (guest.config.values.agent === undefined) fail("No QEMU guest agent configured");
  if (!guest.run) fail(`VM ${vmid} is not running`);
  if (!agentAnswers(call, guest)) await call.sleep(PING_MS);
  return [agentAnswers(call, guest) ?? fail("QEMU guest agent is not running"), guest];
}

type Answer = (system: System, call: Call, guest: Guest) => unknown;

const frozen = new WeakSet<System>();

/** Both directions report how many file systems they changed. */
function freeze(system: System, wanted: boolean): number {
  if (frozen.has(system) === wanted) return 0;
  frozen[wanted ? "add" : "delete"](system);
  return 1;
}

/** The agent does not reply to this; Proxmox waits for its connection to close. */
async function shutDown({ run }: System, call: Call, guest: Guest): Promise<unknown> {
  if (!(await askToShutDown(call, run, SHUTDOWN_SECONDS)))
    fail(`VM ${guest.vmid} qga command 'guest-shutdown' failed - got timeout`);
  if (guest.run === run) markStopped(call.cluster, guest);
  return {};
}

/** The commands without parameters: method, privileges, and the answer where there is one. */
const SIMPLE: Readonly<Record<string, readonly [verb: typeof get, privileges: string, answer?: Answer]>> = {
  "fsfreeze-freeze": [post, "FileSystemMgmt", (system) => freeze(system, true)],
  "fsfreeze-status": [post, "Audit FileSystemMgmt", (system) => (frozen.has(system) ? "frozen" : "thawed")],
  "fsfreeze-thaw": [post, "FileSystemMgmt", (system) => freeze(system, false)],
  fstrim: [post, "FileSystemMgmt"],
  "get-fsinfo": [get, "Audit"],
  "get-host-name": [get, "Audit", (system) => ({ "host-name": hostnameOf(system) })],
  "get-memory-block-info": [get, "Audit"],
  "get-memory-blocks": [get, "Audit"],
  "get-osinfo": [get, "Audit", () => ({ ...OS, version: "13 (trixie)", "version-id": "13", machine: "x86_64" })],
  "get-time": [get, "Audit", (_system, { cluster }) => cluster.clock.epoch() * 1e9],
  "get-timezone": [get, "Audit", () => ({ zone: "UTC", offset: 0 })],
  "get-users": [get, "Audit", () => []],
  "get-vcpus": [get, "Audit"],
  info: [get, "Audit", () => ({ version: "10.0.0", supported_commands: supportedCommands() })],
  "network-get-interfaces": [get, "Audit", (system, call, guest) => interfacesOf(call, guest, system)],
  ping: [post, "Audit", () => ({})],
  shutdown: [post, "VM.PowerMgmt", shutDown],
  "suspend-disk": [post, "VM.PowerMgmt"],
  "suspend-hybrid": [post, "VM.PowerMgmt"],
  "suspend-ram": [post, "VM.PowerMgmt"],
};

function supportedCommands(): unknown[] {
  const answered = Object.keys(SIMPLE).filter((name) => SIMPLE[name]?.[2]);
  return [...answered, "exec", "exec-status", "file-open", "file-read", "file-write"].map((name) => ({
    name: `guest-${name}`,
    enabled: true,
    "success-response": name !== "shutdown",
  }));
}

function notSimulated(command: string): never {
  throw new ApiError(501, `the agent's command '${command}' is not simulated\n`);
}

async function runSimple(call: Call, command: string): Promise<unknown> {
  const [system, guest] = await reach(call, Number(call.raw.vmid));
  return { result: await (SIMPLE[command]?.[2] ?? notSimulated(command))(system, call, guest) };
}

function cloudInitStatus({ run, since, seed }: System, args: readonly string[], now: number): Process {
  const { cloudInit, bootMs, cloudInitMs } = run.behaviour;
  const doneAt = !seed ? now : cloudInit === "running" ? Infinity : since + bootMs + cloudInitMs;
  const endsAt = args.includes("--wait") || args.includes("-w") ? Math.max(now, doneAt) : now;
  const state = !seed ? "disabled" : endsAt < doneAt ? "running" : cloudInit;
  const status = state === "degraded" ? "done" : state;
  const problem = "Failed to run module scripts_user (scripts in /var/lib/cloud/instance/scripts)";
  const details = [
    `extended_status: ${state === "degraded" ? "degraded done" : status}`,
    state === "error" ? `errors:\n\t- ${problem}` : "errors: []",
    state === "degraded" ? `recoverable_errors:\nWARNING:\n\t- ${problem}` : "recoverable_errors: {}",
  ];
  const lines = [`status: ${status}`, ...(args.includes("--long") || args.includes("-l") ? details : [])];
  return { endsAt, exitcode: state === "error" ? 1 : state === "degraded" ? 2 : 0, output: `${lines.join("\n")}\n` };
}

function spawn(system: System, [path = "", ...args]: readonly string[], now: number): Process {
  const program = path.split("/").at(-1);
  const quick = (exitcode: number, output = ""): Process => ({ endsAt: now, exitcode, output });
  if (program === "true" || program === "false") return quick(program === "true" ? 0 : 1);
  if (program === "echo") return quick(0, `${args.join(" ")}\n`);
  if (program === "hostname") return quick(0, `${hostnameOf(system)}\n`);
  if (program === "cloud-init" && system.run.behaviour.cloudInit === "absent")
    fail(
      `Agent error: Guest agent command failed, error was 'Failed to execute child process “${path}” (No such file or directory)'`,
    );
  if (program === "cloud-init" && args[0] === "status") return cloudInitStatus(system, args, now);
  throw new ApiError(501, `running '${path}' in a guest is not simulated\n`);
}

const exec = post(
  `${AGENT}/exec`,
  { allow: may(), params: { command: required(arrayOf(text())), "input-data": text({ maxLength: 65_536 }) } },
  async (call, { vmid, command }) => {
    const [system] = await reach(call, vmid);
    const pid = call.cluster.nextPid();
    system.processes.set(pid, spawn(system, command, call.cluster.clock.now()));
    return { pid };
  },
);

/** The agent forgets a process once it has reported its end. */
const execStatus = get(
  `${AGENT}/exec-status`,
  { allow: may(), privileged: true, params: { pid: required(integer()) } },
  async (call, { vmid, pid }) => {
    const [{ processes }] = await reach(call, vmid);
    const { endsAt, exitcode, output } = processes.get(pid) ?? fail(`Agent error: PID ${pid} does not exist`);
    if (call.cluster.clock.now() < endsAt) return { exited: 0 };
    processes.delete(pid);
    return { exited: 1, exitcode, ...(output && { "out-data": output, "out-truncated": 0 }) };
  },
);

function contentOf(system: System, path: string): Buffer {
  const known: Record<string, string | undefined> = {
    "/etc/hostname": `${hostnameOf(system)}\n`,
    "/etc/os-release": `PRETTY_NAME="${OS["pretty-name"]}"\nNAME="${OS.name}"\nID=${OS.id}\n`,
    "/var/lib/cloud/instance/user-data.txt": system.seed?.user,
  };
  const content = system.files.get(path) ?? (path.startsWith("/") ? known[path] : undefined);
  if (content === undefined) fail(`Agent error: failed to open file '${path}' (mode: 'r'): No such file or directory`);
  return Buffer.from(content);
}

const fileRead = get(
  `${AGENT}/file-read`,
  {
    allow: may("FileRead"),
    privileged: true,
    params: {
      file: required(text()),
      count: only(9, integer(1, MAX_READ)),
      offset: only(9, integer(0)),
      decode: only(9, flag),
    },
  },
  async (call, { vmid, file, count = MAX_READ, offset = 0, decode = true }) => {
    const [system] = await reach(call, vmid);
    const rest = contentOf(system, file).subarray(offset);
    const part = rest.subarray(0, count);
    const content = part.toString(decode ? "latin1" : "base64");
    return { content, "bytes-read": part.length, truncated: rest.length > count ? 1 : undefined };
  },
);

const fileWrite = post(
  `${AGENT}/file-write`,
  {
    allow: may("FileWrite"),
    params: { file: required(text()), content: required(text({ maxLength: 61_440 })), encode: flag },
  },
  async (call, { vmid, file, content, encode = true }) => {
    const [{ files }] = await reach(call, vmid);
    files.set(file, Buffer.from(content, encode ? "utf8" : "base64"));
  },
);

const setPassword = post(
  `${AGENT}/set-user-password`,
  {
    allow: may(),
    params: { username: required(text()), password: required(text({ minLength: 5, maxLength: 1024 })), crypted: flag },
  },
  (call) => runSimple(call, "set-user-password"),
);

export const agentRoutes: readonly Route[] = [
  ...Object.entries(SIMPLE).map(([name, [verb, privileges]]) =>
    verb(`${AGENT}/${name}`, { allow: may(...privileges.split(" ")), privileged: true }, (call) =>
      runSimple(call, name),
    ),
  ),
  get(AGENT, { allow: anyUser }, () =>
    [...Object.keys(SIMPLE), "exec", "exec-status", "file-read", "file-write", "set-user-password"]
      .sort()
      .map((name) => ({ name })),
  ),
  post(
    AGENT,
    { allow: may(), params: { command: required(oneOf(Object.keys(SIMPLE).join(" "))) } },
    (call, { command }) => runSimple(call, command),
  ),
  ...[exec, execStatus, fileRead, fileWrite, setPassword],
];
