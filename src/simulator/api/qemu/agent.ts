/** The guest agent's endpoints, answered as a Debian system would. */
import { ApiError, fail } from "../../core/errors.ts";
import { arrayOf, flag, integer, only, required, text } from "../../core/params.ts";
import { type Call, type Guard, get, post, type Route } from "../../core/route.ts";
import { MiB } from "../../core/text.ts";
import { type Guest, loadGuest } from "../../guests/guest.ts";
import { vm } from "./kind.ts";
import { VM } from "./permissions.ts";
import { agentAnswers, hostnameOf, interfacesOf, PING_MS, type Process, type System } from "./system.ts";

const AGENT = `${VM}/agent` as const;
const MAX_READ = 16 * MiB;
const OS = { id: "debian", name: "Debian GNU/Linux", "pretty-name": "Debian GNU/Linux 13 (trixie)" };
const COMMANDS = "ping info network-get-interfaces get-osinfo get-host-name exec exec-status file-open file-read";

/** PVE 8 has one privilege for all of the agent. */
function may(...privileges: string[]): Guard {
  return (caller, { vmid }) =>
    caller.requireAny(
      `/vms/${vmid}`,
      ...(caller.access.pve === 8
        ? ["VM.Monitor"]
        : [...privileges, "Unrestricted"].map((name) => `VM.GuestAgent.${name}`)),
    );
}

async function reach(call: Call, vmid: number): Promise<[System, Guest]> {
  const guest = loadGuest(call, vm, vmid);
  if (guest.config.values.agent === undefined) fail("No QEMU guest agent configured");
  if (!guest.run) fail(`VM ${vmid} is not running`);
  if (!agentAnswers(call, guest)) await call.sleep(PING_MS);
  return [agentAnswers(call, guest) ?? fail("QEMU guest agent is not running"), guest];
}

function simple(verb: typeof get, name: string, answer: (system: System, call: Call, guest: Guest) => unknown): Route {
  return verb(`${AGENT}/${name}`, { allow: may("Audit"), privileged: true }, async (call) => {
    const [system, guest] = await reach(call, Number(call.raw.vmid));
    return { result: answer(system, call, guest) };
  });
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

export const agentRoutes: readonly Route[] = [
  simple(post, "ping", () => ({})),
  simple(get, "info", () => ({
    version: "10.0.0",
    supported_commands: COMMANDS.split(" ").map((name) => ({
      name: `guest-${name}`,
      enabled: true,
      "success-response": true,
    })),
  })),
  simple(get, "network-get-interfaces", (system, call, guest) => interfacesOf(call, guest, system)),
  simple(get, "get-host-name", (system) => ({ "host-name": hostnameOf(system) })),
  simple(get, "get-osinfo", () => ({ ...OS, version: "13 (trixie)", "version-id": "13", machine: "x86_64" })),
  ...[exec, execStatus, fileRead, fileWrite],
];
