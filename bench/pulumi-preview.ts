// A preview that changes nothing, of 200 VMs and of 200 resources of a provider that does nothing.
import { execFile } from "node:child_process";
import { mkdirSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";
import { ROOT } from "../scripts/bundle.ts";
import { EXE } from "../src/cli/files.ts";
import { obtainPulumi } from "../src/cli/pulumi/tools.ts";
import { placePlugin } from "../src/engines/pulumi/plugin-cache.ts";
import { startSimulator } from "../src/simulator/index.ts";
import { paired, printTable, scratchFolder } from "./support/measure.ts";

const COUNT = 200;
const ROUNDS = 7;
const TARGET = 1.3;

const run = promisify(execFile);
const folder = scratchFolder();
const cli = await obtainPulumi("pulumi", { root: ROOT, say: console.log });
const idle = join(folder, "idle", `pulumi-resource-idle${EXE}`);
const source = join(ROOT, "bench/support/idle-plugin.ts");
await run(process.execPath, ["build", "--compile", "--minify", "--bytecode", source, "--outfile", idle], {
  cwd: folder,
});
// On PATH, it is preferred to the real plugin in the cache.
const impostor = join(folder, "impostor", `pulumi-resource-drover${EXE}`);
placePlugin(idle, impostor);
mkdirSync(join(folder, "home"));

const sim = await startSimulator({ timeScale: 0.01 });
const env = {
  PULUMI_HOME: join(folder, "home"),
  PULUMI_BACKEND_URL: `file://${folder}`,
  PULUMI_CONFIG_PASSPHRASE: "bench",
  PULUMI_SKIP_UPDATE_CHECK: "true",
  PULUMI_SKIP_CHECKPOINTS: "true",
  // Older engines skip checkpoints only with this.
  PULUMI_EXPERIMENTAL: "true",
  HOME: folder,
  PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
  PROXMOX_VE_ENDPOINT: sim.endpoint,
  PROXMOX_VE_API_TOKEN: sim.token,
  PROXMOX_VE_INSECURE: "true",
};

async function pulumi(command: string, stack: string, plugin = idle): Promise<number> {
  const PATH = [dirname(cli), dirname(plugin), process.env.PATH].join(delimiter);
  const args = [join(ROOT, "bench/support/pulumi-program.cjs"), command, stack, String(COUNT)];
  return Number((await run("node", args, { cwd: folder, env: { ...env, PATH } })).stdout);
}

await pulumi("up", "idle");
await pulumi("up", "drover");
const made = (await sim.call<{ name?: string }[]>("GET", "/cluster/resources?type=vm")).filter(({ name }) =>
  name?.startsWith("web-"),
);
if (made.length !== COUNT) throw new Error(`The stack made ${made.length} VMs, not ${COUNT}.`);
sim.requests.length = 0;
const [floor = 0, same = 0, ours = 0] = await paired(ROUNDS, [
  () => pulumi("preview", "idle"),
  () => pulumi("preview", "drover", impostor),
  () => pulumi("preview", "drover"),
]);
const requests = sim.requests.length / ROUNDS;
await sim.close();

const row = (title: string, time: number): string[] => [title, `${time.toFixed(0)} ms`, (ours / time).toFixed(2)];
printTable([
  ["", "Preview", "Drover's ratio"],
  row("An idle plugin, bare resources with the same inputs", floor),
  row("An idle plugin, Drover's SDK and stack", same),
  row(`Drover (${requests} requests)`, ours),
]);
const verdict = (time: number): string => (ours <= TARGET * time ? "yes" : "no");
console.log(`\nMedians of ${ROUNDS}, under Pulumi ${(await run(cli, ["version"], { env })).stdout.trim()}.`);
console.log(`Within ${TARGET} times the bare resources: ${verdict(floor)}. With the same SDK: ${verdict(same)}.`);
