/** A folder in which `init` has run. Its lock file and its `.terraform` decide which provider runs there. */
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import type { Env } from "../files.ts";
import { PLATFORM } from "../tools.ts";
import { buildIn, checksumOf } from "./package.ts";

export const LOCK_FILE = ".terraform.lock.hcl";

/** The engines write each block of a lock file in this form, with its closing brace first on a line. */
const BLOCK = /^\uFEFF?provider "(\w[\w.:-]*\/[\w-]+\/proxmox)" \{.*?^\}/gms;
const VERSION = /(?<=^\s*version\s*=\s*")\d[\w.+-]*(?=")/m;
const HASHES = /^[ \t]*hashes\s*=\s*\[.*?\]\r?\n/ms;

export interface Locked {
  /** With its host, as in `registry.terraform.io/bpg/proxmox`. */
  readonly source: string;
  readonly version: string;
  readonly hashes: readonly string[];
}

/** What the engine would find in a folder for one locked provider. */
export type Standing =
  | { readonly runs: "drover"; readonly build: string }
  | { readonly runs: "another provider" }
  | { readonly runs: "nothing"; readonly because: "not initialised" | "checksum" };

export class Folder {
  readonly lockFile: string;
  readonly #data: string;

  constructor(
    readonly path: string,
    env: Env,
  ) {
    this.lockFile = resolve(path, LOCK_FILE);
    this.#data = resolve(path, env.TF_DATA_DIR || ".terraform");
  }

  /** The providers for Proxmox that the lock file names. */
  locked(): Locked[] {
    const text = existsSync(this.lockFile) ? readFileSync(this.lockFile, "utf8") : "";
    return [...text.matchAll(BLOCK)].map(([block, source = ""]) => ({
      source: source.toLowerCase(),
      version: VERSION.exec(block)?.[0] ?? "",
      hashes: block.match(/h1:[\w+/=]+/g) ?? [],
    }));
  }

  standing(locked: Locked): Standing {
    const folder = this.#installed(locked);
    if (!existsSync(folder)) return { runs: "nothing", because: "not initialised" };
    if (locked.hashes.length > 0 && !locked.hashes.includes(checksumOf(folder)))
      return { runs: "nothing", because: "checksum" };
    const build = buildIn(folder);
    return build === undefined ? { runs: "another provider" } : { runs: "drover", build };
  }

  /** Does for one provider what `init` would, had the lock file named this package. The state is not touched. */
  pin(locked: Locked, version: string, packageFolder: string): void {
    this.#rewrite(locked, version, [checksumOf(packageFolder)]);
    if (!existsSync(this.#data)) return;
    const link = this.#installed({ ...locked, version });
    rmSync(link, { recursive: true, force: true });
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(packageFolder, link, "junction");
  }

  /** Leaves the version locked, and lets the next `init` take whichever package it finds for it. */
  unpin(locked: Locked): void {
    this.#rewrite(locked, locked.version, []);
    rmSync(this.#installed(locked), { recursive: true, force: true });
  }

  #installed({ source, version }: Locked): string {
    return join(this.#data, "providers", source, version, PLATFORM);
  }

  #rewrite({ source }: Locked, version: string, hashes: readonly string[]): void {
    const text = readFileSync(this.lockFile, "utf8");
    const list = hashes.map((hash) => `  hashes = [\n    "${hash}",\n  ]\n`).join("");
    const lines = text.includes("\r\n") ? list.replaceAll("\n", "\r\n") : list;
    const edit = (block: string, named: string): string =>
      named.toLowerCase() === source
        ? `${block.replace(VERSION, version).replace(HASHES, "").slice(0, -1)}${lines}}`
        : block;
    writeFileSync(this.lockFile, text.replace(BLOCK, edit));
  }
}
