import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, type TestContext } from "vitest";
import { findPulumi, obtainPulumi, type PulumiProgram } from "../../src/cli/pulumi/tools.ts";
import type { Simulator } from "../../src/simulator/index.ts";
import { SCRATCH, scratchFolder } from "./cleanup.ts";
import { type ClusterOptions, clusterFor } from "./cluster.ts";
import { cleanEnv, type Exit, executable, ROOT, start, succeed, writeFiles } from "./programs.ts";
import { withProgram } from "./pulumi-host.ts";
import { BUILDING } from "./pulumi-setup.ts";

type Json = ReturnType<typeof JSON.parse>;

const require = createRequire(import.meta.url);

/** The path of one of Pulumi's programs. Where it can be neither found nor built the test is skipped, except in CI. */
export async function needPulumi(context: TestContext, name: PulumiProgram = "pulumi") {
  while (!findPulumi(name) && existsSync(join(SCRATCH, BUILDING))) await sleep(1000);
  try {
    return await obtainPulumi(name, { root: ROOT, say: console.error });
  } catch (error) {
    if (process.env.CI) throw error;
    return context.skip(`${name} is not installed, and could not be built`);
  }
}

/** Long enough for a test that has to wait for Go to build Pulumi. */
export const PATIENT = { timeout: 900_000 };

/** The SDK as the built package exports it. */
export async function sdk(): Promise<Json> {
  await executable();
  return require(ROOT);
}

export interface Run extends Exit {
  /** What is done to each resource that changes, by its name: create, update, replace, delete or import. */
  readonly actions: Readonly<Record<string, string>>;
  /** Every step in order, as `op name`, such as `delete-replaced web`. */
  readonly steps: readonly string[];
  /** The detailed diff of each resource that has one, as kinds by property path. */
  readonly diffs: Readonly<Record<string, Readonly<Record<string, string>>>>;
  /** The outputs that the run gave each resource. In a preview they hold {@link UNKNOWN}. */
  readonly outputs: Readonly<Record<string, Json>>;
  readonly warnings: readonly string[];
  readonly progress: readonly string[];
  /** The errors, for `toMatch`. */
  readonly errors: string;
}

export const UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9";

type Program = () => unknown;

/** What `pulumi stack init dev` writes under the passphrase "test", which takes it most of a second. */
const NEW_STACK = {
  "Pulumi.yaml": "name: test\nruntime: nodejs\n",
  "Pulumi.dev.yaml": "encryptionsalt: v1:1QO9PUxNoV4=:v1:+y/AyRJl4hjWdoqt:NFq8thje0a5JkBIsCRm4KcCsY/PYtw==\n",
  ".pulumi/meta.yaml": "version: 1\n",
  ".pulumi/stacks/test/dev.json": '{ "version": 3, "checkpoint": { "stack": "organization/test/dev" } }',
};

/** A stack with a file backend and a Pulumi home of its own. A method that takes a program keeps it for later calls. */
export class Stack {
  readonly dir = scratchFolder();
  readonly home = join(this.dir, "home");
  readonly env: Record<string, string | undefined>;
  #program: Program | undefined;

  constructor(
    readonly cli: string,
    env: Readonly<Record<string, string | undefined>> = {},
  ) {
    mkdirSync(this.home);
    writeFiles(this.dir, NEW_STACK);
    this.env = {
      ...cleanEnv(),
      PULUMI_HOME: this.home,
      PULUMI_BACKEND_URL: `file://${this.dir}`,
      PULUMI_CONFIG_PASSPHRASE: "test",
      PULUMI_SKIP_UPDATE_CHECK: "true",
      PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
      // Enables --event-log.
      PULUMI_DEBUG_COMMANDS: "true",
      GOGC: "400",
      ...env,
    };
  }

  /** Puts a program's folder first on the engine's PATH. */
  use(program: string) {
    this.env.PATH = [dirname(program), this.env.PATH].join(delimiter);
  }

  /** Any command that must succeed; gives its standard output. */
  async command(...args: string[]) {
    const stack = args[0] === "package" ? [] : ["--stack=dev"];
    return succeed(this.cli, [...args, ...stack, "--non-interactive"], { cwd: this.dir, env: this.env });
  }

  /** Runs preview, up, refresh or destroy, whatever comes of it. `during` may interrupt it. */
  async run(args: readonly string[], program?: Program, during?: (interrupt: () => void) => unknown): Promise<Run> {
    this.#program = program ?? this.#program;
    const log = join(this.dir, "events.json");
    rmSync(log, { force: true });
    const confirm = args[0] === "preview" ? [] : ["--yes", "--skip-preview"];
    const engine = async (client: string[]) => {
      const all = [
        ...args.slice(0, 1),
        ...confirm,
        ...args.slice(1),
        ...client,
        "--stack=dev",
        "--non-interactive",
        "--color=never",
        `--event-log=${log}`,
      ];
      const running = start(this.cli, all, { cwd: this.dir, env: this.env });
      await during?.(running.interrupt);
      return running.exit;
    };
    const inline = args[0] === "preview" || args[0] === "up" ? this.#program : undefined;
    const exit = inline ? await withProgram(inline, this.home, engine) : await engine([]);
    return parseRun(exit, existsSync(log) ? readFileSync(log, "utf8") : "");
  }

  async preview(program?: Program, ...args: string[]) {
    return succeeded(await this.run(["preview", ...args], program));
  }

  async up(program?: Program, ...args: string[]) {
    return succeeded(await this.run(["up", ...args], program));
  }

  async refresh() {
    return succeeded(await this.run(["refresh"]));
  }

  async destroy() {
    return succeeded(await this.run(["destroy"]));
  }

  async failing(command: "preview" | "up" | "destroy", program?: Program) {
    const run = await this.run([command], program);
    expect(run.code, `The engine should have failed.\n${run.stdout}`).not.toBe(0);
    expect(run.errors).not.toMatch(/Internal error in Drover|error reading from server/);
    return run;
  }

  async expectEmptyPreview(program?: Program) {
    const run = await this.preview(program, "--diff");
    expect(run.actions, run.stdout).toEqual({});
    return run;
  }

  get #file() {
    return join(this.dir, ".pulumi", "stacks", "test", "dev.json");
  }

  /** The stack as it is stored, with its secrets encrypted. */
  stored() {
    return readFileSync(this.#file, "utf8");
  }

  /** The stored resources (`type`, `id`, `inputs`, `outputs`), by name. Providers are left out. */
  resources(): Record<string, Json> {
    const all = JSON.parse(this.stored()).checkpoint.latest?.resources ?? [];
    return Object.fromEntries(
      all.filter(({ type }: Json) => !type.startsWith("pulumi:")).map((each: Json) => [nameOf(each.urn), each]),
    );
  }

  /** What the program returned. */
  outputs(): Json {
    return JSON.parse(this.stored()).checkpoint.latest.resources[0].outputs;
  }

  /** Changes the stored resources, providers included. */
  edit(change: (resources: Json[]) => void) {
    const stored = JSON.parse(this.stored());
    change(stored.checkpoint.latest.resources);
    writeFileSync(this.#file, JSON.stringify(stored));
    // The backend keeps a checksum beside each file.
    for (const name of readdirSync(dirname(this.#file)))
      if (name.endsWith(".attrs")) rmSync(join(dirname(this.#file), name));
  }
}

/** A stack whose provider is pointed at a simulated cluster, and the SDK. */
export async function pulumiStack(context: TestContext, options: ClusterOptions = {}) {
  const [cli, drover, { sim, env }] = await Promise.all([needPulumi(context), sdk(), clusterFor(options)]);
  return { stack: new Stack(cli, env), drover, sim, another: () => new Stack(cli, env) };
}

const nameOf = (urn: string) => urn.split("::").slice(3).join("::");

function parseRun(exit: Exit, log: string): Run {
  const events: Json[] = log.split("\n").flatMap((line) => (line ? [JSON.parse(line)] : []));
  const own = (list: Json[]) =>
    list.flatMap((event) => event?.metadata ?? []).filter(({ type }) => !type.startsWith("pulumi:"));
  const [begun, ended] = [
    own(events.map((each) => each.resourcePreEvent)),
    own(events.map((each) => each.resOutputsEvent)),
  ];
  // A refresh knows what it has found only when it ends.
  const steps = [
    ...begun,
    ...ended.filter((step) => begun.some(({ urn, op }) => urn === step.urn && op === "refresh")),
  ];
  const diagnostics = events.flatMap((each) => each.diagnosticEvent ?? []);
  const messages = (keep: (each: Json) => boolean) => diagnostics.filter(keep).map(({ message }) => message.trim());
  const byName = (list: Json[], value: (step: Json) => unknown) =>
    Object.fromEntries(list.map((step) => [nameOf(step.urn), value(step)]));
  const kinds = ({ detailedDiff }: Json) =>
    Object.fromEntries(Object.entries<Json>(detailedDiff).map(([path, { diffKind }]) => [path, diffKind]));
  return {
    ...exit,
    actions: byName(
      steps.filter(({ op }) => /^(create|update|replace|delete|import)$/.test(op)),
      ({ op }) => op,
    ),
    steps: begun.map(({ op, urn }) => `${op} ${nameOf(urn)}`),
    diffs: byName(
      steps.filter(({ detailedDiff }) => Object.keys(detailedDiff ?? {}).length > 0),
      kinds,
    ),
    outputs: byName(ended, (step) => step.new?.outputs),
    warnings: messages(({ severity }) => severity === "warning"),
    progress: messages(({ ephemeral }) => ephemeral),
    errors: messages(({ severity }) => severity === "error").join("\n"),
  };
}

function succeeded(run: Run) {
  if (run.code !== 0) throw new Error(`Pulumi ended with ${run.code}:\n${run.stdout}\n${run.stderr}`);
  return run;
}

/** The requests that could change something. Asking a guest's agent is a POST too, and changes nothing. */
export function writesTo(sim: Simulator) {
  const writes = sim.requests.filter(
    ({ method, path }) => method !== "GET" && !/\/agent\/|^\/access\/ticket$/.test(path),
  );
  return writes.map(({ method, path }) => `${method} ${path}`);
}

/** A VM's configuration, from the server, on whichever node it is. */
export async function vmConfig(sim: Simulator, vmid: number): Promise<Json> {
  await sim.settle();
  const vm = (await sim.call<Json[]>("GET", "/cluster/resources?type=vm")).find((each) => each.vmid === vmid);
  return vm && sim.call("GET", `/nodes/${vm.node}/qemu/${vmid}/config`);
}

/**
 * Takes a program that is up through refresh, an empty preview, import into a new stack, and destroy from there.
 * `program` is given the options for each resource, by its name.
 */
export async function expectRestOfLife(
  { stack, sim, another }: Awaited<ReturnType<typeof pulumiStack>>,
  program: (options: (name: string) => object) => unknown,
) {
  expect((await stack.refresh()).actions).toEqual({});
  await stack.expectEmptyPreview();
  const [before, heir] = [stack.resources(), another()];
  const { steps, warnings } = await heir.up(() => program((name) => ({ import: before[name].id })));
  expect(steps.filter((step) => !step.startsWith("update")).sort()).toEqual(
    Object.keys(before)
      .map((name) => `import ${name}`)
      .sort(),
  );
  // An older engine leaves the update that follows an import to the next run.
  if (warnings.join().includes("only imports")) await heir.up();
  await heir.expectEmptyPreview(() => program(() => ({})));
  await heir.destroy();
  for (const { outputs } of Object.values(before)) expect(await vmConfig(sim, outputs.vmId)).toBeUndefined();
}
