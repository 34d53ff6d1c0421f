// OpenTofu with a provider that is installed as users install one, so that each command also checks its hash.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { obtainTool } from "../../src/cli/tools.ts";
import type { Cluster } from "./cluster.ts";
import type { Dialect } from "./configurations.ts";
import { median, scratchFolder } from "./measure.ts";
import type { Meters } from "./serve-cluster.ts";

if (process.platform !== "linux") {
  console.log("Skipped: memory is read from Linux's /proc.");
  process.exit();
}

const tofu = await obtainTool("tofu", console.error);
export const SOURCE = "drover.local/bench/proxmox";
const REQUIREMENT = `terraform {\n required_providers {\n proxmox = { source = "${SOURCE}" }\n }\n}\n`;

export interface Sample extends Meters {
  /** Infinite if it was ended at its limit. */
  seconds: number;
  engineCpu: number;
  providerCpu: number;
  /** The provider's peak. */
  megabytes: number;
}

export interface Contender {
  readonly title: string;
  readonly dialect: Dialect;
  /** The engine's configuration file that leads to its executable. */
  readonly installation: string;
}

/** The sum of the children's user and system time in the output of the shell's `times`, in which every second line is theirs. */
export function cpuSeconds(times: string): number {
  const children = times.split("\n").filter((_, index) => index % 2 === 1);
  const parts = [...children.join(" ").matchAll(/(\d+)m([\d.]+)s/g)];
  return parts.reduce((sum, [, minutes, seconds]) => sum + Number(minutes) * 60 + Number(seconds), 0);
}

export function loginFor(dialect: Dialect, { endpoint, token }: Cluster): Record<string, string | undefined> {
  const [id, secret] = token.split("=");
  return dialect === "telmate"
    ? { PM_API_URL: `${endpoint}api2/json`, PM_API_TOKEN_ID: id, PM_API_TOKEN_SECRET: secret, PM_TLS_INSECURE: "true" }
    : { PROXMOX_VE_ENDPOINT: endpoint, PROXMOX_VE_API_TOKEN: token, PROXMOX_VE_INSECURE: "true" };
}

export class Project {
  readonly folder: string = scratchFolder();
  readonly #env: Record<string, string | undefined>;

  /** Without a contender there is no provider at all. */
  constructor(
    hcl: string,
    contender?: Contender,
    readonly cluster?: Cluster,
  ) {
    const login = contender && cluster && loginFor(contender.dialect, cluster);
    this.#env = { PATH: process.env.PATH, METERS: this.folder, TF_CLI_CONFIG_FILE: contender?.installation, ...login };
    writeFileSync(this.#at("main.tf"), (contender ? REQUIREMENT : "") + hcl);
    this.command("init");
  }

  command(...args: string[]): string {
    return execFileSync(tofu, args, { cwd: this.folder, env: this.#env, encoding: "utf8", maxBuffer: 2 ** 28 });
  }

  apply(...args: string[]): Promise<Sample> {
    return this.#measure(["apply", "-auto-approve", ...args]);
  }

  /** Fails unless the plan is empty. */
  plan(limitSeconds?: number): Promise<Sample> {
    return this.#measure(["plan", "-detailed-exitcode"], limitSeconds);
  }

  /** Takes over a copy of another project's state. */
  copyStateOf(other: Project): void {
    copyFileSync(other.#at("terraform.tfstate"), this.#at("terraform.tfstate"));
  }

  /** Leaves the guests on the server, so that the next apply makes new ones. */
  forget(): void {
    rmSync(this.#at("terraform.tfstate"), { force: true });
  }

  #at(name: string): string {
    return join(this.folder, name);
  }

  /** The kernel's own high-water mark; 0 between processes. */
  #peak(): number {
    try {
      const status = readFileSync(`/proc/${readFileSync(this.#at("pid"), "utf8").trim()}/status`, "utf8");
      return (Number(/VmHWM:\s*(\d+)/.exec(status)?.[1] ?? 0) * 1024) / 1e6;
    } catch {
      return 0;
    }
  }

  async #measure(args: readonly string[], limitSeconds = 1800): Promise<Sample> {
    await this.cluster?.ask();
    writeFileSync(this.#at("provider"), "");
    let megabytes = 0;
    const watch = setInterval(() => {
      megabytes = Math.max(megabytes, this.#peak());
    }, 50);
    const script = '"$@" -no-color 2>&1; code=$?; times > "$METERS/all"; exit $code';
    const began = performance.now();
    const child = spawn("bash", ["-c", script, "bash", tofu, ...args], {
      cwd: this.folder,
      env: this.#env,
      stdio: ["ignore", "pipe", "inherit"],
      detached: true,
    });
    const end = (): unknown => child.pid && process.kill(-child.pid, "SIGKILL");
    const limit = setTimeout(end, limitSeconds * 1000);
    process.once("exit", end);
    const [output, [code]] = await Promise.all([text(child.stdout), once(child, "close")]);
    const seconds = code === null ? Number.POSITIVE_INFINITY : (performance.now() - began) / 1000;
    process.off("exit", end);
    clearTimeout(limit);
    clearInterval(watch);
    if (code) throw new Error(`tofu ${args.join(" ")} ended with ${code}:\n${output.slice(-4000)}`);
    const [providerCpu = 0, all = 0] = ["provider", "all"].map((name) =>
      cpuSeconds(readFileSync(this.#at(name), "utf8")),
    );
    const idle = { requests: 0, bytes: 0, taskSeconds: 0, lockSeconds: 0, lockErrors: 0, serverCpu: 0 };
    return { ...((await this.cluster?.ask()) ?? idle), seconds, providerCpu, engineCpu: all - providerCpu, megabytes };
  }
}

process.on("SIGINT", () => process.exit(130));

/** Takes each sample in turn, `rounds` times, so that a busy machine slows all alike. Gives the median of each figure. */
export async function sampled<K>(
  rounds: number,
  samplers: ReadonlyMap<K, () => Promise<Sample>>,
): Promise<(key: K) => Sample> {
  const taken = new Map<K, Sample[]>();
  for (let round = 0; round < rounds; round++) {
    for (const [key, sample] of samplers) taken.set(key, [...(taken.get(key) ?? []), await sample()]);
  }
  return (key) => {
    const samples = taken.get(key) ?? [];
    const of = (figure: keyof Sample): number => median(samples.map((each) => each[figure]));
    return {
      ...{ seconds: of("seconds"), engineCpu: of("engineCpu"), providerCpu: of("providerCpu") },
      ...{ megabytes: of("megabytes"), requests: of("requests"), bytes: of("bytes") },
      ...{ taskSeconds: of("taskSeconds"), lockSeconds: of("lockSeconds"), serverCpu: of("serverCpu") },
      lockErrors: Math.max(...samples.map(({ lockErrors }) => lockErrors)),
    };
  };
}

export const seconds = (amount: number): string => `${amount.toFixed(2)} s`;

export const COSTS: readonly string[] = [
  "Time",
  "Engine's CPU",
  "Provider's CPU",
  "Server's CPU",
  "Memory",
  "Requests",
  "Replies",
];

export function costs(sample: Sample): string[] {
  const times = [sample.seconds, sample.engineCpu, sample.providerCpu, sample.serverCpu].map(seconds);
  const kilobytes = (sample.bytes / 1000).toFixed(0);
  return [...times, `${sample.megabytes.toFixed(0)} MB`, String(sample.requests), `${kilobytes} kB`];
}

export function verdict(target: string, measured: string, met: boolean): void {
  console.log(`${target}: ${met ? "yes" : "no"} (${measured}).`);
}
