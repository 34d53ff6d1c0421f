import { type Command, InvalidArgumentError, Option } from "commander";
import { type ConnectionOptions, withConnectionOptions } from "./connection.ts";
import { GUEST_JOBS, JOBS, type TokenJob } from "./doctor/jobs.ts";
import { table } from "./terminal.ts";

const jobList = table(JOBS.map(({ name, title, common }) => [`  ${name}${common ? "" : " *"}`, title])).join("\n");

const HELP = `
It reads the provider's variables, such as PROXMOX_VE_ENDPOINT and PROXMOX_VE_API_TOKEN, and changes nothing.

Jobs (* only when named; "all" is those down to ha, which concern guests):
${jobList}

Examples:
  drover doctor                          Check everything
  drover doctor --endpoint pve.lan       Show that node's certificate, even with no token yet
  drover doctor --for common,pools,ha    Fail unless the token can do these jobs
  drover doctor --pve 9                  Print only the commands that make a token, and connect to nothing`;

export interface DoctorOptions extends ConnectionOptions {
  readonly for?: readonly TokenJob[];
  readonly pve?: string;
  readonly user: string;
  readonly storage?: readonly string[];
  readonly json?: boolean;
}

export function register(program: Command): void {
  withConnectionOptions(program.command("doctor"))
    .description("check the connection to a cluster, and show how to make a least-privilege token")
    .option("--for <jobs>", "what the token must be able to do, separated by commas (default: common)", parseJobs)
    .option("--user <id>", "the user that the commands make", parseUser, "drover@pve")
    .option("--storage <ids>", "the storages that the commands grant, separated by commas", parseStorages)
    .addOption(new Option("--pve <version>", "print only the commands, for this version").choices(["8", "9"]))
    .option("--json", "print the findings as JSON")
    .addHelpText("after", HELP)
    .action(async (options: DoctorOptions) => (await import("./doctor/run.ts")).doctor(options));
}

function parseJobs(text: string): TokenJob[] {
  const wanted = text.toLowerCase().match(/[^\s,]+/g) ?? [""];
  const names = ["common", "all", ...JOBS.map(({ name }) => name)];
  if (wanted.some((name) => !names.includes(name))) throw new InvalidArgumentError(`Choose from ${names.join(", ")}.`);
  return JOBS.filter((job) =>
    [job.name, job.common && "common", GUEST_JOBS.includes(job) && "all"].some((each) => each && wanted.includes(each)),
  );
}

function parseUser(text: string): string {
  if (/^\w[\w.-]*@[a-z][\w.-]+$/i.test(text)) return text;
  throw new InvalidArgumentError("Write a name and a realm, such as drover@pve.");
}

function parseStorages(text: string): string[] {
  const ids = text.match(/[^\s,]+/g) ?? [""];
  if (ids.every((id) => /^[a-z][\w.-]*$/i.test(id))) return ids;
  throw new InvalidArgumentError("Write the storages' names, such as local,local-lvm.");
}
