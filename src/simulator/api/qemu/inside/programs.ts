/** The programs that a simulated Debian has, and those that a behaviour adds. */
import { matchesGlob } from "../../../guests/behaviour.ts";
import { runScript } from "./shell.ts";
import { cloudInitStatus } from "./status.ts";
import {
  AGENT_PROGRAM,
  type Exit,
  hostnameOf,
  type Process,
  readFile,
  type System,
  sinceBoot,
  storedPaths,
  writeFile,
  written,
} from "./system.ts";

type Program = (system: System, args: readonly string[], input: string) => Process;

const SUCCESS: Exit = { exitCode: 0 };

const operands = (args: readonly string[]): string[] => args.filter((arg) => !arg.startsWith("-"));

/** A program that has done its work as soon as it is started. */
function quick(work: (...start: Parameters<Program>) => Exit | undefined): Program {
  return (...start) => {
    const exit = work(...start);
    return () => exit;
  };
}

/** A quick program that cannot fail and prints nothing. */
function silent(work: (system: System, args: readonly string[]) => void): Program {
  return quick((system, args) => {
    work(system, args);
    return SUCCESS;
  });
}

function lasting({ cluster: { clock } }: System, ms: number, exit: Exit): Process {
  const endsAt = clock.now() + ms;
  return () => (clock.now() >= endsAt ? exit : undefined);
}

function remove(system: System, patterns: readonly string[]): void {
  const isNamed = (path: string): boolean =>
    patterns.some((pattern) => matchesGlob(pattern, path) || matchesGlob(`${pattern}/*`, path));
  for (const path of storedPaths(system).filter(isNamed)) writeFile(system, path, undefined);
}

function cat(system: System, args: readonly string[], input: string): Exit {
  const missing = args.find((path) => !readFile(system, path));
  if (missing) return { exitCode: 1, errorOutput: `cat: ${missing}: No such file or directory\n` };
  return { exitCode: 0, output: args.length > 0 ? args.map((path) => readFile(system, path)).join("") : input };
}

function test(system: System, [first = "", second = "", third]: readonly string[]): Exit {
  let holds = first !== "";
  if (/^-[efr]$/.test(first)) holds = readFile(system, second) !== undefined;
  else if (first === "-s") holds = Boolean(readFile(system, second)?.length);
  else if (/^(=|-eq)$/.test(second)) holds = first === third;
  else if (/^(!=|-ne)$/.test(second)) holds = first !== third;
  return { exitCode: holds ? 0 : 1 };
}

function shell(system: System, args: readonly string[], input: string): Exit | undefined {
  const [first] = operands(args);
  const hasFlag = (letter: string): boolean => args.some((arg) => /^-\w+$/.test(arg) && arg.includes(letter));
  const script = first === undefined ? input : hasFlag("c") ? first : readFile(system, first)?.toString();
  if (script === undefined) return { exitCode: 2, errorOutput: `sh: 0: cannot open ${first}: No such file\n` };
  return runShellScript(system, script, hasFlag("e"));
}

function clean(system: System, args: readonly string[]): void {
  remove(system, ["/var/lib/cloud", "/run/cloud-init/result.json"]);
  if (args.includes("--machine-id")) writeFile(system, "/etc/machine-id", "uninitialized\n");
  system.cloudInit = "cleaned";
}

const powerOff = silent((system) => {
  system.ending = "poweroff";
});

const reboot = silent((system) => {
  system.ending = "reboot";
});

/** Only a write to the seed's device is followed. */
function dd({ run, seed }: System, args: readonly string[]): Exit {
  const { of, bs = "512", count = "0" } = Object.fromEntries(args.map((arg) => arg.split("=")));
  if (!seed || ![seed.device, "/dev/disk/by-label/cidata"].includes(of)) return SUCCESS;
  if (seed.device.startsWith("/dev/sr")) return { exitCode: 1, errorOutput: `dd: ${of}: Read-only file system\n` };
  const before = written.get(run);
  written.set(run, { ...before, [seed.key]: (before?.[seed.key] ?? 0) + Number(bs) * Number(count) });
  return SUCCESS;
}

function systemctl(system: System, args: readonly string[], input: string): Process {
  const [verb = "", ...units] = operands(args);
  if (verb === "poweroff" || verb === "halt") return powerOff(system, args, input);
  if (verb === "reboot") return reboot(system, args, input);
  const starts = /^(re)?start$/.test(verb) || args.includes("--now");
  const isAgent = units.some((unit) => unit.startsWith("qemu-guest-agent"));
  if (starts && isAgent && readFile(system, AGENT_PROGRAM)) system.agentRuns = true;
  if (verb !== "is-active" || isAgent) return () => SUCCESS;
  return () => ({ exitCode: 4, output: "inactive\n" });
}

/** The unit is taken to be ordered after cloud-init's last stage. */
function systemdRun({ units }: System, args: readonly string[]): void {
  const takesValue = /^(-[puE]|--(property|unit|description|setenv))$/;
  const start = args.findIndex((arg, index) => !arg.startsWith("-") && !takesValue.test(args[index - 1] ?? ""));
  units.push(args.slice(start));
}

export function installPackages(system: System, names: readonly unknown[]): void {
  if (names.flat().includes("qemu-guest-agent")) writeFile(system, AGENT_PROGRAM, "");
}

const apt = silent((system, args) => installPackages(system, args.includes("install") ? args : []));

const PROGRAMS = new Map<string, Program>(
  Object.entries<Program>({
    true: quick(() => SUCCESS),
    false: quick(() => ({ exitCode: 1 })),
    echo: quick((_system, args) => ({ exitCode: 0, output: `${args.join(" ")}\n` })),
    hostname: quick((system) => ({ exitCode: 0, output: `${hostnameOf(system)}\n` })),
    sleep: (system, [seconds]) =>
      lasting(system, seconds === "infinity" ? Infinity : Number(seconds) * 1000 || 0, SUCCESS),
    cat: quick(cat),
    test: quick(test),
    "[": quick(test),
    rm: silent((system, args) => remove(system, operands(args))),
    touch: silent((system, args) => {
      for (const path of operands(args)) writeFile(system, path, readFile(system, path) ?? "");
    }),
    truncate: silent((system, args) => writeFile(system, args.at(-1) ?? "", "")),
    sh: quick(shell),
    bash: quick(shell),
    apt,
    "apt-get": apt,
    poweroff: powerOff,
    halt: powerOff,
    shutdown: (system, args, input) => (args.includes("-r") ? reboot : powerOff)(system, args, input),
    reboot,
    dd: quick(dd),
    systemctl,
    "systemd-run": silent(systemdRun),
    "cloud-init": (system, args, input) =>
      args[0] === "clean" ? silent(clean)(system, args, input) : () => cloudInitStatus(system, args),
  }),
);

/** Nothing if the system has no such program. */
export function spawn(system: System, words: readonly string[], input = "", timed = true): Process | undefined {
  const [path = "", ...args] = words;
  const { commands, cloudInit } = system.run.behaviour;
  const scripted = Object.entries(commands).find(([pattern]) => matchesGlob(pattern, words.join(" ")))?.[1];
  if (scripted) {
    const isEarly = sinceBoot(system) < (scripted.afterMs ?? 0);
    return lasting(system, timed ? (scripted.ms ?? 0) : 0, isEarly ? { exitCode: 1 } : { exitCode: 0, ...scripted });
  }
  const name = path.split("/").at(-1) ?? "";
  if (name === "cloud-init" && cloudInit === "absent") return undefined;
  const isScript = readFile(system, path)?.toString().startsWith("#!");
  return isScript ? quick(shell)(system, [path], input) : PROGRAMS.get(name)?.(system, args, input);
}

/** In a script no command takes time, and one that the simulator does not know succeeds. */
export function runShellScript(system: System, script: string, stopsOnError = false): Exit | undefined {
  return runScript(system, script, (words, input) => runToEnd(system, words, input), stopsOnError);
}

/** Nothing if the command would never end. */
export function runToEnd(system: System, words: readonly string[], input = ""): Exit | undefined {
  if (words[0] === "sleep") return words[1] === "infinity" ? undefined : SUCCESS;
  const process = spawn(system, words, input, false);
  return process ? process() : SUCCESS;
}
