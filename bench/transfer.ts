// The provider's peak memory while OpenTofu sends a 2 GiB image through it, by each way that an image can take.
import { execFile, execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { appendFileSync, createReadStream, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import { onPath } from "../src/cli/files.ts";
import { obtainTool } from "../src/cli/tools.ts";
import { startSimulator } from "../src/simulator/index.ts";
import { EXECUTABLE, printTable, scratchFolder } from "./support/measure.ts";

const MiB = 2 ** 20;
const [SIZE, PART] = [2048 * MiB, 64 * MiB];
const TARGET = 250;
/** With each program's default level, which sets the memory that unpacking takes. */
const PACKERS = { gz: "gzip", xz: "xz", zst: "zstd", bz2: "bzip2" };

if (process.platform !== "linux") {
  console.log("Skipped: the peak is read from Linux's /proc.");
  process.exit();
}

const folder = scratchFolder();
const at = (name: string): string => join(folder, name);
const tofu = await obtainTool("tofu", console.error);

// Like a disk image: one eighth that does not compress, and the rest zeros.
const part = Buffer.concat([randomBytes(PART / 8)], PART);
function repeat(name: string, bytes: Buffer): void {
  for (let done = 0; done < SIZE; done += PART) appendFileSync(at(name), bytes);
}

const site = createServer(({ url = "" }, reply) => {
  reply.writeHead(200, { "content-length": statSync(at(url)).size });
  createReadStream(at(url)).pipe(reply);
});
await once(site.listen(0, "127.0.0.1"), "listening");
const address = site.address();
const origin = `http://127.0.0.1:${typeof address === "object" ? address?.port : ""}`;

// The engine starts the provider through this script, which tells us each process to watch.
mkdirSync(at("plugins"));
const wrapper = `#!/bin/sh\necho $$ > "${at("pid")}"\nexec "${EXECUTABLE}"\n`;
writeFileSync(at("plugins/terraform-provider-proxmox"), wrapper, { mode: 0o755 });
const override = `"drover.local/drover/proxmox" = ${JSON.stringify(at("plugins"))}`;
writeFileSync(at("cli.tfrc"), `provider_installation {\n dev_overrides {\n ${override}\n }\n}\n`);

/** The kernel's own high-water mark, in MB; 0 between processes. */
function peak(): number {
  try {
    const status = readFileSync(`/proc/${readFileSync(at("pid"), "utf8").trim()}/status`, "utf8");
    return (Number(/VmHWM:\s*(\d+)/.exec(status)?.[1] ?? 0) * 1024) / 1e6;
  } catch {
    return 0;
  }
}

async function transfer(source: string): Promise<{ megabytes: number; seconds: number }> {
  const sim = await startSimulator({ timeScale: 1 });
  const main = `
    terraform {
      required_providers { proxmox = { source = "drover.local/drover/proxmox" } }
    }
    provider "proxmox" {
      endpoint    = "${sim.endpoint}"
      api_token   = "${sim.token}"
      fingerprint = "${sim.fingerprint}"
      tmp_dir     = "${folder}"
    }
    resource "proxmox_image" "large" {
      node    = "pve"
      storage = "local"
      ${source}
    }`;
  writeFileSync(at("main.tf"), main);
  rmSync(at("terraform.tfstate"), { force: true });
  let megabytes = 0;
  const watch = setInterval(() => {
    megabytes = Math.max(megabytes, peak());
  }, 20);
  const started = performance.now();
  const env = { PATH: process.env.PATH, TF_CLI_CONFIG_FILE: at("cli.tfrc") };
  await promisify(execFile)(tofu, ["apply", "-auto-approve", "-no-color"], { cwd: folder, env });
  const seconds = (performance.now() - started) / 1000;
  clearInterval(watch);
  const files = await sim.call<{ size: number }[]>("GET", "/nodes/pve/storage/local/content");
  await sim.close();
  if (!files.some(({ size }) => size === SIZE)) throw new Error(`${source} did not arrive whole`);
  return { megabytes, seconds };
}

const rows: [string, Awaited<ReturnType<typeof transfer>>][] = [];
repeat("disk.raw", part);
rows.push(["A local file", await transfer('path = "disk.raw"')]);
rows.push(["A URL, relayed", await transfer(`url = "${origin}/disk.raw"\ndownload_by = "client"`)]);
rmSync(at("disk.raw"));
for (const [ending, name] of Object.entries(PACKERS)) {
  const program = onPath(name);
  if (!program) continue;
  repeat(`disk.raw.${ending}`, execFileSync(program, ["-c"], { input: part, maxBuffer: PART }));
  rows.push([`A URL, unpacked from .${ending}`, await transfer(`url = "${origin}/disk.raw.${ending}"`)]);
  rmSync(at(`disk.raw.${ending}`));
}
site.close().closeAllConnections();

printTable(rows.map(([way, { megabytes, seconds }]) => [way, `${megabytes.toFixed(0)} MB`, `${seconds.toFixed(0)} s`]));
console.log(`\nAll under ${TARGET} MB: ${rows.every(([, { megabytes }]) => megabytes < TARGET) ? "yes" : "no"}.`);
