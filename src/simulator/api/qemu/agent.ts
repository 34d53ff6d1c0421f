/** The guest agent's endpoints, answered as a Debian system would. */

import { ProxyError } from "../../core/dispatch.ts";
import { ApiError, fail } from "../../core/errors.ts";
import { arrayOf, flag, integer, oneOf, only, required, text } from "../../core/params.ts";
import { anyUser, type Call, type Guard, get, post, type Route } from "../../core/route.ts";
import { MiB } from "../../core/text.ts";
import { type Guest, loadGuest, markStopped } from "../../guests/guest.ts";
import { askToShutDown } from "../../guests/power.ts";
import { actOnRequests } from "./inside/boot.ts";
import { interfacesOf } from "./inside/interfaces.ts";
import { spawn } from "./inside/programs.ts";
import { agentAnswers, hostnameOf, isFrozen, OS, PING_MS, readFile, type System, writeFile } from "./inside/system.ts";
import { vm } from "./kind.ts";
import { VM } from "./permissions.ts";

const AGENT = `${VM}/agent` as const;
const MAX_READ = 16 * MiB;
const SHUTDOWN_SECONDS = 600;
const KERNEL = {
  "kernel-release": "6.12.117+deb13-cloud-amd64",
  "kernel-version": "#1 SMP PREEMPT_DYNAMIC Debian 6.12.117-1 (2026-11-12)",
};
const WHILE_FROZEN = ["ping", "info", "fsfreeze-status", "fsfreeze-thaw"];

/** PVE 8 has one privilege for all of the agent. A bare name is one of `VM.GuestAgent`. */
function may(...privileges: string[]): Guard {
  const names = [...privileges, "Unrestricted"].map((name) => (name.includes(".") ? name : `VM.GuestAgent.${name}`));
  return (caller, { vmid }) => caller.requireAny(`/vms/${vmid}`, ...(caller.access.pve === 8 ? ["VM.Monitor"] : names));
}

async function reach(call: Call, vmid: number): Promise<[System, Guest]> {
  const guest = loadGuest(call, vm, vmid);
  if (guest.config.values.agent === undefined) fail("No QEMU guest agent configured");
  if (!guest.run) fail(`VM ${vmid} is not running`);
  if (!agentAnswers(guest)) await call.sleep(PING_MS);
  return [agentAnswers(guest) ?? fail("QEMU guest agent is not running"), guest];
}

const disabled = (command: string): string => `Command guest-${command} has been disabled: the command is not allowed`;

/** The system, for a command whose errors Proxmox turns into its own. */
async function reachThawed(call: Call, vmid: number, command: string): Promise<System> {
  const [system] = await reach(call, vmid);
  return isFrozen(system) ? fail(`Agent error: ${disabled(command)}`) : system;
}

type Answer = (system: System, call: Call, guest: Guest) => unknown;

/** Both directions report how many file systems they changed. */
function freeze(system: System, wanted: boolean): number {
  if (isFrozen(system) === wanted) return 0;
  system.frozen = wanted;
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
  "fsfreeze-status": [post, "Audit FileSystemMgmt", (system) => (isFrozen(system) ? "frozen" : "thawed")],
  "fsfreeze-thaw": [post, "FileSystemMgmt", (system) => freeze(system, false)],
  fstrim: [post, "FileSystemMgmt"],
  "get-fsinfo": [get, "Audit"],
  "get-host-name": [get, "Audit", (system) => ({ "host-name": hostnameOf(system) })],
  "get-memory-block-info": [get, "Audit"],
  "get-memory-blocks": [get, "Audit"],
  "get-osinfo": [
    get,
    "Audit",
    () => ({ ...OS, ...KERNEL, version: "13 (trixie)", "version-id": "13", machine: "x86_64" }),
  ],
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
  if (isFrozen(system) && !WHILE_FROZEN.includes(command))
    return { result: { error: { class: "CommandNotFound", desc: disabled(command) } } };
  return { result: await (SIMPLE[command]?.[2] ?? notSimulated(command))(system, call, guest) };
}

const exec = post(
  `${AGENT}/exec`,
  { allow: may(), params: { command: required(arrayOf(text())), "input-data": text({ maxLength: 65_536 }) } },
  async (call, { vmid, command, "input-data": input }) => {
    const system = await reachThawed(call, vmid, "exec");
    const process = spawn(system, command, input);
    // The agent's words for a missing program have curly quotes, on which pvedaemon dies.
    if (!process) throw new ProxyError(596, "Broken pipe");
    const pid = call.cluster.nextPid();
    system.processes.set(pid, process);
    actOnRequests(system);
    return { pid };
  },
);

/** Proxmox hands on each byte as one character. */
function captured(stream: string, text: string | undefined): Record<string, unknown> {
  return text ? { [`${stream}-data`]: Buffer.from(text).toString("latin1"), [`${stream}-truncated`]: 0 } : {};
}

/** The agent forgets a process once it has reported its end. */
const execStatus = get(
  `${AGENT}/exec-status`,
  { allow: may(), privileged: true, params: { pid: required(integer()) } },
  async (call, { vmid, pid }) => {
    const { processes } = await reachThawed(call, vmid, "exec-status");
    // The real agent prints `ld` in place of the number.
    const exit = (processes.get(pid) ?? fail("Agent error: PID ld does not exist"))();
    if (!exit) return { exited: 0 };
    processes.delete(pid);
    const { exitCode, signal, output, errorOutput } = exit;
    return {
      exited: 1,
      ...(signal ? { signal } : { exitcode: exitCode }),
      ...captured("out", output),
      ...captured("err", errorOutput),
    };
  },
);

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
    const data = readFile(await reachThawed(call, vmid, "file-open"), file);
    if (!data) fail(`Agent error: failed to open file '${file}' (mode: 'r'): No such file or directory`);
    const rest = data.subarray(offset);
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
    writeFile(await reachThawed(call, vmid, "file-open"), file, Buffer.from(content, encode ? "utf8" : "base64"));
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
