// The providers that are measured, each installed as its users install it.
import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { compileProgram } from "../../scripts/compile.ts";
import { writePackage } from "../../src/cli/install/package.ts";
import { PLATFORM } from "../../src/cli/tools.ts";
import { encodeSchemas } from "../../src/engines/terraform/schema.ts";
import { provider } from "../../src/provider/provider.ts";
import { type Dialect, TYPES } from "./configurations.ts";
import { EXECUTABLE, scratchFolder } from "./measure.ts";
import { type Contender, Project, SOURCE } from "./project.ts";

/**
 * Makes a mirror whose package starts a program, and tells each process's ID and, at its end, its CPU time.
 * `place` is given the package's folder, and gives the program's command line.
 */
async function install(place: (folder: string) => Promise<string> | string): Promise<string> {
  const mirror = scratchFolder();
  const folder = join(mirror, SOURCE, "1.0.0", PLATFORM);
  mkdirSync(folder, { recursive: true });
  const meter = `#!/bin/bash\n${await place(folder)} &\necho $! > "$METERS/pid"\nwait $!\ntimes >> "$METERS/provider"\n`;
  writeFileSync(join(folder, "terraform-provider-proxmox"), meter, { mode: 0o755 });
  const file = join(mirror, "cli.tfrc");
  writeFileSync(file, `provider_installation {\n filesystem_mirror { path = ${JSON.stringify(mirror)} }\n}\n`);
  return file;
}

/** As `drover install` does it, the executable lies outside the package, whose checksum each command works out. */
async function besidePackage(executable: string): Promise<string> {
  const folder = join(scratchFolder(), "provider");
  await writePackage(folder, executable);
  return `"${join(folder, "terraform-provider-proxmox")}"`;
}

const ours = await install(() => besidePackage(EXECUTABLE));

export const DROVER: Readonly<Record<Dialect, Contender>> = {
  native: { title: "Drover, native", dialect: "native", installation: ours },
  bpg: { title: "Drover, bpg's syntax", dialect: "bpg", installation: ours },
  telmate: { title: "Drover, Telmate's syntax", dialect: "telmate", installation: ours },
};

/** Installs a provider with Drover's schema and runtime that does no work. */
export function installIdleProvider(): Promise<string> {
  return install(async () => {
    const folder = scratchFolder();
    for (const [name, bytes] of Object.entries(await encodeSchemas(provider))) writeFileSync(join(folder, name), bytes);
    const entrypoints = [fileURLToPath(new URL("idle-provider.ts", import.meta.url))];
    const outfile = join(folder, "idle");
    await compileProgram(outfile, { entrypoints, minify: true });
    return `IDLE_SCHEMAS="${folder}" ${await besidePackage(outfile)}`;
  });
}

/** The idle provider, given the configurations of one of Drover's dialects. */
export function idleTwinOf(ours: Contender, installation: string): Contender {
  return { ...ours, title: ours.title.replace("Drover", "Idle provider"), installation };
}

/** A registry's package holds the executable. Its schema tells whose it is. */
async function peerAt(executable: string): Promise<Contender> {
  const installation = await install((folder) => {
    copyFileSync(executable, join(folder, "executable"));
    return `"${join(folder, "executable")}"`;
  });
  const bpg = { title: "bpg", dialect: "bpg", installation } as const;
  const isBpg = new Project("", bpg).command("providers", "schema", "-json").includes(`"${TYPES.bpg}"`);
  return isBpg ? bpg : { ...bpg, title: "Telmate", dialect: "telmate" };
}

/** The executables that `npm run bench` was given. */
export const PEERS: readonly Contender[] = await Promise.all(process.argv.slice(2).map(peerAt));

/** bpg, if it was given. Telmate takes part only in the plan, which is where a target names it. */
export const BPG: readonly Contender[] = PEERS.filter(({ dialect }) => dialect === "bpg");
