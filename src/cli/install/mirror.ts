import {
  copyFileSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmdirSync,
  rmSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join, resolve } from "node:path";
import manifest from "../../../package.json" with { type: "json" };
import { type Env, EXE, homeOf, replaceFile } from "../files.ts";
import { PLATFORM } from "../tools.ts";
import { updateCliConfigs } from "./cli-config.ts";
import { PEERS, REGISTRIES, SOURCE } from "./peers.ts";
import type { Job, Outcome, Step } from "./target.ts";

/**
 * What the engines take for the provider. A lock file records its checksum, so it must stay the same from build to
 * build and from machine to machine; and every command checks that sum, which would take long for the executable.
 */
const LAUNCHER = `#!/bin/sh
drover="\${0%/*}/../drover"
[ -x "$drover" ] || drover="$HOME/.terraform.d/drover/drover"
exec "$drover" "$@"
`;

/** A folder whose `plugins` both engines search. Each version in it is a link to the one package in `store`. */
class Mirror {
  readonly plugins: string;
  readonly store: string;
  readonly #package: string;

  constructor(base: string) {
    this.plugins = resolve(base, "plugins");
    this.store = resolve(base, "drover");
    this.#package = join(this.store, "provider");
  }

  async place(executable: string): Promise<void> {
    const provider = join(this.#package, `terraform-provider-proxmox${EXE}`);
    const copy = process.platform === "win32" ? provider : join(this.store, "drover");
    await replaceFile(copy, (draft) => copyFileSync(executable, draft));
    if (copy !== provider) await replaceFile(provider, (draft) => writeFileSync(draft, LAUNCHER, { mode: 0o755 }));
  }

  /** False if somebody else's package is there already. */
  link(source: string, version: string): boolean {
    const path = join(this.plugins, source, version, PLATFORM);
    if (lstatSync(path, { throwIfNoEntry: false })) return this.#isOurs(path);
    mkdirSync(dirname(path), { recursive: true });
    symlinkSync(this.#package, path, "junction");
    return true;
  }

  links(source: string): string[] {
    const folder = join(this.plugins, source);
    const versions = existsSync(folder) ? readdirSync(folder, { withFileTypes: true }) : [];
    return versions
      .filter((entry) => entry.isDirectory())
      .map(({ name }) => join(folder, name, PLATFORM))
      .filter((path) => this.#isOurs(path));
  }

  /** Removes our versions of a source, and the folders that this leaves empty. */
  unlink(source: string): boolean {
    const links = this.links(source);
    for (const path of links) {
      unlinkSync(path);
      for (let folder = dirname(path); folder.startsWith(this.plugins); folder = dirname(folder)) {
        if (readdirSync(folder).length > 0) break;
        rmdirSync(folder);
      }
    }
    return links.length > 0;
  }

  sources(): string[] {
    return [SOURCE, ...Object.keys(PEERS).flatMap(sourcesOf)].filter((source) => this.links(source).length > 0);
  }

  #isOurs(path: string): boolean {
    const isLink = lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() ?? false;
    return isLink && resolve(readlinkSync(path)) === this.#package;
  }
}

function sourcesOf(peer: string): string[] {
  return REGISTRIES.map((host) => `${host}/${peer}`);
}

function mirrorFor(env: Env): Mirror {
  const home = homeOf(env);
  if (process.platform === "win32") return new Mirror(join(env.APPDATA ?? home, "terraform.d"));
  const usual = join(home, ".terraform.d");
  const data = new Mirror(join(env.XDG_DATA_HOME || join(home, ".local", "share"), "terraform"));
  // Once ~/.terraform.d exists, OpenTofu stops reading the credentials and settings that it kept under XDG_CONFIG_HOME.
  const wouldHide = !existsSync(usual) && env.XDG_CONFIG_HOME && existsSync(join(env.XDG_CONFIG_HOME, "opentofu"));
  return process.platform === "linux" && (wouldHide || existsSync(data.store)) ? data : new Mirror(usual);
}

export async function installMirror({ executable, env, standIns }: Job): Promise<Outcome> {
  const mirror = mirrorFor(env);
  await mirror.place(executable);
  const wanted = standIns.flatMap(({ name, version }) => {
    const versions = [...(PEERS[name]?.() ?? []), ...(version ? [version] : [])];
    return sourcesOf(name).map((source) => ({ source, versions }));
  });
  const done: Step[] = [];
  const notes: string[] = [];
  for (const { source, versions } of [{ source: SOURCE, versions: [manifest.version] }, ...wanted]) {
    const path = join(mirror.plugins, source);
    const taken = versions.filter((version) => !mirror.link(source, version));
    done.push({ action: "Installed", what: source, path });
    if (taken.length > 0)
      notes.push(`${path} already has ${taken.join(", ")}, which is not Drover and was left alone.`);
  }
  const configs = await updateCliConfigs(env, mirror.plugins, mirror.sources());
  const next = standIns.length > 0 ? lockAdvice(wanted.map(({ source }) => source)) : FIRST_STEPS;
  return { done: [...done, ...configs.done], notes: [...notes, ...configs.notes, next] };
}

export async function uninstallMirror({ env, standIns }: Job): Promise<Outcome> {
  const mirror = mirrorFor(env);
  const sources = standIns.length > 0 ? standIns.flatMap(({ name }) => sourcesOf(name)) : mirror.sources();
  const done = sources
    .filter((source) => mirror.unlink(source))
    .map((source): Step => ({ action: "Removed", what: source, path: join(mirror.plugins, source) }));
  const left = mirror.sources();
  if (left.length === 0) rmSync(mirror.store, { recursive: true, force: true });
  const configs = await updateCliConfigs(env, mirror.plugins, left);
  const peers = done.map(({ what }) => what).filter((source) => source !== SOURCE);
  return {
    done: [...done, ...configs.done],
    notes: [...configs.notes, ...(peers.length > 0 ? [lockAdvice(peers)] : [])],
  };
}

const FIRST_STEPS = `Put this in your configuration, then run \`tofu init\` or \`terraform init\`:

  terraform {
    required_providers {
      proxmox = { source = "${SOURCE}" }
    }
  }`;

const LOCK_FILE = ".terraform.lock.hcl";

function lockAdvice(sources: readonly string[]): string {
  const lock = existsSync(LOCK_FILE) ? readFileSync(LOCK_FILE, "utf8") : "";
  const locked = sources.find((source) => lock.includes(`provider "${source}"`));
  const block = locked ? `the block provider "${locked}"` : "that provider's block";
  return `A lock file holds the checksums of the provider that it was made with, and init refuses any other.
If init says so, delete ${block} from ${LOCK_FILE} and run init again.`;
}
