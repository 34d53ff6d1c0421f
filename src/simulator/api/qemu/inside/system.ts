/** The operating system inside a running VM: its files, and when its agent answers. */
import type { Guest, Run } from "../../../guests/guest.ts";
import type { Cluster } from "../../../model/cluster.ts";
import type { Volume } from "../../../model/storage.ts";
import { splitVolid } from "../../../model/volumes.ts";
import type { Seed } from "../cloud-init.ts";
import { bootDisks, drivesIn } from "../drives.ts";
import { hasAgent } from "../keys.ts";
import { document, type Instructions, word } from "./user-data.ts";

/** How long Proxmox waits for an agent's answer to a ping. */
export const PING_MS = 3000;
export const AGENT_PROGRAM = "/usr/sbin/qemu-ga";
export const OS = { id: "debian", name: "Debian GNU/Linux", "pretty-name": "Debian GNU/Linux 13 (trixie)" };

/** How a program has ended. */
export interface Exit {
  readonly exitCode: number;
  readonly output?: string;
  readonly errorOutput?: string;
  readonly signal?: number;
}

/** A program that has been started. It gives nothing while it runs. */
export type Process = () => Exit | undefined;

export interface System {
  readonly cluster: Cluster;
  readonly guest: Guest;
  readonly run: Run;
  /** On the simulated clock. A reset makes a new system. */
  readonly since: number;
  /** What cloud-init found at the boot, and on which device and drive. */
  readonly seed: (Seed & { readonly device: string; readonly key: string }) | undefined;
  readonly instructions: Instructions;
  readonly processes: Map<number, Process>;
  /** The files that do not outlast the boot. */
  readonly memory: Map<string, Buffer>;
  /** Commands that systemd runs once cloud-init has ended. */
  readonly units: (readonly string[])[];
  /** How cloud-init has ended, or that `cloud-init clean` has made it forget. */
  cloudInit?: { readonly errors: readonly string[]; readonly warnings: readonly string[] } | "cleaned";
  /** A script of cloud-init's waits for something that never comes. */
  stuck?: boolean;
  agentRuns: boolean;
  frozen?: boolean;
  /** What a program has asked systemd for. */
  ending?: "poweroff" | "reboot";
}

export const systems = new WeakMap<Run, System>();

/** The bytes that programs have written straight to each drive. QEMU counts them, so they outlast a reset. */
export const written = new WeakMap<Run, Record<string, number>>();

/** The simulated milliseconds since the boot ended. */
export function sinceBoot({ cluster, since, run }: System): number {
  return cluster.clock.now() - since - run.behaviour.bootMs;
}

/** The system, if its agent answers now. */
export function agentAnswers({ run }: Guest): System | undefined {
  const system = run && systems.get(run);
  if (!system || run.paused || !hasAgent(run.settings)) return undefined;
  const { agent, agentMs } = run.behaviour;
  const delay = { ready: 0, late: agentMs, dead: Infinity, absent: system.agentRuns ? 0 : Infinity }[agent];
  return sinceBoot(system) >= delay ? system : undefined;
}

export function isFrozen(system: System): boolean {
  return system.frozen ?? sinceBoot(system) < system.run.behaviour.frozenMs;
}

export function hostnameOf({ seed, instructions, run }: System): string {
  const given = word(instructions.config.hostname) ?? word(document(seed?.meta)["local-hostname"]);
  return given ?? run.settings.name ?? "localhost";
}

/** The volume behind a drive, if it exists. */
export function volumeOn({ cluster, guest }: Pick<System, "cluster" | "guest">, file: string): Volume | undefined {
  const [storage, name] = splitVolid(file) ?? [];
  return storage && name ? cluster.storages.get(storage)?.find(guest.node, name) : undefined;
}

/** The first disk in the boot order that can be written to, or else the first of the others. */
function systemDisk(system: System): Volume | undefined {
  const { values } = system.guest.config;
  const disks = new Map(
    drivesIn(values).filter(([key, { media, ro }]) => media !== "cdrom" && ro !== "1" && !/^(efi|tpm)/.test(key)),
  );
  const [drive] = [...bootDisks(values), ...disks.keys()].flatMap((key) => disks.get(key) ?? []);
  return drive && volumeOn(system, drive.file);
}

export function storedPaths(system: System): string[] {
  return [...system.memory.keys(), ...(systemDisk(system)?.contents?.files?.keys() ?? [])];
}

/** Without `data` the file is removed. */
export function writeFile(system: System, path: string, data: Buffer | string | undefined): void {
  const disk = /^\/(run|tmp)\//.test(path) ? undefined : systemDisk(system);
  const files = disk ? new Map(disk.contents?.files) : system.memory;
  if (data === undefined) files.delete(path);
  else files.set(path, Buffer.from(data));
  if (disk) disk.contents = { ...disk.contents, files };
}

function givenFile(system: System, path: string): string | undefined {
  const given = new Map(Object.entries(system.run.behaviour.files)).get(path);
  if (typeof given === "object") return sinceBoot(system) >= (given.afterMs ?? 0) ? given.text : undefined;
  if (given !== undefined) return given;
  if (path === "/etc/hostname") return `${hostnameOf(system)}\n`;
  if (path === "/etc/os-release") return `PRETTY_NAME="${OS["pretty-name"]}"\nNAME="${OS.name}"\nID=${OS.id}\n`;
  if (path === "/var/lib/cloud/instance/user-data.txt") return system.seed?.user;
  return path === "/var/lib/cloud/instance/vendor-data.txt" ? system.seed?.vendor : undefined;
}

export function readFile(system: System, path: string): Buffer | undefined {
  const content = system.memory.get(path) ?? systemDisk(system)?.contents?.files?.get(path) ?? givenFile(system, path);
  return typeof content === "string" ? Buffer.from(content) : content;
}
