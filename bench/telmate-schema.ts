// What Telmate's 10,000 attributes cost those who do not use them: the same executable with and without them in its schema.
import { execFile } from "node:child_process";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { compile } from "../scripts/bundle.ts";
import { EXE } from "../src/cli/files.ts";
import { obtainTool } from "../src/cli/tools.ts";
import { encodeSchemas } from "../src/engines/terraform/schema.ts";
import { provider } from "../src/provider/provider.ts";
import { startSimulator } from "../src/simulator/index.ts";
import { EXECUTABLE, paired, printTable, scratchFolder } from "./support/measure.ts";
import { timeToFirstLine } from "./support/start.ts";

const ROUNDS = 15;
const SOURCE = "drover.local/drover/proxmox";
const GUESTS = /^proxmox_(?:vm_qemu|lxc|lxc_guest|lxc_disk)$/;

const run = promisify(execFile);
const folder = scratchFolder();
const tofu = await obtainTool("tofu", console.log);
const sim = await startSimulator({ timeScale: 0.01 });

const resources = Object.fromEntries(Object.entries(provider.resources).filter(([name]) => !GUESTS.test(name)));
const without = { ...provider, resources };
const smaller = join(folder, `smaller${EXE}`);
await compile(smaller, undefined, without);

/** Times one command of the engine, in a folder of its own that has the configuration applied. */
async function timer(name: string, executable: string, configuration: string): Promise<() => Promise<number>> {
  const cwd = join(folder, name);
  mkdirSync(join(cwd, "plugins"), { recursive: true });
  symlinkSync(executable, join(cwd, "plugins", `terraform-provider-proxmox${EXE}`));
  const overrides = `dev_overrides { "${SOURCE}" = ${JSON.stringify(join(cwd, "plugins"))} }`;
  writeFileSync(join(cwd, "cli.tfrc"), `provider_installation {\n${overrides}\n}\n`);
  writeFileSync(
    join(cwd, "main.tf"),
    `terraform {\nrequired_providers {\nproxmox = { source = "${SOURCE}" }\n}\n}\n${configuration}\n`,
  );
  const login = { PROXMOX_VE_ENDPOINT: sim.endpoint, PROXMOX_VE_API_TOKEN: sim.token, PROXMOX_VE_INSECURE: "true" };
  const options = { cwd, env: { ...login, PATH: process.env.PATH, TF_CLI_CONFIG_FILE: join(cwd, "cli.tfrc") } };
  await run(tofu, ["apply", "-auto-approve"], options);
  return async () => {
    const started = performance.now();
    await run(tofu, ["plan", "-detailed-exitcode"], options);
    return performance.now() - started;
  };
}

const VM = 'resource "proxmox_vm" "one" { power = "stopped" }';
// With no instance, the engine reads the schema as often as for one, and the provider plans nothing.
const NO_VM = 'resource "proxmox_vm" "one" { count = 0 }';
const times = await paired(ROUNDS, [
  () => timeToFirstLine(smaller, folder),
  () => timeToFirstLine(EXECUTABLE, folder),
  await timer("a", smaller, NO_VM),
  await timer("b", EXECUTABLE, NO_VM),
  await timer("c", smaller, VM),
  await timer("d", EXECUTABLE, VM),
]);
await sim.close();

const sizes = await Promise.all(
  [without, provider].map(async (each) => (await encodeSchemas(each)).provider.length / 1024),
);
const row = (title: string, [before = 0, after = 0]: number[], unit: string): string[] => [
  title,
  ...[before, after, after - before].map((each) => `${each.toFixed(0)} ${unit}`),
];
printTable([
  ["", "Without", "With", "Difference"],
  row("The schema on the wire", sizes, "KiB"),
  row("Start-up", times.slice(0, 2), "ms"),
  row("OpenTofu reading the schema: a plan of no VM", times.slice(2, 4), "ms"),
  row("A plan of one native VM", times.slice(4, 6), "ms"),
]);
console.log(`\nMedians of ${ROUNDS}.`);
