import { serverOf, settingsOf } from "../../provider/block/configure.ts";
import { insecureName, trustOf } from "../../provider/block/network.ts";
import { Sources } from "../../provider/block/sources.ts";
import type { Api } from "../../pve/api.ts";
import { createClient } from "../../pve/client/index.ts";
import { hasCode } from "../../pve/errors.ts";
import type { Reporter } from "../../schema/diagnostics.ts";
import { argumentsOf } from "../connection.ts";
import type { DoctorOptions } from "../doctor.ts";
import { paint } from "../terminal.ts";
import {
  checkNodes,
  checkPrivileges,
  checkStorages,
  checkVersion,
  type Node,
  storagesOf,
  storagesToGrant,
} from "./cluster.ts";
import { probeAll } from "./connection.ts";
import { type Finding, failure, finding } from "./finding.ts";
import { ROLES } from "./jobs.ts";
import { JOBS, type Permissions, type TokenJob, tokenCommands } from "./privileges.ts";

const TIMEOUT = 60_000;
const COLOURS = { ok: "green", warning: "yellow", error: "red" } as const;
const SILENT: Reporter = { error() {}, warn() {} };

/** One examination. Each check builds on the one before, so the first that throws ends it. */
class Examination {
  readonly findings: Finding[] = [];
  major: number | undefined;
  storages: string[] = [];
  #check: Finding["check"] = "endpoint";

  constructor(
    readonly options: DoctorOptions,
    readonly jobs: readonly TokenJob[],
  ) {}

  async run(): Promise<void> {
    await this.#connect().catch((error: unknown) => {
      this.#note(failure(hasCode(error, "unreachable", "timeout") ? "endpoint" : this.#check, error));
    });
  }

  #note(...findings: readonly Finding[]): void {
    this.findings.push(...findings);
    if (!this.options.json) for (const each of findings) print(each);
  }

  async #connect(): Promise<void> {
    const sources = new Sources(argumentsOf(this.options), process.env);
    const { peer, endpoints } = serverOf(sources);
    this.#check = "certificate";
    const probes = await probeAll(endpoints, trustOf(sources, peer, SILENT), insecureName(peer));
    this.#note(...probes.flatMap(({ findings }) => findings));
    const usable = probes.filter((each) => each.usable).map((each) => each.endpoint);
    if (usable.length === 0) return;

    this.#check = "login";
    const settings = settingsOf(sources, { env: process.env, log() {} }, SILENT);
    const client = createClient({ ...settings, endpoints: usable, ticketDirectory: undefined, timeout: TIMEOUT });
    try {
      await this.#examine(client.api({ signal: new AbortController().signal, warn() {}, progress() {} }));
    } finally {
      client.close();
    }
  }

  async #examine(api: Api): Promise<void> {
    const version = await api.version();
    const { user } = api;
    this.major = version.major;
    this.#note(finding("login", "ok", user), checkVersion(version));

    this.#check = "nodes";
    const nodes = (await api.get<Node[]>("/nodes")).toSorted((a, b) => a.node.localeCompare(b.node));
    this.#note(checkNodes(nodes));

    this.#check = "storages";
    const storages = await storagesOf(api, nodes);
    this.storages = storagesToGrant(
      storages,
      this.jobs.some(({ name }) => name === "backups"),
    );
    this.#note(...checkStorages(storages, user));

    this.#check = "privileges";
    const permissions = await api.get<Permissions>("/access/permissions");
    const severity = this.options.for ? "error" : "warning";
    this.#note(...checkPrivileges(permissions, this.jobs, { major: version.major, user, severity }));
  }
}

function print({ check, status, summary, detail }: Finding): void {
  console.log(`${paint(COLOURS[status], status.padEnd(8))} ${check.padEnd(12)} ${summary}`);
  for (const line of detail) console.log(" ".repeat(22) + line);
}

export async function doctor(options: DoctorOptions): Promise<void> {
  const jobs = options.for ?? JOBS.filter(({ common }) => common);
  const examination = new Examination(options, jobs);
  if (!options.pve) await examination.run();
  const { findings, storages, major = Number(options.pve ?? 9) } = examination;
  const commands = tokenCommands(jobs, major, options.user, options.storage ?? storages);
  const ok = findings.every(({ status }) => status !== "error");
  if (!ok) process.exitCode = 1;
  if (options.json) return console.log(JSON.stringify({ ok, findings, commands }, null, 2));
  if (options.pve) return console.log(commands.join("\n"));
  const other = examination.major ? "" : " (for 8, see --pve 8)";
  console.log(`\nTo make a token with just the privileges needed, run this as root on Proxmox VE ${major}${other}:\n`);
  for (const command of commands) console.log(`  ${command}`);
  if (commands.some((command) => command.includes(ROLES["/storage/*"]))) {
    console.log(
      "\nOn the storages that they name, it can read and delete any volume or backup. --storage names others.",
    );
  }
  console.log(`\nThe last one prints a secret. Set PROXMOX_VE_API_TOKEN='${options.user}!provider=<secret>'.`);
}
