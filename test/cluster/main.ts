// `npm run test:cluster`. It is a program of its own, since a test runner does not let a run clean up after Ctrl-C.
import { resolve } from "node:path";
import type { Env } from "../../src/cli/files.ts";
import { obtainTool } from "../../src/cli/tools.ts";
import { CASES } from "./cases.ts";
import { Engine } from "./engine.ts";
import { type Options, parseOptions, type Target } from "./options.ts";
import { endpointOf, Server } from "./server.ts";
import { Suite } from "./suite.ts";

const INTERRUPTED = 130;

/** Variables that could lead the provider elsewhere than the suite's own client, or the engine to another state. */
const FOREIGN = /^(PROXMOX_|PM_|TF_(?!LOG)|OPENTOFU_|(https?|all)_proxy$)/i;

const LAB: Target = {
  node: "pve",
  storage: "local-lvm",
  fileStorage: "local",
  vmIds: { first: 9100, last: 9120 },
  bridge: "vmbr0",
  template: 9000,
  archive: "local:vztmpl/tiny.tar.gz",
};

interface Cluster {
  readonly target: Target;
  /** The provider's arguments, by their variables' names without `PROXMOX_VE_`. */
  readonly settings: Env;
  close?(): Promise<void>;
}

async function clusterFor(options: Options): Promise<Cluster> {
  const { endpoint, node, storage, vmIds, fileStorage = "local", fingerprint, caFile, insecure } = options;
  if (!endpoint || !node || !storage || !vmIds) {
    const sim = await (await import("../../src/simulator/index.ts")).startSimulator({ timeScale: 0.01 });
    console.log("No cluster is named, so this run uses the simulator.");
    const settings = { ENDPOINT: sim.endpoint, API_TOKEN: sim.token, FINGERPRINT: sim.fingerprint };
    return { target: LAB, settings, close: () => sim.close() };
  }
  const variables = (...names: string[]): Env =>
    Object.fromEntries(names.map((name) => [name, process.env[`PROXMOX_VE_${name}`]]));
  const trust =
    fingerprint || caFile || insecure
      ? { FINGERPRINT: fingerprint, CA_FILE: caFile, INSECURE: insecure ? "true" : undefined }
      : variables("FINGERPRINT", "CA_FILE", "INSECURE");
  const settings = {
    ...variables("API_TOKEN", "USERNAME", "PASSWORD"),
    ...trust,
    // npm runs a script in the project's root, and the engine runs in a scratch folder.
    CA_FILE: trust.CA_FILE && resolve(process.env.INIT_CWD ?? ".", trust.CA_FILE),
    ENDPOINT: endpointOf(endpoint.trim()),
  };
  return { target: { ...options, node, storage, vmIds, fileStorage }, settings };
}

async function main(options: Options): Promise<number> {
  const program = await obtainTool(options.engine, console.log);
  const { EXECUTABLE } = await import("../../scripts/build.ts");
  const { target, settings, close } = await clusterFor(options);
  const env = Object.fromEntries([
    ...Object.entries(process.env).filter(([name]) => !FOREIGN.test(name)),
    ...Object.entries(settings).flatMap(([name, value]) => (value ? [[`PROXMOX_VE_${name}`, value]] : [])),
  ]);
  const [server, engine] = [new Server(env), new Engine(program, EXECUTABLE, env)];
  let interrupted = false;
  const interrupt = (): void => {
    if (!interrupted) console.log("Stopping the engine, then cleaning up.");
    interrupted = true;
    engine.interrupt();
  };
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, interrupt);
  // A closed pipe or terminal must not end the run before its clean-up.
  process.stdout.on("error", () => {});
  try {
    await server.logIn();
    const { version } = await server.get("/version");
    const { first, last } = target.vmIds;
    console.log(`Proxmox VE ${version} at ${settings.ENDPOINT}, node ${target.node}, VMIDs ${first}-${last}`);
    const suite = new Suite(server, engine, target);
    await suite.run(CASES.filter(({ name }) => options.only?.includes(name) ?? true));
    const { passed, failed, skipped } = suite.totals;
    console.log(`${passed} passed, ${failed} failed, ${skipped} skipped`);
    return interrupted ? INTERRUPTED : Math.min(failed, 1);
  } finally {
    engine.remove();
    await close?.();
  }
}

process.exitCode = await main(parseOptions(CASES.map(({ name }) => name))).catch((error: Error) => {
  console.error(`Error: ${error.message}`);
  return 1;
});
