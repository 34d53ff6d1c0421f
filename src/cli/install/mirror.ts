import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  rmdirSync,
  rmSync,
  symlinkSync,
  unlinkSync,
} from "node:fs";
import { dirname, join, resolve, sep } from "node:path";
import { BUILD } from "../built.ts";
import { type Env, homeOf } from "../files.ts";
import { PLATFORM } from "../tools.ts";
import { writePackage } from "./package.ts";
import { PEERS, SOURCE, sourcesOf } from "./peers.ts";

/** A folder whose `plugins` both engines search. Each version in it is a link to the package of a build in `store`. */
export class Mirror {
  readonly plugins: string;
  readonly store: string;
  /** This build's. */
  readonly #package: string;

  constructor(base: string) {
    this.plugins = resolve(base, "plugins");
    this.store = resolve(base, "drover");
    this.#package = join(this.store, "builds", BUILD, "provider");
  }

  place(executable: string): Promise<void> {
    return writePackage(this.#package, executable);
  }

  pathOf(source: string, version: string): string {
    return join(this.plugins, source, version, PLATFORM);
  }

  /** Offers this build as a version. False if somebody else's package is there already. */
  link(source: string, version: string): boolean {
    const path = this.pathOf(source, version);
    const target = this.#targetOf(path);
    if (target === this.#package) return true;
    if (target) unlinkSync(path);
    else if (lstatSync(path, { throwIfNoEntry: false })) return false;
    mkdirSync(dirname(path), { recursive: true });
    symlinkSync(this.#package, path, "junction");
    return true;
  }

  /** Those under which some build of Drover is offered. */
  versions(source: string): string[] {
    const folder = join(this.plugins, source);
    return (existsSync(folder) ? readdirSync(folder, { withFileTypes: true }) : [])
      .filter((entry) => entry.isDirectory() && this.#targetOf(this.pathOf(source, entry.name)))
      .map(({ name }) => name);
  }

  /** Removes our versions of a source, and the folders that this leaves empty. */
  unlink(source: string, versions = this.versions(source)): boolean {
    for (const path of versions.map((version) => this.pathOf(source, version))) {
      unlinkSync(path);
      for (let folder = dirname(path); folder.startsWith(this.plugins); folder = dirname(folder)) {
        if (readdirSync(folder).length > 0) break;
        rmdirSync(folder);
      }
    }
    return versions.length > 0;
  }

  sources(): string[] {
    return [SOURCE, ...Object.keys(PEERS).flatMap(sourcesOf)].filter((source) => this.versions(source).length > 0);
  }

  /** Deletes the builds that are no longer offered. */
  sweep(): void {
    const used = this.sources().flatMap((source) =>
      this.versions(source).map((version) => dirname(this.#targetOf(this.pathOf(source, version)) ?? "")),
    );
    const remove = (path: string): void => rmSync(path, { recursive: true, force: true });
    const builds = join(this.store, "builds");
    for (const name of existsSync(builds) ? readdirSync(builds) : [])
      if (!used.includes(join(builds, name))) remove(join(builds, name));
    // The first release kept its one build at the top.
    if (!used.includes(this.store)) for (const name of ["drover", "provider"]) remove(join(this.store, name));
    if (used.length === 0) remove(this.store);
  }

  /** The package that a link of ours leads to. */
  #targetOf(path: string): string | undefined {
    if (!lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) return undefined;
    const target = resolve(readlinkSync(path));
    return target.startsWith(this.store + sep) ? target : undefined;
  }
}

export function mirrorFor(env: Env): Mirror {
  const home = homeOf(env);
  if (process.platform === "win32") return new Mirror(join(env.APPDATA ?? home, "terraform.d"));
  const usual = join(home, ".terraform.d");
  const data = new Mirror(join(env.XDG_DATA_HOME || join(home, ".local", "share"), "terraform"));
  // Once ~/.terraform.d exists, OpenTofu stops reading the credentials and settings that it kept under XDG_CONFIG_HOME.
  const wouldHide = !existsSync(usual) && env.XDG_CONFIG_HOME && existsSync(join(env.XDG_CONFIG_HOME, "opentofu"));
  return process.platform === "linux" && (wouldHide || existsSync(data.store)) ? data : new Mirror(usual);
}
