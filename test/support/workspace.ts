import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { scratchFolder } from "./cleanup.ts";
import { cleanEnv, type Exit, start, succeed, writeFiles } from "./programs.ts";

const SOURCE = "drover.local/drover/proxmox";
const PEERS = ["registry.terraform.io", "registry.opentofu.org"].flatMap((host) => [
  `${host}/bpg/proxmox`,
  `${host}/telmate/proxmox`,
]);
const REQUIREMENT = `terraform {\n  required_providers {\n    proxmox = { source = "${SOURCE}" }\n  }\n}\n`;
/** The engine and the provider live for a second, which repays neither collecting garbage nor compiling hot code. */
const SHORT_LIVED = { GOGC: "800", BUN_JSC_useJIT: "0" };

export interface Message {
  readonly summary: string;
  readonly detail: string;
  /** The resource concerned. */
  readonly address?: string;
  /** The line of configuration that it points at. */
  readonly code?: string;
}

export interface Run extends Exit {
  readonly errors: readonly Message[];
  readonly warnings: readonly Message[];
  /** Every error's and warning's summary and detail, for `toMatch`. */
  readonly text: string;
  /** What is planned, by address: create, update, replace, delete, import, move or remove. Empty for an empty plan. */
  readonly actions: Readonly<Record<string, string>>;
}

type Json = ReturnType<typeof JSON.parse>;

/** The `change` of the engine's JSON plan. */
export interface PlannedChange {
  readonly actions: readonly string[];
  readonly before: Json;
  readonly after: Json;
  readonly after_unknown: Json;
  readonly after_sensitive: Json;
  readonly replace_paths?: Json;
}

export interface Plan extends Run {
  /** By address, no-ops included. */
  readonly changes: Readonly<Record<string, PlannedChange>>;
}

/**
 * A folder of configuration. Wherever a method takes `hcl`, that becomes `main.tf` first; without it, the last one stays.
 * The provider is a development override, which needs no `init` and spares each command a checksum of the executable.
 */
export class Workspace {
  readonly dir = scratchFolder();
  /** The engine's variables. Change them freely between commands. */
  readonly env: Record<string, string | undefined>;

  constructor(
    readonly program: string,
    provider: string,
    env: Readonly<Record<string, string | undefined>> = {},
  ) {
    const plugins = join(this.dir, ".plugins");
    mkdirSync(plugins);
    symlinkSync(provider, join(plugins, "terraform-provider-proxmox"));
    const overrides = [SOURCE, ...PEERS].map((source) => `    "${source}" = ${JSON.stringify(plugins)}\n`).join("");
    writeFiles(plugins, { "cli.tfrc": `provider_installation {\n  dev_overrides {\n${overrides}  }\n}\n` });
    const engine = { TF_CLI_CONFIG_FILE: join(plugins, "cli.tfrc"), TF_IN_AUTOMATION: "1", TF_INPUT: "0" };
    this.env = { ...cleanEnv(), ...SHORT_LIVED, ...engine, ...env };
  }

  /** Writes `main.tf`, or the named files. `required_providers` is supplied unless a file has its own. */
  write(files: string | Readonly<Record<string, string | Uint8Array>>) {
    writeFiles(this.dir, typeof files === "string" ? { "main.tf": files } : files);
    rmSync(join(this.dir, "required.tf"), { force: true });
    const own = readdirSync(this.dir).filter((name) => /\.tf(\.json)?$/.test(name));
    if (!own.some((name) => this.read(name).includes("required_providers"))) {
      writeFiles(this.dir, { "required.tf": REQUIREMENT });
    }
  }

  /** Writes a module's `main.tf` in a sub-folder. Call {@link init} once the root calls it. */
  writeModule(folder: string, hcl: string) {
    writeFiles(join(this.dir, folder), { "main.tf": hcl, "required.tf": REQUIREMENT });
  }

  read(file: string) {
    return readFileSync(join(this.dir, file), "utf8");
  }

  /** Installs local modules. Nothing else needs initialising. */
  async init(hcl?: string) {
    if (hcl !== undefined) this.write(hcl);
    await this.command("get");
  }

  /** Any command that must succeed; gives its standard output. */
  command(...args: string[]) {
    return succeed(this.program, args, { cwd: this.dir, env: this.env });
  }

  /** Starts any command. With `-json` among the arguments, `done` has its diagnostics. */
  start(...args: string[]) {
    const running = start(this.program, args, { cwd: this.dir, env: this.env });
    return { ...running, done: running.exit.then(parseRun) };
  }

  /** Starts an apply, to `interrupt()` it or to act while it runs. */
  startApply(hcl?: string, ...args: string[]) {
    if (hcl !== undefined) this.write(hcl);
    return this.start("apply", "-auto-approve", "-json", ...args);
  }

  async apply(hcl?: string, ...args: string[]) {
    return succeeded(await this.startApply(hcl, ...args).done);
  }

  async applyFailing(hcl?: string, ...args: string[]) {
    return refused(await this.startApply(hcl, ...args).done);
  }

  destroy(...args: string[]) {
    return this.apply(undefined, "-destroy", ...args);
  }

  destroyFailing(...args: string[]) {
    return this.applyFailing(undefined, "-destroy", ...args);
  }

  /** A plan's actions and diagnostics, at half the cost of {@link plan}. */
  async planActions(hcl?: string, ...args: string[]) {
    return succeeded(await this.#plan(hcl, args));
  }

  /** A plan with its values. It is saved as `saved.plan`, which `apply(undefined, "saved.plan")` carries out. */
  async plan(hcl?: string, ...args: string[]): Promise<Plan> {
    const run = await this.planActions(hcl, "-out=saved.plan", ...args);
    const { resource_changes = [] } = JSON.parse(await this.command("show", "-json", "saved.plan"));
    return { ...run, changes: Object.fromEntries(resource_changes.map((each: Json) => [each.address, each.change])) };
  }

  async planFailing(hcl?: string, ...args: string[]) {
    return refused(await this.#plan(hcl, args));
  }

  /** Fails, showing the plan, if any resource would change. Moves and imports count as changes. */
  async expectEmptyPlan(hcl?: string) {
    const run = await this.planActions(hcl);
    const shown = Object.keys(run.actions).length > 0 ? await this.command("plan", "-no-color") : "";
    expect(run.actions, shown).toEqual({});
    return run;
  }

  /** `import` on the command line. The resource must be in the configuration. */
  async import(address: string, id: string) {
    await this.command("import", "-no-color", address, id);
  }

  /** The state file, parsed. */
  state(): Json {
    const text = existsSync(join(this.dir, "terraform.tfstate")) && this.read("terraform.tfstate");
    return text ? JSON.parse(text) : { resources: [] };
  }

  /** Takes over a state file. Its providers become Drover, as `state replace-provider` would do, unless they are kept. */
  seedState(state: string | object, { keepProviders = false } = {}) {
    const seeded = JSON.parse(typeof state === "string" ? state : JSON.stringify(state));
    for (const resource of keepProviders ? [] : seeded.resources) {
      resource.provider = resource.provider.replace(/"[^"]*\/proxmox"/, `"${SOURCE}"`);
    }
    writeFiles(this.dir, { "terraform.tfstate": JSON.stringify(seeded) });
  }

  outputs(): Record<string, Json> {
    const outputs = Object.entries<Json>(this.state().outputs ?? {});
    return Object.fromEntries(outputs.map(([name, { value }]) => [name, value]));
  }

  /** The state's instances (`attributes`, `status`, `private`), by address. */
  instances(): Record<string, Json> {
    return Object.fromEntries(
      this.state().resources.flatMap(({ module, mode, type, name, instances }: Json) => {
        const base = [module, mode === "data" && mode, type, name].filter(Boolean).join(".");
        const key = (index: unknown) => (index === undefined ? "" : `[${JSON.stringify(index)}]`);
        return instances.map((instance: Json) => [base + key(instance.index_key), instance]);
      }),
    );
  }

  /** A resource's attributes in the state, or undefined. */
  resource(address: string): Json {
    return this.instances()[address]?.attributes;
  }

  #plan(hcl: string | undefined, args: string[]) {
    if (hcl !== undefined) this.write(hcl);
    return this.start("plan", "-json", ...args).done;
  }
}

function parseRun(exit: Exit): Run {
  const lines = exit.stdout.split("\n").flatMap((line) => (line.startsWith('{"') ? [JSON.parse(line)] : []));
  const diagnostics = lines
    .flatMap(({ diagnostic }) => diagnostic ?? [])
    .filter(({ summary }) => !summary.includes("development overrides"));
  const messages = (wanted: string): Message[] =>
    diagnostics
      .filter(({ severity }) => severity === wanted)
      .map(({ summary, detail, address, snippet }) => ({ summary, detail, address, code: snippet?.code }));
  const planned = lines.filter(({ type, change }) => type === "planned_change" && change.action !== "read");
  return {
    ...exit,
    errors: messages("error"),
    warnings: messages("warning"),
    text: diagnostics.map(({ summary, detail }) => `${summary}\n${detail}`).join("\n\n"),
    actions: Object.fromEntries(planned.map(({ change }) => [change.resource.addr, change.action])),
  };
}

function succeeded(run: Run) {
  if (run.code !== 0) throw new Error(`The engine ended with ${run.code}:\n${run.text || run.stdout}\n${run.stderr}`);
  return run;
}

/** A crash is no refusal, and neither is a fault that the engine finds in the provider. */
function refused(run: Run) {
  expect(run.code, `The engine should have failed.\n${run.text}${run.stderr}`).toBe(1);
  expect(run.text).not.toMatch(/Plugin did not respond|bug in the provider|Internal error in Drover/);
  return run;
}
