import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Env, EXE } from "../../src/cli/files.ts";
import { SOURCE } from "../../src/cli/install/peers.ts";
import type { Json } from "./server.ts";

/** A real engine in a scratch folder, with the built executable as its provider. */
export class Engine {
  readonly #folder = mkdtempSync(join(tmpdir(), "drover-cluster-"));
  readonly #env: Env;
  #running?: ChildProcess;
  #interrupted = false;

  constructor(
    readonly program: string,
    provider: string,
    env: Env,
  ) {
    const plugins = join(this.#folder, ".plugins");
    mkdirSync(plugins);
    const place = process.platform === "win32" ? copyFileSync : symlinkSync;
    place(provider, join(plugins, `terraform-provider-proxmox${EXE}`));
    const overrides = `"${SOURCE}" = ${JSON.stringify(plugins)}`;
    this.write(".tfrc", `provider_installation {\n  dev_overrides {\n    ${overrides}\n  }\n}\n`);
    this.write("required.tf", `terraform {\n  required_providers {\n    proxmox = { source = "${SOURCE}" }\n  }\n}\n`);
    this.#env = { ...env, TF_CLI_CONFIG_FILE: join(this.#folder, ".tfrc"), TF_INPUT: "0", CHECKPOINT_DISABLE: "1" };
  }

  write(name: string, content: string | Uint8Array): void {
    writeFileSync(join(this.#folder, name), content);
  }

  /** Runs a command that must succeed. */
  async run(...args: string[]): Promise<void> {
    if (this.#interrupted) throw new Error("Interrupted.");
    // In a group of its own, the engine gets one interrupt from us. A second would make it quit at once.
    const options = { cwd: this.#folder, env: this.#env, detached: process.platform !== "win32" };
    const child = spawn(this.program, [...args, "-no-color"], { ...options, stdio: ["ignore", "pipe", "pipe"] });
    this.#running = child;
    const chunks: Buffer[] = [];
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => chunks.push(chunk));
    const [code] = await once(child, "close");
    const output = Buffer.concat(chunks).toString();
    if (this.#interrupted) throw new Error("Interrupted.");
    if (code !== 0) throw new Error(output.slice(Math.max(0, output.search(/^Error: /m))).trim());
  }

  /** A resource's attributes in the state. */
  attributes(type: string, name: string): Json {
    const { resources } = JSON.parse(readFileSync(join(this.#folder, "terraform.tfstate"), "utf8"));
    return resources.find((each: Json) => each.type === type && each.name === name)?.instances[0].attributes;
  }

  /** Stops the command that is running, and refuses any other. */
  interrupt(): void {
    if (!this.#interrupted) this.#running?.kill("SIGINT");
    this.#interrupted = true;
  }

  remove(): void {
    rmSync(this.#folder, { recursive: true, force: true });
  }
}
