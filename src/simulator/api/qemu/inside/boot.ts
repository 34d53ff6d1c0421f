/** What happens inside a VM from its start: cloud-init finds its seed and follows it, up to a power-off. */
import { randomBytes } from "node:crypto";
import { type Guest, lockGuest } from "../../../guests/guest.ts";
import { haResources } from "../../../guests/ha.ts";
import { wakeManager } from "../../../guests/ha-manager.ts";
import { daemonJob, type Job } from "../../../model/tasks.ts";
import { imageOf } from "../cloud-init.ts";
import { drivesIn, isCloudInit } from "../drives.ts";
import { smbios } from "../keys.ts";
import { installPackages, runShellScript, runToEnd } from "./programs.ts";
import { seedOnImage } from "./seed.ts";
import { dataSourceOf } from "./status.ts";
import { AGENT_PROGRAM, readFile, type System, sinceBoot, systems, volumeOn, writeFile } from "./system.ts";
import { document, instructionsIn, list, mapping, word } from "./user-data.ts";

const INSTANCE_ID = "/var/lib/cloud/data/instance-id";
/** cloud-init writes it before it runs the scripts. */
const SCRIPTS_BEGUN = "/var/lib/cloud/instance/sem/config_scripts_user";
const SCRIPT_WARNINGS = [
  "Failed to run module scripts-user (scripts in /var/lib/cloud/instance/scripts)",
  "Running module scripts-user (<module 'cloudinit.config.cc_scripts_user' from '/usr/lib/python3/dist-packages/cloudinit/config/cc_scripts_user.py'>) failed",
];
const UNREADABLE_WARNING = "Failed at merging in cloud config part from part-001: empty cloud config";

/** cloud-init looks at every block device, and takes the one whose name sorts last. */
function findSeed(place: Pick<System, "cluster" | "guest">): System["seed"] {
  const counts = { sd: 0, sr: 0, vd: 0 };
  const drives = drivesIn(place.guest.config.values).filter(([key]) => !/^(efi|tpm)/.test(key));
  const seeds = drives.flatMap(([key, drive]) => {
    const family = drive.media === "cdrom" ? "sr" : key.startsWith("virtio") ? "vd" : "sd";
    const index = counts[family]++;
    const device = `/dev/${family}${family === "sr" ? index : String.fromCharCode(97 + index)}`;
    const volume = volumeOn(place, drive.file);
    const image = volume?.contents?.image ?? volume?.data;
    const seed = isCloudInit(drive) ? imageOf(place.guest) : image && seedOnImage(image);
    return seed ? [{ ...seed, device, key }] : [];
  });
  return seeds.sort((a, b) => (a.device < b.device ? 1 : -1))[0];
}

/** A list such as `runcmd`, as the script that cloud-init makes of it. */
function scriptOf(commands: unknown): string {
  const quoted = (item: unknown): string => `'${String(item).replaceAll("'", "'\\''")}'`;
  return list(commands)
    .map((command) => (Array.isArray(command) ? command.map(quoted).join(" ") : String(command)))
    .join("\n");
}

/** Whether the script succeeded. One that never ends keeps cloud-init from ending. */
function succeeds(system: System, script: string): boolean {
  const exit = system.stuck ? undefined : runShellScript(system, script);
  system.stuck ||= exit === undefined;
  return exit?.exitCode === 0;
}

function writeFiles(system: System): void {
  for (const { path, content = "", encoding } of list(system.instructions.config.write_files).map(mapping)) {
    const isEncoded = /^(b64|base64)$/.test(String(encoding));
    writeFile(system, String(path), Buffer.from(String(content), isEncoded ? "base64" : "utf8"));
  }
}

/** The modules that run once for each instance ID. It returns the names of the scripts that failed. */
function setUpInstance(system: System): string[] {
  const { config, scripts } = system.instructions;
  installPackages(system, list(config.packages));
  writeFile(system, SCRIPTS_BEGUN, "");
  const named = scripts.map((script, index) => [`part-${String(index + 1).padStart(3, "0")}`, script] as const);
  const all = [...named, ["runcmd", scriptOf(config.runcmd)] as const];
  const failed = all.filter(([, script]) => !succeeds(system, script)).map(([name]) => name);
  // It does not ask whether the modules before it succeeded.
  const { mode, condition } = mapping(config.power_state);
  if ((mode === "poweroff" || mode === "halt") && condition !== false && !system.stuck) system.ending = "poweroff";
  return failed;
}

function finish(system: System, isNewInstance: boolean): void {
  const failed = isNewInstance ? setUpInstance(system) : [];
  if (system.stuck) return;
  const { cloudInit } = system.run.behaviour;
  if (cloudInit === "error" && failed.length === 0) failed.push("runcmd");
  const problem = `Runparts: ${failed.length} failures (${failed.join(",")}) in ${failed.length} attempted commands`;
  const errors = failed.length > 0 ? [`('scripts-user', RuntimeError('${problem}'))`] : [];
  const warnings = [...system.instructions.warnings, ...(errors.length > 0 ? SCRIPT_WARNINGS : [])];
  if (cloudInit === "degraded" && warnings.length === 0) warnings.push(UNREADABLE_WARNING);
  system.cloudInit = { errors, warnings };
  const result = { v1: { datasource: dataSourceOf(system), errors } };
  writeFile(system, "/run/cloud-init/result.json", `${JSON.stringify(result, null, 1)}\n`);
  actOnRequests(system);
}

/** Runs the units that scripts have asked for, and powers off or reboots if a program has asked for that. No unit starts then. */
export function actOnRequests(system: System): void {
  const { cluster, guest, run, units } = system;
  const startsUnits = !system.ending && (system.cloudInit || !system.seed);
  for (const words of startsUnits ? units.splice(0) : []) runToEnd(system, words);
  if (!system.ending) return;
  cluster.clock.after(run.behaviour.shutdownMs, () => {
    const job = daemonJob(cluster, cluster.node(guest.node));
    if (system.ending === "reboot") return void (guest.run === run && systems.get(run) === system && boot(job, guest));
    const stop = async (): Promise<void> => {
      if (guest.run !== run) return;
      await guest.kind.stop(job, guest);
      if (haResources(cluster).has(guest.vmid)) wakeManager(cluster, guest.vmid);
    };
    // Like the job that follows QEMU's exit, it has nobody to tell of a failure.
    lockGuest(job, guest.kind, guest.vmid, stop, { timeout: Infinity }).catch(() => {});
  });
}

function startCloudInit(system: System): void {
  const { cluster, guest, run, seed, instructions } = system;
  const instanceId = `${word(document(seed?.meta)["instance-id"]) ?? "nocloud"}\n`;
  const isNewInstance = readFile(system, INSTANCE_ID)?.toString() !== instanceId;
  if (isNewInstance) {
    writeFile(system, INSTANCE_ID, instanceId);
    writeFile(system, SCRIPTS_BEGUN, undefined);
    writeFile(system, "/etc/ssh/ssh_host_ed25519_key.pub", `ssh-ed25519 ${randomBytes(51).toString("base64")}\n`);
    writeFiles(system);
  }
  for (const script of [...instructions.boothooks, scriptOf(instructions.config.bootcmd)]) succeeds(system, script);
  const proceed = (): void => {
    if (guest.run !== run || systems.get(run) !== system || system.cloudInit || system.stuck) return;
    if (run.behaviour.cloudInit === "running") return;
    const left = run.behaviour.cloudInitMs - sinceBoot(system);
    if (left > 0) cluster.clock.after(Math.max(left, 1), proceed);
    else finish(system, isNewInstance);
  };
  run.onBehaviour = proceed;
  proceed();
}

export function boot({ cluster }: Job, guest: Guest): void {
  const { run } = guest;
  if (!run) return;
  const seed = /^(absent|disabled)$/.test(run.behaviour.cloudInit) ? undefined : findSeed({ cluster, guest });
  const system: System = {
    cluster,
    guest,
    run,
    since: cluster.clock.now(),
    seed,
    instructions: instructionsIn(seed),
    processes: new Map(),
    memory: new Map(),
    units: [],
    agentRuns: false,
  };
  systems.set(run, system);
  system.agentRuns = readFile(system, AGENT_PROGRAM) !== undefined;
  if (!/^[\da-f]{32}/.test(readFile(system, "/etc/machine-id")?.toString() ?? "")) {
    const { uuid = randomBytes(16).toString("hex") } = smbios.parse(run.settings.smbios1);
    writeFile(system, "/etc/machine-id", `${uuid.replaceAll("-", "").toLowerCase()}\n`);
  }
  if (seed) startCloudInit(system);
}
